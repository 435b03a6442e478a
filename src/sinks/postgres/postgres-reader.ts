import type { PostgresSinkDefinition } from '../../definition/definition.ts';
import { writersIn } from '../audit/reading.ts';
import type { Repair, TableReader, TableView } from '../audit/table-reader.ts';
import { tableReplaced } from '../common/position.ts';
import { removeRowFile } from '../common/row-file.ts';
import type { SinkContext } from '../sink.ts';
import { Connection, DEADLINES } from './connection.ts';
import { inspectTable, type Table } from './inspect.ts';
import { stage } from './load.ts';
import { heldHash, PARAMETER_BYTES, PostgresView, writeTagged } from './postgres-view.ts';
import { parseSecret, type Server } from './secret.ts';
import { readWriters } from './shelves.ts';
import { sameKey, upsert } from './statements.ts';

/** A scan takes as long as the table is large, and between statements the engine has the same rows to read. */
const TRANSACTION_MS = 24 * 3_600_000;
const IDLE_MS = 3_600_000;

export class PostgresReader implements TableReader {
  readonly #definition: PostgresSinkDefinition;
  readonly #context: SinkContext;
  readonly #server: Server;
  readonly #connections = new Set<Connection>();

  constructor(definition: PostgresSinkDefinition, context: SinkContext) {
    this.#definition = definition;
    this.#context = context;
    this.#server = parseSecret(definition.secretName, context.secret(definition.secretName));
  }

  snapshot<T>(work: (view: TableView | null) => Promise<T>): Promise<T> {
    return this.#transaction('REPEATABLE READ READ ONLY', async (connection) => {
      const table = await inspectTable(connection, this.#definition.schema, this.#definition.table, 'read');
      if (!table) return work(null);
      const writers = await this.#writers(connection, table, '');
      return work(Object.assign(new PostgresView(connection, this.#context, table), writers));
    });
  }

  repair({ rows, removals, fence }: Repair): Promise<void> {
    return this.#transaction('READ COMMITTED', async (connection) => {
      const table = await inspectTable(connection, this.#definition.schema, this.#definition.table);
      if (!table) throw tableReplaced();
      const load = await writeTagged(this.#context, table, rows);
      const { fields } = load;
      try {
        await fence((await this.#writers(connection, table, 'FOR UPDATE')).position);
        for await (const page of removals) {
          await connection.query(
            `DELETE FROM ${table.sql} t USING unnest($1::tid[], $2::text[]) seen (locator, hash)
            WHERE t.ctid = ANY ($1::tid[]) AND t.ctid = seen.locator AND ${heldHash(fields)} = seen.hash`,
            [page.map(({ locator }) => locator), page.map(({ row }) => row)],
          );
        }
        const held = `SELECT ${heldHash(fields)} FROM ${table.sql} t WHERE ${sameKey(fields)} FOR UPDATE`;
        for await (const { source, values } of stage(connection, load, PARAMETER_BYTES)) {
          await connection.query(upsert({ table, fields, source }, [`s.op = coalesce((${held}), '')`]), values);
        }
      } finally {
        await removeRowFile(load.path);
      }
    });
  }

  async close(): Promise<void> {
    for (const connection of this.#connections) connection.close();
  }

  /** A writer starts each batch by locking its row, so with `FOR UPDATE` all of the table's writers wait. */
  async #writers(connection: Connection, table: Table, lock: '' | 'FOR UPDATE'): Promise<ReturnType<typeof writersIn>> {
    const sink = this.#definition.name;
    const { rows, unread } = await readWriters(connection, this.#definition, table, lock);
    const unknown = unread.map(({ positions }) => `any that ${positions} lists, which this role cannot read`);
    const { position, otherWriters } = writersIn(rows, { pipeline: this.#context.pipeline, sink });
    // To a role without a position, every shelf is somebody else's.
    return { position, otherWriters: position ? [...otherWriters, ...unknown] : otherWriters };
  }

  /** On a connection of its own, as the work between two of them can take longer than a server keeps an idle one. */
  async #transaction<T>(isolation: string, work: (connection: Connection) => Promise<T>): Promise<T> {
    const connection = new Connection(this.#server, { ...DEADLINES, transactionMs: TRANSACTION_MS });
    this.#connections.add(connection);
    try {
      await connection.connect();
      return await connection.transaction(() => {
        connection.queue(`SET LOCAL idle_in_transaction_session_timeout = ${IDLE_MS}; SET LOCAL bytea_output = hex`);
        return work(connection);
      }, isolation);
    } finally {
      this.#connections.delete(connection);
      connection.close();
    }
  }
}
