import type { Insertable } from 'kysely';
import type { Catalog, Tables } from '../catalog/schema.ts';
import type { LogFilter } from '../chain/log-filter.ts';
import type { Need } from './segment.ts';
import type { TableName } from './tables.ts';

/** Blocks that the lake has stopped serving from a file. Whoever read them before has to take that back. */
export interface Retired {
  /** The lake's revision from then on. */
  id: number;
  need: Need;
  from: number;
  to: number;
  /** Null if the blocks had no rows. */
  file: string | null;
  reason: Tables['retired']['reason'];
}

/** Call it in the transaction that stops serving the blocks. */
export async function retire(db: Catalog, blocks: Insertable<Tables['retired']>): Promise<void> {
  await db.insertInto('retired').values(blocks).execute();
}

/** What is read after this call has taken in every retirement up to the answer. */
export async function revisionOf(db: Catalog, reason?: Retired['reason']): Promise<number> {
  const all = db.selectFrom('retired').select(({ fn }) => fn.max('id').as('id'));
  return (await (reason ? all.where('reason', '=', reason) : all).executeTakeFirst())?.id ?? 0;
}

interface Place {
  chain: string;
  chainId: number;
}

const needIn = ({ table, filter }: { table: string; filter: string }): Need => ({
  table: table as TableName,
  filter: JSON.parse(filter) as LogFilter,
});

/** What has been retired of a chain after a revision, oldest first. */
export async function retiredSince(
  db: Catalog,
  { chain, chainId }: Place,
  revision: number,
  { from = 0, to = Number.MAX_SAFE_INTEGER }: { from?: number; to?: number } = {},
): Promise<Retired[]> {
  const rows = await db
    .selectFrom('retired')
    .innerJoin('collections', 'collections.id', 'retired.collection')
    .select(['retired.id', 'table', 'filter', 'from_block as from', 'to_block as to', 'file', 'reason'])
    .where((is) => is.and({ chain, chain_id: chainId }))
    .where('retired.id', '>', revision)
    .where('from_block', '<=', to)
    .where('to_block', '>=', from)
    .orderBy('retired.id')
    .execute();
  return rows.map(({ table, filter, ...rest }) => ({ ...rest, need: needIn({ table, filter }) }));
}

/** Every copy of some blocks that the lake has served since a revision, whether or not its file is still there. */
export async function heldOrRetired(
  db: Catalog,
  place: Place,
  revision: number,
  { from, to }: { from: number; to: number },
): Promise<(Pick<Retired, 'need' | 'from' | 'to' | 'file'> & { isRetired: boolean })[]> {
  const held = await db
    .selectFrom('segments')
    .innerJoin('collections', 'collections.id', 'segments.collection')
    .select(['table', 'filter', 'from_block as from', 'to_block as to', 'file'])
    .where((is) => is.and({ chain: place.chain, chain_id: place.chainId }))
    .whereRef('to_block', '>=', 'from_block')
    .where('from_block', '<=', to)
    .where('to_block', '>=', from)
    .execute();
  // Read second, so that what is retired meanwhile is in one of the two.
  const retired = await retiredSince(db, place, revision, { from, to });
  return [
    ...held.map((row) => ({ ...row, need: needIn(row), isRetired: false })),
    ...retired.map((row) => ({ ...row, isRetired: true })),
  ];
}
