import { expect, onTestFinished, test } from 'vitest';
import { transient } from '../../src/base/errors.ts';
import { ModelChain } from '../support/model-chain.ts';
import { Crash, NEVER_MS, Simulator, source, transform } from './simulator.ts';

/** A chain, and a pipeline with a sink of each name that stores no position. */
function scene(sinks, { blocks = 100, tuning = {}, ...range } = {}) {
  const chain = Object.assign(new ModelChain(7, 'delivery').mine(blocks), { finality: 40 });
  const sim = new Simulator({ model: chain }, { patienceMs: Number.POSITIVE_INFINITY, ...tuning });
  onTestFinished(() => sim.close());
  const batches = [];
  sim.onBatch = (sink, batch) => void batches.push({ sink, ...batch });
  const parts = {
    sources: [source('transfers', 'model', 'erc20_transfers', range)],
    transforms: [transform('latest', ['recipient'], 'SELECT recipient, id FROM transfers')],
    sinks: Object.entries(sinks).map(([name, more]) => ({
      name,
      type: 'blackhole',
      from: 'transfers',
      primaryKey: null,
      ...more,
    })),
  };
  const ids = (rows) => rows.map(({ id }) => id).sort();
  const held = (sink) => ids([...(sim.unkept.get(sink)?.values() ?? [])]);
  const upTo = (last = chain.head) => ids(chain.transfers().filter(({ block }) => block.number <= last));
  /** Runs while each step in turn waits for its condition, which may also change the chain once it holds. */
  const through = (...steps) =>
    sim.run(parts, {
      isOver(progress) {
        if (steps[0]?.(progress)) steps.shift();
        return steps.length === 0;
      },
    });
  const has = (sink, last?) => `${held(sink)}` === `${upTo(last)}`;
  return { chain, sim, parts, batches, held, upTo, through, has };
}

test('each sink gets blocks at its own depth, and a reorg above that never reaches it', async () => {
  const { chain, sim, parts, batches, held, upTo, through, has } = scene({
    head: {},
    deep: { confirmations: 10 },
    final: { confirmations: 'final' },
  });
  let progress = null;
  await through(
    () => has('head') && has('deep', 89) && has('final', 59) && chain.reorg(10, 70),
    () => has('head') && has('deep', 149) && has('final', 119),
    ({ chains }) => {
      [progress] = chains;
      return progress.atHead;
    },
  );
  expect(progress).toMatchObject({ delivered: 119, target: 119 });
  expect(new Set(batches.filter(({ deletes }) => deletes > 0).map(({ sink }) => sink))).toEqual(new Set(['head']));

  chain.reorg(60);
  await sim.catchUp(parts);
  expect([held('head'), held('deep'), held('final')]).toEqual([upTo(), upTo(150), upTo(120)]);
});

test('held rows go out as one batch when the pipeline stops, with the last change of each key', async () => {
  const batching = { rows: 100_000, waitMs: NEVER_MS };
  const { chain, sim, batches, held, upTo, through, has } = scene({
    head: {},
    all: { batching },
    latest: { from: 'latest', batching },
  });
  const whileHeld = (more) => () => has('head') && more();
  const live = (name) => batches.filter(({ sink, live }) => sink === name && live);
  await through(
    whileHeld(() => chain.mine(20)),
    whileHeld(() => chain.reorg(8)),
    whileHeld(() => chain.reorg(15)),
    whileHeld(() => true),
  );
  expect(held('all')).toEqual(upTo());
  expect([live('all').length, live('latest').length]).toEqual([1, 1]);
  const last = new Map(chain.transfers().map(({ recipient, id }) => [recipient, id]));
  expect(held('latest')).toEqual([...last.values()].sort());
  expect(sim.sent.get('all')).toBeLessThan(sim.sent.get('head'));
});

test.each([
  ['rows', { rows: 150 }],
  ['bytes', { bytes: 50_000 }],
])('enough %s end the waiting, and so does the end of the range', async (_, size) => {
  const sinks = { out: { batching: { ...size, waitMs: NEVER_MS } } };
  const { sim, parts, batches, held, upTo } = scene(sinks, { blocks: 600, endBlock: 599, tuning: { entryRows: 40 } });
  expect(await sim.run(parts)).toBe('delivered');
  expect(held('out')).toEqual(upTo());
  expect(batches.length).toBeGreaterThan(1);
  expect(Math.min(...batches.slice(0, -1).map(({ rows }) => rows))).toBeGreaterThan(100);
});

