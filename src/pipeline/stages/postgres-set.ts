import pLimit from 'p-limit';
import type { Clock } from '../../base/clock.ts';
import { critical, within } from '../../base/errors.ts';
import { quoteName } from '../../engine/quote.ts';
import { Connection, DEADLINES } from '../../sinks/postgres/connection.ts';
import { parseSecret } from '../../sinks/postgres/secret.ts';
import type { Lease } from '../../sinks/sink.ts';
import { memberForm } from '../../transforms/stages/membership.ts';
import type { DynamicTable } from '../../transforms/stages/stage.ts';

/** Names the pipeline whose query found a value, so that it does not take its own copy for an edit. */
const WRITER = 'added_by';

export interface SetAccess {
  pipeline: string;
  lease: Lease | undefined;
  secret: string;
  clock: Clock;
  /** Cuts off whatever is waiting for the server. */
  stop: AbortSignal;
  /** A trial run creates no table. */
  mayWrite: boolean;
}

/** A dynamic table's table in Postgres: the values that others put there, and a copy of those that its query finds. */
export class PostgresSet {
  readonly #name: string;
  readonly #place: NonNullable<DynamicTable['postgres']>;
  readonly #isFilled: boolean;
  readonly #access: SetAccess;
  readonly #table: string;
  readonly #column: string;
  readonly #inTurn = pLimit(1);
  #connection: Connection | null = null;
  #columns: string[] = [];
  #read = { at: Number.NEGATIVE_INFINITY, digest: '', values: new Set<string>() };

  constructor({ name, postgres, input }: DynamicTable, access: SetAccess) {
    this.#name = name;
    this.#place = postgres as NonNullable<typeof postgres>;
    this.#isFilled = input !== null;
    this.#access = access;
    this.#table = `${quoteName(this.#place.schema)}.${quoteName(this.#place.table)}`;
    this.#column = quoteName(this.#place.column);
    access.stop.addEventListener('abort', () => this.close());
  }

  /** The same object for as long as the values are the same. Only a change has them read again. */
  async listed(): Promise<ReadonlySet<string>> {
    const at = this.#access.clock.now();
    if (at - this.#read.at < this.#place.refreshMs) return this.#read.values;
    return this.#using(async (connection) => {
      if (this.#columns.length === 0) return this.#read.values;
      const value = `${this.#column}::text`;
      const [others, given] = this.#columns.includes(WRITER)
        ? [`AND ${WRITER} IS DISTINCT FROM $1`, [this.#access.pipeline]]
        : ['', []];
      const rows = `FROM ${this.#table} WHERE ${value} IS NOT NULL ${others}`;
      const summary = `SELECT count(*), sum(hashtextextended(${value}, 0)) ${rows}`;
      const digest = JSON.stringify(await connection.query(summary, given));
      let { values } = this.#read;
      if (digest !== this.#read.digest) {
        const all = await connection.query<{ value: string }>(`SELECT ${value} AS value ${rows}`, given);
        // Pasted addresses often end in a space or a line break.
        values = new Set(all.map(({ value }) => memberForm(/^\s*0x/i.test(value) ? value.trim() : value)));
      }
      this.#read = { at, digest, values };
      return values;
    });
  }

  /** Brings the copy up to date. With `gone` null, `present` are all the values that it should have. */
  copy(present: readonly string[], gone: readonly string[] | null): Promise<void> {
    return this.#using(async (connection) => {
      const [table, column, { pipeline }] = [this.#table, this.#column, this.#access];
      const among = `EXISTS (SELECT FROM unnest($2::text[]) given WHERE given = own.${column})`;
      await connection.query(`DELETE FROM ${table} own WHERE ${WRITER} = $1 AND ${gone ? '' : 'NOT'} ${among}`, [
        pipeline,
        storable(gone ?? present),
      ]);
      const { timeColumn } = this.#place;
      const [time, now] = this.#columns.includes(timeColumn) ? [`, ${quoteName(timeColumn)}`, ', now()'] : ['', ''];
      await connection.query(
        `INSERT INTO ${table} (${column}, ${WRITER}${time}) SELECT given, $1${now} FROM unnest($2::text[]) given
        WHERE NOT EXISTS (SELECT FROM ${table} own WHERE own.${column} = given) ON CONFLICT DO NOTHING`,
        [pipeline, storable(present)],
      );
    });
  }

  close(): void {
    this.#connection?.close();
  }

  #using<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    return this.#inTurn(async () => {
      try {
        const connection = this.#connection ?? (await this.#connect());
        return await connection.transaction(() => work(connection), 'REPEATABLE READ');
      } catch (error) {
        this.#connection?.close();
        this.#connection = null;
        throw within(`Dynamic table ${this.#name}`, error);
      }
    });
  }

  async #connect(): Promise<Connection> {
    const { secretName, schema, column, timeColumn } = this.#place;
    const connection = new Connection(parseSecret(secretName, this.#access.secret), DEADLINES, this.#access);
    this.#connection = connection;
    if (this.#access.stop.aborted) connection.close();
    await connection.connect();
    await connection.transaction(async () => {
      // Two pipelines that share a table may start together.
      await connection.query('SELECT pg_advisory_xact_lock(hashtext($1))', [schema]);
      const columns = 'SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0';
      this.#columns = (await connection.query<{ attname: string }>(columns, [this.#table])).map(
        ({ attname }) => attname,
      );
      if (this.#columns.length > 0 && !this.#columns.includes(column))
        throw critical(`${this.#table} has no column ${column}.`, { hint: 'Set column to the one with the values.' });
      if (!this.#access.mayWrite) return;
      if (this.#columns.length === 0) {
        const found = await connection.query('SELECT FROM pg_namespace WHERE nspname = $1', [schema]);
        if (found.length === 0) await connection.query(`CREATE SCHEMA ${quoteName(schema)}`);
        await connection.query(`CREATE TABLE ${this.#table} (${this.#column} text PRIMARY KEY,
          ${quoteName(timeColumn)} timestamptz NOT NULL DEFAULT now(), ${WRITER} text)`);
        this.#columns = [column, timeColumn, WRITER];
      } else if (this.#isFilled && !this.#columns.includes(WRITER)) {
        await connection.query(`ALTER TABLE ${this.#table} ADD COLUMN ${WRITER} text`);
        this.#columns.push(WRITER);
      }
    });
    return connection;
  }
}

/** Postgres has no NUL in text, and no long key. Such a value is in the set, and missing only from the copy. */
const storable = (values: readonly string[]): string[] =>
  values.filter((value) => !value.includes('\0') && Buffer.byteLength(value) <= 2000);
