// The outbox's rows in the catalog.
import type { Catalog } from '../../catalog/schema.ts';
import { type Checkpoint, parseCheckpoint } from '../checkpoint.ts';
import type { Cursor, Lane, Parcel } from '../lane.ts';
import type { Input } from '../queries.ts';
import { type Span, updateEntries } from './ledger.ts';

/** One lane's part of an entry, ready to commit. */
export interface NewEntry extends Pick<Parcel, 'rows' | 'deletes' | 'repeat' | 'checkpoint' | 'chain'> {
  lane: Lane;
  /** A Parquet file with the rows, which the outbox takes over, or the table in memory that has them. */
  draft: string | { table: string };
  /** What the rows were made from. */
  inputs: readonly Input[];
  effect:
    | { adds: Span; replaces: boolean }
    | { retractsAbove: number }
    /** Blocks that are made again in place. */
    | { mends: { from: number; to: number }; adds: Span | null };
  /** State that commits with it. */
  alongside?: ((db: Catalog) => Promise<void>) | undefined;
  /** Called once it has committed. */
  committed?: (() => void) | undefined;
}

export const unsettled = (db: Catalog, lane: number) =>
  db.selectFrom('entries').where('lane', '=', lane).where('parcel', 'is not', null);

export const storedParcel = (parcel: Parcel): string =>
  JSON.stringify({ ...parcel, remake: parcel.remake && { ...parcel.remake, table: undefined } });

export const parcelIn = ({ parcel }: { parcel: string | null }): Parcel => JSON.parse(parcel as string) as Parcel;

export const parcelsOf = async (db: Catalog, lane: number): Promise<Parcel[]> =>
  (await unsettled(db, lane).select('parcel').orderBy('entry').execute()).map(parcelIn);

export const spanOf = ({ effect }: NewEntry): Span =>
  ('adds' in effect && effect.adds) || { from: 0, to: -1, links: [], sources: [], revision: 0 };

export async function saveCheckpoint(db: Catalog, { id }: Cursor, checkpoint: Checkpoint): Promise<void> {
  await db
    .updateTable('lanes')
    .set({ checkpoint: JSON.stringify(checkpoint) })
    .where('id', '=', id)
    .execute();
}

export async function insertEntry(db: Catalog, part: NewEntry, parcel: Parcel, version: number): Promise<void> {
  const { lane, chain, effect, inputs, alongside } = part;
  const span = spanOf(part);
  // Under a key that repeats, a row that changes nothing in the sink may yet become the latest.
  const rows = Math.max(parcel.rows, Number(lane.checkpoint.keyed && inputs.some(({ pieces }) => pieces.length > 0)));
  const own = { lane: lane.id, chain };
  const update = db.updateTable('entries').where((is) => is.and(own));
  const removeSettled = db
    .deleteFrom('entries')
    .where((is) => is.and(own))
    .where('parcel', 'is', null);
  if ('retractsAbove' in effect) {
    const cut = effect.retractsAbove;
    await removeSettled.where('from_block', '>', cut).execute();
    await update.set({ standing_to: cut }).where('standing_to', '>', cut).execute();
  } else if ('mends' in effect) {
    await updateEntries(db, lane, chain, effect.mends)
      .set((is) => ({ file: null, rows: is('rows', '+', rows) }))
      .execute();
  } else if (effect.replaces) {
    await removeSettled.where((is) => is.between('standing_to', span.from, span.to)).execute();
    await update
      .set({ from_block: span.to + 1 })
      .where((is) => is.between('from_block', span.from, span.to))
      .execute();
  }
  await db
    .insertInto('entries')
    .values({
      lane: lane.id,
      entry: parcel.entry,
      version,
      chain,
      from_block: span.from,
      standing_to: span.to,
      links: JSON.stringify(span.links),
      sources: JSON.stringify(span.sources),
      revision: span.revision,
      rows,
      file: parcel.file,
      parcel: storedParcel(parcel),
    })
    .execute();
  await saveCheckpoint(db, lane, parcel.checkpoint);
  await alongside?.(db);
}

export async function forget(db: Catalog, lane: number): Promise<void> {
  await db.deleteFrom('entries').where('lane', '=', lane).execute();
  await db.deleteFrom('keyed_rows').where('lane', '=', lane).execute();
  await db.deleteFrom('members').where('lane', '=', lane).execute();
  await db.deleteFrom('set_aside').where('lane', '=', lane).execute();
  await db.deleteFrom('lanes').where('id', '=', lane).execute();
}

/** Removes all that a pipeline has in the outbox's tables. A later pipeline of its name starts anew. */
export async function forgetPipeline(db: Catalog, pipeline: string): Promise<void> {
  const lanes = await db.selectFrom('lanes').selectAll().where('pipeline', '=', pipeline).execute();
  await db.deleteFrom('answer_files').where('pipeline', '=', pipeline).execute();
  if (lanes.length === 0) return;
  for (const { id } of lanes) await forget(db, id);
  const epoch = Math.max(...lanes.map(({ checkpoint }) => parseCheckpoint(checkpoint).epoch));
  const checkpoints = `[${lanes.map((lane) => lane.acked_checkpoint ?? lane.checkpoint).join()}]`;
  await db.deleteFrom('deleted').where('pipeline', '=', pipeline).execute();
  await db.insertInto('deleted').values({ pipeline, epoch, checkpoints }).execute();
}

/** Each sink's checkpoint after its newest entry. */
export async function checkpointsOf(db: Catalog, pipeline: string): Promise<Map<string, Checkpoint>> {
  const lanes = await db.selectFrom('lanes').select(['sink', 'checkpoint']).where('pipeline', '=', pipeline).execute();
  return new Map(lanes.map(({ sink, checkpoint }) => [sink, parseCheckpoint(checkpoint)]));
}
