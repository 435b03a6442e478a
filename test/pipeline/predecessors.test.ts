import { describe, expect, onTestFinished, test } from 'vitest';
import { forgetPipeline } from '../../src/pipeline/outbox/outbox-rows.ts';
import { ModelChain } from '../support/model-chain.ts';
import { Simulator, source, transform } from './simulator.ts';

const STOP = /has replaced block 59, and sink out holds rows up to it from (the deleted )?pipeline sim/;

/** The pipeline `sim` has filled the table `out` up to block 59, of which 27 is final. */
async function filled({ key = 'id', storesPositions = true } = {}) {
  const chain = new ModelChain(7, 'predecessors').mine(60);
  const sim = Object.assign(new Simulator({ model: chain }), { storesPositions });
  onTestFinished(() => sim.close());
  const parts = (name = 'sim', { where = 'true', ...options } = {}) => ({
    name,
    sources: [source('erc20', 'model', 'erc20_transfers', options)],
    transforms: [transform('rows', [key], `SELECT id, recipient, block_number FROM erc20 WHERE ${where}`)],
    sinks: [sim.sqliteSink('out', 'rows')],
  });
  await sim.catchUp(parts());
  const expectRight = () =>
    expect(sim.query('SELECT id FROM out ORDER BY id').map(({ id }) => id)).toEqual(
      [...new Map(chain.transfers().map((row) => [row[key], row.id])).values()].sort(),
    );
  const remove = (name = 'sim') => sim.withCatalog((db) => forgetPipeline(db, name));
  const startOver = (given) => sim.catchUp(given, { order: sim.order({ restore: [] }) });
  return { chain, sim, parts, expectRight, remove, startOver };
}

describe.each([
  ['deleted', {}, 'sim'],
  ['renamed', {}, 'heir'],
  ['deleted, with a key that repeats', { key: 'recipient' }, 'sim'],
  ['deleted, on a sink without positions', { storesPositions: false }, 'sim'],
  ['renamed, on a sink without positions', { storesPositions: false }, 'heir'],
])('a pipeline that was %s', (_, options, name) => {
  test('stops at orphaned rows, also when it starts over unasked, and its advice works', async () => {
    const { chain, sim, parts, expectRight, remove, startOver } = await filled(options);
    if (name === 'sim') await remove();
    chain.reorg(8);
    await expect(startOver(parts(name))).rejects.toThrow(STOP);
    await expect(sim.catchUp(parts(name))).rejects.toMatchObject({ hint: expect.stringContaining('from block 28 on') });
    sim.query('DELETE FROM out WHERE block_number >= 28');
    await startOver(parts(name));
    expectRight();
  });
});

test('with no reorg meanwhile it goes on, and then retracts those blocks itself, through any number of lives', async () => {
  const { chain, sim, parts, expectRight, remove } = await filled();
  for (const _life of [1, 2]) {
    chain.mine(1);
    await sim.catchUp(parts('heir'));
    chain.reorg(8);
    await sim.catchUp(parts('heir'));
    expectRight();
    await remove('heir');
  }
});

test.each([
  ['before it gets there', {}, { endBlock: 20 }, {}],
  ['when it starts later', {}, { startAt: { kind: 'latest' } }, { startAt: { kind: 'latest' } }],
  ['under a key that repeats', { key: 'recipient' }, {}, {}],
])('a reorg of the old rows after the new start stops it, %s', async (_, options, first, then) => {
  const { chain, sim, parts, remove } = await filled(options);
  await remove();
  chain.mine(3);
  await sim.run(parts('sim', first), { isOver: ({ chains }) => !first.endBlock && chains[0]?.atHead });
  chain.reorg(8);
  await expect(sim.catchUp(parts('sim', then))).rejects.toThrow(STOP);
  await remove();
  await expect(sim.catchUp(parts())).rejects.toThrow(/has replaced block/);
});

test('a last block that the chain lacks at the start is looked at when it comes', async () => {
  const { chain, sim, parts, remove } = await filled();
  await remove();
  chain.reorg(8, 2);
  const isOver = ({ chains }) => chains[0]?.atHead && chain.head < 59 && !chain.mine(10);
  await expect(sim.run(parts(), { isOver })).rejects.toThrow(STOP);
});

test('a pipeline that makes other rows shares the table, unless the first is deleted', async () => {
  const { chain, sim, parts, remove } = await filled();
  chain.reorg(8);
  await sim.catchUp(parts('other', { where: 'false' }));
  await remove();
  await expect(sim.catchUp(parts('third', { where: 'block_number > 5' }))).rejects.toThrow(STOP);
});

test.each([
  ['the old name is run once more', ({ sim, parts }) => sim.catchUp(parts())],
  ['the table is dropped', ({ sim }) => sim.query('DROP TABLE out')],
  ['the table is emptied', ({ sim }) => sim.query('DELETE FROM out')],
])('a renamed pipeline goes on once %s', async (_, mend) => {
  const given = await filled();
  const { chain, sim, parts, expectRight } = given;
  chain.reorg(8);
  await expect(sim.catchUp(parts('heir'))).rejects.toThrow(STOP);
  await mend(given);
  await sim.catchUp(parts('heir'));
  expectRight();
});

test('starting over lets go only of the orphaned rows that an error has named, and that names every sink', async () => {
  const { chain, sim, parts, remove, startOver } = await filled();
  const both = (options) => ({
    ...parts('sim', options),
    sinks: ['out', 'copy'].map((name) => sim.sqliteSink(name, 'rows')),
  });
  await sim.catchUp(both());
  await remove();
  await sim.run(both({ endBlock: 20 }));
  chain.reorg(8);
  await expect(startOver(both())).rejects.toThrow(/replaced block 59, and sinks out, copy hold rows/);
});

test('a twin that is still at work retracts its own rows', async () => {
  const { chain, sim, parts, expectRight } = await filled();
  await sim.run(parts('twin', { endBlock: 20 }));
  chain.reorg(8);
  for (const name of ['sim', 'twin']) await sim.catchUp(parts(name));
  expectRight();
});

test('with the home folder lost, starting over at once does not hide a reorg', async () => {
  const { chain, sim, parts, startOver } = await filled();
  sim.loseHome();
  chain.reorg(8);
  await expect(startOver(parts())).rejects.toThrow(/has no record of what was sent/);
});
