import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { transient } from '../../src/base/errors.ts';
import { DEPTHS } from '../../src/chain/heads.ts';
import { newCatalog } from '../support/catalog.ts';
import { HOLDERS, ModelChain, TOKENS } from '../support/model-chain.ts';
import { NODE_FAULTS, SILENT_LOSSES } from '../support/node-faults.ts';
import { type Postgres, realPostgres, startPostgres } from '../support/postgres.ts';
import { seeded } from '../support/random.ts';
import { needs } from '../support/skip.ts';
import { startTcpProxy } from '../support/tcp-proxy.ts';
import { Crash, Simulator, source, transform } from './simulator.ts';

const [FIRST_SEED, SEEDS] = (process.env.CHAINMIRROR_SEEDS ?? '1,12').split(',').map(Number);
const START = 10;
/** Rows that are in the latest-row table before the pipeline first runs. */
const STRANGERS = HOLDERS.filter((_, index) => index % 2 === 0).map((recipient) => ({
  recipient,
  amount: '7',
  origin: 'stranger',
}));

function pipelineOf(sim, wide) {
  const latestOf = (chain) => `SELECT recipient, amount, '${chain}' AS origin FROM ${chain}_transfers`;
  const chains = Object.keys(sim.chains);
  const filter = `address IN ('${TOKENS[0]}', '${TOKENS[1]}')`;
  return {
    sources: [
      ...chains.map((chain) => source(`${chain}_transfers`, chain, 'erc20_transfers', { filter, startBlock: START })),
      source('txs', 'left', 'receipt_transactions', { startBlock: 120 }),
    ],
    transforms: [
      transform('slim', ['id'], 'SELECT id, block_number, amount FROM left_transfers'),
      transform('per_holder', ['recipient'], chains.map(latestOf).join(' UNION ALL ')),
      transform('per_block', ['block_number'], 'SELECT block_number, id FROM left_transfers'),
      transform('landed', ['id'], 'SELECT id, block_hash FROM txs'),
    ],
    sinks: [
      sim.sqliteSink('transfers', 'slim'),
      sim.sqliteSink('latest', 'per_holder'),
      { name: 'last_of_block', type: 'blackhole', from: 'per_block', primaryKey: null },
      ...(wide ? [sim.sqliteSink('transactions', 'landed')] : []),
    ],
  };
}

const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();

/** What each sink should hold, worked out from the chains alone. */
function expected(chains, wide) {
  const wanted = (chain) =>
    chain.transfers().filter(({ address, block }) => address !== TOKENS[2] && block.number >= START);
  const left = wanted(chains.left);
  const inChainOrder = Object.entries(chains)
    .flatMap(([origin, chain]) => wanted(chain).map((transfer) => ({ ...transfer, origin, chainId: chain.id })))
    .sort((a, b) => a.block.timestamp - b.block.timestamp || a.chainId - b.chainId);
  const latest = new Map(
    [...STRANGERS, ...inChainOrder].map(({ recipient, amount, origin }) => [recipient, { recipient, amount, origin }]),
  );
  const landed = chains.left.blocks
    .slice(120)
    .flatMap((block) => block.transactions.map(({ hash }) => ({ id: `transaction_${hash}`, block_hash: block.hash })));
  return {
    transfers: sorted(left.map(({ id, block, amount }) => ({ id, block_number: block.number, amount }))),
    latest: sorted([...latest.values()]),
    lastOfBlock: sorted([...new Map(left.map(({ block, id }) => [block.number, id]))]),
    transactions: wide ? sorted(landed) : [],
  };
}

const actual = (sim, wide) => ({
  transfers: sorted(sim.query('SELECT id, block_number, amount FROM transfers')),
  latest: sorted(sim.query('SELECT recipient, amount, origin FROM latest')),
  lastOfBlock: sorted([...sim.unkept.get('last_of_block').values()].map((row) => [Number(row.block_number), row.id])),
  transactions: wide ? sorted(sim.query('SELECT id, block_hash FROM transactions')) : [],
});

/** Something happens to a chain: blocks, a reorg of any depth and length, or a return to a fork that it left. */
function upset(chain, random, left) {
  const depth = Math.min(chain.head, random.pick([1, 1, 2, 3, random.int(1, 30), random.int(1, 300)]));
  const kind = random.pick(['mine', 'mine', 'longer', 'same', 'shorter', 'back']);
  left.highest = Math.max(left.highest ?? 0, chain.head);
  if (kind === 'mine') chain.mine(random.int(1, 12));
  else if (kind !== 'back')
    left.fork = chain.reorg(depth, { longer: depth + 1, same: depth, shorter: random.int(1, depth) }[kind]);
  else if (left.fork) [chain.blocks, left.fork] = [left.fork, chain.blocks];
}

const FAULTS = Object.values(NODE_FAULTS);
const LIVES = 12;

const seeds = Array.from({ length: SEEDS }, (_, index) => FIRST_SEED + index);

