import type { IncomingMessage } from 'node:http';
import { critical } from '../../base/errors.ts';
import type { ResolvedHttp } from '../../definition/http.ts';

const BODY_BYTES_MAX = 64_000_000;

export interface Reply {
  status: number;
  /** Zero unless the server asks for a wait in seconds. */
  retryAfterMs: number;
  body: string;
}

/** Posts JSON to a user's endpoint, and to no other: a redirect is not followed. */
export async function post({ url, headers }: ResolvedHttp, body: string, signal: AbortSignal): Promise<Reply> {
  const { request } = await (/^https/i.test(url) ? import('node:https') : import('node:http'));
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
    retryAfterMs: Number(response.headers['retry-after']) * 1000 || 0,
    body: new TextDecoder().decode(Buffer.concat(chunks)),
  };
}
