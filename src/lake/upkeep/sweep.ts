import { readdir, rm, stat } from 'node:fs/promises';
import { join, sep } from 'node:path';
import type { Catalog } from '../../catalog/schema.ts';
import { inventoryOf } from '../inventory.ts';
import type { Lake } from '../lake.ts';
import { unbroken } from '../ranges.ts';
import { serves } from '../segment.ts';
import { amend, awaitsSecondReading, toStored } from './records.ts';

/** A slice that was read before a retirement can wait as long as a failing sink does, before it becomes an entry. */
const IN_FLIGHT_MS_MAX = 86_400_000;
export const SEGMENT_FILE = /\/\d+-\d+-(?:[0-9a-f]+-)?[0-9a-f]{16}\.parquet$/;

/** Drops the records that a reorg has emptied, and those of files that have gone and whose blocks are held again. */
export async function dropSpentRecords(lake: Lake): Promise<void> {
  const { catalog } = lake;
  await catalog.deleteFrom('segments').where('absence', 'is', null).whereRef('to_block', '<', 'from_block').execute();
  const stocks = await inventoryOf(lake);
  for (const collection of await lake.collections()) {
    const held = stocks.filter((one) => serves(one, collection)).flatMap(({ ranges }) => ranges);
    for (const { from, to } of unbroken(held)) {
      const gone = await lake
        .standing(collection.id)
        .where('absence', 'is not', null)
        .where('from_block', '>=', from)
        .where((is) => is.between('to_block', from, to))
        .execute();
      for (const segment of gone.map((row) => toStored(collection, row))) {
        // What pipelines were given of it may have been wrong, and only its own record can show that.
        if (!awaitsSecondReading(segment))
          await catalog.deleteFrom('segments').where('id', '=', segment.id).where('absence', 'is not', null).execute();
        else if (segment.absence === 'lost') await amend(catalog, segment, { absence: 'evicted' });
      }
    }
  }
}

/** Drops the retirements that no standing entry was made before. The newest stay, since a revision never goes back. */
export async function dropSpentRetirements(catalog: Catalog, now: number): Promise<void> {
  await catalog
    .deleteFrom('retired')
    .where('created_at', '<', now - IN_FLIGHT_MS_MAX)
    .where('id', 'not in', (db) =>
      db
        .selectFrom('retired')
        .select(({ fn }) => fn.max('id').as('id'))
        .groupBy('reason'),
    )
    .where(({ not, exists, selectFrom }) =>
      not(
        exists(
          selectFrom('collections')
            .crossJoin('lanes')
            .crossJoin('entries')
            .select('entry')
            .whereRef('collections.id', '=', 'retired.collection')
            .whereRef('entries.lane', '=', 'lanes.id')
            .whereRef('entries.chain', '=', 'collections.chain')
            .whereRef('standing_to', '>=', 'retired.from_block')
            .whereRef('standing_to', '>=', 'entries.from_block')
            .whereRef('entries.from_block', '<=', 'retired.to_block')
            .whereRef('revision', '<', 'retired.id'),
        ),
      ),
    )
    .execute();
}

export async function namedSegmentFiles(catalog: Catalog): Promise<(string | null)[]> {
  const named = await catalog
    .selectFrom('segments')
    .select('file')
    .where('absence', 'is', null)
    .unionAll((db) => db.selectFrom('retired').select('file'))
    .execute();
  return named.map(({ file }) => file);
}

/** Removes the segment files that the catalog does not name, if last touched before a time. Answers the others' bytes. */
export async function removeUnnamed(catalog: Catalog, folder: string, before: number): Promise<number> {
  const files = await readdir(folder, { recursive: true }).catch(() => []);
  const kept = new Set(await namedSegmentFiles(catalog));
  let bytesLeft = 0;
  for (const file of files.map((path) => path.replaceAll(sep, '/'))) {
    if (kept.has(file) || !SEGMENT_FILE.test(file)) continue;
    const touched = await stat(join(folder, file)).catch(() => null);
    if (touched && touched.mtimeMs < before) await rm(join(folder, file), { force: true });
    else bytesLeft += touched?.size ?? 0;
  }
  return bytesLeft;
}
