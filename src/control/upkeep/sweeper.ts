import pLimit from 'p-limit';
import type { Catalog } from '../../catalog/schema.ts';
import { namedSegmentFiles, SEGMENT_FILE } from '../../lake/upkeep/sweep.ts';
import { parcelIn } from '../../pipeline/outbox/outbox-rows.ts';
import type { SharedStorage } from '../../storage/shared/storage.ts';

/** Far longer than a file is published before the catalog names it, or read after it has ceased to. */
const PAUSE_MS_MIN = 300_000;
/** An object store charges for listing. Only files that stay count, or each pause would lengthen the next. */
const PAUSE_MS_A_FILE = 50;
const REMOVALS_AT_ONCE = 4;
const PIPELINE_FILE = /^pipelines\/[^/]+\/(?:outbox|answers)\//;

async function namedFiles(catalog: Catalog): Promise<Set<string>> {
  const segments = await namedSegmentFiles(catalog);
  const entries = await catalog
    .selectFrom('entries')
    .innerJoin('lanes', 'lanes.id', 'entries.lane')
    .select(['pipeline', 'parcel'])
    .where('parcel', 'is not', null)
    .execute();
  const answers = await catalog.selectFrom('answer_files').select(['pipeline', 'folder', 'file']).execute();
  return new Set([
    ...segments.map((file) => `lake/${file}`),
    ...entries.map((entry) => `pipelines/${entry.pipeline}/outbox/${parcelIn(entry).file}`),
    ...answers.map(({ pipeline, folder, file }) => `pipelines/${pipeline}/answers/${folder}/${file}`),
  ]);
}

/**
 * Removes from a cluster's storage the files that the catalog did not name at two looks in a row. No name is ever
 * given to a second file, so this is safe while others write, and it compares no two machines' clocks.
 */
export class Sweeper {
  #unnamed = new Set<string>();
  #dueAt = 0;

  async sweep(catalog: Catalog, storage: SharedStorage, now: () => number, signal?: AbortSignal): Promise<void> {
    if (now() < this.#dueAt) return;
    const listed = [
      ...(await storage.list('lake/')).filter((name) => SEGMENT_FILE.test(name)),
      ...(await storage.list('pipelines/')).filter((name) => PIPELINE_FILE.test(name)),
    ];
    const named = await namedFiles(catalog);
    const unnamed = listed.filter((name) => !named.has(name));
    const spent = unnamed.filter((name) => this.#unnamed.has(name));
    this.#unnamed = new Set(unnamed);
    this.#dueAt = now() + Math.max(PAUSE_MS_MIN, (listed.length - unnamed.length) * PAUSE_MS_A_FILE);
    await pLimit(REMOVALS_AT_ONCE).map(spent, async (name) => signal?.aborted || storage.remove(name));
  }
}
