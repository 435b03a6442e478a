import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export const NO_SUCH_METHOD = { error: { code: -32601, message: 'Method not found' } };

/** Stands before a node for one test. `answer(call, ask)` gives `{ result }` or `{ error }`, or nothing to pass it on. */
export async function rewritingNode(nodeUrl, answer) {
  const methods = new Set();
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    async function reply(call) {
      methods.add(call.method);
      const options = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(call) };
      const ask = async () => (await fetch(nodeUrl, options)).json();
      return { jsonrpc: '2.0', id: call.id, ...((await answer(call, ask)) ?? (await ask())) };
    }
    try {
      const body = await json(request);
      response.end(JSON.stringify(await (Array.isArray(body) ? Promise.all(body.map(reply)) : reply(body))));
    } catch {
      response.destroy();
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, methods };
}
