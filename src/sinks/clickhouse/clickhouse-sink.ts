import { statSync } from 'node:fs';
import { systemClock } from '../../base/clock.ts';
import type { ClickHouseSinkDefinition } from '../../definition/sink-types/clickhouse.ts';
import { isDue, positionIn, type WriterRow } from '../common/position.ts';
import { removeRowFile } from '../common/row-file.ts';
import { forgetImages, type Imaging, saveImages, yieldToImages } from '../remote/images.ts';
import { type Spool, spooling, textsOf } from '../remote/texts.ts';
import { type Batch, notOurTotals, type Position, type Sink, type SinkContext } from '../sink.ts';
import { Bookkeeping, type Standing } from './bookkeeping.ts';
import { Connection } from './connection.ts';
import { prepareTable } from './prepare-table.ts';
import { MICROSECONDS, type Table } from './table.ts';
import { type Load, Writer } from './writer.ts';

/** How far versions of whole seconds may run ahead of the server's clock, before batches slow to one a second. */
const LEAD_MAX = BigInt(60 * MICROSECONDS);

/** Up to this the server takes an insert as one block, so the order of its rows cannot matter to a token. */
const ONE_BLOCK_ROWS = 1_000_000;
const ONE_BLOCK_BYTES = 2 ** 24;

const highest = (...numbers: bigint[]): bigint => numbers.toSorted((a, b) => Number(b - a))[0] ?? 0n;

/** True of the rows that a batch left, if it was begun and not finished. */
export const isUnfinished = ({ versioning }: Table, row: Standing | undefined): string =>
  versioning && row?.next_batch
    ? `(${versioning.asNumber} > ${row.version} AND ${versioning.asNumber} <= ${row.next_version})`
    : '0';

export class ClickHouseSink implements Sink<Load | null> {
  readonly #definition: ClickHouseSinkDefinition;
  readonly #context: SinkContext;
  readonly #connection: Connection;
  readonly #bookkeeping: Bookkeeping;
  #table!: Table;
  #writer!: Writer;
  /** The highest version that the table had when it was opened. */
  #floor = 0n;

  constructor(definition: ClickHouseSinkDefinition, context: SinkContext) {
    const { name: sink, table, secretName, database } = definition;
    this.#definition = definition;
    this.#context = context;
    this.#connection = new Connection(secretName, context.secret(secretName), database);
    this.#bookkeeping = new Bookkeeping(this.#connection, { table, pipeline: context.pipeline, sink });
  }

  async open(claim: 'take' | 'keep'): Promise<Position | null> {
    await this.#connection.greet();
    this.#table = await prepareTable(this.#connection, this.#definition, this.#context);
    this.#writer = new Writer(this.#connection, this.#context, this.#table, this.#definition);
    const row = await this.#bookkeeping.claim(claim, this.#context.writer, this.#table);
    if (this.#context.holdsTotals && !positionIn(row) && !row.next_batch && !(await this.#table.isEmpty()))
      throw notOurTotals(`the table ${this.#table.name} has rows already`);
    this.#floor = await this.#table.highestVersion();
    return positionIn(row);
  }

  async writers(): Promise<WriterRow[]> {
    return (await this.#table.isEmpty()) ? [] : this.#bookkeeping.writers();
  }

  async encode({ query, columns, rows, deletes }: Batch): Promise<Load | null> {
    return rows === 0 ? null : this.#writer.encode(textsOf(query, this.#table.fieldsOf(columns)), deletes > 0);
  }

  async write(batch: Batch, load: Load | null): Promise<void> {
    const { row, now } = await this.#bookkeeping.look(this.#table);
    if (!isDue(row, this.#context.writer, batch.position) || !row) return;
    if (load) await spooling(this.#context, (spool) => this.#apply(batch, load, spool, row, now));
    else await this.#bookkeeping.store(row, batch.position);
  }

  discard(load: Load | null): Promise<void> {
    return removeRowFile(load?.path);
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  async #apply(batch: Batch, load: Load, spool: Spool, before: Standing, now: bigint): Promise<void> {
    const { position, rows, columns } = batch;
    const [context, table, store] = [this.#context, this.#table, this.#bookkeeping];
    // Without versions, what an unfinished batch left cannot be told from what was there before.
    const repeat = batch.repeat || (before.next_batch !== '' && !table.versioning);
    const winner = columns.some(({ name }) => name === this.#definition.versionColumn) ? this.#definition.winner : null;
    const imaging: Imaging | null =
      context.keyRepeats || winner
        ? {
            context,
            store,
            spool,
            winner,
            batch: { columns, repeat },
            ours: load.texts,
            replacesRows: true,
            table: table.where(`NOT ${isUnfinished(table, before)}`),
          }
        : null;
    if (imaging) await saveImages(imaging);
    const parts = imaging && (await yieldToImages(imaging));

    // Fewer rows come under one id when some have been set aside.
    const name = `${batch.id} ${rows}`;
    const version = before.next_batch === name ? BigInt(before.next_version) : await this.#nextVersion(before, now);
    const settled = before.next_batch ? before.version : `${version - 1n}`;
    const begun = await store.store(before, { version: settled, next_version: `${version}`, next_batch: name });
    if (parts) await this.#writer.writeAll(parts, version);
    else {
      const isOneBlock = rows <= ONE_BLOCK_ROWS && statSync(load.path).size <= ONE_BLOCK_BYTES;
      const token = table.versioning && isOneBlock ? `${name} ${version}` : undefined;
      await this.#writer.write(load, { version, token, isFresh: table.isCreated && !repeat && !imaging });
    }
    await store.store(begun, { ...position, version: `${version}`, next_batch: '' });
    if (imaging && parts) await forgetImages(imaging);
  }

  /** The server's time, or the least version above every earlier one. */
  async #nextVersion({ next_version: last }: Standing, now: bigint): Promise<bigint> {
    const step = this.#table.versioning?.step ?? 1n;
    const version = (highest(now - step, this.#floor, BigInt(last)) / step + 1n) * step;
    if (step >= MICROSECONDS && version > now + LEAD_MAX) await systemClock.sleep(1000);
    return version;
  }
}
