import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';

/**
 * Serves a model chain over HTTP until the test ends, and answers its URL. `tamper` gets each request and the honest
 * way to answer it, and may give anything else: `{ status, headers, json }`, or `{ body }` for raw bytes.
 */
export async function serveChain(chain, tamper = (_request, honest) => ({ json: honest() })) {
  const server = createServer(async (incoming, response) => {
    if (incoming.method !== 'POST') return response.writeHead(405).end();
    const request = JSON.parse(Buffer.concat(await incoming.toArray()));
    const {
      status = 200,
      headers = {},
      json,
      body,
    } = await tamper(request, (other = request) => chain.answer(other), incoming);
    response.writeHead(status, headers).end(body ?? JSON.stringify(json));
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
