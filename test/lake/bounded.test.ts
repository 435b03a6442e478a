import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { markInUse } from '../../src/catalog/file-lock.ts';
import { chainNamed } from '../../src/chain/known-chains.ts';
import { ALL_LOGS } from '../../src/chain/log-filter.ts';
import { ChainNode } from '../../src/chain/node.ts';
import { saveSetting } from '../../src/control/settings.ts';
import { openStore } from '../../src/control/store.ts';
import { tidy } from '../../src/control/upkeep/tidy.ts';
import { openEngine } from '../../src/engine/engine.ts';
import { holdingsOf, selectHeld } from '../../src/lake/contents.ts';
import { LocalChain } from '../../src/lake/local-chain.ts';
import { openHome } from '../../src/storage/home.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { seeded } from '../support/random.ts';
import { startServer } from '../support/server.ts';
import { filesIn, forgetful, mirrored, withOmission } from './mirrored.ts';

const transferIds = (chain) =>
  chain
    .transfers()
    .map(({ id }) => id)
    .sort();

test.each([
  [1, '20GB'],
  [2, '20GB'],
  [1, '1kB'],
])('files and records level off as %i processes follow the head through reorgs, under %s', async (count, cap) => {
  const random = seeded(`following ${count}`);
  const chain = Object.assign(new ModelChain(7, count).mine(10), { finality: 4 });
  const url = await serveChain(chain);
  const meddling = mirrored(chain, url);
  const store = await openStore(openHome(meddling.space.env), {});
  const [{ home, catalog }, engine] = [store, await openEngine({ folders: [store.home.root] })];
  await saveSetting(store, 'lake_size_max', cap);
  const followers = Array.from({ length: count }, () => {
    const node = new ChainNode(chainNamed('model'), [new URL(url)], systemClock);
    const depths = { finalMin: 4, finalMax: 4, finalAssumed: 4, settling: 4 };
    return new LocalChain({
      node,
      catalog,
      engine,
      clock: systemClock,
      depths,
      folders: { lake: home.lake, scratch: home.root },
      files: home.files,
    });
  });
  onTestFinished(async () => {
    await Promise.all(followers.map((follower) => follower.close()));
    engine.close();
    await catalog.destroy();
  });
  const follow = async (follower, first) => {
    await follower.state('fresh');
    await follower.dropOrphans();
    for (let from = first; from <= chain.head; )
      from = (await follower.load([{ table: 'logs', filter: ALL_LOGS }], from, chain.head, 1000)).to + 1;
    await follower.noteFinality();
  };

  const sizes = [];
  for (let [step, from] = [1, 0]; step <= 60; step++) {
    await Promise.all(followers.map((follower) => follow(follower, from)));
    const depth = random.chance(0.15) ? random.int(1, 3) : 0;
    if (step % 20 === 0) {
      for (const _ of ['joins', 'removes']) {
        meddling.age();
        meddling.catalog('UPDATE retired SET created_at = 0');
        await tidy(store, { signal: new AbortController().signal, isBusy: () => false });
      }
      const holdings = await holdingsOf(await followers[0].lake());
      const held = selectHeld(home.lake, holdings, 'logs');
      const { ranges } = holdings.find(({ table }) => table === 'logs');
      const kept = chain.blocks.filter(({ number }) => ranges.some(({ from, to }) => from <= number && number <= to));
      expect(kept.length === chain.blocks.length).toBe(cap === '20GB');
      const rows = await engine.all(
        `SELECT block_hash || log_index AS id FROM (${held}) ORDER BY block_number, log_index`,
      );
      expect(rows).toEqual(chain.logs(kept).map(({ block, logIndex }) => ({ id: block.hash + logIndex })));
      sizes.push(
        filesIn(home.lake).length,
        meddling.catalog('SELECT id FROM segments UNION ALL SELECT id FROM retired').length,
      );
    }
    from = chain.head + 1 - depth;
    if (depth > 0) chain.reorg(depth);
    else chain.mine();
  }
  // For each table, the 8 blocks that are not settled, and fewer than 8 segments that wait to be joined.
  expect(Math.max(...sizes)).toBeLessThan(2 * (8 * count + 8) + 4);
});

