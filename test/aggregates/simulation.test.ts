import { describe, expect, onTestFinished, test } from 'vitest';
import { DEPTHS } from '../../src/chain/heads.ts';
import { askForReplay } from '../../src/pipeline/set-aside/set-aside.ts';
import { Crash, Simulator, source, transform } from '../pipeline/simulator.ts';
import { ModelChain, TOKENS } from '../support/model-chain.ts';
import { onLogs } from '../support/node-faults.ts';
import { seeded } from '../support/random.ts';

const [FIRST_SEED, SEEDS] = (process.env.CHAINMIRROR_SEEDS ?? '1,2').split(',').map(Number);
const sorted = (rows) => rows.map((row) => Object.values(row).join(' ')).sort();
const settlingAfter = (settling) => ({ ...DEPTHS, finalMin: 4, settling });

/** Its HAVING has groups come and go. */
const totalsOf = (rows, more = '') =>
  `SELECT recipient, count(*) AS n, sum(amount % 1000000000000000000000000) AS total, min(amount) AS least, max(block_number) AS last
  FROM (${rows}) ${more} GROUP BY recipient HAVING count(*) % 3 <> 0`;

function expectedTotals(transfers) {
  const groups = new Map();
  for (const { recipient, amount, block } of transfers) {
    const { n = 0, total = 0n, least = BigInt(amount), last = 0 } = groups.get(recipient) ?? {};
    groups.set(recipient, {
      ...{ recipient, n: n + 1, total: total + (BigInt(amount) % 10n ** 24n) },
      ...{ least: BigInt(amount) < least ? BigInt(amount) : least, last: Math.max(last, block.number) },
    });
  }
  return sorted([...groups.values()].filter(({ n }) => n % 3 !== 0));
}

const heldTotals = (sim) => sorted(sim.query('SELECT recipient, n, total, least, last FROM totals'));

test.each(Array.from({ length: SEEDS }, (_, index) => FIRST_SEED + index))(
  'seed %i: after reorgs, crashes, restores, changes of SQL and a lost home, totals and joins equal the chains',
  async (seed) => {
    const random = seeded(seed);
    const names = seed % 2 ? ['left'] : ['left', 'right'];
    const chains = Object.fromEntries(names.map((name, at) => [name, new ModelChain(7 - at, seed).mine(120)]));
    const sim = new Simulator(chains, { depths: settlingAfter(random.int(0, 25)), entryRows: random.pick([60, 5000]) });
    onTestFinished(() => sim.close());
    let [order, shunned] = [null, 0];
    const all = names.map((name) => `SELECT * FROM ${name}_transfers`).join(' UNION ALL ');
    const joined = `SELECT b.hash, count(*) AS n FROM blocks b JOIN left_transfers t ON t.block_number = b.number GROUP BY 1`;
    const parts = () => ({
      sources: [
        ...names.map((name) => source(`${name}_transfers`, name, 'erc20_transfers')),
        source('blocks', 'left', 'raw_blocks'),
      ],
      transforms: [
        transform('received', null, totalsOf(all, `WHERE address <> '${TOKENS[shunned]}'`)),
        transform('joined', null, joined),
      ],
      sinks: [sim.sqliteSink('totals', 'received'), sim.sqliteSink('per_block', 'joined')],
    });
    const upset = () => {
      const chain = random.pick(Object.values(chains));
      const depth = random.pick([0, 1, 2, random.int(3, 20), random.int(30, 100)]);
      if (depth > 0) chain.reorg(depth, depth + 1);
      else chain.mine(random.int(1, 12));
    };
    const heal = async () => {
      sim.onPoint = () => {};
      await sim.catchUp(parts(), { order });
      const transfers = Object.values(chains).flatMap((chain) => chain.transfers());
      expect(heldTotals(sim)).toEqual(expectedTotals(transfers.filter(({ address }) => address !== TOKENS[shunned])));
      const counts = new Map();
      for (const { block } of chains.left.transfers()) counts.set(block.hash, (counts.get(block.hash) ?? 0) + 1);
      expect(sorted(sim.query('SELECT hash, n FROM per_block'))).toEqual(sorted([...counts]));
    };

    for (let life = 1; life <= 9; life++) {
      const crashAt = random.pick(['', 'catalog', 'engine', 'before sink write', 'after sink write']);
      let [crashIn, points] = [random.int(1, crashAt.includes('sink') ? 8 : 250), 0];
      sim.onPoint = (point) => {
        points++;
        if (point.includes(crashAt) && --crashIn === 0) throw new Crash();
        if (point.includes('rpc') && random.chance(0.02)) upset();
      };
      if (life > 1 && random.chance(0.35)) {
        const block = random.int(0, chains.left.head);
        order = sim.order({ restore: names.map((chain) => ({ sink: 'totals', chain, block })) });
      }
      if (life === 5) shunned = 1;
      await sim.run(parts(), {
        order,
        isOver: ({ chains }) => points > 1500 || (chains.every(({ atHead }) => atHead) && points > 200),
      });
      for (let events = random.int(0, 2); events > 0; events--) upset();
      if (life % 3 === 0) await heal();
    }
    sim.loseHome();
    for (const chain of Object.values(chains)) chain.mine(10);
    await heal();
  },
);

