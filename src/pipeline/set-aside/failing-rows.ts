// Finds the rows of the lake on which a sink's SQL fails, by halving.

import type { Engine } from '../../engine/engine.ts';
import { valueFaultIn } from '../../engine/value-fault.ts';
import { selectPieces } from '../../lake/lake.ts';
import type { TableName } from '../../lake/tables.ts';
import type { BlockQuery, Plan } from '../../transforms/plan.ts';
import { type Input, RAW_ROW, selectOutput } from '../queries.ts';

export interface Trial {
  engine: Engine;
  lake: string;
  plan: Plan;
  output: BlockQuery;
}

export interface FailingRow {
  source: string;
  block: number;
  /** Tells it from the block's other rows. */
  mark: string;
  cause: string;
  /** The raw table's row, as JSON. */
  row: string;
}

const MARK = `hash(${RAW_ROW})`;

/** In a join the finer table's row comes last, and so is the one that gets the blame. */
const COARSE_FIRST: readonly TableName[] = ['blocks', 'transactions'];

const narrowed = (inputs: readonly Input[], where: (input: Input, index: number) => string): Input[] =>
  inputs.map((input, index) => ({ ...input, where: `(${input.where ?? 'true'}) AND (${where(input, index)})` }));

const inBlocks = (inputs: readonly Input[], from: number, to: number): Input[] =>
  narrowed(inputs, () => `block_number BETWEEN ${from} AND ${to}`);

function without(inputs: readonly Input[], rows: readonly FailingRow[]): Input[] {
  return narrowed(inputs, ({ source }) => {
    const own = rows.filter((row) => row.source === source);
    const [blocks, marks] = [own.map(({ block }) => block), own.map(({ mark }) => `${mark}::UBIGINT`)];
    return own.length > 0 ? `block_number NOT IN (${blocks.join()}) OR ${MARK} NOT IN (${marks.join()})` : 'true';
  });
}

const tableOf = ({ plan }: Trial, { source }: Input): TableName =>
  plan.sources.find(({ name }) => name === source)?.table as TableName;

const rowsOf = (trial: Trial, input: Input): string =>
  `(${selectPieces(trial.lake, tableOf(trial, input), input.pieces)}) ${RAW_ROW} WHERE ${input.where ?? 'true'}`;

/** Works out every value of a query, and answers what is wrong with one, if anything is. */
export const faultIn = (engine: Engine, query: string): Promise<string | null> =>
  engine.all(`SELECT max(hash(COLUMNS(*))) FROM (${query})`).then(
    () => null,
    (error: unknown) => valueFaultIn(error) ?? Promise.reject(error),
  );

const faultOver = ({ engine, plan, output, lake }: Trial, inputs: readonly Input[]): Promise<string | null> =>
  faultIn(engine, selectOutput(plan, output, inputs, lake));

/** Lets in one block's rows one after another, and answers the first with which the query fails. */
async function firstFailing(trial: Trial, inputs: readonly Input[], block: number, fault: string): Promise<FailingRow> {
  const rows: { index: number; mark: bigint }[] = [];
  for (const [index, input] of inputs.entries()) {
    const query = `SELECT DISTINCT ${index} AS index, ${MARK} AS mark FROM ${rowsOf(trial, input)} ORDER BY mark`;
    for (const row of await trial.engine.all<(typeof rows)[number]>(query)) rows.push(row);
  }
  let [low, high, cause] = [0, rows.length - 1, fault];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    const { index, mark } = rows[middle] as (typeof rows)[number];
    const upTo = narrowed(inputs, (_, at) => (at === index ? `${MARK} <= ${mark}::UBIGINT` : String(at < index)));
    const found = await faultOver(trial, upTo);
    if (found === null) low = middle + 1;
    else [high, cause] = [middle, found];
  }
  const { index, mark } = rows[low] as (typeof rows)[number];
  const input = inputs[index] as Input;
  const [{ row }] = (await trial.engine.all(
    `SELECT to_json(${RAW_ROW})::VARCHAR AS row FROM ${rowsOf(trial, input)} AND ${MARK} = ${mark}::UBIGINT`,
  )) as [{ row: string }];
  return { source: input.source, block, mark: String(mark), cause, row };
}

async function* failingIn(trial: Trial, all: readonly Input[], blocks: readonly number[]): AsyncGenerator<FailingRow> {
  const [first, last] = [blocks[0], blocks.at(-1)] as [number, number];
  const inputs = inBlocks(all, first, last);
  const found: FailingRow[] = [];
  for (let fault = await faultOver(trial, inputs); fault !== null; ) {
    if (first < last) {
      const half = Math.ceil(blocks.length / 2);
      yield* failingIn(trial, all, blocks.slice(0, half));
      return yield* failingIn(trial, all, blocks.slice(half));
    }
    const row = await firstFailing(trial, without(inputs, found), first, fault);
    yield row;
    found.push(row);
    fault = await faultOver(trial, without(inputs, found));
  }
}

/** The same inputs, less the rows on which the output fails. `onFailing` hears of each, in block order, and may throw. */
export async function withoutFailingRows(
  trial: Trial,
  inputs: readonly Input[],
  onFailing: (row: FailingRow) => void = () => undefined,
): Promise<readonly Input[]> {
  // What fails with no rows at all is no row's fault.
  if ((await faultOver(trial, inputs)) === null || (await faultOver(trial, [])) !== null) return inputs;
  const fineness = (input: Input): number => COARSE_FIRST.indexOf(tableOf(trial, input)) >>> 0;
  const ordered = inputs.toSorted((a, b) => fineness(a) - fineness(b));
  const selects = ordered.map((input) => `SELECT block_number FROM ${rowsOf(trial, input)}`);
  const listed = await trial.engine.all<{ block: number }>(
    `SELECT DISTINCT block_number::DOUBLE AS block FROM (${selects.join(' UNION ALL ')}) ORDER BY block`,
  );
  const [blocks, failing] = [listed.map(({ block }) => block), [] as FailingRow[]];
  for await (const row of failingIn(trial, ordered, blocks)) {
    onFailing(row);
    failing.push(row);
  }
  return without(inputs, failing);
}
