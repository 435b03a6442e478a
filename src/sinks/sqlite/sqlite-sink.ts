import { mkdirSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { transient } from '../../base/errors.ts';
import type { SqliteSinkDefinition } from '../../definition/definition.ts';
import { quoteName } from '../../engine/quote.ts';
import { tableReplaced, type WriterRow } from '../common/position.ts';
import { removeRowFile } from '../common/row-file.ts';
import { type Batch, notOurTotals, type Position, type Sink, type SinkContext } from '../sink.ts';
import { Bookkeeping, readWriters } from './bookkeeping.ts';
import { BUSY_TIMEOUT_MS, explain } from './errors.ts';
import { installFunctions, type Load, prepareWriter, readChanges, writeLoad } from './rows.ts';
import { type Database, findMark, prepareTable, type Table } from './table.ts';

/** Each transaction runs without yielding, so sinks that share a file and a process never wait for each other. */
export class SqliteSink implements Sink<Load | null> {
  readonly #definition: SqliteSinkDefinition;
  readonly #context: SinkContext;
  #database: Database | undefined;
  #inode: bigint | undefined;
  #table!: Table;
  #bookkeeping!: Bookkeeping;

  constructor(definition: SqliteSinkDefinition, context: SinkContext) {
    this.#definition = definition;
    this.#context = context;
  }

  async open(claim: 'take' | 'keep'): Promise<Position | null> {
    const { name, path, table } = this.#definition;
    const { pipeline, writer } = this.#context;
    try {
      mkdirSync(dirname(path), { recursive: true });
      this.#database = new DatabaseSync(path, { timeout: BUSY_TIMEOUT_MS });
      this.#database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -32768');
      installFunctions(this.#database);
      this.#inode = this.#inodeAtPath();
    } catch (error) {
      throw explain(path, error);
    }
    return this.#transaction((database) => {
      this.#bookkeeping = new Bookkeeping(database, { table, pipeline, sink: name, writer });
      this.#bookkeeping.claim(claim);
      const prepared = prepareTable(database, table, this.#context);
      this.#table = prepared.table;
      if (prepared.isNew) this.#bookkeeping.voidAll();
      const position = this.#bookkeeping.position();
      if (this.#context.holdsTotals && !position && this.#hasRows(database))
        throw notOurTotals(`the table ${table} has rows already`);
      return position;
    });
  }

  async writers(): Promise<WriterRow[]> {
    return this.#transaction((database) =>
      this.#hasRows(database) ? readWriters(database, this.#definition.table) : [],
    );
  }

  async encode(batch: Batch): Promise<Load | null> {
    return batch.rows === 0 ? null : writeLoad(this.#context, this.#table, batch);
  }

  async write(batch: Batch, load: Load | null): Promise<void> {
    this.#transaction((database) => {
      // A deleted file would take our writes all the same.
      if (this.#inodeAtPath() !== this.#inode) throw tableReplaced();
      const due = this.#bookkeeping.advance(batch.position);
      if (findMark(database, this.#table.name) !== this.#table.mark) throw tableReplaced();
      if (due && load) this.#apply(database, batch, load);
    });
  }

  async rehearse(batch: Batch, load: Load | null): Promise<void> {
    if (load) this.#transaction((database) => this.#apply(database, batch, load), 'ROLLBACK');
  }

  discard(load: Load | null): Promise<void> {
    return removeRowFile(load?.path);
  }

  async close(): Promise<void> {
    const database = this.#database;
    this.#database = undefined;
    try {
      // Moves every row into the file itself, so that a copy of it alone is whole.
      database?.exec('PRAGMA wal_checkpoint(TRUNCATE)');
    } catch {
      // The log stays beside the file, where every reader finds it.
    }
    database?.close();
  }

  #hasRows(database: Database): boolean {
    return database.prepare(`SELECT 1 FROM ${quoteName(this.#definition.table)}`).get() !== undefined;
  }

  #inodeAtPath(): bigint | undefined {
    return statSync(this.#definition.path, { bigint: true, throwIfNoEntry: false })?.ino;
  }

  #apply(database: Database, { repeat }: Batch, load: Load): void {
    const { key, keyRepeats } = this.#context;
    const writer = prepareWriter(database, this.#bookkeeping, this.#table, load, key);
    for (const { op, values } of readChanges(load)) {
      if (op === 'i' && keyRepeats && !repeat) writer.saveImage(values);
      if (op !== 'd') writer.upsert(values);
      else if (!(keyRepeats && writer.restoreImage(values))) writer.remove(values);
    }
  }

  #transaction<T>(work: (database: Database) => T, end: 'COMMIT' | 'ROLLBACK' = 'COMMIT'): T {
    const database = this.#database;
    if (!database) throw transient(`SQLite file ${this.#definition.path}: the connection was closed`);
    try {
      database.exec('BEGIN IMMEDIATE');
      const result = work(database);
      database.exec(end);
      return result;
    } catch (error) {
      if (database.isTransaction) database.exec('ROLLBACK');
      throw explain(this.#definition.path, error);
    }
  }
}
