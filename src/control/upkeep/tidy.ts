import { statfs } from 'node:fs/promises';
import { systemClock } from '../../base/clock.ts';
import { isInUse } from '../../catalog/file-lock.ts';
import { lakesOf } from '../../lake/lake.ts';
import { compact } from '../../lake/upkeep/compact.ts';
import { bytesHeld, evict } from '../../lake/upkeep/evict.ts';
import { dropSpentRecords, dropSpentRetirements, removeUnnamed } from '../../lake/upkeep/sweep.ts';
import { readLakeBytesMax } from '../settings.ts';
import type { Store } from '../store.ts';
import { Sweeper } from './sweeper.ts';
import { inWorkshop, type Pacing } from './workshop.ts';

/** The lake is a cache, so it gives way before the catalog and the outboxes run out of room. */
const RESERVE = { bytes: 1e9, shareOfDisk: 0.05 };
/** How long a file outlasts its record: enough for a slice to be read, or else for a query or a backup. */
const GRACE_MS = { usual: 30_000, inUse: 3_600_000 };
/** A round ends after so long, so that the cap is looked at again however much there is to join. */
const COMPACTING_MS_MAX = 20_000;

async function bytesTooMany(store: Store, bytesInGrace: number): Promise<number> {
  const overCap = (await bytesHeld(store.catalog)) - (await readLakeBytesMax(store));
  // This machine's disk has only a cache of a cluster's lake.
  if (store.home.files.storage) return overCap;
  const { bavail, blocks, bsize } = await statfs(store.home.root);
  const shortfall = Math.min(RESERVE.bytes, blocks * bsize * RESERVE.shareOfDisk) - bavail * bsize - bytesInGrace;
  return Math.max(shortfall, overCap);
}

async function dropSpent({ catalog, home }: Store): Promise<void> {
  await dropSpentRetirements(catalog, Date.now());
  for (const lake of await lakesOf(catalog, home, systemClock)) await dropSpentRecords(lake);
}

/** What it has seen at its last look outlasts a round. */
const sweeper = new Sweeper();

/** Removes the files that nothing has named for a while. Answers the bytes that the others take on this disk. */
async function sweep({ home, catalog }: Store, { signal }: Pacing): Promise<number> {
  if (home.files.storage) return sweeper.sweep(catalog, home.files.storage, Date.now, signal).then(() => 0);
  const graceMs = isInUse(home.lakeReaders) ? GRACE_MS.inUse : GRACE_MS.usual;
  return removeUnnamed(catalog, home.lake, Date.now() - graceMs);
}

/** One round of keeping the lake bounded, unless another process is at it. Answers how many bytes it evicted. */
export async function tidy(store: Store, pacing: Pacing): Promise<number> {
  const { home, locks } = store;
  const lock = await locks.take('upkeep/tidy');
  if (!lock) return 0;
  const { catalog } = lock;
  try {
    // A full disk may refuse this, and must not keep files from being removed.
    const dropping = dropSpent(store);
    await Promise.allSettled([dropping]);
    const bytesInGrace = await sweep(store, pacing);
    await dropping;
    return await inWorkshop(home, 'tidy', pacing, async (workshop) => {
      const lakes = await lakesOf(catalog, home, systemClock);
      const excess = await bytesTooMany(store, bytesInGrace);
      const evicted = excess > 0 ? await evict(lakes, workshop, excess) : 0;

      // A check goes through the records one by one, so they are not joined under it.
      const checks = await locks.take('upkeep/check');
      try {
        const until = Date.now() + COMPACTING_MS_MAX;
        for (const lake of checks ? lakes : []) await compact(lake, workshop, until);
      } finally {
        await checks?.release();
      }
      return evicted;
    });
  } finally {
    await lock.release();
  }
}
