import { CHAIN_ORDER, type Column, POSITION, sortable, storageType } from '../engine/columns.ts';
import type { Engine } from '../engine/engine.ts';
import { writeParquet } from '../engine/parquet.ts';
import { quoteName, quoteText } from '../engine/quote.ts';
import { selectPieces } from '../lake/lake.ts';
import type { Piece } from '../lake/segment.ts';
import { OP } from '../sinks/sink.ts';
import type { SharedFiles } from '../storage/shared/shared-files.ts';
import { type BlockQuery, type Output, type Plan, rawInput } from '../transforms/plan.ts';

/** What one source read from the lake for one entry. */
export interface Input {
  source: string;
  pieces: Piece[];
  /** Leaves out the rows that have been set aside. It may speak of a whole row as `RAW_ROW`. */
  where?: string;
}

export const RAW_ROW = '_cm_row';

const POSITION_COLUMNS: Column[] = Object.values(POSITION).map((name) => ({ name, type: { kind: 'int64' } }));

/** The columns of an output's query. But for an aggregate's, they are those of an outbox file, less the operation. */
export function storedColumns({ columns, totals }: Output): Column[] {
  const parts = totals?.parts.map(({ name }): Column => ({ name, type: { kind: 'text' } })) ?? [];
  return [...(totals?.key ?? columns), ...parts, ...POSITION_COLUMNS];
}

export const castColumns = (columns: readonly Column[]): string =>
  columns
    .map(({ name, type }) => `TRY_CAST(${quoteName(name)} AS ${storageType(type)}) AS ${quoteName(name)}`)
    .join(', ');

/** An output's rows for some inputs. A source without an input has no rows. */
export function selectOutput(plan: Plan, output: BlockQuery, inputs: readonly Input[], lake: string): string {
  const bound = plan.sources
    .filter(({ name }) => output.sources.includes(name))
    .map(({ name, table }) => {
      const { pieces = [], where } = inputs.find(({ source }) => source === name) ?? {};
      const rows = selectPieces(lake, table, pieces);
      return `${rawInput(name)} AS NOT MATERIALIZED (${where ? `SELECT * FROM (${rows}) ${RAW_ROW} WHERE ${where}` : rows})`;
    });
  const keys = output.key.map((name) => {
    const complaint = quoteText(`the key column ${name} is NULL`);
    return `coalesce(${quoteName(name)}, error(${complaint})) AS ${quoteName(name)}`;
  });
  const checked = keys.length > 0 ? `* REPLACE (${keys.join(', ')})` : '*';
  return `WITH ${bound.join(', ')} SELECT ${checked} FROM (${output.query})`;
}

/** Sorts the rows of a key so that the winner comes last. `place` gives chain order. */
export function rankingOf(
  { winner }: Pick<Output, 'winner'>,
  place: readonly string[],
): [value: string, rises: boolean][] {
  const ties = place.map((value): [string, boolean] => [value, winner?.tie !== 'first']);
  if (!winner?.by) return ties;
  const { column, wins } = winner.by;
  return [[sortable(quoteName(column.name), column.type), wins === 'highest'], ...ties];
}

/** Keeps one row of each value of some expressions: the last in chain order, unless the output has another winner. */
export function selectLast(query: string, partition: readonly string[], output: Pick<Output, 'winner'>): string {
  const order = rankingOf(output, [POSITION.time, ...CHAIN_ORDER])
    .map(([value, rises]) => `${value} ${rises ? 'DESC' : 'ASC'} NULLS LAST`)
    .join(', ');
  return `SELECT * FROM (${query}) QUALIFY row_number() OVER (PARTITION BY ${partition.join(', ')} ORDER BY ${order}) = 1`;
}

const asText = (name: string): string => `${quoteName(name)}::VARCHAR`;

/** A row as a JSON object of its columns' text. */
export const rowText = (columns: readonly Column[]): string =>
  `to_json({${columns.map(({ name }) => `${quoteText(name)}: ${asText(name)}`).join(', ')}})::VARCHAR`;

export const withOp = (query: string, op: 'i' | 'd'): string => `SELECT *, '${op}' AS ${OP} FROM (${query})`;

/** An entry's file is soon read and soon gone, so it is compressed only if it is uploaded. */
export const writeEntryFile = (
  { engine, files }: { engine: Engine; files: SharedFiles },
  query: string,
  path: string,
): Promise<number> =>
  files.storage
    ? writeParquet(engine, query, path)
    : engine.run(`COPY (${query}) TO ${quoteText(path)}
        (FORMAT parquet, COMPRESSION uncompressed, WRITE_BLOOM_FILTER false)`);
