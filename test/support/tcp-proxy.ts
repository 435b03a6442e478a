import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** Stands before a port of loopback until the test ends. `onSend` hears each chunk that has gone to the server. */
export async function startTcpProxy(target: number) {
  const sockets = new Set();
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port: target, host: '127.0.0.1', noDelay: true });
    client.pipe(upstream).pipe(client);
    client.on('data', (chunk) => proxy.onSend(chunk));
    for (const socket of [client, upstream]) {
      sockets.add(socket);
      socket.on('error', () => [client, upstream].map((end) => end.destroy()));
      socket.on('close', () => sockets.delete(socket));
    }
  });
  const proxy = {
    port: 0,
    onSend: (_chunk) => undefined,
    async up() {
      await once(server.listen(proxy.port, '127.0.0.1'), 'listening');
      proxy.port = server.address().port;
    },
    down() {
      server.close();
      proxy.cut();
    },
    /** Ends the connections that are open. */
    cut() {
      for (const socket of sockets) socket.destroy();
    },
  };
  await proxy.up();
  onTestFinished(proxy.down);
  return proxy;
}
