// Against node:http posting ready bodies of 100 rows, one at a time, to a receiver in a thread that parses each.
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { createInterface } from 'node:readline';
import { buffer } from 'node:stream/consumers';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { objectOf } from '../messages.mjs';
import { COLUMNS, inChunks } from '../rig.mjs';

if (!isMainThread) {
  let bodies = [];
  const server = createServer(async (incoming, response) => {
    if (incoming.method === 'GET') response.write(bodies.join('\n'));
    else JSON.parse(bodies[bodies.push(String(await buffer(incoming))) - 1]);
    if (incoming.method === 'GET') bodies = [];
    response.end();
  });
  server.listen(0, '127.0.0.1', () => parentPort.postMessage(server.address().port));
}

export async function open() {
  const receiver = new Worker(new URL(import.meta.url));
  const url = `http://127.0.0.1:${await once(receiver, 'message')}`;
  const ask = async (method, body) => (await once(request(url, { method }).end(body), 'response'))[0];
  return {
    keys: () => ({ type: 'webhook', url }),
    bare(rows) {
      const bodies = inChunks(rows, 100).map((chunk) =>
        Buffer.from(JSON.stringify(chunk.map((row) => ({ ...objectOf(row), _gs_op: 'i' })))),
      );
      return () => async () => {
        for (const body of bodies) await buffer(await ask('POST', body));
      };
    },
    async *read() {
      for await (const body of createInterface(await ask('GET')))
        yield JSON.parse(body).map((row) => COLUMNS.map((name) => row[name]).join());
    },
    close: () => receiver.terminate(),
  };
}
