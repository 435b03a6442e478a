import { expect, test } from 'vitest';
import { withAnvil } from '../support/anvil.ts';
import { eventually } from '../support/eventually.ts';
import { useScenes } from '../support/scene.ts';
import { needs } from '../support/skip.ts';

const source = (dataset) => ({ type: 'dataset', dataset_name: `base.${dataset}`, version: '1.0.0' });
const sink = (from) => ({ type: 'postgres', from, secret_name: 'DATABASE', schema: 'public', table: from });

const PIPELINE = {
  name: 'sides',
  apiVersion: 3,
  sources: {
    transfers: source('erc20_transfers'),
    calls: source('receipt_transactions'),
    blocks: source('raw_blocks'),
  },
  transforms: {
    sides: {
      primary_key: 'id',
      sql: `SELECT t.id || '_' || CAST(place AS STRING) AS id, holder, c.to_address AS called, b.hash AS block,
          CAST(amount AS DECIMAL(78, 18)) / 1e18 * direction AS change
        FROM transfers t
          JOIN calls c ON c.hash = t.transaction_hash
          LEFT JOIN blocks b ON b.number = t.block_number
          CROSS JOIN UNNEST(ARRAY[ROW(sender, -1), ROW(recipient, 1)]) WITH ORDINALITY AS u (holder, direction, place)`,
    },
    latest: { primary_key: 'holder', sql: 'SELECT holder, id FROM sides' },
    // Both rows of a transfer have the one key, and the later is kept.
    last_side: { primary_key: 'block', sql: 'SELECT block, id FROM sides' },
  },
  sinks: { a: sink('sides'), b: sink('latest'), c: sink('last_side') },
};

const inEther = (amount) => amount.padStart(19, '0').replace(/\d{18}$/, '.$&');
const byId = (rows) => rows.toSorted((a, b) => (a.id < b.id ? -1 : 1));

needs(withAnvil).describe('joins, UNNEST and wide decimals', () => {
  const newScene = useScenes();

  test('reach Postgres, through a reorg and a crash', async () => {
    const { chain, space, database } = await newScene();
    async function matchesChain(running) {
      const sides = (await chain.transfers()).flatMap(({ id, sender, recipient, amount, address, block_hash }) => [
        {
          id: `${id}_1`,
          holder: sender,
          called: address,
          block: block_hash,
          change: (amount === '0' ? '' : '-') + inEther(amount),
        },
        { id: `${id}_2`, holder: recipient, called: address, block: block_hash, change: inEther(amount) },
      ]);
      const lastBy = (key) => [...new Map(sides.map((row) => [row[key], { [key]: row[key], id: row.id }])).values()];
      for (const [table, rows] of Object.entries({ sides, latest: lastBy('holder'), last_side: lastBy('block') })) {
        await eventually(running, async () =>
          expect(byId(await database.query(`SELECT * FROM ${table}`))).toEqual(byId(rows)),
        );
      }
    }

    const file = space.write(PIPELINE);
    await chain.mine(20);
    const first = space.start('run', file);
    await matchesChain(first);
    await chain.reorg(4, 5);
    await matchesChain(first);
    await first.stop('SIGKILL');
    await chain.reorg(3, 4);
    const second = space.start('run', file);
    await matchesChain(second);
    expect((await second.stop()).code).toBe(0);

    const sql =
      'SELECT max(amount * 1.0) / 1e18 AS most, sum(amount * 0.5) > 0 AS positive FROM base.erc20_transfers WHERE block_number <= 10';
    const amounts = (await chain.transfers())
      .filter(({ block_number }) => block_number <= 10)
      .map(({ amount }) => BigInt(amount));
    const most = String(amounts.reduce((a, b) => (b - a > 0n ? b : a)));
    const { stdout } = await space.start('sql', sql, '--output', 'json').ended;
    expect(JSON.parse(stdout)).toEqual([{ most: inEther(most), positive: true }]);
  });
});
