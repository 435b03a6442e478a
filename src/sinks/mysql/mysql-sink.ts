import { hash } from 'node:crypto';
import { critical } from '../../base/errors.ts';
import type { MySqlSinkDefinition } from '../../definition/sink-types/mysql.ts';
import type { WriterRow } from '../common/position.ts';
import { removeRowFile } from '../common/row-file.ts';
import { forgetImages, saveImages, yieldToImages } from '../remote/images.ts';
import { spooling, textsOf } from '../remote/texts.ts';
import { type Batch, notOurTotals, type Position, type Sink, type SinkContext } from '../sink.ts';
import { Bookkeeping } from './bookkeeping.ts';
import { Connection } from './connection.ts';
import { prepareTable } from './prepare-table.ts';
import { applyAll, applyLoad, type Load, writeLoad } from './rows.ts';
import type { Place, Table } from './table.ts';

/** After so long a silence in a transaction, the server hangs up, which frees a dead writer's locks. */
const IDLE_SECONDS = 120;
const HANDOVER_SECONDS = 30;

export function placeOf({ schema, table, secretName }: MySqlSinkDefinition, { login }: Connection): Place {
  if (schema || login.database) return { schema: schema || login.database, table };
  throw critical(`Neither the sink nor the secret ${secretName} names a database.`, {
    hint: 'Give the sink a schema.',
  });
}

export class MySqlSink implements Sink<Load | null> {
  readonly #definition: MySqlSinkDefinition;
  readonly #context: SinkContext;
  readonly #connection: Connection;
  readonly #place: Place;
  readonly #bookkeeping: Bookkeeping;
  #table!: Table;

  constructor(definition: MySqlSinkDefinition, context: SinkContext) {
    this.#definition = definition;
    this.#context = context;
    this.#connection = new Connection(definition.secretName, context.secret(definition.secretName));
    this.#place = placeOf(definition, this.#connection);
    this.#bookkeeping = new Bookkeeping(this.#connection, this.#place, {
      pipeline: context.pipeline,
      sink: definition.name,
    });
  }

  async open(claim: 'take' | 'keep'): Promise<Position | null> {
    await this.#connection.connect();
    await this.#endPredecessor();
    this.#table = await prepareTable(this.#connection, this.#place, this.#context);
    await this.#bookkeeping.create();
    return this.#transaction(async () => {
      const position = await this.#bookkeeping.claim(claim, this.#context.writer, this.#table);
      if (this.#context.holdsTotals && !position && !(await this.#table.isEmpty()))
        throw notOurTotals(`the table ${this.#table.name} has rows already`);
      return position;
    });
  }

  async writers(): Promise<WriterRow[]> {
    return (await this.#table.isEmpty()) ? [] : this.#bookkeeping.writers('');
  }

  async encode({ query, columns, rows, deletes }: Batch): Promise<Load | null> {
    return rows === 0
      ? null
      : writeLoad(this.#context, this.#table, textsOf(query, this.#table.fieldsOf(columns)), deletes > 0);
  }

  write(batch: Batch, load: Load | null): Promise<void> {
    return this.#transaction(async () => {
      const due = await this.#bookkeeping.advance(batch.position, this.#context.writer, this.#table);
      if (due && load) await this.#apply(batch, load);
    });
  }

  async rehearse(batch: Batch, load: Load | null): Promise<void> {
    if (load) await this.#transaction(() => this.#apply(batch, load), 'ROLLBACK');
  }

  discard(load: Load | null): Promise<void> {
    return removeRowFile(load?.path);
  }

  async close(): Promise<void> {
    this.#connection.close();
  }

  /** In a cluster each writer's connection holds a named lock, by which a successor finds one that has frozen. */
  async #endPredecessor(): Promise<void> {
    const { lease, pipeline } = this.#context;
    if (!lease) return;
    const connection = this.#connection;
    const name = `'chainmirror ${hash('md5', JSON.stringify([this.#place, pipeline, this.#definition.name]))}'`;
    const [[holder] = []] = await connection.all(`SELECT CAST(IS_USED_LOCK(${name}) AS CHAR)`);
    await lease.confirm();
    // It may have gone by now. Another user's cannot be ended, and goes once it has been idle for long.
    if (holder) await connection.run(`KILL ${Number(holder)}`).catch(() => undefined);
    await connection.run(`DO GET_LOCK(${name}, ${HANDOVER_SECONDS})`);
  }

  async #transaction<T>(work: () => Promise<T>, end?: 'ROLLBACK'): Promise<T> {
    await this.#connection.run(`SET wait_timeout = ${IDLE_SECONDS}`);
    const result = await this.#connection.transaction('READ COMMITTED', work, end);
    await this.#connection.run('SET wait_timeout = DEFAULT');
    return result;
  }

  #apply(batch: Batch, load: Load): Promise<void> {
    const [connection, context, table, { winner }] = [this.#connection, this.#context, this.#table, this.#definition];
    if (!context.keyRepeats && !winner) return applyLoad(connection, context, table, load);
    return spooling(context, async (spool) => {
      const imaging = {
        context,
        table,
        store: this.#bookkeeping,
        spool,
        winner,
        batch,
        ours: load.texts,
        replacesRows: false,
      };
      await saveImages(imaging);
      const parts = await yieldToImages(imaging);
      if (!parts) return applyLoad(connection, context, table, load);
      await applyAll(connection, context, table, parts);
      await forgetImages(imaging);
    });
  }
}