async function simulate(seed, prepare = async (_sim) => {}) {
  const random = seeded(seed);
  const names = seed % 2 ? ['left'] : ['left', 'right'];
  const chains = Object.fromEntries(
    names.map((name, index) => [name, new ModelChain(7 - index, seed).mine(random.int(300, 400))]),
  );
  const forks = new Map(Object.values(chains).map((chain) => [chain, {}]));
  chains.left.logTimestamps = random.chance(0.7);
  // Most seeds settle blocks early, so that deep reorgs reach past the outbox's files and the keyed candidates.
  const depths = seed % 3 ? { ...DEPTHS, finalMin: 4, settling: random.int(0, 40) } : DEPTHS;
  const sim = new Simulator(chains, { depths, entryRows: random.pick([40, 150, 5000]) });
  onTestFinished(() => sim.close());
  await prepare(sim);
  if ([0, 4].includes(seed % 5)) sim.roam(seeded(-seed));
  const wide = seed % 4 === 0;
  const parts = pipelineOf(sim, wide);
  if (seed % 3 === 2) for (const sink of parts.sinks) sink.batching = { rows: 300, waitMs: 2000 };
  sim.query('CREATE TABLE latest (recipient TEXT PRIMARY KEY, amount TEXT, origin TEXT)');
  sim.query(
    `INSERT INTO latest VALUES ${STRANGERS.map(({ recipient }) => `('${recipient}', '7', 'stranger')`).join()}`,
  );

  let [order, needsCheck] = [null, false];
  const upsetAny = () => {
    const chain = random.pick(Object.values(chains));
    upset(chain, random, forks.get(chain));
  };
  const heal = async () => {
    [sim.onPoint, sim.tampers] = [() => {}, {}];
    // A node whose head is below ours, and that contradicts nothing, is only behind.
    for (const [chain, { highest = 0 }] of forks) chain.mine(Math.max(0, highest - chain.head) + 1);
    await sim.catchUp(parts, { order });
    // Only a second reading is sure to find what a node has left out in silence.
    if (needsCheck) await sim.check().then(() => sim.catchUp(parts, { order }));
    needsCheck = false;
    expect(actual(sim, wide)).toEqual(expected(chains, wide));
  };

  for (let life = 1; life <= LIVES; life++) {
    // Taken in turn, so that a few seeds meet them all.
    const isLossy = seed % 4 === 1 && life <= 3;
    const fault = isLossy
      ? random.pick(Object.values(SILENT_LOSSES))
      : FAULTS[(seed * LIVES + life) % (FAULTS.length + 7)];
    sim.tampers = Object.fromEntries(names.map((name) => [name, fault?.(chains[name])]));
    needsCheck ||= isLossy;
    const crashAt = random.pick(['', '', 'catalog', 'engine', 'rpc', 'before sink write', 'after sink write']);
    let crashIn = random.int(1, crashAt.includes('sink') ? 12 : 250);
    let [points, outage] = [0, 0];
    sim.onPoint = (point) => {
      points++;
      if (point.includes(crashAt) && --crashIn === 0) throw new Crash();
      if (point.includes('rpc') && random.chance(0.03)) upsetAny();
      if (point.includes('rpc') && random.chance(0.005)) throw new Error('socket hang up');
      if (point.includes('sink') && outage === 0 && random.chance(0.04)) outage = random.int(1, 6);
      if (point.includes('sink') && outage > 0 && outage--) throw transient('the sink is down');
    };
    if (life > 1 && random.chance(0.25)) {
      const block = random.int(0, chains.left.head);
      order = sim.order({
        restore: parts.sinks.flatMap(({ name: sink }) => names.map((chain) => ({ sink, chain, block }))),
      });
    }
    await sim.run(parts, { order, isOver: () => points > 1500 });
    for (let events = random.int(0, 2); events > 0; events--) upsetAny();
    if (life % 4 === 0) await heal();
    if (life % 4 === 0 && random.chance(0.5)) await sim.tidy();
  }
  expect(sim.logs.some((line) => line.startsWith('Reorg'))).toBe(true);
  if (!sim.roaming) return;
  expect(Math.min(sim.roaming.downloads, sim.roaming.outages)).toBeGreaterThan(0);
  // No outage has been taken for a loss.
  const lost = (db) => db.selectFrom('segments').select('id').where('absence', '=', 'lost').execute();
  expect(await sim.withCatalog(lost)).toEqual([]);
}

test.each(seeds)(
  'seed %i: after reorgs, crashes, node faults, outages and restores, each sink equals the chain',
  (seed) => simulate(seed),
);

needs(realPostgres).describe('with the catalog in Postgres', () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.close());

  test.each(seeds.slice(0, Math.ceil(SEEDS / 6)))('seed %i: the same, and commits go unanswered', async (seed) => {
    const proxy = await startTcpProxy(postgres.port);
    const random = seeded(seed);
    let cuts = 0;
    await simulate(seed, async (sim) => {
      sim.keepCatalogAt(newCatalog(postgres).replace(`:${postgres.port}/`, `:${proxy.port}/`));
      proxy.onSend = (chunk) => {
        const isDue = sim.isRunning && random.chance(chunk.includes('COMMIT') ? 0.04 : 0.002);
        if (isDue && ++cuts) proxy.cut();
      };
    });
    expect(cuts).toBeGreaterThan(0);
  });
});
