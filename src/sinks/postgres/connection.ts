import pg from 'pg';
import { from as copyFrom } from 'pg-copy-streams';
import { lacksTls, refusedTransport } from '../../base/postgres-server.ts';
import { readInto } from '../common/row-file.ts';
import type { Lease } from '../sink.ts';
import { explain } from './errors.ts';
import { endPredecessors, markTransaction, type Owner } from './ownership.ts';
import type { Server } from './secret.ts';

export interface Deadlines {
  /** Long enough for a suspended server to wake. */
  connectMs: number;
  transactionMs: number;
}

export const DEADLINES: Deadlines = { connectMs: 30_000, transactionMs: 600_000 };

const COPY_CHUNK_BYTES = 1024 * 1024;
const KEEPALIVE_MS = 15_000;

export const literal: (text: string) => string = pg.escapeLiteral;

/** Every setting is local, so nothing stays on a pooled connection. */
const begin = ({ transactionMs }: Deadlines, isolation: string): string => `
  BEGIN ISOLATION LEVEL ${isolation};
  SET LOCAL statement_timeout = ${transactionMs}; SET LOCAL idle_in_transaction_session_timeout = '2min';
  SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres';
  SET LOCAL extra_float_digits = 3; SET LOCAL jit = off;
  SELECT set_config(name, wanted, true)
  FROM (VALUES ('lock_timeout', '^0$', '30s'), ('synchronous_commit', 'off', 'on'), ('transaction_timeout', '.', '0'))
    AS setting (name, unwanted, wanted)
  WHERE current_setting(name, true) ~ unwanted`;

/** One connection, on which no call outlasts its deadline and every failure is a `MirrorError`. */
export class Connection {
  readonly #server: Server;
  readonly #deadlines: Deadlines;
  readonly #owner: Owner | undefined;
  readonly #waiting = new Set<(error: unknown) => void>();
  #client: pg.Client | undefined;
  /** Why the connection ended. It comes before whatever fails in consequence. */
  #lost: Error | undefined;
  /** Statements that ride with the next one, which saves a round trip. */
  #queued: string[] = [];
  #chunks: Buffer | undefined;

  constructor(server: Server, deadlines: Deadlines, writing?: { pipeline: string; lease?: Lease | undefined }) {
    this.#owner = writing?.lease && { pipeline: writing.pipeline, lease: writing.lease };
    this.#server = server;
    this.#deadlines = deadlines;
  }

  async connect(): Promise<void> {
    const [first = false, second] = this.#server.transports;
    await this.#within(this.#deadlines.connectMs, async () => {
      try {
        await this.#dial(first);
      } catch (error) {
        const cause = (error as Error).cause;
        if (second === undefined || !refusedTransport(cause)) throw error;
        await this.#dial(second).catch((next: Error) => {
          throw !lacksTls(cause) && refusedTransport(next.cause) ? error : next;
        });
      }
      // Where the role may not do this, the server ends them once they have been idle for long.
      if (this.#owner) await this.query(endPredecessors(this.#owner)).catch(() => undefined);
    });
  }

  /** Commits what `work` did, or else fails with the first error. */
  transaction<T>(work: () => Promise<T>, isolation = 'READ COMMITTED'): Promise<T> {
    return this.#within(this.#deadlines.transactionMs, async () => {
      this.#queued = [begin(this.#deadlines, isolation), ...(this.#owner ? [markTransaction(this.#owner)] : [])];
      try {
        const result = await work();
        if (this.#owner) {
          // A successor that comes after this finds the transaction by its mark, so none commits behind its back.
          await this.#flush();
          await this.#owner.lease.confirm();
        }
        await this.query('COMMIT');
        return result;
      } catch (error) {
        this.#queued = [];
        await this.query('ROLLBACK').catch(() => undefined);
        throw error;
      }
    });
  }

  /** Sends a statement along with the next. */
  queue(sql: string): void {
    this.#queued.push(sql);
  }

  /** The rows of the last statement. */
  async query<Row>(sql: string, values?: unknown[]): Promise<Row[]> {
    if (values) await this.#flush();
    const text = [...this.#queued.splice(0), sql].join(';\n');
    const results = await this.#call((client) => client.query(text, values));
    return [results].flat().at(-1)?.rows ?? [];
  }

  /** Feeds a file to `COPY … FROM STDIN`. */
  async copy(sql: string, path: string): Promise<void> {
    await this.#flush();
    // Not `pipeline`: after a server's error, the stream throws if it is destroyed or has chunks waiting.
    await this.#call(async (client) => {
      const stream = client.query(copyFrom(sql));
      let failure: Error | undefined;
      let wake = (): void => undefined;
      stream.on('error', (error) => {
        failure ??= error;
        wake();
      });
      const step = async (send: (done: () => void) => void): Promise<void> => {
        await new Promise<void>((resolve) => {
          wake = resolve;
          if (failure) resolve();
          else send(resolve);
        });
        if (failure) throw failure;
      };
      try {
        // Read at once, as the server would sit idle while a read waited for a pool thread.
        this.#chunks ??= Buffer.allocUnsafe(COPY_CHUNK_BYTES);
        for (const chunk of readInto(this.#chunks, path)) {
          // The socket has let go of a full chunk by then, and of the last one when the server answers.
          await step((done) => stream.write(chunk, done));
        }
      } catch (error) {
        // Without its file, the server would wait for the rest.
        if (!failure) this.#cut(error as Error);
        throw error;
      }
      await step((done) => stream.end(done));
    });
  }

  close(): void {
    this.#cut(new Error('the connection was closed'));
  }

  async #flush(): Promise<void> {
    const last = this.#queued.pop();
    if (last) await this.query(last);
  }

  async #dial(ssl: Server['transports'][number]): Promise<void> {
    const { host, port, database, user, password, options } = this.#server;
    this.#hangUp();
    const client = new pg.Client({
      host,
      port,
      database,
      user,
      options,
      // As a function, so that an empty one is not looked up in the environment.
      password: () => password,
      ssl: ssl && { ...ssl },
      application_name: 'chainmirror',
      enableChannelBinding: true,
      keepAlive: true,
      keepAliveInitialDelayMillis: KEEPALIVE_MS,
    });
    this.#client = client;
    client.on('error', (error) => client === this.#client && this.#cut(error));
    await this.#call(() => client.connect());
  }

  #call<T>(work: (client: pg.Client) => Promise<T>): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const fail = (error: unknown): void =>
        reject(explain(this.#server, error instanceof pg.DatabaseError ? error : (this.#lost ?? error)));
      if (this.#lost || !this.#client) return fail(this.#lost ?? new Error('not connected'));
      this.#waiting.add(fail);
      void work(this.#client)
        .then(resolve, fail)
        .finally(() => this.#waiting.delete(fail));
    });
  }

  async #within<T>(ms: number, work: () => Promise<T>): Promise<T> {
    const timer = setTimeout(() => this.#cut(new Error(`no answer within ${ms / 1000} seconds`)), ms);
    return work().finally(() => clearTimeout(timer));
  }

  #cut(reason: Error): void {
    this.#lost ??= reason;
    this.#hangUp();
    // Later, so that a server's last words reach the call that they answer.
    setImmediate(() => {
      for (const fail of this.#waiting) fail(this.#lost);
    });
  }

  #hangUp(): void {
    const client = this.#client;
    this.#client = undefined;
    client?.end().catch(() => undefined);
    client?.connection.stream.destroy();
  }
}
