import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parseDocument } from '../../src/definition/load.ts';
import { withAnvil } from '../support/anvil.ts';
import { eventually } from '../support/eventually.ts';
import { workspace } from '../support/program.ts';
import { useScenes } from '../support/scene.ts';
import { needs } from '../support/skip.ts';

const EXAMPLE = readFileSync(new URL('../../examples/token-balances.yaml', import.meta.url), 'utf8');
const sorted = (rows) => rows.map((row) => Object.values(row).join(' ')).sort();

const RECEIVED = {
  ...{ type: 'postgres_aggregate', from: 'usdc', secret_name: 'DATABASE', schema: 'public' },
  ...{ landing_table: 'landing', agg_table: 'received', primary_key: 'id' },
  group_by: { holder: { from: 'recipient', type: 'text' } },
  aggregate: { n: { fn: 'count' }, amount: { fn: 'max' }, block: { fn: 'avg', from: 'block_number' } },
};

function pipelineFor(token, sinks) {
  const { data } = parseDocument(EXAMPLE.replace(/0x8335\w+/, token), 'example.yaml');
  return { ...data, sinks: { ...data.sinks, ...sinks } };
}

test('a mistake in a postgres_aggregate sink names the sink and the column', async () => {
  const space = workspace();
  const received = { ...RECEIVED, aggregate: { amuont: { fn: 'sum' } } };
  const { code, stderr } = await space.run(
    'pipeline',
    'validate',
    space.write(pipelineFor(`0x${'1'.repeat(40)}`, { received })),
  );
  expect(code).not.toBe(0);
  expect(stderr).toMatch(/received.*no column amuont/s);
});

needs(withAnvil).describe('the example of token balances, and a postgres_aggregate sink', () => {
  const newScene = useScenes();

  test('follow a reorg, a crash and a change of SQL, and are audited and previewed', async () => {
    const { chain, space, database } = await newScene();
    async function matchesChain(running, keeps = (balance) => balance !== 0n) {
      const [balances, received] = [new Map(), new Map()];
      for (const { sender, recipient, amount, block_number } of await chain.transfers()) {
        const value = BigInt(amount);
        balances.set(sender, (balances.get(sender) ?? 0n) - value);
        balances.set(recipient, (balances.get(recipient) ?? 0n) + value);
        const [, n = 0, most = 0n, blocks = 0] = received.get(recipient) ?? [];
        received.set(recipient, [recipient, n + 1, value > most ? value : most, blocks + block_number, n + 1]);
      }
      const wanted = [...balances].filter(([holder, balance]) => BigInt(holder) !== 0n && keeps(balance));
      await eventually(running, async () => {
        expect(sorted(await database.query('SELECT holder, balance FROM balances'))).toEqual(sorted(wanted));
        const held = await database.query('SELECT holder, n, amount, block_sum, block_count FROM received');
        expect(sorted(held)).toEqual(sorted([...received.values()]));
      });
    }

    await chain.mine(15);
    const pipeline = pipelineFor((await chain.transfers())[0].address, { received: RECEIVED });
    const file = space.write(pipeline);
    const first = space.start('run', file);
    await matchesChain(first);
    await chain.reorg(4, 5);
    await matchesChain(first);
    await first.stop('SIGKILL');
    await chain.reorg(6, 7);
    const second = space.start('run', file);
    await matchesChain(second);
    await second.stop();

    await database.query('UPDATE balances SET balance = 1 WHERE holder = (SELECT min(holder) FROM balances)');
    const audit = await space.run('pipeline', 'audit', file, '--repair', '--output', 'json');
    expect(JSON.parse(audit.stdout).sinks.map(({ outcome }) => outcome)).toEqual(['repaired', 'clean']);

    const preview = JSON.parse((await space.run('pipeline', 'preview', file, '--output', 'json')).stdout);
    for (const name of ['balances', 'database'])
      expect(preview.nodes.find((node) => node.name === name).rows[0].totals_only_of).toMatch(/^blocks /);

    pipeline.transforms.balances.sql = pipeline.transforms.balances.sql.replace('<> 0\n', '> 0');
    const third = space.start('run', space.write(pipeline));
    await matchesChain(third, (balance) => balance > 0n);
    await third.stop();

    const late = await space.run('run', space.write({ ...pipeline, name: 'another' }));
    expect(late.stderr).toMatch(/never overwrites totals that it did not compute/);
  });
});
