import { randomUUID } from 'node:crypto';
import { cpSync, existsSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { transient } from '../../src/base/errors.ts';
import { DEPTHS } from '../../src/chain/heads.ts';
import { askForReplay } from '../../src/pipeline/set-aside/set-aside.ts';
import { catalogServer } from '../support/catalog.ts';
import { ModelChain, TOKENS } from '../support/model-chain.ts';
import { Crash, Simulator, source, transform } from './simulator.ts';

function setUp(tuning = {}) {
  const chain = new ModelChain(7, 'recovery').mine(400);
  const sim = new Simulator({ model: chain }, tuning);
  onTestFinished(() => sim.close());
  const parts = (sourceOptions = {}, sinks = ['transfers', 'latest'], columns = 'id, amount') => ({
    sources: [source('erc20', 'model', 'erc20_transfers', sourceOptions)],
    transforms: [
      transform('transfers_of', ['id'], `SELECT ${columns} FROM erc20`),
      transform('latest_of', ['recipient'], 'SELECT recipient, id FROM erc20'),
    ],
    sinks: sinks.map((name) => sim.sqliteSink(name, `${name}_of`)),
  });
  const ids = (table) => sim.query(`SELECT id FROM ${table} ORDER BY id`).map(({ id }) => id);
  const expectRight = (keeps = () => true) => {
    const transfers = chain.transfers().filter(keeps);
    expect(ids('transfers')).toEqual(transfers.map(({ id }) => id).sort());
    expect(ids('latest')).toEqual([...new Map(transfers.map(({ recipient, id }) => [recipient, id])).values()].sort());
  };
  return { chain, sim, parts, ids, expectRight };
}

const SETTLING_AT_ONCE = { depths: { ...DEPTHS, finalMin: 4, settling: 0 } };

test('a crash at each point of a step, with a reorg before the restart, loses nothing', async () => {
  const { chain, sim, parts, expectRight } = setUp();
  await sim.catchUp(parts());
  let crashes = 0;
  for (let point = 1, outcome = 'crashed'; outcome === 'crashed'; point += 2) {
    chain.reorg(2, 4);
    let left = point;
    sim.onPoint = (name) => {
      if (!name.includes('rpc') && --left === 0) throw new Crash();
    };
    outcome = await sim.catchUp(parts());
    crashes += outcome === 'crashed' ? 1 : 0;
    sim.onPoint = () => {};
    chain.reorg(3, 3);
    await sim.catchUp(parts());
    expectRight();
  }
  expect(crashes).toBeGreaterThan(30);
});

describe('reorgs', () => {
  test.each([
    ['a shorter fork', 5, 1],
    ['a fork of the same length', 1, 1],
    ['a much shorter fork, far past finality', 300, 20],
    ['a new chain from its first block', 400, 50],
  ])('%s is followed with no further block', async (_name, depth, length) => {
    const { chain, sim, parts, expectRight } = setUp();
    await sim.catchUp(parts());
    chain.reorg(depth, length);
    await sim.catchUp(parts());
    expectRight();
  });

  test('only the rows above the common ancestor are retracted', async () => {
    const { chain, sim, parts } = setUp();
    await sim.catchUp(parts({}, ['transfers']));
    const above = () => chain.transfers().filter(({ block }) => block.number >= 390).length;
    const orphaned = above();
    chain.reorg(10);
    sim.sent.clear();
    await sim.catchUp(parts({}, ['transfers']));
    expect(sim.sent.get('transfers')).toBe(orphaned + above());
  });

  test('rows that an earlier version made are retracted, after their files have gone', async () => {
    const { chain, sim, parts, ids } = setUp(SETTLING_AT_ONCE);
    await sim.catchUp(parts({}, ['transfers'], "id || '-old' AS id, amount"));
    const files = () => readdirSync(sim.home.pipeline('sim').outbox);
    const earlier = files();
    expect(earlier).not.toEqual([]);
    chain.mine(50);
    await sim.catchUp(parts({}, ['transfers'], "id || '-old' AS id, amount, sender"));
    expect(files().filter((file) => earlier.includes(file))).toEqual([]);
    chain.reorg(300);
    await sim.catchUp(parts({}, ['transfers'], "id || '-old' AS id, amount, sender"));
    expect(ids('transfers')).toEqual(
      chain
        .transfers()
        .map(({ id }) => `${id}-old`)
        .sort(),
    );
  });

  test('a node that is only behind deletes nothing, and is named', async () => {
    const { chain, sim, parts, expectRight } = setUp();
    await sim.catchUp(parts());
    const whole = chain.blocks;
    chain.blocks = whole.slice(0, 100);
    await sim.run(parts(), { isOver: ({ troubles }) => /at block 99, behind our block 399/.test(troubles[0]?.cause) });
    chain.blocks = whole;
    expectRight();
  });

  test('a range that was delivered is mended by the next run', async () => {
    const { chain, sim, parts, expectRight } = setUp();
    expect(await sim.run(parts({ endBlock: 300 }))).toBe('delivered');
    chain.reorg(150);
    expect(await sim.run(parts({ endBlock: 300 }))).toBe('delivered');
    expectRight(({ block }) => block.number <= 300);
  });
});

describe('when the home folder and the sink disagree', () => {
  test('with the home lost, it goes on from the sink, and can undo what was not final', async () => {
    const { chain, sim, parts, expectRight } = setUp();
    await sim.catchUp(parts());
    sim.loseHome();
    sim.sent.clear();
    chain.mine(5);
    await sim.catchUp(parts());
    expect(sim.sent.get('transfers')).toBe(chain.transfers().filter(({ block }) => block.number > 399 - 32).length);
    chain.reorg(20);
    await sim.catchUp(parts());
    expectRight();
  });

  test('"latest" is not resolved again', async () => {
    const { chain, sim, parts, expectRight } = setUp();
    const fromNow = parts({ startAt: { kind: 'latest' } });
    await sim.catchUp(fromNow);
    chain.mine(50);
    sim.loseHome();
    await sim.catchUp(fromNow);
    expectRight(({ block }) => block.number >= 399);
  });

  test('with the home lost and the sink on a dead fork, it stops and says how to go on', async () => {
    const { chain, sim, parts, ids, expectRight } = setUp();
    await sim.catchUp(parts());
    const before = ids('transfers');
    sim.loseHome();
    chain.reorg(10);
    await expect(sim.catchUp(parts())).rejects.toMatchObject({
      message: expect.stringMatching(/sink transfers .* from block 368 .* no record/),
      hint: expect.stringContaining('--start-over'),
    });
    expect(ids('transfers')).toEqual(before);
    sim.query('DELETE FROM transfers');
    sim.query('DELETE FROM latest');
    await sim.catchUp(parts(), { order: sim.order({ restore: [] }) });
    expectRight();
  });

  test('with the home lost, a reorg below what was read again stops it', async () => {
    const { chain, sim, parts } = setUp();
    await sim.catchUp(parts({}, ['transfers']));
    sim.loseHome();
    await sim.catchUp(parts({}, ['transfers']));
    chain.reorg(100);
    await expect(sim.catchUp(parts({}, ['transfers']))).rejects.toThrow(/no record/);
  });

  // A catalog in Postgres is no part of the home folder.
  test.each(catalogServer ? ['sink'] : ['home', 'sink'])(
    'with the %s restored from an older copy, no gap is left',
    async (restored) => {
      const { chain, sim, parts, expectRight } = setUp();
      const path = restored === 'home' ? sim.home.root : sim.database;
      await sim.catchUp(parts());
      cpSync(path, `${path}.copy`, { recursive: true });
      chain.mine(100);
      await sim.catchUp(parts());
      rmSync(path, { recursive: true });
      cpSync(`${path}.copy`, path, { recursive: true });
      chain.mine(10);
      await sim.catchUp(parts());
      expectRight();
    },
  );

  test('with the lake and the outbox emptied while entries wait, no gap is left', async () => {
    const { sim, parts, expectRight } = setUp({ ...SETTLING_AT_ONCE, entryRows: 40 });
    let writes = 0;
    sim.onPoint = (name) => {
      if (name === 'before sink write' && ++writes === 5) throw new Crash();
    };
    await sim.catchUp(parts());
    for (const folder of [sim.home.lake, sim.home.pipeline('sim').outbox]) rmSync(folder, { recursive: true });
    await sim.catchUp(parts());
    expectRight();
  });

  test.each([
    ['caches', 'are deleted'],
    ['files', 'are lost, with their copies'],
  ])("a cluster's %s %s while it runs and entries wait, and no gap is left", async (lost) => {
    const { sim, parts, expectRight } = setUp({ ...SETTLING_AT_ONCE, entryRows: 40 });
    sim.roam({ chance: () => false });
    const shared = ['lake', 'pipelines'].map((folder) => join(sim.roaming.storage.place, folder));
    let writes = 0;
    sim.onPoint = (name) => {
      if (name !== 'before sink write' || ![3, 6, 9].includes(++writes)) return;
      for (const folder of [...sim.roaming.caches, ...(lost === 'files' ? shared : [])])
        if (existsSync(folder)) renameSync(folder, join(sim.folder, randomUUID()));
    };
    await sim.catchUp(parts());
    expect(writes).toBeGreaterThan(9);
    expectRight();
  });

  test('a table that is dropped while its sink is down is filled again', async () => {
    const { sim, parts, expectRight } = setUp({ entryRows: 40 });
    let writes = 0;
    sim.onPoint = (name) => {
      if (name !== 'before sink write' || ++writes !== 9) return;
      sim.query('DROP TABLE transfers');
      sim.query('DROP TABLE latest');
      throw transient('down');
    };
    await sim.catchUp(parts()).catch(() => sim.catchUp(parts()));
    expectRight();
  });
});

describe('a changed definition', () => {
  test('a new sink is filled from the lake, and the others repeat nothing', async () => {
    const { chain, sim, parts, expectRight } = setUp();
    await sim.catchUp(parts({}, ['transfers']));
    [chain.calls, sim.sent] = [[], new Map()];
    await sim.catchUp(parts());
    expectRight();
    expect(sim.sent.get('transfers') ?? 0).toBe(0);
    expect(chain.count('eth_getLogs') + chain.count('eth_getBlockReceipts')).toBe(0);
  });

  test('a wider filter is filled in, also with a reorg in between', async () => {
    const { chain, sim, parts, expectRight } = setUp();
    await sim.catchUp(parts({ filter: `address = '${TOKENS[0]}'` }));
    chain.reorg(15);
    await sim.catchUp(parts());
    expectRight();
  });

  test('a renamed source keeps the start that "latest" was resolved to', async () => {
    const { chain, sim, parts, expectRight } = setUp();
    const fromNow = parts({ startAt: { kind: 'latest' } });
    await sim.catchUp(fromNow);
    chain.mine(50);
    await sim.catchUp(JSON.parse(JSON.stringify(fromNow).replace(/\berc20\b/g, 'renamed')));
    expectRight(({ block }) => block.number >= 399);
  });

  test('a start that moves past the position still mends a reorg below it', async () => {
    const { chain, sim, parts, expectRight } = setUp();
    await sim.catchUp(parts());
    chain.reorg(10, 40);
    await sim.catchUp(parts({ startBlock: 410 }));
    expectRight(({ block }) => block.number < 390 || block.number >= 410);
  });

  test('a sink that is renamed, or left out for a while, still mends a reorg', async () => {
    const { chain, sim, parts, expectRight } = setUp(SETTLING_AT_ONCE);
    const renamed = (all) => ({ ...all, sinks: all.sinks.map((sink) => ({ ...sink, name: `new_${sink.name}` })) });
    await sim.catchUp(parts());
    chain.reorg(100);
    await sim.catchUp(renamed(parts({}, ['latest'])));
    chain.reorg(150);
    await sim.catchUp(renamed(parts()));
    expectRight();
  });

  test('starting over needs none of the old lake files, also when the SQL has changed', async () => {
    const { chain, sim, parts, ids, expectRight } = setUp(SETTLING_AT_ONCE);
    await sim.catchUp(parts());
    rmSync(sim.home.lake, { recursive: true });
    sim.tuning.entryRows = 30;
    await sim.catchUp(parts(), { order: sim.order({ restore: [] }) });
    expectRight();
    rmSync(sim.home.lake, { recursive: true });
    sim.tuning.entryRows = 70;
    await sim.catchUp(parts({}, undefined, "id || '-new' AS id, amount"), { order: sim.order({ restore: [] }) });
    expect(ids('transfers')).toEqual(
      chain
        .transfers()
        .map(({ id }) => `${id}-new`)
        .sort(),
    );
  });

  test('another table is filled from the start, also by a sink that stores no position', async () => {
    const { chain, sim, parts, ids } = setUp();
    const one = parts({}, ['transfers']);
    sim.storesPositions = false;
    await sim.catchUp(one);
    await sim.catchUp({ ...one, sinks: [{ ...one.sinks[0], table: 'other' }] });
    expect(ids('other')).toEqual(
      chain
        .transfers()
        .map(({ id }) => id)
        .sort(),
    );
  });

  test('a later end only goes on', async () => {
    const { chain, sim, parts, expectRight } = setUp();
    await sim.run(parts({ filter: 'block_number <= 100' }));
    await sim.run(parts({ filter: 'block_number <= 200' }));
    expectRight(({ block }) => block.number <= 200);
    expect(sim.sent.get('transfers')).toBe(chain.transfers().filter(({ block }) => block.number <= 200).length);
  });

  test('SQL that fails on many rows names a block, and goes on from there once mended', async () => {
    const { chain, sim, parts, expectRight } = setUp();
    const { number } = chain.transfers()[100].block;
    const failing = `id, amount, CAST(CASE WHEN block_number >= ${number} THEN 'x' ELSE '1' END AS INT) AS n`;
    await expect(sim.catchUp(parts({}, undefined, failing))).rejects.toThrow(
      /sink transfers fails on more than 100 rows in 1,000 blocks, such as one of block \d+: "x" is not/,
    );
    await sim.withCatalog((catalog) => askForReplay(catalog, 'sim'));
    await sim.catchUp(parts());
    expectRight();
  });

  test('a key that is NULL in many rows stops the pipeline', async () => {
    const { sim, parts } = setUp();
    const keyless = 'CASE WHEN block_number < 200 THEN id END AS id';
    await expect(sim.catchUp(parts({}, ['transfers'], keyless))).rejects.toThrow(
      /block 2\d\d: the key column id is NULL/,
    );
  });
});

describe.each([
  ['near the head', {}],
  ['once settled', SETTLING_AT_ONCE],
])('a restore, %s,', (_name, tuning) => {
  const narrowed = (parts) => ({
    ...parts,
    transforms: parts.transforms.map((one) => ({ ...one, sql: `${one.sql} WHERE address = '${TOKENS[0]}'` })),
  });
  const toBlock = (block) => ['transfers', 'latest'].map((sink) => ({ sink, chain: 'model', block }));

  test('sends all after it again, and retracts what is no longer made', async () => {
    const { chain, sim, parts, expectRight } = setUp(tuning);
    await sim.catchUp(parts());
    chain.mine(200);
    await sim.catchUp(parts());
    sim.query(
      `DELETE FROM transfers WHERE id = '${chain.transfers().findLast(({ address }) => address === TOKENS[0]).id}'`,
    );
    chain.reorg(20);
    const order = sim.order({ restore: toBlock(399) });
    await sim.catchUp(narrowed(parts()), { order });
    const kept = ({ address, block }) => block.number <= 399 || address === TOKENS[0];
    expectRight(kept);

    sim.sent.clear();
    await sim.catchUp(narrowed(parts()), { order });
    expect(sim.sent.size).toBe(0);
    chain.reorg(201);
    await sim.catchUp(narrowed(parts()), { order });
    expectRight(kept);
  });

  test('finds a sink that has been renamed since', async () => {
    const { chain, sim, parts } = setUp(tuning);
    const one = parts({}, ['transfers']);
    await sim.catchUp(one);
    chain.mine(50);
    await sim.catchUp(one);
    sim.sent.clear();
    await sim.catchUp(
      { ...one, sinks: [{ ...one.sinks[0], name: 'renamed' }] },
      { order: sim.order({ restore: toBlock(399) }) },
    );
    expect([...sim.sent.values()]).toEqual([chain.transfers().filter(({ block }) => block.number > 399).length]);
  });

  test('to the start leaves what a new pipeline would, also with a later start and an earlier end', async () => {
    const { sim, parts, expectRight } = setUp(tuning);
    await sim.catchUp(parts());
    await sim.run(narrowed(parts({ startBlock: 100, endBlock: 300 })), { order: sim.order({ restore: [] }) });
    expectRight(({ address, block }) => block.number >= 100 && block.number <= 300 && address === TOKENS[0]);
  });
});

describe('a sink that is down', () => {
  test('holds back the source', async () => {
    const { chain, sim, parts } = setUp({ entryRows: 20 });
    chain.mine(4000);
    let failures = 0;
    sim.onPoint = (name) => {
      if (name === 'before sink write' && ++failures) throw transient('down');
    };
    await sim.run(parts({}, ['transfers']), { isOver: () => failures > 200 });
    const asked = chain.calls
      .filter(({ method }) => method === 'eth_getLogs')
      .map(({ params }) => Number(params[0].toBlock));
    expect(Math.max(...asked)).toBeLessThan(400);
  });

  test('ends the pipeline after six hours', async () => {
    const { sim, parts } = setUp();
    sim.onPoint = (name) => {
      if (name === 'before sink open') throw transient('down');
    };
    await expect(sim.run(parts({}, ['transfers']))).rejects.toThrow('Sink transfers: down (gave up after 360 minutes)');
  });
});