test('narrow ranges are joined, and serve the same rows without a call', async () => {
  const chain = new ModelChain(7, 'narrow').mine(250);
  const home = mirrored(chain, await serveChain(chain));
  // Each run leaves a segment, and none is settled before the last has ended.
  for (let end_block = 9; end_block <= 149; end_block += 20) await home.mirror('erc20_transfers', { end_block });
  const ids = home.ids('erc20_transfers');
  chain.mine(1000);
  expect(await home.check()).toMatchObject({ code: 0 });
  expect(home.catalog('SELECT from_block, to_block, confirmed FROM segments')).toEqual([
    { from_block: 0, to_block: 149, confirmed: 1 },
  ]);

  const stray = join(home.lake, 'notes.parquet');
  writeFileSync(stray, 'not ours');
  home.age();
  const release = markInUse(openHome(home.space.env).lakeReaders);
  await home.check().finally(release);
  expect(filesIn(home.lake).length, 'while a query may be reading them').toBeGreaterThan(8);
  await home.check();
  expect(filesIn(home.lake).sort()).toEqual([join(home.lake, home.segmentAt('logs', 0).file), stray]);
  chain.calls = [];
  expect(await home.mirror('erc20_transfers', { end_block: 149 }, 'later')).toEqual(ids);
  expect(chain.count('eth_getLogs')).toBe(0);
});

test('the cap evicts final data, which estimates count again, and which is still read a second time', async () => {
  const chain = forgetful(new ModelChain(7, 'cap').mine(300));
  const home = await withOmission(chain, await serveChain(chain));
  const refused = await home.space.run('settings', 'set', 'lake_size_max', '20');
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining('takes a size')]);
  await home.space.run('settings', 'set', 'lake_size_max', '1 kB');
  home.age();
  const server = await startServer(home.space);
  const held = () => home.catalog('SELECT DISTINCT to_block FROM segments WHERE absence IS NULL AND file IS NOT NULL');
  await server.until(() => expect(Math.min(...held().map(({ to_block }) => to_block))).toBeGreaterThan(267));
  const { file } = home.segmentAt('logs', home.victim.block.number);
  expect(existsSync(join(home.lake, file)), 'within its grace').toBe(true);
  const later = home.space.write(home.pipelineOf('erc20_transfers', undefined, 'later'));
  const [estimate] = (await server.json('pipeline', 'apply', later)).estimates;
  expect(estimate.blocks_to_fetch).toBeGreaterThan(250);
  await server.until(() => expect(home.ids('later')).toEqual(transferIds(chain)));
  await server.running.stop();

  home.age();
  await home.space.run('dataset', 'check', 'model');
  expect(existsSync(join(home.lake, file))).toBe(false);
  expect(await home.check('--repair')).toMatchObject({ code: 0, faults_repaired: 1 });
  const [[from, to], ...others] = home.repairs();
  expect([from <= home.victim.block.number && home.victim.block.number <= to, to - from < 3, others]).toEqual([
    true,
    true,
    [],
  ]);
  expect(await home.mirror('erc20_transfers')).toEqual(transferIds(chain));
});

test('the file that a repair replaced stays until the stopped pipeline has retracted by it', async () => {
  const chain = forgetful(new ModelChain(7, 'retired').mine(300));
  const home = await withOmission(chain, await serveChain(chain));
  const old = join(home.lake, home.segmentAt('logs', home.victim.block.number).file);
  await home.check('--repair');
  // The newest retirement always stays, so this one takes that part.
  home.catalog(`INSERT INTO retired SELECT id + 1, collection, 900, 900, NULL, reason, 0 FROM retired`);
  const isKept = async () => {
    home.age();
    home.catalog('UPDATE retired SET created_at = 0');
    await home.check();
    return [existsSync(old), home.repairs().length];
  };
  expect(await isKept()).toEqual([true, 2]);
  expect(await home.mirror('erc20_transfers')).toEqual(transferIds(chain));
  expect(await isKept()).toEqual([false, 1]);
});
