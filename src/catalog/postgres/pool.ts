import pg from 'pg';
import { systemClock } from '../../base/clock.ts';
import { clamp } from '../../base/lists.ts';
import { backoffMs } from '../../base/retry.ts';
import { CatalogLost } from '../locks.ts';
import { explain } from './server.ts';

/** Sinks keep their positions in `chainmirror`, and may be in the same database. */
export const SCHEMA = 'chainmirror_catalog';

/** Long enough for a restart, and short enough for a command to say that the catalog is down. */
const PATIENCE_MS = 20_000;
const RETRY_MS_MAX = 500;

const SESSION = `SET search_path = ${SCHEMA}; SET jit = off; SET random_page_cost = 1.1;
  SET default_transaction_isolation = 'read committed';
  SET statement_timeout = '10min'; SET lock_timeout = 0; SET idle_in_transaction_session_timeout = '1min';
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;

// Postgres has no NUL in text. It is stored as \1\1, and \1 as \1\2, which keeps the order of texts.
const encode = (value: unknown): unknown => {
  // Every number in the catalog is whole, and a time that comes of a backoff or of "1.5s" may not be.
  if (typeof value === 'number') return clamp(Math.round(value), Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER);
  if (Array.isArray(value)) return value.map(encode);
  return typeof value === 'string' ? value.replaceAll('\x01', '\x01\x02').replaceAll('\0', '\x01\x01') : value;
};
const decode = (text: string): string => text.replaceAll('\x01\x01', '\0').replaceAll('\x01\x02', '\x01');

const { INT8, NUMERIC, TEXT } = pg.types.builtins;
const types = new pg.TypeOverrides();
types.setTypeParser(INT8, Number);
types.setTypeParser(NUMERIC, Number);
types.setTypeParser(TEXT, decode);

/** A connection on loan. Every failure is a `MirrorError`. */
export interface Loan {
  /** The result of the last statement. */
  query<Row extends object>(text: string, values: readonly unknown[], ms: number): Promise<pg.QueryResult<Row>>;
  /** Ends the connection, unless it is known to be outside a transaction. */
  giveBack(isClean: boolean): void;
}

export class Pool {
  readonly #config: pg.ClientConfig;
  readonly #pool: pg.Pool;
  readonly #prepared = new WeakSet<pg.PoolClient>();

  constructor(config: pg.ClientConfig, max: number) {
    this.#config = config;
    this.#pool = new pg.Pool({ ...config, types, max, allowExitOnIdle: true });
    // A connection that ends tells the query that is using it, if there is one.
    this.#pool.on('error', () => undefined).on('connect', (client) => client.on('error', () => undefined));
  }

  /** When the signal aborts, the connection is cut. */
  async borrow(signal?: AbortSignal): Promise<Loan> {
    const fail = (error: unknown): never => {
      throw signal?.aborted ? signal.reason : explain(this.#config, error);
    };
    signal?.throwIfAborted();
    const client = await this.#pool.connect().catch(fail);
    const cut = (reason?: Error): void => void (client as unknown as pg.Client).connection.stream.destroy(reason);
    const onAbort = (): void => cut();
    signal?.addEventListener('abort', onAbort);
    if (signal?.aborted) cut();
    const query = async (text: string, values: readonly unknown[], ms: number): Promise<pg.QueryResult> => {
      const timer = setTimeout(() => cut(new Error(`no answer within ${ms / 1000} seconds`)), ms);
      try {
        if (!this.#prepared.has(client)) await client.query(SESSION);
        this.#prepared.add(client);
        return [await client.query(text, values.map(encode))].flat().at(-1) as pg.QueryResult;
      } catch (error) {
        return fail(error);
      } finally {
        clearTimeout(timer);
      }
    };
    const giveBack = (isClean: boolean): void => {
      signal?.removeEventListener('abort', onAbort);
      client.release(!isClean || !!signal?.aborted);
    };
    return { query, giveBack };
  }

  /** One statement, which commits by itself. */
  async query<Row extends object>(
    text: string,
    values: readonly unknown[],
    ms: number,
    signal?: AbortSignal,
  ): Promise<pg.QueryResult<Row>> {
    const loan = await this.borrow(signal);
    let isClean = false;
    try {
      const result = await loan.query<Row>(text, values, ms);
      isClean = true;
      return result;
    } finally {
      loan.giveBack(isClean);
    }
  }

  /** Tries work that is safe to repeat until the server is back, or a while has passed. */
  async patiently<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    for (let [failures, until] = [1, Date.now() + PATIENCE_MS]; ; failures++) {
      try {
        return await work();
      } catch (error) {
        if (!(error instanceof CatalogLost) || signal?.aborted || this.#pool.ending || Date.now() > until) throw error;
        await systemClock.sleep(Math.min(RETRY_MS_MAX, backoffMs(failures, systemClock)), signal);
      }
    }
  }

  async close(): Promise<void> {
    if (!this.#pool.ending) await this.#pool.end();
  }
}
