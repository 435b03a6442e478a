import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';

/** Stands before a node for one test, and passes on or refuses its WebSocket. */
export async function rpcProxy(nodeUrl, { sockets }) {
  const { hostname, port } = new URL(nodeUrl);
  const tunnels = new Set();
  const seen = { subscriptions: 0, refusedSockets: 0 };
  const server = createServer((request, response) => {
    const onward = forward(nodeUrl, { method: request.method, headers: request.headers }, (reply) => {
      pipeline(reply, response.writeHead(reply.statusCode, reply.headers), () => undefined);
    });
    request.pipe(onward).on('error', () => response.destroy());
  });
  server.on('upgrade', (request, client) => {
    tunnels.add(client.on('error', () => undefined));
    if (!sockets) {
      seen.refusedSockets++;
      return client.end('HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n');
    }
    const node = connect(Number(port), hostname);
    const headers = Object.entries(request.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    node.write(`GET / HTTP/1.1\r\n${headers.join('')}\r\n`);
    // A server's frames are not masked, so the answer to eth_subscribe can be read as it passes.
    node.on('data', (chunk) => {
      if (chunk.includes('"result":"0x')) seen.subscriptions++;
    });
    pipeline(client, node, client, () => undefined);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  /** Cuts the open sockets, and refuses new ones. */
  function dropSockets() {
    sockets = false;
    for (const tunnel of tunnels) tunnel.destroy();
  }
  onTestFinished(() => {
    dropSockets();
    server.close().closeAllConnections();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, seen, dropSockets };
}
