// Requests to a user's own endpoint, for handlers and the webhook sink.
import type { ClientRequest, IncomingMessage } from 'node:http';
import { critical, MirrorError, messageOf, stopped, transient } from '../../base/errors.ts';
import type { ResolvedHttp } from '../../definition/http.ts';

const BODY_BYTES_MAX = 64_000_000;
const RETRY_AFTER_MS_MAX = 60_000;
const SHOWN_MAX = 200;
const UTF8 = new TextDecoder();

export interface Reply {
  status: number;
  /** Zero unless the server asks for a wait in seconds. */
  retryAfterMs: number;
  body: string;
}

/** A text of the endpoint's, short and safe enough for a message. */
export const shownFrom = ({ hide }: ResolvedHttp, text: string): string =>
  hide(text)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
    .slice(0, SHOWN_MAX);

export const isAccepted = ({ status }: Reply): boolean => status >= 200 && status < 300;

/** Whether the status itself says that a later try may do. */
export const isPassing = ({ status }: Reply): boolean => status === 408 || status === 429 || status >= 500;

export const describeRefusal = (target: ResolvedHttp, reply: Reply): { message: string; hint: string } => ({
  message: `it answered with status ${reply.status}${reply.body.trim() ? `: ${shownFrom(target, reply.body)}` : '.'}`,
  hint: isPassing(reply) ? 'See its log.' : 'Check its url, headers and secret. A redirect is not followed.',
});

function unreachable(target: ResolvedHttp, error: NodeJS.ErrnoException): MirrorError {
  // The message of a network error names the host, which may be part of a secret.
  return transient(`it cannot be reached (${error.code ?? shownFrom(target, messageOf(error))}).`, {
    hint: 'Check its url, and that it is running.',
  });
}

function readReply(response: IncomingMessage, resolve: (reply: Reply) => void, reject: (error: Error) => void): void {
  const chunks: Buffer[] = [];
  let bytes = 0;
  response.on('error', reject).on('data', (chunk: Buffer) => {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > BODY_BYTES_MAX) reject(critical('its answer has over 64 MB.', { hint: 'Lower batch_size.' }));
  });
  response.on('end', () =>
    resolve({
      status: response.statusCode ?? 0,
      retryAfterMs: Math.min(Number(response.headers['retry-after']) * 1000 || 0, RETRY_AFTER_MS_MAX),
      body: UTF8.decode(Buffer.concat(chunks)),
    }),
  );
}

/**
 * Posts JSON to the endpoint, and to no other: a redirect is not followed. It uses events, since a signal and an
 * iterator of its own would cost a request as much as all the rest.
 */
export async function post(
  target: ResolvedHttp,
  body: string | Buffer,
  timeoutMs: number,
  stop: AbortSignal,
): Promise<Reply> {
  if (stop.aborted) throw stopped();
  const { request } = process.getBuiltinModule(/^https/i.test(target.url) ? 'node:https' : 'node:http');
  const headers = { 'content-type': 'application/json', 'user-agent': 'chainmirror', ...target.headers };
  let outgoing: ClientRequest | undefined;
  const onStop = (): void => void outgoing?.destroy(stopped());
  const onDeadline = (): void =>
    void outgoing?.destroy(
      transient(`no answer within ${timeoutMs} ms.`, { hint: 'Lower batch_size, or raise timeout_ms.' }),
    );
  const deadline = setTimeout(onDeadline, Math.min(timeoutMs, 2 ** 31 - 1));
  stop.addEventListener('abort', onStop);
  try {
    const reply = await new Promise<Reply>((resolve, reject) => {
      outgoing = request(target.url, { method: 'POST', headers }, (response) => readReply(response, resolve, reject));
      outgoing.on('error', reject).end(body);
    });
    // An endpoint may answer without reading the body, whose rest would then wait for ever.
    if (!outgoing?.writableFinished) outgoing?.destroy();
    return reply;
  } catch (error) {
    outgoing?.destroy();
    throw error instanceof MirrorError ? error : unreachable(target, error as Error);
  } finally {
    clearTimeout(deadline);
    stop.removeEventListener('abort', onStop);
  }
}
