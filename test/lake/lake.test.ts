import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ModelChain, TOKENS, TRANSFER } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';

async function setUp() {
  const chain = new ModelChain(7, 'lake').mine(400);
  const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(chain) });
  let pipelines = 0;
  /** Runs a new pipeline to its end, and answers its rows' ids. */
  async function mirror(dataset, options = {}) {
    const name = `p${++pipelines}`;
    chain.calls = [];
    const file = space.write({
      name,
      apiVersion: 3,
      sources: { rows: { type: 'dataset', dataset_name: `model.${dataset}`, end_block: chain.head, ...options } },
      sinks: { out: { type: 'sqlite', from: 'rows', path: 'out.db', table: name } },
    });
    const { code, stderr } = await space.run('run', file);
    expect(code, stderr).toBe(0);
    return space.sqlite(`SELECT id FROM ${name} ORDER BY id`).map(({ id }) => id);
  }
  async function sql(query) {
    const { stdout, stderr } = await space.run('sql', query, '--output', 'json');
    expect(stderr).toBe('');
    return JSON.parse(stdout);
  }
  return { chain, space, mirror, sql };
}

const idsOf = (logs) => logs.map(({ block, logIndex }) => `log_${block.hash}_${logIndex}`).sort();
const dataCalls = (chain) => chain.count('eth_getLogs') + chain.count('eth_getBlockReceipts');

test('a filter goes to the node, and only its blocks are asked for', async () => {
  const { chain, mirror } = await setUp();
  const filter = `address = '${TOKENS[1]}' AND topics LIKE '${TRANSFER}%' AND block_number BETWEEN 100 AND 200`;
  const wanted = chain
    .logs(chain.blocks.slice(100, 201))
    .filter(({ address, topics }) => address === TOKENS[1] && topics[0] === TRANSFER);
  expect(await mirror('logs', { filter })).toEqual(idsOf(wanted));
  const asked = chain.calls.filter(({ method }) => method === 'eth_getLogs').map(({ params }) => params[0]);
  // A sample may ask a single block for some other log.
  const ranges = asked.filter(({ fromBlock, toBlock }) => fromBlock !== toBlock);
  expect(ranges.map(({ address, topics }) => ({ address, topics }))).toEqual(
    ranges.map(() => ({ address: [TOKENS[1]], topics: [[TRANSFER]] })),
  );
  expect([
    Math.min(...asked.map(({ fromBlock }) => fromBlock)),
    Math.max(...asked.map(({ toBlock }) => toBlock)),
  ]).toEqual([100, 200]);
});

test('blocks need no receipts, and logs no transactions', async () => {
  const { chain, mirror } = await setUp();
  expect(await mirror('blocks')).toHaveLength(400);
  expect(dataCalls(chain)).toBe(0);
  await mirror('logs');
  expect(chain.calls.filter(({ params }) => params[1] === true)).toEqual([]);
});

test('what the lake holds is not fetched again, also for a narrower filter or another dataset', async () => {
  const { chain, mirror } = await setUp();
  await mirror('receipt_transactions', { start_at: 100, end_block: 299 });
  expect(await mirror('erc20_transfers', { start_at: 150, end_block: 250 })).toEqual(
    idsOf(chain.transfers().filter(({ block }) => block.number >= 150 && block.number <= 250)),
  );
  expect(dataCalls(chain)).toBe(0);
  expect(await mirror('logs')).toEqual(idsOf(chain.logs()));
  const fetched = chain.calls
    .filter(({ method }) => method === 'eth_getBlockReceipts')
    .map(({ params }) => Number(params[0]));
  expect(fetched.filter((number) => number >= 100 && number < 300)).toEqual([]);
});

test('a segment that is gone or damaged is fetched again', async () => {
  const { chain, space, mirror } = await setUp();
  await mirror('erc20_transfers');
  const folder = join(space.home, 'lake', 'model-7', 'logs', '0');
  const [first, second] = readdirSync(folder).sort((a, b) => Number.parseInt(a, 10) - Number.parseInt(b, 10));
  rmSync(join(folder, first));
  const bytes = readFileSync(join(folder, second));
  bytes[bytes.length >> 2] ^= 1;
  writeFileSync(join(folder, second), bytes);
  expect((await space.run('sql', 'SELECT count(*) FROM model.logs')).stderr).toMatch(
    /1 of the lake's files for model have gone/,
  );
  expect(await mirror('erc20_transfers')).toEqual(idsOf(chain.transfers()));
  const start = Number.parseInt(second, 10);
  expect(
    chain.calls.some(({ params: [asked] }) => Number(asked?.fromBlock) <= start && start <= Number(asked?.toBlock)),
  ).toBe(true);
});

test('after a run, the SQLite file alone has every row', async () => {
  const { space, mirror } = await setUp();
  await mirror('blocks');
  copyFileSync(join(space.folder, 'out.db'), join(space.folder, 'copy.db'));
  expect(space.sqlite('SELECT count(*) AS rows FROM p1', 'copy.db')).toEqual([{ rows: 400 }]);
});

test('sql sees each row of the canonical chain once, with exact amounts', async () => {
  const { chain, mirror, sql } = await setUp();
  await mirror('logs', { filter: `address = '${TOKENS[0]}'` });
  await mirror('erc20_transfers', { end_block: 250 });
  chain.reorg(10);
  await mirror('erc20_transfers');
  await mirror('blocks', { start_at: 368 });
  const transfers = chain.transfers();
  expect(
    await sql('SELECT id, amount, block_number FROM model.erc20_transfers ORDER BY block_number, log_index'),
  ).toEqual(transfers.map(({ id, amount, block }) => ({ id, amount, block_number: block.number })));
  const total = transfers.reduce((sum, { amount }) => sum + BigInt(amount), 0n);
  expect(await sql('SELECT sum(amount) AS total FROM model.erc20_transfers')).toEqual([{ total: String(total) }]);
  expect(await sql(`SELECT from_block, to_block FROM coverage WHERE "table" = 'blocks'`)).toEqual([
    { from_block: 368, to_block: 400 },
  ]);
});

test('sql prints a table, and refuses what is not a query of the lake', async () => {
  const { space, mirror } = await setUp();
  await mirror('blocks');
  expect((await space.run('sql', 'select count(*) as blocks, chr(27) as c from MODEL.blocks')).stdout).toBe(
    'blocks  c\n──────  ────\n400     \\x1b\n',
  );
  for (const [query, said] of [
    ['SELECT * FROM model.block', /no table model.block\.\nDid you mean model.blocks/],
    ['SELECT nope FROM model.blocks', /nope/],
    ["COPY (SELECT 1) TO 'x.csv'", /SELECT/],
  ]) {
    const { code, stderr } = await space.run('sql', query);
    expect([code, stderr]).toEqual([1, expect.stringMatching(said)]);
  }
});

test('start_at takes a time', async () => {
  const { chain, mirror } = await setUp();
  const { timestamp } = chain.blocks[222];
  const wanted = chain.blocks.filter((block) => block.timestamp >= timestamp);
  expect(await mirror('blocks', { start_at: new Date(timestamp * 1000).toISOString() })).toEqual(
    wanted.map(({ hash }) => `block_${hash}`).sort(),
  );
});
