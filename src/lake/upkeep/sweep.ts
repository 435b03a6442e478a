import { readdir, rm, stat } from 'node:fs/promises';
import { join, sep } from 'node:path';
import type { Catalog } from '../../catalog/schema.ts';
import { holdingsOf } from '../contents.ts';
import type { Lake } from '../lake.ts';
import { blocksWithin } from '../ranges.ts';
import { serves } from '../segment.ts';
import { amend, awaitsSecondReading, toStored } from './records.ts';

/** Long enough for a slice to be read, and for a new file to get its record. */
const GRACE_MS = 30_000;
const SEGMENT_FILE = /\/\d+-\d+-[0-9a-f]{16}\.parquet$/;

/** Drops the records that a reorg has emptied, and those of files that have gone and whose blocks are held again. */
export async function dropSpentRecords(lake: Lake): Promise<void> {
  const { catalog } = lake;
  await catalog.deleteFrom('segments').whereRef('to_block', '<', 'from_block').execute();
  for (const collection of await lake.collections()) {
    const gone = await lake.standing(collection.id).where('absence', 'is not', null).execute();
    if (gone.length === 0) continue;
    const held = (await holdingsOf(lake)).filter((one) => serves(one, collection)).flatMap(({ ranges }) => ranges);
    for (const segment of gone.map((row) => toStored(collection, row))) {
      if (blocksWithin(held, segment) <= segment.to - segment.from) continue;
      // What pipelines were given of it may have been wrong, and only its own record can show that.
      if (awaitsSecondReading(segment)) await amend(catalog, segment, { absence: 'evicted' });
      else await catalog.deleteFrom('segments').where('id', '=', segment.id).where('absence', 'is not', null).execute();
    }
  }
}

/** Removes the segment files that neither the catalog nor `wanted` names, once their grace is over. */
export async function removeUnnamed(
  catalog: Catalog,
  folder: string,
  wanted: readonly string[],
  now: number,
): Promise<void> {
  const files = await readdir(folder, { recursive: true }).catch(() => []);
  const named = await catalog
    .selectFrom('segments')
    .select('file')
    .where('absence', 'is', null)
    .unionAll((db) => db.selectFrom('retired').select('file'))
    .execute();
  const kept = new Set([...named.map(({ file }) => file), ...wanted]);
  for (const file of files.map((path) => path.replaceAll(sep, '/'))) {
    if (kept.has(file) || !SEGMENT_FILE.test(file)) continue;
    const touched = await stat(join(folder, file)).catch(() => null);
    if (touched && now - touched.mtimeMs >= GRACE_MS) await rm(join(folder, file), { force: true });
  }
}
