import { utimes } from 'node:fs/promises';
import { join } from 'node:path';
import type { Selectable, Updateable } from 'kysely';
import type { Catalog, Tables } from '../../catalog/schema.ts';
import { type Collection, type Draft, type Lake, selectPieces, toSegment } from '../lake.ts';
import type { Range } from '../ranges.ts';
import { retire } from '../retired.ts';
import { piecesOnce, type Segment } from '../segment.ts';

type Row = Selectable<Tables['segments']>;

/** A segment with all that the catalog says of it. */
export interface Stored extends Segment, Pick<Row, 'endpoint' | 'bytes' | 'absence' | 'fingerprint'> {
  collection: Collection;
  confirmed: boolean;
  readAt: number;
  createdAt: number;
}

export const toStored = (collection: Collection, row: Row): Stored => ({
  ...toSegment(row),
  collection,
  endpoint: row.endpoint,
  bytes: row.bytes,
  absence: row.absence,
  fingerprint: row.fingerprint,
  confirmed: row.confirmed === 1,
  readAt: row.read_at,
  createdAt: row.created_at,
});

/** A collection's segments in order, also those whose files have gone. */
export const storedOf = async (lake: Lake, collection: Collection): Promise<Stored[]> =>
  (await lake.standing(collection.id).orderBy('from_block').execute()).map((row) => toStored(collection, row));

export const storedIn = async (lake: Lake): Promise<Stored[]> =>
  (await Promise.all((await lake.collections()).map((collection) => storedOf(lake, collection)))).flat();

/** A filtered range that has been read only once may lack logs, and nothing in it would show that. */
export const awaitsSecondReading = ({ level, confirmed }: Stored): boolean => level === 'checked' && !confirmed;

/** A query for the rows of some segments of one collection. */
export const selectStored = (lake: Lake, segments: readonly Stored[]): string =>
  selectPieces(lake.folder, (segments[0] as Stored).collection.table, piecesOnce(segments));

/** The records as they are now, less those that have gone. Any process may have changed them. */
export async function reload(lake: Lake, segments: readonly Stored[]): Promise<Stored[]> {
  const { collection } = segments[0] as Stored;
  const ids = segments.map(({ id }) => id);
  const rows = await lake.standing(collection.id).where('id', 'in', ids).orderBy('from_block').execute();
  return rows.map((row) => toStored(collection, row));
}

/** Changes a record, and answers true, unless it has come to stand for other rows since it was read. */
export async function amend(db: Catalog, segment: Stored, changes: Updateable<Tables['segments']>): Promise<boolean> {
  const { numUpdatedRows } = await db
    .updateTable('segments')
    .set(changes)
    .where((is) => is.and({ id: segment.id, to_block: segment.to, file: segment.file }))
    .executeTakeFirst();
  return numUpdatedRows > 0;
}

export async function unconfirm({ catalog }: Lake, { id }: Segment): Promise<void> {
  await catalog
    .updateTable('segments')
    .set({ confirmed: 0 })
    .where((is) => is.and({ id, level: 'checked' }))
    .execute();
}

/** A file that nothing names stays for a while after it was last touched, since a reader may still be at it. */
export async function beginGrace({ folder, clock }: Lake, { file }: Segment): Promise<void> {
  const now = new Date(clock.now());
  if (file) await utimes(join(folder, file), now, now).catch(() => undefined);
}

/** Serves a draft in a segment's place and, in the same transaction, tells every pipeline which blocks differ. */
export async function replace(lake: Lake, old: Stored, draft: Draft, differing: readonly Range[]): Promise<boolean> {
  const { to, links, level, endpoint, rows, weight } = draft;
  const content = { ...(await lake.store(draft)), rows, weight, absence: null, fingerprint: null };
  const record = { ...content, fetched_to: to, links: JSON.stringify(links), level, endpoint };
  await beginGrace(lake, old);
  return lake.catalog.transaction().execute(async (db) => {
    const now = lake.clock.now();
    if (!(await amend(db, old, { ...record, confirmed: Number(level === 'checked'), read_at: now }))) return false;
    for (const { from, to } of differing) {
      const blocks = { collection: old.collection.id, from_block: from, to_block: to };
      await retire(db, { ...blocks, file: old.file, reason: 'repair', created_at: now });
    }
    return true;
  });
}
