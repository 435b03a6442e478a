// Rows that cannot get through to a sink. They wait in the catalog, with their cause, to be listed and replayed.

import type { Selectable } from 'kysely';
import { critical } from '../../base/errors.ts';
import { chunked } from '../../base/lists.ts';
import { shortened } from '../../base/text.ts';
import { count, plural } from '../../base/units.ts';
import type { Catalog, Tables } from '../../catalog/schema.ts';
import type { Cursor } from '../lane.ts';
import type { FailingTotal } from '../totals/failing-totals.ts';
import type { FailingRow } from './failing-rows.ts';

export type AsideRow = Pick<Tables['set_aside'], 'stage' | 'identity' | 'chain' | 'block' | 'cause' | 'row'>;

export const failedRow = (chain: string, { source, mark, ...row }: FailingRow): AsideRow => ({
  ...row,
  chain,
  stage: 'transform',
  identity: [chain, row.block, source, mark].join(' '),
});

const OF_TOTAL = 'total ';

export const failedTotal = (chain: string, { key, ...total }: FailingTotal): AsideRow => ({
  ...total,
  chain,
  stage: 'total',
  identity: OF_TOTAL + key,
});

/** More than this is a mistake in the pipeline, and no odd row. */
export const SET_ASIDE_MAX = { atOnce: 100, blocks: 1000, inAll: 10_000 };

const SHOWN_MAX = { cause: 1000, row: 20_000 };
const ROWS_A_STATEMENT = 500;

const own = (db: Catalog, { id }: Pick<Cursor, 'id'>) => db.selectFrom('set_aside').where('lane', '=', id);

/** Gathers the rows that one piece of work sets aside, and throws once the sink has too many. */
export async function gatherAside(
  db: Catalog,
  cursor: Cursor,
): Promise<{ rows: AsideRow[]; add(row: AsideRow): void }> {
  const earlier = await own(db, cursor).select(['identity', 'chain', 'block']).execute();
  const places = new Map(earlier.map((row) => [row.identity, row]));
  const rows: AsideRow[] = [];
  return {
    rows,
    add(row) {
      // SQL that feeds a stage is run for the stage, and again for the sink.
      if (rows.some(isSame(row))) return;
      rows.push({ ...row, cause: shortened(row.cause, SHOWN_MAX.cause), row: shortened(row.row, SHOWN_MAX.row) });
      places.set(row.identity, row);
      const { atOnce, blocks, inAll } = SET_ASIDE_MAX;
      const near = [...places.values()].filter(
        ({ chain, block }) => chain === row.chain && block <= row.block && block > row.block - blocks,
      );
      if (near.length <= atOnce && places.size <= inAll) return;
      const many = places.size > inAll ? `${count(inAll)} rows` : `${atOnce} rows in ${count(blocks)} blocks`;
      const [first = row] = places.size > inAll ? [] : rows.filter((one) => near.some(isSame(one)));
      const [what, mend] =
        row.stage === 'sink'
          ? ['It refuses', 'the table or the SQL']
          : /^(Handler|Script) /.test(first.cause)
            ? [`For sink ${cursor.sink}, it fails on`, 'it, or the columns that the file declares for it']
            : [`The SQL for sink ${cursor.sink} fails on`, 'the SQL (TRY_CAST, COALESCE or a WHERE may do)'];
      throw critical(`${what} more than ${many}, such as one of block ${first.block}: ${first.cause}`, {
        hint: `Mend ${mend}, and start again. Rows that were set aside before are sent by: chainmirror pipeline set-aside replay`,
      });
    },
  };
}

const isSame = (row: Pick<AsideRow, 'identity'>) => (other: Pick<AsideRow, 'identity'>) =>
  row.identity === other.identity;

