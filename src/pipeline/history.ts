import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { POSITION } from '../engine/columns.ts';
import { quoteName } from '../engine/quote.ts';
import { readParquet } from '../lake/lake.ts';
import { OP } from '../sinks/sink.ts';
import type { Output } from '../transforms/plan.ts';
import type { Cursor, Lane, Parcel } from './lane.ts';
import type { StandingEntry } from './outbox.ts';
import { castColumns, selectOutput, storedColumns, withOp } from './queries.ts';
import type { Workbench } from './workbench.ts';

/** How many entries one query over the past reads. */
export const ENTRIES_A_QUERY = 64;

/** An entry's own file, or else its version's SQL over the same lake files. */
async function selectEntry(bench: Workbench, lane: Lane, entry: StandingEntry): Promise<string> {
  // A keyed entry's file has only the rows that were the latest at the time.
  if (entry.path && !lane.checkpoint.keyed) return `SELECT * FROM ${readParquet([entry.path])} WHERE ${OP} <> 'd'`;
  return selectAgain(bench, lane, entry);
}

async function selectAgain(
  bench: Workbench,
  { sink }: Cursor,
  { version, inputs }: Pick<StandingEntry, 'version' | 'inputs'>,
): Promise<string> {
  const plan = await bench.planOf(version);
  return selectOutput(plan, plan.outputs.find((output) => output.sink === sink) as Output, inputs, bench.lake);
}

/** A query for the rows that an entry has for its sink. */
export async function selectParcel(bench: Workbench, cursor: Cursor, { file, remake }: Parcel): Promise<string> {
  if (remake)
    return remake.table ? `SELECT * FROM ${remake.table}` : withOp(await selectAgain(bench, cursor, remake), 'i');
  return file ? `SELECT * FROM ${readParquet([bench.outbox.pathOf(file)])}` : '';
}

/** Whether the files that a cursor's waiting entries need are all still there. */
export const canSendPending = ({ outbox, lake }: Pick<Workbench, 'outbox' | 'lake'>, { pending }: Cursor): boolean =>
  pending
    .flatMap(({ file, remake }) => [
      ...(file ? [outbox.pathOf(file)] : []),
      ...(remake?.inputs.flatMap(({ pieces }) => pieces.map((piece) => join(lake, piece.file))) ?? []),
    ])
    .every((path) => existsSync(path));

export const madeRows = (lane: Lane, { rows, inputs }: StandingEntry): boolean =>
  lane.checkpoint.keyed ? inputs.length > 0 : rows > 0;

/** A query for the rows that entries made of a range of blocks, in the present columns; null if there are none. */
export async function selectPast(
  bench: Workbench,
  lane: Lane,
  entries: readonly StandingEntry[],
  from: number,
  to: number,
): Promise<string | null> {
  const selects: string[] = [];
  for (const entry of entries.filter((one) => madeRows(lane, one))) {
    const blocks = `${Math.max(from, entry.from)} AND ${Math.min(to, entry.to)}`;
    selects.push(`SELECT * FROM (${await selectEntry(bench, lane, entry)}) WHERE ${POSITION.block} BETWEEN ${blocks}`);
  }
  if (selects.length === 0) return null;
  // An earlier version may have had other columns.
  const columns = storedColumns(lane.output);
  const present = `SELECT ${columns.map(({ name }) => `NULL AS ${quoteName(name)}`).join(', ')} WHERE false`;
  return `SELECT ${castColumns(columns)} FROM (${[present, ...selects].join(' UNION ALL BY NAME ')})`;
}
