import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import {
  CatalogLost,
  type Holding,
  LEASE_MS,
  type Lock,
  type LockName,
  type LockOptions,
  type Locks,
} from '../locks.ts';
import { catalogOn } from './driver.ts';
import type { Pool } from './pool.ts';
import { beginInTurn, evict, SHARED_TURN } from './turns.ts';

const RENEWALS_A_LEASE = 5;
const ANSWER_MS = 4000;

const EXPIRY = `now() + $2 * interval '1 millisecond'`;

/** Tokens follow the clock, so they rise for a sink even after the catalog has been restored or made anew. */
const FIRST_TOKEN = '(extract(epoch FROM now()) * 1000)::bigint';
const OWN_ID = `coalesce((SELECT id FROM leases WHERE name = $1), nextval('leases_id_seq'))`;

/** A claim may always take its own lease again, so that a statement whose answer was lost can be repeated. */
const TAKE = `INSERT INTO leases AS held (name, expires_at, claim, holder, assigned, id)
  VALUES ($1, ${EXPIRY}, $3, $4, $5::bigint IS NOT NULL, ${OWN_ID})
  ON CONFLICT (name) DO UPDATE
    SET expires_at = excluded.expires_at, claim = $3, holder = $4, assigned = excluded.assigned,
      token = greatest(held.token + 1, ${FIRST_TOKEN})
    WHERE held.claim = $3
      OR $6 AND held.ticket = coalesce($5, held.ticket) AND (held.expires_at <= now() OR held.assigned AND excluded.assigned)
  RETURNING id, token`;

const IS_OUSTED = '(held.assigned OR held.expires_at <= now())';
const ASSIGN = `INSERT INTO leases AS held (name, id) VALUES ($1, ${OWN_ID})
  ON CONFLICT (name) DO UPDATE SET ticket = held.ticket + 1, token = held.token + ${IS_OUSTED}::integer,
    claim = CASE WHEN ${IS_OUSTED} THEN '' ELSE held.claim END,
    expires_at = CASE WHEN ${IS_OUSTED} THEN '-infinity' ELSE held.expires_at END
  RETURNING id, ticket, claim = '' AS free`;

export const LEASES_TABLE = `CREATE TABLE IF NOT EXISTS leases (
  id serial UNIQUE, name text COLLATE "C" PRIMARY KEY, token bigint NOT NULL DEFAULT ${FIRST_TOKEN}, ticket bigint NOT NULL DEFAULT 1,
  claim text NOT NULL DEFAULT '', holder text NOT NULL DEFAULT '', assigned boolean NOT NULL DEFAULT false,
  expires_at timestamptz NOT NULL DEFAULT '-infinity')`;

/** Locks for a cluster: rows that run out by the database's clock unless they are renewed. */
export class Leases implements Locks {
  readonly #work: Pool;
  /** Its own connections, so that no renewal waits behind other work. */
  readonly #pool: Pool;

  constructor(work: Pool, own: Pool) {
    this.#work = work;
    this.#pool = own;
  }

  take(name: LockName, options: LockOptions = {}): Promise<Lock | null> {
    return this.#take(name, options, randomUUID(), true);
  }

  assign(name: LockName): Promise<number> {
    return this.#pool.patiently(async () => {
      const { rows } = await this.#pool.query<{ id: number; ticket: number; free: boolean }>(ASSIGN, [name], ANSWER_MS);
      const { id, ticket, free } = rows[0] as (typeof rows)[number];
      if (free) await this.#endTransactions(id);
      return ticket;
    });
  }

  /** A transaction that passed its check under an older token must be over before the successor reads anything. */
  async #endTransactions(id: number): Promise<void> {
    await evict(this.#pool, id, null);
    (await beginInTurn(this.#pool, [id], 'COMMIT')).loan.giveBack(true);
  }

  async holdings(prefix: string): Promise<Holding[]> {
    const text =
      'SELECT name, holder, token FROM leases WHERE starts_with(name, $1) AND expires_at > now() ORDER BY name';
    return (await this.#pool.patiently(() => this.#pool.query<Holding>(text, [prefix], ANSWER_MS))).rows;
  }

  #take(name: LockName, options: LockOptions, claim: string, isNew: boolean): Promise<Lock | null> {
    const pool = this.#pool;
    const { holder = `${hostname()}:${process.pid}`, ticket = null, leaseMs = LEASE_MS } = options;
    return pool.patiently(async () => {
      const askedAt = performance.now();
      const values = [name, leaseMs, claim, holder, ticket, isNew];
      const [taken] = (await pool.query<{ id: number; token: number }>(TAKE, values, ANSWER_MS)).rows;
      if (!taken) return null;
      await this.#endTransactions(taken.id);
      return this.#hold(name, options, { ...taken, claim, askedAt });
    });
  }

  #hold(
    name: LockName,
    options: LockOptions,
    taken: { id: number; token: number; claim: string; askedAt: number },
  ): Lock {
    const { id, token, claim } = taken;
    const [pool, leaseMs] = [this.#pool, options.leaseMs ?? LEASE_MS];
    const ending = new AbortController();
    const lost = ending.signal;
    setMaxListeners(0, lost);
    const own = `id = ${id} AND token = ${token}`;
    const check = `SELECT 1 FROM leases WHERE ${own}`;
    const lose = (cause = new CatalogLost(`Another process has taken over ${name}.`)): void => ending.abort(cause);

    let lapse: NodeJS.Timeout | undefined;
    const holdFrom = (askedAt: number): void => {
      clearTimeout(lapse);
      const hint = 'Check that the catalog is running, and that this machine reaches it and is not overloaded.';
      const runOut = (): void => lose(new CatalogLost(`The lease on ${name} could not be renewed in time.`, { hint }));
      lapse = setTimeout(runOut, Math.max(0, askedAt + leaseMs - performance.now())).unref();
    };
    const renew = async (): Promise<void> => {
      const askedAt = performance.now();
      const text = `UPDATE leases SET expires_at = ${EXPIRY} WHERE name = $1 AND token = ${token} AND expires_at > '-infinity'`;
      const renewed = await pool.query(text, [name, leaseMs], ANSWER_MS).catch(() => null);
      if (renewed?.rowCount === 0) lose();
      else if (renewed && !lost.aborted) holdFrom(askedAt);
    };
    holdFrom(taken.askedAt);
    const renewing = setInterval(renew, leaseMs / RENEWALS_A_LEASE).unref();
    lost.addEventListener('abort', () => {
      clearInterval(renewing);
      clearTimeout(lapse);
    });

    return {
      token,
      lost,
      catalog: catalogOn(this.#work, options.ownRowsOnly ? [id] : [id, SHARED_TURN], { check, lost, lose }),
      async confirm() {
        const { rows } = await pool.patiently(() => pool.query(check, [], ANSWER_MS, lost), lost);
        if (rows.length === 0) lose();
        lost.throwIfAborted();
      },
      regain: () => this.#take(name, options, claim, false),
      async release() {
        lose(new CatalogLost(`The lease on ${name} has been given up.`));
        // If this fails, it runs out.
        await pool.query(`UPDATE leases SET expires_at = '-infinity' WHERE ${own}`, [], ANSWER_MS).catch(() => null);
      },
    };
  }
}
