// Keeps the record of a lane's past small.
import type { Catalog, Tables } from '../../catalog/schema.ts';
import type { Link } from '../../chain/headers.ts';
import { retiredSince } from '../../lake/retired.ts';
import type { Track } from '../checkpoint.ts';

type Entry = Tables['entries'];

/** A restore, and a reorg this deep, go back to where an entry begins. */
const JOINED_BLOCKS_MAX = 10_000;

const isRow = ({ lane, entry }: Entry): Pick<Entry, 'lane' | 'entry'> => ({ lane, entry });

/** The latest revision that hides nothing that has been retired of an entry's blocks since it read them. */
async function revisionFor(db: Catalog, track: Track, parts: readonly Entry[]): Promise<number> {
  let latest = Math.max(...parts.map(({ revision }) => revision));
  for (const { revision, from_block: from, standing_to: to } of parts.filter((part) => part.revision < latest)) {
    const [first] = await retiredSince(db, track, revision, { from, to });
    if (first) latest = Math.min(latest, first.id - 1);
  }
  return latest;
}

function entryBefore(db: Catalog, entry: Entry, rowsMax: number): Promise<Entry | undefined> {
  const { lane, chain, version, sources, from_block, standing_to, rows } = entry;
  return db
    .selectFrom('entries')
    .selectAll()
    .where((is) => is.and({ lane, chain, version, sources, standing_to: from_block - 1 }))
    .where('parcel', 'is', null)
    .where('rows', '<=', rowsMax - rows)
    .where('from_block', '>', standing_to - JOINED_BLOCKS_MAX)
    .executeTakeFirst();
}

/** Drops a delivered entry that no longer stands. Else keeps only its ends, and joins it to a small one before it. */
export async function settleEntry(db: Catalog, track: Track, entry: Entry, rowsMax: number): Promise<void> {
  const stands = entry.standing_to >= entry.from_block;
  const before = stands ? await entryBefore(db, entry, rowsMax) : undefined;
  if (!stands || before) {
    await db
      .deleteFrom('entries')
      .where((is) => is.and(isRow(entry)))
      .execute();
  }
  if (!stands) return;
  const [first, parts] = before ? [before, [before, entry]] : [entry, [entry]];
  const ends = [
    ...(JSON.parse(first.links) as Link[]).filter(({ number }) => number < first.from_block),
    ...(JSON.parse(entry.links) as Link[]).filter(({ number }) => number === entry.standing_to),
  ];
  await db
    .updateTable('entries')
    .set({
      standing_to: entry.standing_to,
      rows: entry.rows + (before?.rows ?? 0),
      revision: await revisionFor(db, track, parts),
      links: JSON.stringify(ends),
      file: null,
      parcel: null,
    })
    .where((is) => is.and(isRow(first)))
    .execute();
}
