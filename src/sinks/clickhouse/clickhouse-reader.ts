import { type MirrorError, transient } from '../../base/errors.ts';
import type { ClickHouseSinkDefinition } from '../../definition/sink-types/clickhouse.ts';
import { writersIn } from '../audit/reading.ts';
import type { Repair, TableReader, TableView } from '../audit/table-reader.ts';
import { tableReplaced } from '../common/position.ts';
import { voidRows } from '../remote/marks.ts';
import { type ReadableTable, RemoteView } from '../remote/remote-view.ts';
import { type Pages, spooling } from '../remote/texts.ts';
import type { SinkContext } from '../sink.ts';
import { Bookkeeping, type Standing } from './bookkeeping.ts';
import { isUnfinished } from './clickhouse-sink.ts';
import { Connection } from './connection.ts';
import { Table } from './table.ts';
import { Writer } from './writer.ts';

const overtaken = (): MirrorError =>
  transient('The pipeline was writing the rows that the audit was reading.', {
    hint: 'Let it finish a batch, pause it, and audit it again.',
  });

export class ClickHouseReader implements TableReader {
  readonly #definition: ClickHouseSinkDefinition;
  readonly #context: SinkContext;
  readonly #connection: Connection;
  readonly #bookkeeping: Bookkeeping;

  constructor(definition: ClickHouseSinkDefinition, context: SinkContext) {
    const { name: sink, table, secretName, database } = definition;
    this.#definition = definition;
    this.#context = context;
    this.#connection = new Connection(secretName, context.secret(secretName), database);
    this.#bookkeeping = new Bookkeeping(this.#connection, { table, pipeline: context.pipeline, sink });
  }

  async snapshot<T>(work: (view: TableView | null) => Promise<T>): Promise<T> {
    const table = await this.#find();
    if (!table) return work(null);
    const highest = await table.highestVersion();
    const { own, ...writers } = await this.#writers(table);
    const asOfNow = this.#asOf(table, own, highest);
    return spooling(this.#context, (spool) =>
      work(Object.assign(new RemoteView(this.#context, asOfNow, spool), writers)),
    );
  }

  /** The writer cannot be made to wait. But its next version is above any in the table, so its later rows win. */
  async repair(repair: Repair): Promise<void> {
    const table = await this.#find();
    if (!table) throw tableReplaced();
    const highest = await table.highestVersion();
    const { own, position } = await this.#writers(table);
    const version = highest || BigInt(own?.version ?? 0);
    await repair.fence(position);
    await spooling(this.#context, async (spool) => {
      const changes = await new RemoteView(this.#context, this.#asOf(table, own, version), spool).changesFor(repair);
      await new Writer(this.#connection, this.#context, table, this.#definition).writeAll(changes, version);
    });
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  async #find(): Promise<Table | null> {
    await this.#connection.greet();
    return Table.find(this.#connection, this.#context, this.#definition.table);
  }

  async #writers(table: Table): Promise<ReturnType<typeof writersIn> & { own: Standing | undefined }> {
    const all = await this.#bookkeeping.writers();
    const voided = await voidRows(all, table);
    const rows = all.filter((row) => !voided.includes(row));
    const own = rows.find((row) => this.#bookkeeping.isOwn(row));
    return { ...writersIn(rows, { pipeline: this.#context.pipeline, sink: this.#definition.name }), own };
  }

  /**
   * ClickHouse keeps no snapshot between queries. A scan leaves out rows of later versions, and a lookup that meets
   * one gives up. Without versions, any write in between does that.
   */
  #asOf(table: Table, own: Standing | undefined, highest: bigint): ReadableTable {
    const { versioning, name, writable, uniqueKeys, isCreated } = table;
    const isLater =
      versioning && own
        ? `(${versioning.asNumber} > greatest(${highest}, ${own.version}) OR ${isUnfinished(table, own)})`
        : '0';
    const bookkeeping = this.#bookkeeping;
    const select: ReadableTable['select'] = async function* (names, filter): Pages {
      yield* table.select(names, filter, `NOT ${isLater}`);
      if (versioning && 'keys' in filter) {
        for await (const page of table.select(names.slice(0, 1), filter, isLater, name))
          if (page.length > 0) throw overtaken();
      } else if (!versioning && own) {
        const { row } = await bookkeeping.look(table);
        if (own.next_batch || row?.next_version !== own.next_version) throw overtaken();
      }
    };
    return {
      name,
      writable,
      uniqueKeys,
      isCreated,
      select,
      fieldsOf: (columns) => table.fieldsOf(columns),
      extent: (column, atMost) => table.extent(column, atMost),
    };
  }
}
