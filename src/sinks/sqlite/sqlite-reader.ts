import { statSync } from 'node:fs';
import { DatabaseSync } from '@photostructure/sqlite';
import type { SqliteSinkDefinition } from '../../definition/definition.ts';
import { quoteName } from '../../engine/quote.ts';
import { noTable, notBlockNumbers, requireColumns, summarize, type Tally, tallySql } from '../comparison.ts';
import { removeRowFile } from '../row-file.ts';
import { OP, type SinkContext } from '../sink.ts';
import type { Comparison, Sample, TableReader } from '../table-reader.ts';
import { BUSY_TIMEOUT_MS, explain } from './errors.ts';
import { installFunctions, type Load, parameter, readChanges, writeLoad } from './rows.ts';
import { type Database, fold, inspect, type SqliteColumn, type UnmarkedTable } from './table.ts';

/** In memory, and gone with the connection. */
const OURS = 'temp._chainmirror_sample';

const columnOf = ({ columns }: UnmarkedTable, wanted: string): SqliteColumn | undefined =>
  columns.find(({ name }) => fold(name) === fold(wanted));

const differ = (ours: string, theirs: string): string => `${ours} IS NOT ${theirs} COLLATE BINARY`;

const asShown = (value: string): string =>
  `CASE typeof(${value}) WHEN 'blob' THEN '0x' || lower(hex(${value})) WHEN 'real' THEN quote(${value})
    ELSE CAST(${value} AS TEXT) END`;

const show = (values: string[]): string => `json_array(${values.map(asShown).join(', ')})`;

/** A number is left bare, so that an index on it serves. */
const blockIn = ({ name, affinity }: SqliteColumn): string =>
  affinity === 'TEXT' || affinity === 'BLOB' ? `CAST(nullif(${quoteName(name)}, '') AS NUMERIC)` : quoteName(name);

/** Our rows go into columns of the table's own affinities, which convert them as the table would. */
function stage(database: Database, table: UnmarkedTable, load: Load, key: readonly string[]): void {
  const definitions = load.columns.map(({ name }, at) => `c${at} ${columnOf(table, name)?.affinity}`);
  const staged = key.map((wanted) => `c${load.columns.findIndex(({ name }) => name === wanted)}`);
  database.exec(`PRAGMA temp_store = MEMORY; BEGIN;
    CREATE TABLE ${OURS} (${definitions.join(', ')}, UNIQUE (${staged.join(', ')}))`);
  const insert = database.prepare(`INSERT INTO ${OURS} VALUES (${load.columns.map(parameter).join(', ')})`);
  for (const { values } of readChanges(load)) insert.run(...values);
  database.exec('COMMIT');
}

export class SqliteReader implements TableReader {
  readonly #definition: SqliteSinkDefinition;
  readonly #context: SinkContext;
  readonly #sql: string;

  constructor(definition: SqliteSinkDefinition, context: SinkContext) {
    this.#definition = definition;
    this.#context = context;
    this.#sql = quoteName(definition.table);
  }

  async highest(blockColumn: string, atMost = Number.MAX_SAFE_INTEGER): Promise<number | null> {
    return this.#reading(async (database, table) => {
      const column = this.#blockOf(table, blockColumn);
      const [name, block] = [quoteName(column.name), blockIn(column)];
      // CAST would read any other text as 0.
      const malformed = `SELECT 1 FROM ${this.#sql} WHERE ${name} > '' AND CAST(${name} AS TEXT) GLOB '*[^0-9.]*'`;
      if (database.prepare(malformed).get()) throw notBlockNumbers(this.#sql, blockColumn);
      const limit = Math.min(atMost, Number.MAX_SAFE_INTEGER);
      return database.prepare(`SELECT max(${block}) AS highest FROM ${this.#sql} WHERE ${block} <= ${limit}`).get()
        .highest as number | null;
    });
  }

  async compare({ query, blockColumn, from, to }: Sample): Promise<Comparison> {
    const { columns: all, key } = this.#context;
    const comparison = await this.#reading(async (database, table) => {
      const theirs = `${this.#sql} WHERE ${blockIn(this.#blockOf(table, blockColumn))} BETWEEN ${from} AND ${to}`;
      const rows = { query: `SELECT *, 'i' AS ${OP} FROM (${query})`, columns: all, rows: 0, deletes: 0 };
      const load = await writeLoad(this.#context, table, rows);
      try {
        stage(database, table, load, key);
      } finally {
        await removeRowFile(load.path);
      }
      const columns = load.columns.map(({ name }, at) => ({
        ...{ name, isKey: key.includes(name) },
        ...{ ours: `c${at}`, theirs: quoteName(name) },
      }));
      const tallies: Tally[] = database.prepare(tallySql({ columns, ours: OURS, theirs, differ, show })).all();
      return summarize(tallies, columns);
    });
    if (!comparison) throw noTable(this.#sql);
    return comparison;
  }

  /** Nothing stays open between calls. */
  async close(): Promise<void> {}

  #blockOf(table: UnmarkedTable, blockColumn: string): SqliteColumn {
    return requireColumns(this.#sql, { key: this.#context.key, blockColumn }, (name) => columnOf(table, name));
  }

  /** Null if there is no file, or no table. */
  async #reading<T>(work: (database: Database, table: UnmarkedTable) => Promise<T>): Promise<T | null> {
    const { path, table: name } = this.#definition;
    let database: Database | undefined;
    try {
      if (!statSync(path, { throwIfNoEntry: false })) return null;
      database = new DatabaseSync(path, { readOnly: true, timeout: BUSY_TIMEOUT_MS });
      installFunctions(database);
      const shape = inspect(database, name);
      return shape && (await work(database, { ...shape, name }));
    } catch (error) {
      throw explain(path, error);
    } finally {
      // Its locks would outlast close(), until its statements are collected.
      if (database?.isTransaction) database.exec('ROLLBACK');
      database?.close();
    }
  }
}
