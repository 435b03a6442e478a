import { critical } from '../../base/errors.ts';
import type { PostgresSinkDefinition } from '../../definition/definition.ts';
import type { WriterRow } from '../common/position.ts';
import { removeRowFile } from '../common/row-file.ts';
import { type Batch, notOurTotals, type Position, type Sighting, type Sink, type SinkContext } from '../sink.ts';
import { Bookkeeping } from './bookkeeping.ts';
import { Connection, DEADLINES, type Deadlines } from './connection.ts';
import { sqlStateOf } from './errors.ts';
import { hasRows, type Table } from './inspect.ts';
import { type Load, stage, writeLoad } from './load.ts';
import { prepareTable } from './prepare-table.ts';
import { parseSecret } from './secret.ts';
import { chooseShelf, readWriters, setUpStatements } from './shelves.ts';
import {
  copyInto,
  findUnremoved,
  forgetImages,
  losesToImage,
  remove,
  restoreImages,
  saveImages,
  upsert,
  yieldToImages,
} from './statements.ts';

export interface Tuning extends Deadlines {
  /** A smaller batch goes as a parameter: it takes fewer round trips, and no temporary table churns the catalog. */
  copyFromRows: number;
  parameterBytes: number;
}

const TUNING: Tuning = {
  ...DEADLINES,
  copyFromRows: 200,
  parameterBytes: 2 * 1024 * 1024,
};

/** How many batches are upserted after a `COPY` met a key. It doubles while that keeps happening. */
const PAUSE_BATCHES = { first: 8, longest: 1024 };

/** The advisory lock under which sinks create things: "chainmir" in ASCII. */
const CREATION_LOCK = 0x636861696e6d6972n;

const UNIQUE_VIOLATION = '23505';

export class PostgresSink implements Sink<Load | null> {
  sighting: Sighting | undefined;
  readonly #definition: PostgresSinkDefinition;
  readonly #context: SinkContext;
  readonly #tuning: Tuning;
  readonly #connection: Connection;
  #table!: Table;
  #bookkeeping: Bookkeeping | null = null;
  #pause = { left: 0, next: PAUSE_BATCHES.first };

  constructor(definition: PostgresSinkDefinition, context: SinkContext, tuning: Partial<Tuning> = {}) {
    this.#definition = definition;
    // A row that is in the table already may win, so it is kept as an image and compared.
    this.#context = definition.winner ? { ...context, keyRepeats: true } : context;
    this.#tuning = { ...TUNING, ...tuning };
    const { secretName } = definition;
    this.#connection = new Connection(parseSecret(secretName, context.secret(secretName)), this.#tuning, context);
  }

