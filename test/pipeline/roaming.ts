import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { transient } from '../../src/base/errors.ts';
import { Sweeper } from '../../src/control/upkeep/sweeper.ts';
import { CachedFiles } from '../../src/storage/shared/cached-files.ts';
import { SharedStorage } from '../../src/storage/shared/storage.ts';
import { folderStore } from '../../src/storage/stores/folder-store.ts';

const OUTAGE_CHANCE = 0.02;
/** Far more than come between two looks for one file, when many files are looked for at once. */
const CALLS_BETWEEN_UNMOUNTS = 1000;

/**
 * A cluster's storage for the simulator: a real shared folder, which now and then fails or looks unmounted. The
 * pipeline and the chain's fetcher each have a cache, and each run begins with both empty.
 */
export class Roaming {
  /** Hears of each call to the storage, which has no outages while this is null. */
  point = null;
  downloads = 0;
  outages = 0;
  #outage = { calls: 0, isUnmounted: false };
  #callsToUnmount = 0;

  constructor(folder, home, random) {
    const [mounted, bare] = ['shared', 'bare'].map((name) => folderStore(join(folder, name)));
    const call =
      (method) =>
      async (...given) => {
        this.point?.('before storage');
        if (this.point && this.#outage.calls <= 0 && random.chance(OUTAGE_CHANCE)) {
          // A disk does not go and come back between two calls, or twice in one look for a file.
          this.#outage = { calls: random.int(40, 80), isUnmounted: random.chance(0.5) && this.#callsToUnmount <= 0 };
          if (this.#outage.isUnmounted) this.#callsToUnmount = CALLS_BETWEEN_UNMOUNTS;
          this.outages++;
        }
        this.#callsToUnmount--;
        const isDown = this.point && this.#outage.calls-- > 0;
        if (isDown && !this.#outage.isUnmounted) throw transient('the storage is down');
        const answer = await (isDown ? bare : mounted)[method](...given);
        if (method === 'download' && answer) this.downloads++;
        this.point?.('after storage');
        return answer;
      };
    const store = Object.fromEntries(Object.keys(mounted).map((method) => [method, call(method)]));
    const address = { place: mounted.place, hint: '', isMounted: true, open: async () => store };
    this.storage = new SharedStorage(address, { random: () => 0, sleep: async () => {} });
    this.storage.guard(() => this.storage.claim('simulated', true));
    this.caches = ['worker', 'fetcher'].map((name) => join(home.root, name));
    [this.worker, this.fetcher] = this.caches.map((top) => ({
      ...home,
      lake: join(top, 'lake'),
      files: new CachedFiles(this.storage, top, 1e9),
      pipeline: (name) => ({
        ...home.pipeline(name),
        outbox: join(top, 'pipelines', name, 'outbox'),
        answers: join(top, 'pipelines', name, 'answers'),
      }),
    }));
  }

  async move() {
    for (const cache of this.caches) rmSync(cache, { recursive: true, force: true, maxRetries: 5 });
    await this.storage.ready();
  }

  async sweep(catalog) {
    const sweeper = new Sweeper();
    for (const now of [0, 1e9]) await sweeper.sweep(catalog, this.storage, () => now);
  }
}
