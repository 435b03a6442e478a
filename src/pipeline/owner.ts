import { type MirrorError, transient } from '../base/errors.ts';
import { retrying } from '../base/retry.ts';
import { LEASE_MS, type Lock, pipelineLock } from '../catalog/locks.ts';
import type { Trouble } from './progress.ts';
import type { Outcome } from './session.ts';
import type { Surroundings } from './surroundings.ts';

/** So that a fault which comes with each try does not spin. */
const PAUSE_MS = 500;

interface Owner {
  work(lock: Lock): Promise<Outcome>;
  onTrouble(trouble: Trouble | null): void;
}

/** The lease of an owner that has crashed stands for a while, unless a ticket ousts it. */
async function takeLock(
  { home, locks, ticket, clock }: Surroundings,
  name: string,
  stop: AbortSignal,
): Promise<Lock | null> {
  for (let waitedMs = 0; ; waitedMs += PAUSE_MS) {
    const lock = await locks.take(pipelineLock(name), { ticket, ownRowsOnly: true });
    if (lock || !home.cluster || ticket !== undefined || waitedMs > LEASE_MS || stop.aborted) return lock;
    await clock.sleep(PAUSE_MS, stop);
  }
}

/**
 * Does a pipeline's work under its lock. Work that loses its lease begins again from what the catalog holds, as after
 * a crash, unless the pipeline has another owner by then.
 */
export async function asOwner(
  world: Surroundings,
  name: string,
  stop: AbortSignal,
  { work, onTrouble }: Owner,
): Promise<Outcome> {
  const { clock, log, tuning } = world;
  const first = await takeLock(world, name, stop);
  if (!first && stop.aborted) return 'stopped';
  if (!first) {
    throw transient(`Pipeline ${name} is already running in another process.`, {
      hint: `Stop that process first, or give this pipeline another name. If it is the server: chainmirror pipeline stop ${name}`,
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
