import { statSync } from 'node:fs';
import { DatabaseSync } from '@photostructure/sqlite';
import type { SqliteSinkDefinition } from '../../definition/definition.ts';
import { quoteName } from '../../engine/quote.ts';
import { writersIn } from '../audit/reading.ts';
import type { Repair, TableReader, TableView } from '../audit/table-reader.ts';
import { tableReplaced } from '../common/position.ts';
import type { SinkContext } from '../sink.ts';
import { POSITIONS, readWriters } from './bookkeeping.ts';
import { BUSY_TIMEOUT_MS, explain } from './errors.ts';
import { installFunctions, parameter, upsertSql } from './rows.ts';
import { md5, SqliteView } from './sqlite-view.ts';
import { type Database, inspect } from './table.ts';

export class SqliteReader implements TableReader {
  readonly #definition: SqliteSinkDefinition;
  readonly #context: SinkContext;

  constructor(definition: SqliteSinkDefinition, context: SinkContext) {
    this.#definition = definition;
    this.#context = context;
  }

  snapshot<T>(work: (view: TableView | null) => Promise<T>): Promise<T> {
    return this.#transaction('read', (found) => work(found?.view ?? null));
  }

  repair({ rows, removals, fence }: Repair): Promise<void> {
    const { key } = this.#context;
    return this.#transaction('write', async (found) => {
      if (!found) throw tableReplaced();
      const { database, view } = found;
      await fence(view.position);
      const finder = (condition: string): ((...values: unknown[]) => string) => {
        const select = database.prepare(`SELECT ${view.heldLine} AS line FROM ${view.name} t WHERE ${condition}`);
        return (...values) => {
          const held = select.get(...values);
          return held ? md5(held.line) : '';
        };
      };

      for await (const page of removals) {
        const [hashAt, remove] = [
          finder('_rowid_ = ?'),
          database.prepare(`DELETE FROM ${view.name} WHERE _rowid_ = ?`),
        ];
        for (const { locator, row } of page) if (hashAt(locator) === row) remove.run(locator);
      }
      const keyColumns = view.compared.filter(({ name }) => key.includes(name));
      const places = keyColumns.map((column) => view.compared.indexOf(column));
      const hashOf = finder(
        keyColumns.map((one, at) => `${quoteName(one.name)} = ${parameter(one, at)}`).join(' AND '),
      );
      const upsert = database.prepare(upsertSql(view.name, view.compared, key));
      for await (const page of view.changes(rows)) {
        for (const { op: seen, values } of page) {
          if (hashOf(...places.map((place) => values[place])) === seen) upsert.run(...values);
        }
      }
    });
  }

  /** Nothing stays open between calls. */
  async close(): Promise<void> {}

  #writers(database: Database): ReturnType<typeof writersIn> {
    const rows = inspect(database, POSITIONS) ? readWriters(database, this.#definition.table) : [];
    return writersIn(rows, { pipeline: this.#context.pipeline, sink: this.#definition.name });
  }

  /** `work` gets null if there is no file, or no table. */
  async #transaction<T>(
    use: 'read' | 'write',
    work: (found: { database: Database; view: SqliteView & TableView } | null) => Promise<T>,
  ): Promise<T> {
    const { path, table: name } = this.#definition;
    let database: Database | undefined;
    try {
      if (!statSync(path, { throwIfNoEntry: false })) return await work(null);
      database = new DatabaseSync(path, { readOnly: use === 'read', timeout: BUSY_TIMEOUT_MS });
      installFunctions(database);
      database.exec(`PRAGMA temp_store = MEMORY; BEGIN ${use === 'write' ? 'IMMEDIATE' : ''}`);
      const shape = inspect(database, name);
      if (!shape) return await work(null);
      const view = Object.assign(new SqliteView(database, this.#context, { ...shape, name }), this.#writers(database));
      const result = await work({ database, view });
      database.exec('COMMIT');
      return result;
    } catch (error) {
      // An error of `work`'s own is not the file's.
      throw error instanceof Error && 'code' in error ? explain(path, error) : error;
    } finally {
      // Its locks would outlast close(), until its statements are collected.
      if (database?.isTransaction) database.exec('ROLLBACK');
      database?.close();
    }
  }
}
