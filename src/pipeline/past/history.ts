import { critical } from '../../base/errors.ts';
import { POSITION } from '../../engine/columns.ts';
import { readParquet } from '../../engine/parquet.ts';
import { quoteName } from '../../engine/quote.ts';
import { describeRange } from '../../lake/ranges.ts';
import { retiredSince } from '../../lake/retired.ts';
import { OP } from '../../sinks/sink.ts';
import type { Output, Plan, PlannedSource } from '../../transforms/plan.ts';
import { linkAt, type Track, tipOf } from '../checkpoint.ts';
import type { Cursor, Lane, Parcel } from '../lane.ts';
import type { StandingEntry } from '../outbox/ledger.ts';
import { castColumns, type Input, selectOutput, storedColumns, withOp } from '../queries.ts';
import { withoutFailingRows } from '../set-aside/failing-rows.ts';
import type { Workbench } from '../workbench.ts';
import { ForkLeft, hasFiles, readAgain, readOrphaned, withReplaced } from './recall.ts';

/** One lane's past on one chain. */
export interface History {
  bench: Workbench;
  lane: Lane;
  track: Track;
}

/** How one version makes one sink's rows. */
export interface Recipe {
  plan: Plan;
  output: Output;
  sources: PlannedSource[];
}

/**
 * `true`: the rows that the blocks give today. `sent`: at least every key that was sent for them, which a repair may
 * since have shown to be wrong. `orphaned`: the same, for blocks that the chain no longer has.
 */
export type Reading = 'true' | 'sent' | 'orphaned';

/** The rows of orphaned blocks cannot be made again. */
export class RecordLost extends Error {}

export async function recipeOf(
  bench: Workbench,
  { sink, former }: Cursor,
  { version, sources }: Pick<StandingEntry, 'version' | 'sources'>,
): Promise<Recipe> {
  const plan = await bench.planOf(version);
  const [output] = [sink, ...former.toReversed()].flatMap((name) => plan.outputs.filter((one) => one.sink === name));
  return { plan, output: output as Output, sources: plan.sources.filter(({ name }) => sources.includes(name)) };
}

async function selectSound(bench: Workbench, { plan, output }: Recipe, inputs: readonly Input[]): Promise<string> {
  const sound = await withoutFailingRows({ ...bench, plan, output }, inputs);
  return selectOutput(plan, output, sound, bench.lake);
}

async function inputsOf(
  { bench, track }: History,
  { sources }: Recipe,
  blocks: { from: number; to: number; revision: number },
  reading: Reading,
): Promise<Input[]> {
  if (reading === 'orphaned') {
    const inputs = await readOrphaned(bench, track, sources, blocks, blocks.revision);
    if (!inputs) throw new RecordLost(`the lake no longer has ${describeRange(blocks.from, blocks.to)} as they were`);
    return inputs;
  }
  const anchor = track.retractingTo ? linkAt(track.retractingTo) : tipOf(track);
  const { inputs } = await readAgain(bench, track.chain, sources, blocks, anchor);
  if (reading === 'true') return inputs;
  const retired = await retiredSince(bench.catalog, track, blocks.revision, blocks);
  const repairs = retired.filter(({ reason }) => reason === 'repair');
  return withReplaced(bench, sources, inputs, repairs, blocks);
}

/** An entry's own file, or else its version's SQL over its blocks. */
async function selectEntry(history: History, entry: StandingEntry, reading: Reading): Promise<string> {
  const { bench, lane, track } = history;
  // A keyed entry's file has only the rows that were the latest at the time.
  if (entry.path && !lane.checkpoint.keyed && (await bench.files.pull(entry.path))) {
    const blocks = `${POSITION.block} BETWEEN ${entry.from} AND ${entry.to}`;
    return `SELECT * FROM ${readParquet([entry.path])} WHERE ${OP} <> 'd' AND ${blocks}`;
  }
  const recipe = await recipeOf(bench, lane, entry);
  const inputs = await inputsOf(history, recipe, entry, reading);
  const scope = { lane: lane.id, chain: track.chain, from: entry.from, to: entry.to };
  const { stages } = bench;
  const outputs =
    reading === 'true' ? [await stages.held(recipe.output, scope)] : await stages.everHeld(recipe.output, scope);
  const selects: string[] = [];
  for (const output of outputs) selects.push(`(${await selectSound(bench, { ...recipe, output }, inputs)})`);
  return selects.join(' UNION ALL ');
}

/** An earlier version may have had other columns. */
export function inPresentColumns({ output }: Lane, selects: readonly string[]): string {
  const columns = storedColumns(output);
  const present = `SELECT ${columns.map(({ name }) => `NULL AS ${quoteName(name)}`).join(', ')} WHERE false`;
  const all = [present, ...selects.map((select) => `SELECT * FROM (${select})`)];
  return `SELECT ${castColumns(columns)} FROM (${all.join(' UNION ALL BY NAME ')})`;
}

/** A query for the rows that entries made of a range of blocks, in the present columns; null if there are none. */
export async function selectPast(
  history: History,
  { entries, from, to }: { entries: readonly StandingEntry[]; from: number; to: number },
  reading: Reading,
): Promise<string | null> {
  const selects: string[] = [];
  for (const entry of entries) {
    const part = { ...entry, from: Math.max(from, entry.from), to: Math.min(to, entry.to) };
    if (part.rows > 0 && part.from <= part.to) selects.push(await selectEntry(history, part, reading));
  }
  return selects.length > 0 ? inPresentColumns(history.lane, selects) : null;
}

/** A query for the rows that an entry has for its sink. */
export async function selectParcel(bench: Workbench, cursor: Cursor, parcel: Parcel): Promise<string> {
  const { file, remake, chain, rows } = parcel;
  if (!remake) return file ? `SELECT * FROM ${readParquet([bench.outbox.pathOf(file)])}` : '';
  if (remake.table) return `SELECT * FROM ${remake.table}`;
  const { version, inputs, from, end } = remake;
  const recipe = await recipeOf(bench, cursor, { version, sources: inputs.map(({ source }) => source) });
  if (rows === 0 || (await hasFiles(bench, inputs))) {
    return withOp(selectOutput(recipe.plan, recipe.output, inputs, bench.lake), 'i');
  }
  const again = await readAgain(bench, chain, recipe.sources, { from, to: end.number }, end).catch((error: Error) => {
    if (!(error.cause instanceof ForkLeft)) throw error;
    throw critical(`Its waiting rows of ${describeRange(from, end.number)} have gone from both lake and chain.`, {
      hint: 'Drop its table, and it is filled again from the start.',
    });
  });
  return withOp(await selectSound(bench, recipe, again.inputs), 'i');
}

/** The entries whose rows a step may have to retract, as it makes their blocks again from these sources. */
export async function replacedBy(
  { bench, lane, track }: History,
  { from, to, sources }: { from: number; to: number; sources: readonly string[] },
): Promise<StandingEntry[]> {
  const entries = await bench.outbox.ledger.beginningIn(lane, track.chain, from, to);
  const oldest = entries.reduce((least, { revision }) => Math.min(least, revision), Number.MAX_SAFE_INTEGER);
  const isUntouched = (await retiredSince(bench.catalog, track, oldest, { from, to })).length === 0;
  if (lane.output.stages.length > 0) return entries;
  // The same SQL makes the same rows of the same data, so those need not be known.
  const isMadeAgain = (entry: StandingEntry): boolean =>
    isUntouched && (entry.version === bench.version || !!lane.output.totals) && entry.sources.join() === sources.join();
  return entries.filter((entry) => !isMadeAgain(entry));
}
