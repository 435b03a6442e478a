import type { Column, ColumnType } from '../../engine/columns.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';
import { deletesFirst, JSON_LINES, readWholeLines, writeRowFile } from '../common/row-file.ts';
import { nameList, refuseMismatches, typeMismatch } from '../common/table-fit.ts';
import { asText } from '../common/values.ts';
import { OP, type Rows, type SinkContext } from '../sink.ts';
import { type Bookkeeping, DISPLACED } from './bookkeeping.ts';
import { type Database, fold, sqliteTypeFor, type Table, takes, type UnmarkedTable } from './table.ts';

/** A batch as a file, each line with an operation and the text of `columns`. */
export interface Load {
  path: string;
  columns: Column[];
}

type Value = string | number | bigint | Uint8Array | null;

export interface Change {
  op: string;
  values: Value[];
}

const PIECE_BYTES = 1024 * 1024;

/** SQLite would store NaN as NULL. */
const NOT_FINITE: Record<string, Value> = { inf: Infinity, '-inf': -Infinity, nan: 'NaN', '-nan': 'NaN' };

/** The driver binds a number as small as 1e-18 as 0. It leaves a function's result alone, so floats travel as text. */
const REAL = '_chainmirror_real';

export function installFunctions(database: Database): void {
  database.function(REAL, (text: string | null) => (text === null ? null : (NOT_FINITE[text] ?? Number(text))));
}

export const parameter = ({ type }: Column, index: number): string =>
  sqliteTypeFor(type) === 'REAL' ? `${REAL}(?${index + 1})` : `?${index + 1}`;

function readerOf(type: ColumnType): (text: string) => Value {
  if (type.kind === 'boolean') return (text) => (text === 'true' ? 1n : 0n);
  switch (sqliteTypeFor(type)) {
    case 'INTEGER':
      return BigInt;
    case 'BLOB':
      return (text) => Buffer.from(text.slice(2), 'hex');
    default:
      return (text) => text;
  }
}

/** A column that only an earlier version had, and the table lacks, is left out. */
export async function writeLoad(context: SinkContext, table: UnmarkedTable, batch: Rows): Promise<Load> {
  const columns = batch.columns.filter((column) => {
    const held = table.columns.find(({ name }) => fold(name) === fold(column.name));
    if (held && !takes(held, column.type)) {
      refuseMismatches(quoteName(table.name), [typeMismatch(column, held, sqliteTypeFor(column.type))]);
    }
    return held !== undefined;
  });
  const texts = columns.map(({ name, type }) => asText(`b.${quoteName(name)}`, type, context.key.includes(name)));
  const query = `SELECT b.${OP} AS op, [${texts.join(', ')}] AS texts FROM (${batch.query}) b ${deletesFirst(batch)}`;
  return { path: await writeRowFile(context, query, JSON_LINES), columns };
}

/** Reads without waiting and a piece at a time, so that a transaction neither yields nor holds the whole batch. */
export function* readChanges({ path, columns }: Load): Generator<Change> {
  const readers = columns.map(({ type }) => readerOf(type));
  for (const piece of readWholeLines(path, PIECE_BYTES)) {
    for (const line of piece.toString().trimEnd().split('\n')) {
      const { op, texts } = JSON.parse(line);
      yield { op, values: readers.map((read, index) => (texts[index] === null ? null : read(texts[index]))) };
    }
  }
}

/** The statements for one batch. Each takes a change's values. */
export interface RowWriter {
  upsert(values: Value[]): void;
  remove(values: Value[]): void;
  saveImage(values: Value[]): void;
  /** Puts back the columns that we wrote, then or now, and forgets the image. False if there is none. */
  restoreImage(values: Value[]): boolean;
}

export function upsertSql(table: string, columns: readonly Column[], key: readonly string[]): string {
  const names = columns.map(({ name }) => name);
  const others = names.filter((name) => !key.includes(name)).map(quoteName);
  const rowOf = (alias: string): string => `(${others.map((name) => `${alias}.${name} COLLATE BINARY`).join(', ')})`;
  const update = `UPDATE SET ${others.map((name) => `${name} = excluded.${name}`).join(', ')}
    WHERE ${rowOf('t')} IS NOT ${rowOf('excluded')}`;
  // ABORT overrides a table's own ON CONFLICT IGNORE, which would drop rows in silence.
  return `INSERT OR ABORT INTO ${table} AS t (${nameList(names)}) VALUES (${columns.map(parameter).join(', ')})
    ON CONFLICT (${nameList(key)}) DO ${others.length > 0 ? update : 'NOTHING'}`;
}

export function prepareWriter(
  database: Database,
  { identity, mine }: Bookkeeping,
  table: Table,
  { columns }: Load,
  key: readonly string[],
): RowWriter {
  const sql = quoteName(table.name);
  const names = columns.map(({ name }) => name);
  const isAmong = (list: readonly string[], name: string): boolean => list.map(fold).includes(fold(name));
  const sortedKey = key.toSorted();
  const places = sortedKey.map((name) => names.indexOf(name));
  const keyIn = (values: Value[]): Value[] => places.map((place) => values[place] ?? null);
  const keyParts = sortedKey.map((name, index) => ({
    name,
    value: parameter(columns[names.indexOf(name)] as Column, index),
  }));
  const sameKey = keyParts.map(({ name, value }) => `${quoteName(name)} = ${value}`).join(' AND ');
  const imageKey = keyParts.map(({ name, value }) => `${quoteText(`${name}=`)} || quote(${value})`).join(" || ',' || ");
  const image = `${DISPLACED} WHERE ${mine} AND key = ${imageKey}`;

  const upsert = database.prepare(upsertSql(sql, columns, key));
  const remove = database.prepare(`DELETE FROM ${sql} WHERE ${sameKey}`);
  const exists = database.prepare(`SELECT 1 FROM ${sql} WHERE ${sameKey}`);
  const forget = database.prepare(`DELETE FROM ${image}`);
  const saved = database.prepare(`SELECT column_name AS name, overwritten FROM ${image}`);
  const save = (name: string): string => `INSERT INTO ${DISPLACED} SELECT ${identity}, ${imageKey}, ${quoteText(name)},
    ${quoteName(name)}, ${Number(isAmong(names, name))} FROM ${sql} WHERE ${sameKey}`;
  const settable = table.columns.filter(({ generated }) => !generated).map(({ name }) => name);
  let savers: ReturnType<Database['prepare']>[] | undefined;

  return {
    upsert: (values) => upsert.run(...values),
    remove: (values) => remove.run(...keyIn(values)),
    saveImage(values) {
      if (!exists.get(...keyIn(values))) return;
      forget.run(...keyIn(values));
      savers ??= settable.map((name) => database.prepare(save(name)));
      for (const saver of savers) saver.run(...keyIn(values));
    },
    restoreImage(values) {
      const held: { name: string; overwritten: number }[] = saved.all(...keyIn(values));
      if (held.length === 0) return false;
      const ours = [...names, ...held.filter(({ overwritten }) => overwritten).map(({ name }) => name)];
      const assignments = settable
        .filter((name) => isAmong(ours, name))
        .map((name) => `${quoteName(name)} = (SELECT value FROM ${image} AND column_name = ${quoteText(name)})`);
      database.prepare(`UPDATE ${sql} SET ${assignments.join(', ')} WHERE ${sameKey}`).run(...keyIn(values));
      forget.run(...keyIn(values));
      return true;
    },
  };
}
