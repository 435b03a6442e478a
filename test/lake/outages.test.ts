import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { chainNamed } from '../../src/chain/known-chains.ts';
import { ChainNode } from '../../src/chain/node.ts';
import { openStore } from '../../src/control/store.ts';
import { tidy } from '../../src/control/upkeep/tidy.ts';
import { openEngine } from '../../src/engine/engine.ts';
import { inventoryOf } from '../../src/lake/inventory.ts';
import { LocalChain } from '../../src/lake/local-chain.ts';
import { openHome } from '../../src/storage/home.ts';
import { ModelChain, TRANSFER } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';

async function following() {
  const chain = new ModelChain(7, 'outages').mine(20);
  const node = new ChainNode(chainNamed('model'), [new URL(await serveChain(chain))], systemClock);
  const store = await openStore(openHome(workspace().env), {});
  const [{ home, catalog }, engine] = [store, await openEngine({ folders: [store.home.root] })];
  const follower = new LocalChain({
    ...{ node, catalog, engine, clock: systemClock, files: home.files },
    depths: { finalMin: 4, finalMax: 4, finalAssumed: 4, settling: 20 },
    folders: { lake: home.lake, scratch: home.root },
  });
  onTestFinished(async () => {
    await follower.close();
    engine.close();
    await catalog.destroy();
  });
  const needs = [{ table: 'logs', filter: { addresses: null, topics: [[TRANSFER]] } }];
  let next = 0;
  async function catchUpAfter(blocks) {
    chain.mine(blocks);
    await follower.state('fresh');
    while (next <= chain.head) next = (await follower.load(needs, next, chain.head, 1000)).to + 1;
  }
  const levels = async () =>
    (await inventoryOf(await follower.lake())).map(({ table, ranges }) => [table, ...ranges.map(({ level }) => level)]);

  await catchUpAfter(0);
  return { chain, store, follower, catchUpAfter, levels };
}

test('a reorg leaves no orphan in any table, though a block of the new fork was stored first', async () => {
  const { chain, follower, catchUpAfter } = await following();
  for (const blocks of [3, 3, 1, 2]) await catchUpAfter(blocks);
  await follower.dropOrphans();
  const tip = chain.head;
  chain.reorg(7, 7);
  await catchUpAfter(2);
  await follower.dropOrphans();
  const held = (await inventoryOf(await follower.lake())).map(({ ranges }) => ranges.slice(-2));
  const left = [{ to: tip - 7 }, { from: tip + 1, to: tip + 2 }];
  expect(held).toMatchObject([left, left]);
});

test('outages past finality leave no segments behind, until one reaches settled blocks', async () => {
  const { chain, store, follower, catchUpAfter, levels } = await following();
  for (let outage = 0; outage < 8; outage++) await catchUpAfter(10);
  expect(await levels()).toEqual([
    ['logs', 'checked', 'proven'],
    ['blocks', 'proven'],
  ]);

  const before = chain.head;
  await catchUpAfter(40);
  expect(await levels()).toEqual([
    ['logs', 'checked', 'proven', 'checked', 'proven'],
    ['blocks', 'proven', 'proven'],
  ]);
  await catchUpAfter(40);
  await follower.noteFinality();
  await tidy(store, { signal: new AbortController().signal, isBusy: () => false });
  const early = await store.catalog.selectFrom('segments').select('level').where('to_block', '<=', before).execute();
  expect(early.map(({ level }) => level).sort()).toEqual(['checked', 'proven', 'proven']);
});
