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

/** What has been retired of a chain after a revision, oldest first. */
export async function retiredSince(
  db: Catalog,
  { chain, chainId }: { chain: string; chainId: number },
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
  return rows.map(({ table, filter, ...rest }) => ({
    ...rest,
    need: { table: table as TableName, filter: JSON.parse(filter) as LogFilter },
  }));
}
