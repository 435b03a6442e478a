import { createServer } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { onTestFinished } from 'vitest';

const untouched = (_request, honest) => ({ json: honest() });

/**
 * Serves a model chain over HTTP until the test ends, and answers its URL. `tamper` gets each request and the honest
 * way to answer it, and may give anything else: `{ status, headers, json }`, `{ body }` for raw bytes, or
 * `{ drop: true }` to cut the connection.
 */
export async function serveChain(chain, tamper = untouched) {
  const server = createServer(async (incoming, response) => {
    if (incoming.method !== 'POST') return response.writeHead(405).end();
    const request = JSON.parse(Buffer.concat(await incoming.toArray()));
    const {
      status = 200,
      headers = {},
      json,
      body,
      drop,
    } = await tamper(request, (other = request) => chain.answer(other), incoming);
    if (drop) return response.destroy();
    response.writeHead(status, headers).end(body ?? JSON.stringify(json));
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** The same node without a socket, as a `Transport`. */
export function transportTo(chain, tamper = untouched) {
  let closed = false;
  const failure = (code) => Object.assign(new Error(code), { code });
  return {
    async post(text) {
      await setImmediate();
      if (closed) throw failure('ECANCELED');
      const request = JSON.parse(text);
      const {
        status = 200,
        headers,
        json,
        body,
        drop,
      } = await tamper(request, (other = request) => chain.answer(other));
      if (drop) throw failure('ECONNRESET');
      const retryAfterMs = Number(headers?.['retry-after'] ?? 0) * 1000;
      return { status, retryAfterMs, read: async (take) => take(Buffer.from(body ?? JSON.stringify(json))) };
    },
    watchHeads: async () => false,
    close() {
      closed = true;
    },
  };
}
