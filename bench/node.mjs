// A JSON-RPC node for a made-up chain, with the ways of a provider where they are asked for.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocketServer } from 'ws';

const countOf = (logs) => logs.split('"logIndex"').length - 1;

export async function serve(chain, ways = {}) {
  const { latencyMs = 0, blocksMax = Number.POSITIVE_INFINITY, logsMax, lacks = [], hasSocket = false } = ways;
  let calls = {};

  function answer({ id, method, params }) {
    const kind = params?.[0] === 'latest' ? 'head' : method;
    calls[kind] = (calls[kind] ?? 0) + 1;
    const refuse = (code, message) => JSON.stringify({ jsonrpc: '2.0', id, error: { code, message } });
    if (!chain.methods[method] || lacks.includes(method)) return refuse(-32601, `the method ${method} does not exist`);
    const isLogs = method === 'eth_getLogs';
    if (isLogs && Number(params[0].toBlock) - Number(params[0].fromBlock) >= blocksMax)
      return refuse(-32602, `the block range is limited to ${blocksMax} blocks`);
    const result = chain.methods[method](...params);
    if (isLogs && logsMax && countOf(result) > logsMax)
      return refuse(-32005, `query returned more than ${logsMax} results`);
    return `{"jsonrpc":"2.0","id":${id},"result":${result}}`;
  }

  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const asked = JSON.parse(Buffer.concat(await request.toArray()));
    if (latencyMs > 0) await sleep(latencyMs);
    response.end(Array.isArray(asked) ? `[${asked.map(answer)}]` : answer(asked), 'latin1');
  });
  const sockets = hasSocket ? new WebSocketServer({ server }) : null;
  sockets?.on('connection', (socket) => {
    socket.on('error', () => undefined).on('message', () => socket.send('{"jsonrpc":"2.0","id":1,"result":"0x1"}'));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    hasListener: () => sockets.clients.size > 0,
    announce() {
      const params = { subscription: '0x1', result: chain.headerOf(chain.length - 1) };
      for (const socket of sockets.clients)
        socket.send(JSON.stringify({ jsonrpc: '2.0', method: 'eth_subscription', params }));
    },
    /** The calls since it was last asked, by method. Polls for the head are counted apart. */
    takeCalls() {
      const taken = calls;
      calls = {};
      return taken;
    },
    close() {
      for (const socket of sockets?.clients ?? []) socket.terminate();
      server.close().closeAllConnections();
    },
  };
}
