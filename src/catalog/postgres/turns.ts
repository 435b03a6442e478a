// Writers take turns, as in SQLite, by advisory locks. Turn 0 is for all shared rows; a lease's id is for its holder.
import type { MirrorError } from '../../base/errors.ts';
import type { Loan, Pool } from './pool.ts';

export const SHARED_TURN = 0;

/** "cmir" in ASCII. */
const LOCK_CLASS = 0x636d6972;
const LOCK_NOT_AVAILABLE = '55P03';
const ANSWER_MS = 10_000;
/** How long a process may leave its transaction standing while others wait for their turn. */
const STALL_SECONDS = 4;
const WAIT_MS_MAX = 600_000;

/** Ends the transaction that has a turn, if its client has been silent for so long. No timeout covers a client that froze in mid-message. */
export async function evict(pool: Pool, turn: number, silentSeconds: number | null): Promise<void> {
  await pool.query(
    `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
      WHERE locktype = 'advisory' AND granted AND classid = ${LOCK_CLASS} AND objid = $1 AND objsubid = 2
        AND datname = current_database()
        AND ($2::integer IS NULL OR wait_event_type = 'Client' AND state_change < now() - $2 * interval '1 second')`,
    [turn, silentSeconds],
    ANSWER_MS,
  );
}

/** Opens a transaction once it has these turns. `check` runs then, and the answer says whether it found a row. */
export async function beginInTurn(
  pool: Pool,
  turns: readonly number[],
  check: string,
  signal?: AbortSignal,
): Promise<{ loan: Loan; passed: boolean }> {
  const locks = turns.map((turn) => `SELECT pg_advisory_xact_lock(${LOCK_CLASS}, ${turn})`).join('; ');
  const text = `BEGIN; SET LOCAL lock_timeout = '1s'; ${locks}; SET LOCAL lock_timeout = '1min'; ${check}`;
  for (const until = Date.now() + WAIT_MS_MAX; ; ) {
    const loan = await pool.borrow(signal);
    try {
      return { loan, passed: (await loan.query(text, [], ANSWER_MS)).rows.length > 0 };
    } catch (error) {
      loan.giveBack(false);
      const code = ((error as MirrorError).cause as { code?: string } | undefined)?.code;
      if (code !== LOCK_NOT_AVAILABLE || Date.now() > until) throw error;
      for (const turn of turns) await evict(pool, turn, STALL_SECONDS);
    }
  }
}