describe.each([
  ['near the head', DEPTHS],
  ['once settled', settlingAfter(0)],
])('%s', (_name, depths) => {
  function setUp() {
    const chain = new ModelChain(7, 'totals').mine(150);
    const sim = new Simulator({ model: chain }, { depths });
    onTestFinished(() => sim.close());
    const parts = (own = {}, more = '') => ({
      sources: [source('erc20', 'model', 'erc20_transfers', own)],
      transforms: [transform('received', null, totalsOf('SELECT * FROM erc20', more))],
      sinks: [sim.sqliteSink('totals', 'received')],
    });
    const expectRight = (keeps = () => true) =>
      expect(heldTotals(sim)).toEqual(expectedTotals(chain.transfers().filter(keeps)));
    return { chain, sim, parts, expectRight };
  }

  test.each(['a repair', 'a repair and a restore'])('%s of the lake reaches the totals', async (what) => {
    const { chain, sim, parts, expectRight } = setUp();
    const wrong = chain.transfers()[40];
    const isWrong = (log) => log.blockHash === wrong.block.hash && Number(log.logIndex) === wrong.logIndex;
    const stranger = `0x${'0'.repeat(63)}9`;
    sim.tampers.model = onLogs((_, honest) => ({
      result: honest().map((log) => (isWrong(log) ? { ...log, topics: log.topics.with(2, stranger) } : log)),
    }));
    await sim.catchUp(parts());
    expect(expectRight).toThrow();
    sim.tampers = {};
    expect(await sim.check()).not.toEqual([]);
    await sim.catchUp(parts(), { order: what === 'a repair' ? null : sim.order({ restore: [] }) });
    expectRight();
  });

  test('a replay, a wider filter and a later end count no block twice', async () => {
    const { chain, sim, parts, expectRight } = setUp();
    const odd = chain.transfers()[30];
    const failing = `WHERE CAST(CASE WHEN id = '${odd.id}' THEN 'x' ELSE '1' END AS INT) = 1`;
    await sim.catchUp(parts({}, failing));
    expect(await sim.withCatalog((catalog) => askForReplay(catalog, 'sim'))).toBe(1);
    const other = transform('other', ['id'], 'SELECT id FROM erc20');
    const changed = parts({}, failing);
    sim.logs.length = 0;
    await sim.catchUp({ ...changed, transforms: [other, ...changed.transforms] });
    expect(sim.logs.join()).not.toMatch(/counted again/);
    chain.reorg(60, 61);
    await sim.catchUp(changed);
    expectRight(({ id }) => id !== odd.id);

    await sim.run(parts({ filter: `address = '${TOKENS[0]}'`, endBlock: 80 }));
    expectRight(({ address, block }) => address === TOKENS[0] && block.number <= 80);
    await sim.run(parts({ endBlock: 80 }));
    await sim.catchUp(parts());
    expectRight();
  });
});

test('totals that the pipeline did not compute are never overwritten', async () => {
  const sim = new Simulator({ model: new ModelChain(7, 'late').mine(60) });
  onTestFinished(() => sim.close());
  const parts = (sql, startAt = { kind: 'earliest' }) => ({
    sources: [source('erc20', 'model', 'erc20_transfers', { startAt })],
    transforms: [transform('received', null, `SELECT recipient, ${sql} AS n FROM erc20 GROUP BY 1`)],
    sinks: [sim.sqliteSink('totals', 'received')],
  });
  const late = parts('count(*)', { kind: 'block', number: 50 });
  await sim.catchUp(parts('count(*)'));
  const held = sim.query('SELECT * FROM totals');
  await expect(sim.catchUp(late)).rejects.toThrow(/count from block 0/);
  await expect(sim.catchUp({ ...late, name: 'another' })).rejects.toThrow(/has rows already/);
  sim.loseHome();
  await expect(sim.catchUp(parts('count(*) + 1'))).rejects.toThrow(/another definition/);
  expect(sim.query('SELECT * FROM totals')).toEqual(held);
});

test('totals of what a dynamic table lets through follow a deep reorg and a restore', async () => {
  const chain = new ModelChain(7, 'members').mine(100);
  const sim = new Simulator({ model: chain }, { depths: settlingAfter(5) });
  onTestFinished(() => sim.close());
  const sql = `SELECT recipient FROM erc20 WHERE address = '${TOKENS[0]}'`;
  const parts = {
    sources: [source('erc20', 'model', 'erc20_transfers')],
    transforms: [
      { name: 'known', type: 'dynamic_table', sql, postgres: null, primaryKey: null },
      transform('received', null, totalsOf('SELECT * FROM erc20', "WHERE dynamic_table_check('known', recipient)")),
    ],
    sinks: [sim.sqliteSink('totals', 'received')],
  };
  async function expectRight(order = null) {
    await sim.catchUp(parts, { order });
    const all = chain.transfers();
    const isKnown = ({ recipient, block }) =>
      all.some((one) => one.address === TOKENS[0] && one.recipient === recipient && one.block.number <= block.number);
    expect(heldTotals(sim)).toEqual(expectedTotals(all.filter(isKnown)));
  }
  await expectRight();
  chain.reorg(70, 71);
  await expectRight();
  await expectRight(sim.order({ restore: [{ sink: 'totals', chain: 'model', block: 40 }] }));
  chain.reorg(30, 31);
  await expectRight();
});
