// Requests to a user's own endpoint, for handlers and the webhook sink.
import type { IncomingMessage } from 'node:http';
import { scoped } from '../base/changes.ts';
import { critical, MirrorError, messageOf, transient } from '../base/errors.ts';
import type { ResolvedHttp } from '../definition/http.ts';

const BODY_BYTES_MAX = 64_000_000;
const RETRY_AFTER_MS_MAX = 60_000;
const SHOWN_MAX = 200;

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

async function exchange({ url, headers }: ResolvedHttp, body: string | Buffer, signal: AbortSignal): Promise<Reply> {
  const { request } = await (/^https/i.test(url) ? import('node:https') : import('node:http'));
  signal.throwIfAborted();
  const all = { 'content-type': 'application/json', 'user-agent': 'chainmirror', ...headers };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, { method: 'POST', headers: all, signal }, resolve).on('error', reject).end(body);
  });
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > BODY_BYTES_MAX) throw critical('its answer has over 64 MB.', { hint: 'Lower batch_size.' });
  }
  return {
    status: response.statusCode ?? 0,
    retryAfterMs: Math.min(Number(response.headers['retry-after']) * 1000 || 0, RETRY_AFTER_MS_MAX),
    body: new TextDecoder().decode(Buffer.concat(chunks)),
  };
}

/** Posts JSON to the endpoint, and to no other: a redirect is not followed. */
export function post(
  target: ResolvedHttp,
  body: string | Buffer,
  timeoutMs: number,
  stop: AbortSignal,
): Promise<Reply> {
  return scoped(stop, async (scope) => {
    const deadline = setTimeout(() => scope.abort(), Math.min(timeoutMs, 2 ** 31 - 1));
    try {
      return await exchange(target, body, scope.signal);
    } catch (error) {
      if (error instanceof MirrorError) throw error;
      if (stop.aborted) throw transient('Stopped.');
      if (scope.signal.aborted)
        throw transient(`no answer within ${timeoutMs} ms.`, { hint: 'Lower batch_size, or raise timeout_ms.' });
      const { code } = error as NodeJS.ErrnoException;
      // The message of a network error names the host, which may be part of a secret.
      throw transient(`it cannot be reached (${code ?? shownFrom(target, messageOf(error))}).`, {
        hint: 'Check its url, and that it is running.',
      });
    } finally {
      clearTimeout(deadline);
    }
  });
}
