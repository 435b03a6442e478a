// What the table readers share.
import { critical, type MirrorError } from '../../base/errors.ts';
import { checkFormat, positionIn, type WriterRow } from '../common/position.ts';
import type { TableView } from './table-reader.ts';

/** A row's weight is this many leading digits of its hash, which fit a signed 64-bit integer. */
export const WEIGHT_DIGITS = 15;

/** SQL, the same in every dialect, for one text that stands for several. The lengths keep neighbours apart. */
export const lineOf = (texts: readonly string[], byteLength = 'octet_length'): string =>
  texts.map((text) => `coalesce(${byteLength}(${text}) || ':' || (${text}), '-')`).join(' || ');

/** The engine's SQL for the `Digest`s of a copy: a query with the hashes `key` and `row`. */
export const selectDigests = (copy: string, digits: number): string =>
  `SELECT left(key, ${digits}) AS bucket, count(*)::DOUBLE AS rows,
    sum(('0x' || left(h.row, ${WEIGHT_DIGITS}))::BIGINT)::VARCHAR AS sum FROM (${copy}) h GROUP BY 1`;

/** The engine's SQL for whether the hash `key` is in one of some buckets. */
export const inBuckets = (buckets: readonly string[]): string =>
  `left(key, ${buckets[0]?.length}) IN (SELECT unnest(string_split('${buckets.join()}', ',')))`;

/** The engine's SQL for the hash of some texts, as in `Hashes`. */
export const hashOf = (texts: readonly string[]): string => `md5(${lineOf(texts, 'strlen')})`;

export const hasIndexOn = (uniqueKeys: readonly string[][], key: readonly string[]): boolean =>
  uniqueKeys.some((names) => names.length === key.length && key.every((name) => names.includes(name)));

/** What a table's rows of bookkeeping say to one sink. */
export function writersIn(
  rows: readonly WriterRow[],
  { pipeline, sink }: Pick<WriterRow, 'pipeline' | 'sink'>,
): Pick<TableView, 'position' | 'otherWriters'> {
  const written = rows.filter(({ checkpoint }) => checkpoint !== null);
  const own = written.filter((row) => row.pipeline === pipeline && row.sink === sink);
  for (const row of own) checkFormat(row);
  const [latest] = own.toSorted((a, b) => Number(b.epoch) - Number(a.epoch));
  return {
    position: latest ? positionIn(latest) : null,
    otherWriters: written.flatMap((row) => (own.includes(row) ? [] : `sink ${row.sink} of pipeline ${row.pipeline}`)),
  };
}

export function requireKey(table: string, key: readonly string[], has: (name: string) => unknown): void {
  const lacking = key.find((name) => !has(name));
  if (lacking === undefined) return;
  throw critical(`The table ${table} lacks the key column ${lacking}, so its rows cannot be matched.`, {
    hint: "Set primary_key to the table's key, and select those columns under the table's names.",
  });
}

export const noBlockColumn = (table: string, column: string): MirrorError =>
  critical(`The table ${table} lacks the column ${column}, so its rows' blocks are unknown.`, {
    hint: 'Select the block number under the name that the table has for it.',
  });

export const notBlockNumbers = (table: string, column: string, cause?: unknown): MirrorError =>
  critical(`The column ${column} of ${table} holds a value that is not a block number in decimal digits.`, {
    hint: 'Correct the value.',
    cause,
  });
