import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';

/** A user's handler, for the length of one test. `answer` gives a value, or `{ status, body }` in a `Raw`. */
export async function serveHandler(answer) {
  const handler = { answer, requests: [], atOnce: 0, mostAtOnce: 0 };
  const server = createServer(async (request, response) => {
    const sent = await text(request).catch(() => null);
    if (sent === null) return;
    const body = JSON.parse(sent);
    handler.requests.push({ body, headers: request.headers, url: request.url });
    handler.mostAtOnce = Math.max(handler.mostAtOnce, ++handler.atOnce);
    const given = await handler.answer(body);
    handler.atOnce--;
    const raw = given instanceof Raw ? given : new Raw(200, JSON.stringify(given));
    response.writeHead(raw.status).end(raw.body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(handler, { url: `http://127.0.0.1:${server.address().port}/rows` });
}

export class Raw {
  constructor(status, body) {
    Object.assign(this, { status, body });
  }
}

/** The built program over a model chain, with a pipeline from its transfers, through `transforms`, into SQLite. */
export async function stageRig(seed, { blocks = 60, env = {} } = {}) {
  const chain = new ModelChain(7, seed).mine(blocks);
  const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(chain), ...env });
  const file = (transforms, source = {}) =>
    space.write({
      name: 'staged',
      sources: {
        transfers: {
          type: 'dataset',
          dataset_name: 'model.erc20_transfers',
          start_at: 'earliest',
          end_block: chain.head,
          ...source,
        },
      },
      transforms,
      sinks: { rows: { type: 'sqlite', from: Object.keys(transforms).at(-1), path: 'out.db' } },
    });
  return {
    chain,
    space,
    file,
    transfers: chain.transfers(),
    run: (transforms, ...flags) => space.run('run', file(transforms), ...flags),
    rows: (columns = '*') => space.sqlite(`SELECT ${columns} FROM rows ORDER BY id`),
    aside: async () => JSON.parse((await space.run('pipeline', 'set-aside', 'list', 'staged', '-o', 'json')).stdout),
  };
}

export const byId = (rows) => rows.toSorted((a, b) => (a.id < b.id ? -1 : 1));

export const SUCCESS = { code: 0, stdout: expect.any(String), stderr: expect.any(String) };
