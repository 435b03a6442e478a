import { randomBytes } from 'node:crypto';
import type { DatabaseSyncInstance as Database } from '@photostructure/sqlite';
import { critical } from '../../base/errors.ts';
import type { Column, ColumnType } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import { BOOKKEEPING_PREFIX } from '../common/position.ts';
import { findMismatches, nameList, refuseMismatches, type TableColumn, type TableShape } from '../common/table-fit.ts';
import type { SinkContext } from '../sink.ts';

export type { Database };

type Affinity = 'INTEGER' | 'TEXT' | 'BLOB' | 'REAL' | 'NUMERIC';

export interface SqliteColumn extends TableColumn {
  affinity: Affinity;
}

export interface UnmarkedTable extends TableShape<SqliteColumn> {
  name: string;
}

export interface Table extends UnmarkedTable {
  /** The name of an empty index of ours. It goes when the table does, which tells a table from its successor. */
  mark: string;
}

/** Starts the mark of a table that a sink created, and did not find. */
export const CREATED_MARK_PREFIX = `${BOOKKEEPING_PREFIX}created_`;

/** SQLite ignores the case of ASCII letters in names. */
export const fold = (name: string): string => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

export function sqliteTypeFor({ kind }: ColumnType): Affinity {
  if (kind === 'boolean' || kind === 'int16' || kind === 'int32' || kind === 'int64') return 'INTEGER';
  if (kind === 'float' || kind === 'double') return 'REAL';
  return kind === 'binary' ? 'BLOB' : 'TEXT';
}

/** The rules of https://sqlite.org/datatype3.html, in their order. */
function affinityOf(declared: string, strict: boolean): Affinity {
  if (/INT/i.test(declared)) return 'INTEGER';
  if (/CHAR|CLOB|TEXT/i.test(declared)) return 'TEXT';
  if (/BLOB|^$/i.test(declared) || (strict && /^ANY$/i.test(declared))) return 'BLOB';
  return /REAL|FLOA|DOUB/i.test(declared) ? 'REAL' : 'NUMERIC';
}

/** A numeric affinity turns any text that looks like a number into one, rounding it if it is long. */
export function takes({ affinity }: SqliteColumn, { kind }: ColumnType): boolean {
  if (kind === 'text' || kind === 'wide' || kind === 'decimal') return affinity === 'TEXT' || affinity === 'BLOB';
  if (kind === 'float' || kind === 'double') return affinity !== 'TEXT';
  return kind !== 'int64' || affinity !== 'REAL';
}

interface ColumnRow {
  name: string;
  type: string;
  notnull: number;
  dflt_value: string | null;
  pk: number;
  hidden: number;
}

export function inspect(database: Database, name: string): TableShape<SqliteColumn> | null {
  const listed = database.prepare("SELECT type, strict, wr FROM pragma_table_list(?) WHERE schema = 'main'").get(name);
  if (!listed) return null;
  if (listed.type !== 'table') {
    throw critical(`${quoteName(name)} exists, but is not a table.`, { hint: 'Give the sink another table name.' });
  }
  const rows: ColumnRow[] = database.prepare('SELECT * FROM pragma_table_xinfo(?)').all(name);
  const primary = rows.filter(({ pk }) => pk > 0).map((row) => row.name);
  const isRowId = ({ pk, type }: ColumnRow): boolean =>
    pk > 0 && primary.length === 1 && /^INTEGER$/i.test(type) && !listed.wr;
  const indexes: (string | null)[][] = database
    .prepare(`SELECT (SELECT json_group_array(name) FROM pragma_index_info(list.name)) AS names
      FROM pragma_index_list(?) list WHERE "unique" AND NOT partial AND origin <> 'pk'`)
    .all(name)
    .map(({ names }) => JSON.parse(names));
  return {
    columns: rows.map((row) => ({
      name: row.name,
      declared: row.type,
      affinity: affinityOf(row.type, listed.strict === 1),
      generated: row.hidden > 0,
      required: row.notnull === 1 && row.dflt_value === null && row.hidden === 0 && !isRowId(row),
    })),
    uniqueKeys: [primary, ...indexes].filter((names): names is string[] => names.length > 0 && !names.includes(null)),
  };
}

export function findMark(database: Database, name: string): string | undefined {
  return database.prepare(`SELECT name FROM pragma_index_list(?) WHERE name GLOB '${BOOKKEEPING_PREFIX}*'`).get(name)
    ?.name;
}

/** Creates the table or adds what it lacks, and refuses one that does not fit. `isNew`: empty, and not seen before. */
export function prepareTable(
  database: Database,
  name: string,
  { columns, key }: SinkContext,
): { table: Table; isNew: boolean } {
  const sql = quoteName(name);
  const define = (column: Column): string =>
    `${quoteName(column.name)} ${sqliteTypeFor(column.type)}${key.includes(column.name) ? ' NOT NULL' : ''}`;
  const found = inspect(database, name);
  if (found) {
    refuseMismatches(
      sql,
      findMismatches({ table: sql, shape: found, columns, key, fold, takes, typeFor: sqliteTypeFor }),
    );
    for (const column of columns) {
      if (found.columns.some((held) => fold(held.name) === fold(column.name))) continue;
      database.exec(`ALTER TABLE ${sql} ADD COLUMN ${define(column)}`);
    }
  } else database.exec(`CREATE TABLE ${sql} (${columns.map(define).join(', ')}, PRIMARY KEY (${nameList(key)}))`);

  const known = findMark(database, name);
  const mark = known ?? `${found ? BOOKKEEPING_PREFIX : CREATED_MARK_PREFIX}${randomBytes(8).toString('hex')}`;
  if (!known) database.exec(`CREATE INDEX ${mark} ON ${sql} (${nameList(key)}) WHERE 0`);
  const isNew = !known && !database.prepare(`SELECT 1 FROM ${sql} LIMIT 1`).get();
  return { table: { ...(inspect(database, name) as TableShape<SqliteColumn>), name, mark }, isNew };
}
