import type { MySqlSinkDefinition } from '../../definition/sink-types/mysql.ts';
import { writersIn } from '../audit/reading.ts';
import type { Repair, TableReader, TableView } from '../audit/table-reader.ts';
import { tableReplaced } from '../common/position.ts';
import { voidRows } from '../remote/marks.ts';
import { RemoteView } from '../remote/remote-view.ts';
import { spooling } from '../remote/texts.ts';
import type { SinkContext } from '../sink.ts';
import { Bookkeeping } from './bookkeeping.ts';
import { Connection } from './connection.ts';
import { placeOf } from './mysql-sink.ts';
import { applyAll } from './rows.ts';
import { Table } from './table.ts';

interface Found {
  connection: Connection;
  table: Table;
  view: RemoteView & TableView;
}

export class MySqlReader implements TableReader {
  readonly #definition: MySqlSinkDefinition;
  readonly #context: SinkContext;
  readonly #connections = new Set<Connection>();

  constructor(definition: MySqlSinkDefinition, context: SinkContext) {
    this.#definition = definition;
    this.#context = context;
  }

  snapshot<T>(work: (view: TableView | null) => Promise<T>): Promise<T> {
    return this.#transaction('read', (found) => work(found?.view ?? null));
  }

  repair(repair: Repair): Promise<void> {
    return this.#transaction('write', async (found) => {
      if (!found) throw tableReplaced();
      await repair.fence(found.view.position);
      await applyAll(found.connection, this.#context, found.table, await found.view.changesFor(repair));
    });
  }

  async close(): Promise<void> {
    for (const connection of this.#connections) connection.close();
  }

  /** On a connection of its own, as the work between two of them can take longer than a server keeps an idle one. */
  async #transaction<T>(mode: 'read' | 'write', work: (found: Found | null) => Promise<T>): Promise<T> {
    const [context, { secretName, name: sink }] = [this.#context, this.#definition];
    const connection = new Connection(secretName, context.secret(secretName));
    const [place, names] = [placeOf(this.#definition, connection), { pipeline: context.pipeline, sink }];
    this.#connections.add(connection);
    try {
      await connection.connect();
      return await connection.transaction(mode === 'read' ? 'REPEATABLE READ' : 'READ COMMITTED', async () => {
        const table = await Table.find(connection, context, place);
        if (!table) return work(null);
        const rows = await new Bookkeeping(connection, place, names).writers(mode === 'read' ? '' : 'FOR UPDATE');
        const voided = await voidRows(rows, table);
        const writers = writersIn(
          rows.filter((row) => !voided.includes(row)),
          names,
        );
        return spooling(context, (spool) =>
          work({ connection, table, view: Object.assign(new RemoteView(context, table, spool), writers) }),
        );
      });
    } finally {
      this.#connections.delete(connection);
      connection.close();
    }
  }
}
