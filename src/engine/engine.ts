import type { DuckDBConnection, DuckDBType, JS } from '@duckdb/node-api';
import pLimit from 'p-limit';
import { beforeExit } from '../base/exit.ts';
import type { SharedFiles } from '../storage/shared/shared-files.ts';
import { installerOn, installFunctions, register, type ScriptFunction } from './functions.ts';
import { takeInstance } from './instance.ts';
import { quoteText } from './quote.ts';

/** DuckDB, in memory, over files. Queries may run at the same time, each off the main thread. */
export interface Engine {
  /** Runs a statement, and answers how many rows it wrote. */
  run(sql: string): Promise<number>;
  /** BIGINT and wider integers arrive as `bigint`. */
  all<Row = Record<string, JS>>(sql: string): Promise<Row[]>;
  /** A result of any size, as arrays of values, a few thousand rows at a time. */
  stream(sql: string): AsyncGenerator<JS[][]>;
  /** Binds a query without running it. */
  describe(sql: string): Promise<{ name: string; type: DuckDBType }[]>;
  /** Lets queries call a JavaScript function, unless one of that name is already there. */
  define(script: ScriptFunction): void;
  close(): void;
}

export interface EngineOptions {
  /** The only folders that queries can read or write. The first also takes what spills out of memory. */
  folders: readonly string[];
  /** Where the files that a query names come from, if it may read the lake, an outbox or stored answers. */
  files?: SharedFiles;
  threads?: number;
  /** How many run at once. Each takes one of Node's four pool threads, which files need too. */
  queries?: number;
  memoryBytes?: number;
  /** False fails a query that outgrows its memory, and writes nothing. */
  spills?: boolean;
  /** Told before a query begins while none is running, and when the last one has ended. */
  onBusy?(isBusy: boolean): void;
}

export async function openEngine(options: EngineOptions): Promise<Engine> {
  const engine = await openDuckDb(options);
  return options.files?.storage ? pulling(engine, options.files) : engine;
}

/** The same engine, which has a query's files on this machine before it starts and for as long as it runs. */
function pulling(engine: Engine, files: SharedFiles): Engine {
  async function holding<T>(sql: string, work: (sql: string) => Promise<T>): Promise<T> {
    const { release, explain } = await files.hold(sql);
    return work(sql).catch(explain).finally(release);
  }
  return {
    ...engine,
    run: (sql) => holding(sql, engine.run),
    all: <Row>(sql: string) => holding(sql, engine.all<Row>),
    describe: (sql) => holding(sql, engine.describe),
    async *stream(sql) {
      const { release, explain } = await files.hold(sql);
      try {
        yield* engine.stream(sql);
      } catch (error) {
        explain(error);
      } finally {
        release();
      }
    },
  };
}

async function openDuckDb({
  folders,
  threads = 1,
  queries = 3,
  memoryBytes,
  spills = true,
  onBusy,
}: EngineOptions): Promise<Engine> {
  const instance = await takeInstance();
  const first = await instance.connect();
  await installFunctions(first);
  // The optimizer would work out each constant expression, at any cost, in a process that may be the server.
  const binder = await instance.connect();
  await binder.run('PRAGMA disable_optimizer');
  // Registering blocks the main thread, so it cannot wait for a connection whose query is waiting for that thread.
  const registrar = await instance.connect();
  await first.run(`
    SET threads = ${threads};
    ${memoryBytes ? `SET memory_limit = '${Math.round(memoryBytes)}B';` : ''}
    SET temp_directory = ${quoteText(spills && folders[0] ? `${folders[0]}/spill-${process.pid}` : '')};
    SET GLOBAL TimeZone = 'UTC';
    SET allowed_directories = [${folders.map(quoteText).join(', ')}];
    SET enable_external_access = false;
    SET lock_configuration = true`);

  const installFor = installerOn(registrar);
  const idle = [first];
  let closed = false;
  const busy = new Set<DuckDBConnection>();

  async function acquire(sql: string): Promise<DuckDBConnection> {
    await installFor(sql);
    const connection = idle.pop() ?? (await instance.connect());
    if (closed) {
      connection.closeSync();
      throw new Error('The engine has been closed.');
    }
    busy.add(connection);
    return connection;
  }

  function release(connection: DuckDBConnection): void {
    busy.delete(connection);
    if (closed) connection.closeSync();
    else idle.push(connection);
  }

  function close(): void {
    if (closed) return;
    closed = true;
    for (const connection of busy) connection.interrupt();
    for (const connection of idle.splice(0)) connection.closeSync();
    void Promise.allSettled([installFor('')]).then(() => registrar.closeSync());
    void binding(() => binder.closeSync());
    instance.closeSync();
    void Promise.allSettled(running).then(() => beforeExit.delete(windDown));
  }

  const running = new Set<Promise<unknown>>();
  function tracked<T>(begin: () => Promise<T>): Promise<T> {
    if (running.size === 0) onBusy?.(true);
    const work = begin();
    running.add(work);
    return work.finally(() => {
      running.delete(work);
      if (running.size === 0) onBusy?.(false);
    });
  }
  function windDown(): Promise<unknown> {
    close();
    return Promise.allSettled(running);
  }
  beforeExit.add(windDown);

  const defined = new Set<string>();
  const binding = pLimit(1);
  const inTurn = pLimit(queries);
  const borrowing = <T>(sql: string, work: (connection: DuckDBConnection) => Promise<T>): Promise<T> =>
    tracked(() =>
      inTurn(async () => {
        const connection = await acquire(sql);
        return work(connection).finally(() => release(connection));
      }),
    );

  return {
    run: (sql) => borrowing(sql, async (connection) => (await connection.run(sql)).rowsChanged),
    all: <Row>(sql: string) =>
      borrowing(sql, async (connection) => (await connection.runAndReadAll(sql)).getRowObjectsJS() as Row[]),
    async *stream(sql) {
      const connection = await acquire(sql);
      try {
        const chunks = (await tracked(() => connection.stream(sql))).yieldRowsJs();
        const next = () => tracked(() => chunks.next());
        for (let chunk = await next(); !chunk.done; chunk = await next()) yield chunk.value;
      } finally {
        release(connection);
      }
    },
    describe: (sql) =>
      binding(async () => {
        await installFor(sql);
        const statement = await tracked(() => binder.prepare(sql));
        const columns = Array.from({ length: statement.columnCount }, (_, index) => ({
          name: statement.columnName(index),
          type: statement.columnType(index),
        }));
        statement.destroySync();
        return columns;
      }),
    define(script) {
      if (!defined.has(script.name)) register(registrar, script);
      defined.add(script.name);
    },
    close,
  };
}
