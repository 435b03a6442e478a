import { expect, onTestFinished, test } from 'vitest';
import { Simulator, source, transform } from '../pipeline/simulator.ts';
import { eventually } from '../support/eventually.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';

test('a total past 256 bits is set aside and absent, for as long as it is that large', async () => {
  const chain = new ModelChain(7, 'overflow').mine(60);
  const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(chain) });
  const file = space.write({
    name: 'sums',
    apiVersion: 3,
    sources: { transfers: { type: 'dataset', dataset_name: 'model.erc20_transfers' } },
    transforms: {
      sums: { primary_key: 'recipient', sql: 'SELECT recipient, sum(amount) AS total FROM transfers GROUP BY 1' },
    },
    sinks: { out: { type: 'sqlite', from: 'sums', path: 'out.db', table: 'sums' } },
  });
  const running = space.start('run', file);

  /** Waits for the sink and the list to agree with the chain, and answers the recipients that are too rich. */
  async function tooRich() {
    const sums = new Map();
    for (const { recipient, amount } of chain.transfers())
      sums.set(recipient, (sums.get(recipient) ?? 0n) + BigInt(amount));
    const fitting = [...sums].filter(([, total]) => total < 2n ** 256n).map((row) => row.join());
    const rich = [...sums].flatMap(([recipient, total]) => (total < 2n ** 256n ? [] : recipient)).sort();
    await eventually(running, async () => {
      const held = space.sqlite('SELECT recipient, total FROM sums').map((row) => Object.values(row).join());
      expect(held.sort()).toEqual(fitting.sort());
      const listed = JSON.parse((await space.run('pipeline', 'set-aside', 'list', 'sums', '-o', 'json')).stdout);
      expect(listed.map(({ stage, row }) => `${stage} ${JSON.parse(row).recipient}`).sort()).toEqual(
        rich.map((recipient) => `total ${recipient}`),
      );
    });
    return rich;
  }

  const before = await tooRich();
  expect(before).not.toEqual([]);
  expect(await space.run('pipeline', 'audit', 'sums')).toMatchObject({ code: 0 });
  const longer = chain.reorg(30, 1);
  expect((await tooRich()).length).toBeLessThan(before.length);
  chain.blocks = longer;
  expect(await tooRich()).toEqual(before);
});

test('a total that the sink refuses does not leave the earlier one behind', async () => {
  const chain = new ModelChain(7, 'refused').mine(10);
  const sim = new Simulator({ model: chain });
  onTestFinished(() => sim.close());
  const parts = {
    sources: [source('transfers', 'model', 'erc20_transfers')],
    transforms: [transform('counts', ['recipient'], 'SELECT recipient, count(*) AS n FROM transfers GROUP BY 1')],
    sinks: [sim.sqliteSink('counts', 'counts')],
  };
  await sim.catchUp(parts);
  const earlier = sim.query('SELECT recipient FROM counts').map(({ recipient }) => recipient);
  for (const change of ['INSERT', 'UPDATE'])
    sim.query(
      `CREATE TRIGGER no_${change} BEFORE ${change} ON counts WHEN NEW.n > 9 BEGIN SELECT RAISE(ABORT, 'no'); END`,
    );
  chain.mine(70);
  await sim.catchUp(parts);
  const counts = new Map();
  for (const { recipient } of chain.transfers()) counts.set(recipient, (counts.get(recipient) ?? 0) + 1);
  expect(earlier.some((recipient) => counts.get(recipient) > 9)).toBe(true);
  expect(sim.query('SELECT recipient, n FROM counts ORDER BY 1').map(Object.values)).toEqual(
    [...counts].filter(([, n]) => n <= 9).sort(),
  );
});