  async open(claim: 'take' | 'keep'): Promise<Position | null | 'unkept'> {
    const connection = this.#connection;
    await connection.connect();
    // Two transactions, so that a wait for one sink's row does not hold up the creation of others' tables.
    await connection.transaction(() => this.#prepare(claim));
    const bookkeeping = this.#bookkeeping;
    const position = bookkeeping && (await connection.transaction(() => bookkeeping.claim(claim)));
    const mustBeEmpty = this.#context.holdsTotals && !position && claim === 'take';
    const isFilled = mustBeEmpty && (await connection.transaction(() => hasRows(connection, this.#table)));
    if (isFilled && bookkeeping) throw notOurTotals(`the table ${this.#table.sql} has rows already`);
    // With nowhere to keep a position, only the outbox knows whether the rows are the pipeline's own.
    this.sighting = { incarnation: undefined, hasRows: isFilled === true };
    return bookkeeping ? position : 'unkept';
  }

  writers(): Promise<WriterRow[]> {
    const [connection, table] = [this.#connection, this.#table];
    return connection.transaction(async () =>
      (await hasRows(connection, table)) ? (await readWriters(connection, this.#definition, table, '')).rows : [],
    );
  }

  async encode(batch: Batch): Promise<Load | null> {
    if (batch.rows === 0) return null;
    const copied = batch.rows >= this.#tuning.copyFromRows && (this.#table.mayStage || this.#mayCopyStraight(batch));
    return writeLoad(this.#context, this.#table, batch, copied ? 'csv' : 'json');
  }

  async write(batch: Batch, load: Load | null): Promise<void> {
    if (!load) return this.#commit(batch, async () => undefined);
    if (load.format === 'csv' && this.#mayCopyStraight(batch) && (await this.#copyStraight(batch, load))) return;
    this.#pause.left = Math.max(0, this.#pause.left - 1);
    await this.#commit(batch, () => this.#mergeAny(batch, load));
  }

  async rehearse(batch: Batch, load: Load | null): Promise<void> {
    const connection = this.#connection;
    await connection.transaction(async () => {
      connection.queue('SAVEPOINT rehearsal; SET CONSTRAINTS ALL IMMEDIATE');
      if (load) await this.#mergeAny(batch, load);
      connection.queue('ROLLBACK TO rehearsal');
    });
  }

  discard(load: Load | null): Promise<void> {
    return removeRowFile(load?.path);
  }

  async close(): Promise<void> {
    this.#connection.close();
  }

  async #prepare(claim: 'take' | 'keep'): Promise<void> {
    const connection = this.#connection;
    const { pipeline, writer, columns, key, keyRepeats } = this.#context;
    connection.queue(`SELECT pg_advisory_xact_lock(${CREATION_LOCK})`);
    const { table, created } = await prepareTable(connection, { ...this.#definition, columns, key });
    this.#table = table;

    const { name, schema, table: tableName } = this.#definition;
    const identity = { pipeline, sink: name, schema, table: tableName };
    const shelf = await chooseShelf(connection, identity, table.role);
    this.#bookkeeping = shelf && new Bookkeeping(connection, shelf, identity, table, writer);
    if (created) this.#bookkeeping?.voidAll();
    // On `keep`, the rows are this run's own: the table was empty when the run took it.
    if (!shelf && keyRepeats && claim === 'take' && (await hasRows(connection, table))) {
      throw critical(
        `The table ${table.sql} has rows that a reorg may have to bring back, and the role ${table.role} has nowhere to keep them.`,
        { hint: `Have an administrator run: ${setUpStatements(table.role)}` },
      );
    }
  }

  #mayCopyStraight({ deletes, repeat }: Batch): boolean {
    return deletes === 0 && !repeat && !this.#context.keyRepeats && !this.#table.rowSecurity && this.#pause.left === 0;
  }

  #commit({ position }: Batch, apply: () => Promise<void>): Promise<void> {
    return this.#connection.transaction(() => this.#bookkeeping?.advance(position, apply) ?? apply());
  }

  /** False if a key was there already. All that the attempt did, its triggers' work too, is then rolled back. */
  async #copyStraight(batch: Batch, { path, isPlain, fields }: Load): Promise<boolean> {
    const names = fields.map(({ column }) => column.name);
    try {
      await this.#commit(batch, () => this.#connection.copy(copyInto(this.#table.sql, names, isPlain), path));
      this.#pause.next = PAUSE_BATCHES.first;
      return true;
    } catch (error) {
      if (sqlStateOf((error as Error).cause) !== UNIQUE_VIOLATION) throw error;
      this.#pause = { left: this.#pause.next, next: Math.min(this.#pause.next * 2, PAUSE_BATCHES.longest) };
      return false;
    }
  }

  /** A file for `COPY` is of no use to a role that may not make a temporary table. */
  async #mergeAny(batch: Batch, load: Load): Promise<void> {
    if (load.format === 'json' || this.#table.mayStage) return this.#merge(batch, load);
    const usable = await writeLoad(this.#context, this.#table, batch, 'json');
    await this.#merge(batch, usable).finally(() => this.discard(usable));
  }

  async #merge({ rows, deletes, repeat }: Batch, load: Load): Promise<void> {
    const connection = this.#connection;
    const table = this.#table;
    const images = this.#context.keyRepeats ? this.#bookkeeping : null;
    const { winner } = this.#definition;
    const neverOverwrites = winner && !winner.by;
    for await (const { source, values } of stage(connection, load, this.#tuning.parameterBytes)) {
      const staging = { table, fields: load.fields, source };
      const run = async (sql: string): Promise<unknown> =>
        values ? connection.query(sql, values) : connection.queue(sql);
      if (deletes > 0) {
        await run(remove(staging, images));
        // A policy hides rows from DELETE without an error.
        if (table.rowSecurity && (await connection.query(findUnremoved(staging, images), values)).length > 0) {
          throw critical(`Row security on ${table.sql} keeps the role ${table.role} from deleting a retracted row.`, {
            hint: `Add a policy, such as: CREATE POLICY chainmirror_delete ON ${table.sql} FOR DELETE TO ${table.role} USING (true);`,
          });
        }
        if (images) await run((neverOverwrites ? forgetImages : restoreImages)(staging, images));
      }
      if (deletes === rows) continue;
      if (images && !repeat) await run(saveImages(staging, images));
      const conditions = deletes > 0 ? ["s.op <> 'd'"] : [];
      if (images && winner) {
        const loses = losesToImage(staging, images, winner);
        if (!neverOverwrites) await run(yieldToImages(staging, images, loses, repeat));
        conditions.push(`NOT EXISTS (SELECT FROM ${images.shelf.displaced} d WHERE ${loses})`);
      }
      await run(upsert(staging, conditions));
    }
  }
}
