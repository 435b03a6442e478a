import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { critical } from '../base/errors.ts';
import { POSITION } from '../engine/columns.ts';
import { quoteName } from '../engine/quote.ts';
import { readParquet } from '../lake/lake.ts';
import { OP } from '../sinks/sink.ts';
import type { Output } from '../transforms/plan.ts';
import type { Cursor, Lane, Parcel } from './lane.ts';
import type { StandingEntry } from './ledger.ts';
import { castColumns, type Input, selectOutput, storedColumns, withOp } from './queries.ts';
import type { Workbench } from './workbench.ts';

/** An entry's own file, or else its version's SQL over the same lake files. */
async function selectEntry(bench: Workbench, lane: Lane, entry: StandingEntry): Promise<string> {
  // A keyed entry's file has only the rows that were the latest at the time.
  if (entry.path && !lane.checkpoint.keyed) return `SELECT * FROM ${readParquet([entry.path])} WHERE ${OP} <> 'd'`;
  return selectAgain(bench, lane, entry);
}

async function selectAgain(
  bench: Workbench,
  { sink, former }: Cursor,
  { version, inputs }: Pick<StandingEntry, 'version' | 'inputs'>,
): Promise<string> {
  const plan = await bench.planOf(version);
  const [output] = [sink, ...former.toReversed()].flatMap((name) => plan.outputs.filter((one) => one.sink === name));
  return selectOutput(plan, output as Output, inputs, bench.lake);
}

/** A query for the rows that an entry has for its sink. */
export async function selectParcel(bench: Workbench, cursor: Cursor, { file, remake }: Parcel): Promise<string> {
  if (remake)
    return remake.table ? `SELECT * FROM ${remake.table}` : withOp(await selectAgain(bench, cursor, remake), 'i');
  return file ? `SELECT * FROM ${readParquet([bench.outbox.pathOf(file)])}` : '';
}

const hasInputs = (lake: string, inputs: readonly Input[]): boolean =>
  inputs.every(({ pieces }) => pieces.every(({ file }) => existsSync(join(lake, file))));

/** Whether the files that a cursor's waiting entries need are all still there. */
export const canSendPending = ({ outbox, lake }: Pick<Workbench, 'outbox' | 'lake'>, { pending }: Cursor): boolean =>
  pending.every(
    ({ file, remake }) => (!file || existsSync(outbox.pathOf(file))) && hasInputs(lake, remake?.inputs ?? []),
  );

/** The entries whose rows a step may have to retract, as it makes their blocks again. */
export async function replacedBy(
  bench: Workbench,
  lane: Lane,
  chain: string,
  from: number,
  to: number,
): Promise<StandingEntry[]> {
  const entries = await bench.outbox.ledger.beginningIn(lane, chain, from, to);
  const lost = entries.filter(({ path, inputs }) => (!path || lane.checkpoint.keyed) && !hasInputs(bench.lake, inputs));
  // The same version makes the same rows again, so those need not be known.
  const changed = lost.find(({ version }) => version !== bench.version);
  if (changed) {
    throw critical(
      `Sink ${lane.sink} cannot be rebuilt from block ${changed.from}: the lake files that its rows were made from have gone.`,
      {
        hint: 'Drop its table, and it is filled again from the start.',
      },
    );
  }
  return entries.filter((entry) => !lost.includes(entry));
}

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
