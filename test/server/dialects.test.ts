import { expect, test } from 'vitest';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { startServer } from '../support/server.ts';

async function served() {
  const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(new ModelChain(7, 1).mine(10)) });
  return { space, server: await startServer(space) };
}

test("a legacy document is created by name, and keeps Mirror's meaning in a copy; without apiVersion it has Turbo's", async () => {
  const { space, server } = await served();
  const sql = "SELECT id, CONCAT('a', CAST(NULL AS STRING)) AS joined FROM model.raw_blocks";
  const legacy = {
    sources: [{ type: 'dataset', referenceName: 'model.raw_blocks', endBlock: 1 }],
    transforms: [{ type: 'sql', referenceName: 'shaped', primaryKey: 'id', sql }],
    sinks: [{ type: 'sqlite', sourceStreamName: 'shaped', path: 'out.db', table: 'old' }],
  };
  const holds = (table, joined) =>
    server.until(() => expect(space.sqlite(`SELECT DISTINCT joined FROM ${table}`)).toEqual([{ joined }]));
  await server.ok('pipeline', 'create', 'old', '--definition', JSON.stringify(legacy));
  await holds('old', null);

  const shown = await server.json('pipeline', 'get', 'old', '--definition');
  const into = (table) => ({ ...shown, name: table, sinks: { out: { ...shown.sinks.sqlite_old, table } } });
  await server.apply(into('copy'));
  await holds('copy', null);
  await server.apply({ ...into('turbo'), apiVersion: null });
  await holds('turbo', 'a');
});