export async function saveAside(db: Catalog, { id }: Cursor, rows: readonly AsideRow[], now: number): Promise<void> {
  if (rows.length === 0) return;
  // No unique index sees to this, as an identity may be too long for one.
  const known = new Set((await own(db, { id }).select('identity').execute()).map(({ identity }) => identity));
  const fresh = rows.filter(({ identity }) => !known.has(identity) && known.add(identity));
  for (const group of chunked(fresh, ROWS_A_STATEMENT)) {
    await db
      .insertInto('set_aside')
      .values(group.map((row) => ({ ...row, lane: id, replay: 0, alerted: 0, created_at: now })))
      .execute();
  }
}

export const describeAside = (sink: string, rows: readonly AsideRow[]): string =>
  `Set aside ${plural(rows.length, 'row')} for sink ${sink}, from block ${rows[0]?.block} of ${rows[0]?.chain}: ${rows[0]?.cause}`;

/** For blocks that are retracted, or made again. */
export async function clearFailed(db: Catalog, { id }: Cursor, chain: string, from: number, to: number): Promise<void> {
  await db
    .deleteFrom('set_aside')
    .where((is) => is.and({ lane: id, chain, stage: 'transform' }).and(is.between('block', from, to)))
    .execute();
}

/** For the groups whose totals are made again. */
export async function clearTotals(db: Catalog, cursor: Cursor, isMadeAgain: (key: string) => boolean): Promise<void> {
  const rows = await own(db, cursor).select('identity').where('stage', '=', 'total').execute();
  const identities = rows.map(({ identity }) => identity);
  await clearRefused(
    db,
    cursor,
    identities.filter((identity) => isMadeAgain(identity.slice(OF_TOTAL.length))),
  );
}

export async function refusedKeys(db: Catalog, cursor: Pick<Cursor, 'id'>): Promise<string[]> {
  const rows = await own(db, cursor).select('identity').where('stage', '=', 'sink').execute();
  return rows.map(({ identity }) => identity);
}

/** For keys that a later change has overtaken. */
export async function clearRefused(db: Catalog, { id }: Cursor, keys: readonly string[]): Promise<void> {
  for (const group of chunked(keys, ROWS_A_STATEMENT)) {
    await db.deleteFrom('set_aside').where('lane', '=', id).where('identity', 'in', group).execute();
  }
}

export async function blocksToReplay(db: Catalog, cursor: Cursor, chain: string): Promise<number[]> {
  const marked = own(db, cursor).where((is) => is.and({ chain, replay: 1 }));
  return (await marked.select('block').distinct().orderBy('block').execute()).map(({ block }) => block);
}

export async function markReplayed(db: Catalog, { id }: Cursor, chain: string, block: number): Promise<void> {
  await db
    .updateTable('set_aside')
    .set({ replay: 0 })
    .where((is) => is.and({ lane: id, chain, block }))
    .execute();
}

const ofPipeline = (db: Catalog, pipeline: string) =>
  db.selectFrom('set_aside').innerJoin('lanes', 'lanes.id', 'set_aside.lane').where('pipeline', '=', pipeline);

export function listAside(
  db: Catalog,
  pipeline: string,
  { limit, offset }: { limit: number; offset: number },
): Promise<(Selectable<Tables['set_aside']> & { sink: string })[]> {
  return ofPipeline(db, pipeline)
    .selectAll('set_aside')
    .select('sink')
    .orderBy('set_aside.id')
    .limit(limit)
    .offset(offset)
    .execute();
}

export async function countAside(db: Catalog, pipeline: string): Promise<number> {
  const all = ofPipeline(db, pipeline).select(({ fn }) => fn.countAll<number>().as('rows'));
  return (await all.executeTakeFirstOrThrow()).rows;
}

/** Has the pipeline send their blocks again, now or at its next start. Answers for how many rows. */
export async function askForReplay(db: Catalog, pipeline: string): Promise<number> {
  const { numUpdatedRows } = await db
    .updateTable('set_aside')
    .set({ replay: 1 })
    .where('lane', 'in', db.selectFrom('lanes').select('id').where('pipeline', '=', pipeline))
    .executeTakeFirst();
  return Number(numUpdatedRows);
}
