import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { serveHandler } from '../stages/rig.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { startServer } from '../support/server.ts';

async function served(variables = {}) {
  const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(new ModelChain(7, 1).mine(10)), ...variables });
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

test("a variable comes from the command's environment, outlasts it, and is neither stored nor shown", async () => {
  const handler = await serveHandler((rows) => rows);
  const { space, server } = await served({ TOKEN: 'of-the-server' });
  const called = {
    type: 'handler',
    from: 'blocks',
    url: `${handler.url}/\${TOKEN}`,
    headers: { Authorization: `Bearer \${TOKEN}` },
    secret_name: 'AUTH',
    payload_columns: ['id'],
  };
  const upTo = (end_block) => ({
    name: 'calls',
    sources: { blocks: { dataset_name: 'model.raw_blocks', start_at: 1, end_block } },
    transforms: { called },
    sinks: { out: { type: 'blackhole', from: 'called' } },
  });
  const isCalledWith = (token) =>
    server.until(() =>
      expect(handler.requests.at(-1)).toMatchObject({
        url: `/rows/${token}`,
        headers: { authorization: `Bearer ${token}`, 'x-key': 'swordfish' },
      }),
    );
  const secret = (value) => [
    'secret',
    'create',
    '--name',
    'AUTH',
    '--value',
    JSON.stringify({ type: 'httpauth', ...value }),
  ];
  expect(await server.refused(...secret({ secretValue: 'swordfish' }))).toContain('secretKey');
  await server.ok(...secret({ secretKey: 'X-Key', secretValue: 'swordfish' }));

  space.env.TOKEN = undefined;
  for (const command of [['run'], ['pipeline', 'apply']])
    expect(await server.refused(...command, space.write(upTo(2)))).toMatch(
      /:\d+: transforms.called.url: the variable TOKEN is not set/,
    );
  space.env.TOKEN = 'hunter2';
  await server.apply(upTo(2));
  await isCalledWith('hunter2');
  expect(await server.apply(await server.ok('pipeline', 'export', 'calls'))).toContain('unchanged');

  space.env.TOKEN = 'hunter3';
  expect(await server.apply(upTo(4), '--status', 'INACTIVE')).toContain('A variable has a new value');
  space.env.TOKEN = undefined;
  await server.apply({ name: 'calls', status: 'ACTIVE' });
  await isCalledWith('hunter3');

  await server.ok('pipeline', 'logs', 'calls');
  await server.running.stop();
  const stored = readdirSync(space.home, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'));
  expect(
    [...stored, ...server.printed, server.running.stderr].filter((text) => /hunter\d|swordfish/.test(text)),
  ).toEqual([]);
});