test('a batch is the same after a crash, and versions rise through crashes and a lost home', async () => {
  const { chain, sim, parts, batches } = scene(
    { out: { batching: { rows: 100, waitMs: NEVER_MS } } },
    { blocks: 400, endBlock: 399, tuning: { entryRows: 40 } },
  );
  sim.onPoint = (point) => {
    if (point === 'after sink write') throw new Crash();
  };
  expect(await sim.run(parts)).toBe('crashed');
  sim.onPoint = () => {};
  parts.sinks[0].batching.rows = 300;
  await sim.run(parts);
  const [first, again] = batches.map(({ id, version, rows, position }) => ({ id, version, rows, position }));
  expect(again).toEqual(first);

  sim.loseHome();
  chain.mine(1);
  await sim.run(parts);
  const versions = batches.slice(1).map(({ version }) => version);
  expect(versions).toEqual([...new Set(versions)].sort((a, b) => a - b));
  expect(new Set(batches.map(({ id }) => id)).size).toBe(versions.length);
});

test('blocks that came after the first start are live, also those of a pause, until they are sent again', async () => {
  const { chain, sim, parts, batches, upTo } = scene({ out: {} });
  const rowsThatAre = (wanted) => batches.reduce((sum, { live, rows }) => sum + (live === wanted ? rows : 0), 0);
  await sim.catchUp(parts);
  chain.mine(50);
  await sim.catchUp(parts);
  expect([rowsThatAre(false), rowsThatAre(true)]).toEqual([upTo(99).length, upTo().length - upTo(99).length]);
  batches.length = 0;
  await sim.catchUp(parts, { order: sim.order({ restore: [] }) });
  expect([rowsThatAre(false), rowsThatAre(true)]).toEqual([upTo().length, 0]);
});

test.each([
  ['at the same block', {}],
  ['at a block of its own', { confirmations: 5 }],
])('with one of two sinks down %s, the other stays live, and neither loses or repeats a row', async (_, more) => {
  const { chain, sim, held, upTo, through, has } = scene({ well: {}, down: more }, { tuning: { entryRows: 40 } });
  const last = () => chain.head - (more.confirmations ?? 0);
  let isDown = false;
  sim.onBatch = (sink) => {
    if (isDown && sink === 'down') throw transient('It is down.');
  };
  const fall = () => {
    isDown = true;
    return chain.mine(100);
  };
  await through(
    () => has('well') && has('down', last()) && fall(),
    () => has('well') && chain.mine(50),
    ({ troubles }) => {
      isDown = !(has('well') && troubles.length > 0);
      return !isDown;
    },
    () => has('down', last()),
  );
  expect(held('well')).toEqual(upTo());
  expect(sim.sent.get('well')).toBe(upTo().length);
});

test('a sink that stays down fills the outbox, which stops the reading, and then both catch up', async () => {
  const { sim, upTo, through, has } = scene({ well: {}, down: {} }, { blocks: 250, tuning: { entryRows: 4 } });
  let [isDown, looks, read] = [true, 0, 0];
  sim.onBatch = (sink) => {
    if (isDown && sink === 'down') throw transient('It is down.');
  };
  await through(
    ({ received }) => received >= 2 * 25 * 4,
    ({ received }) => {
      [read, isDown] = [received / 2, ++looks < 20];
      return !isDown;
    },
    ({ chains }) => chains[0].atHead,
  );
  expect([has('well'), has('down')]).toEqual([true, true]);
  expect(read).toBeLessThan(upTo().length);
  expect(sim.sent.get('well')).toBe(upTo().length);
});

test('a destination that is deleted while the pipeline runs is filled again', async () => {
  const { chain, sim, parts, held, upTo } = scene({ topic: {} });
  sim.tellsOfCreating = true;
  await sim.catchUp(parts);
  chain.mine(20);
  sim.onBatch = () => {
    sim.onBatch = () => {};
    sim.unkept.delete('topic');
    throw transient('It has gone.');
  };
  await sim.catchUp(parts);
  expect(held('topic')).toEqual(upTo());
});

test('a destination that was created again is filled, also by a later run, and only once', async () => {
  const { sim, parts, held, upTo } = scene({ topic: {} });
  sim.tellsOfCreating = true;
  await sim.catchUp(parts);
  sim.unkept.delete('topic');
  let isOpen = false;
  sim.onPoint = (point) => {
    if (point === 'before rpc') throw transient('The node is down.');
    isOpen ||= point === 'after sink open';
  };
  await sim.run(parts, { isOver: () => isOpen });
  expect(held('topic')).toEqual([]);
  sim.onPoint = () => {};
  await sim.catchUp(parts);
  expect(held('topic')).toEqual(upTo());
  sim.sent.clear();
  await sim.catchUp(parts);
  expect(sim.sent.get('topic') ?? 0).toBe(0);
});
