import { type MirrorError, transient } from '../base/errors.ts';
import { retrying } from '../base/retry.ts';
import { type Lock, pipelineLock } from '../catalog/locks.ts';
import type { Trouble } from './progress.ts';
import type { Outcome } from './session.ts';
import type { Surroundings } from './surroundings.ts';

/** So that a fault which comes with each try does not spin. */
const PAUSE_MS = 500;

interface Owner {
  work(lock: Lock): Promise<Outcome>;
  onTrouble(trouble: Trouble | null): void;
}

/**
 * Does a pipeline's work under its lock. Work that loses its lease begins again from what the catalog holds, as after
 * a crash, unless the pipeline has another owner by then.
 */
export async function asOwner(
  { locks, ticket, clock, log, tuning }: Surroundings,
  name: string,
  stop: AbortSignal,
  { work, onTrouble }: Owner,
): Promise<Outcome> {
  const first = await locks.take(pipelineLock(name), { ticket, ownRowsOnly: true });
  if (!first) {
    throw transient(`Pipeline ${name} is already running in another process.`, {
      hint: 'Stop that process first, or give this pipeline another name.',
    });
  }
  let lock = first;
  try {
    for (;;) {
      try {
        return await work(lock);
      } catch (error) {
        // A replaced owner may fail in many ways before it hears why, and none of them is the pipeline's fault.
        await lock.confirm().catch(() => undefined);
        if (!lock.lost.aborted) throw error;
      }
      if (stop.aborted) return 'stopped';
      const policy = {
        clock,
        signal: stop,
        patienceMs: tuning.patienceMs,
        onFailure: ({ message, hint, patient }: MirrorError) => onTrouble({ cause: message, hint, patient }),
        onRecovery: () => onTrouble(null),
      };
      log('warn', `Pausing until the catalog confirms this process as the owner. ${lock.lost.reason.message}`);
      await clock.sleep(PAUSE_MS, stop);
      const regained = await retrying(policy, lock.regain);
      if (regained === undefined) return 'stopped';
      if (regained === null) throw transient(`Pipeline ${name} has been taken over by another process.`);
      lock = regained;
    }
  } finally {
    await lock.release();
  }
}
