import type { Clock } from './clock.ts';
import { critical, isTransient, type MirrorError } from './errors.ts';

const FIRST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 10_000;

/** The wait after so many failures in a row: doubling, with jitter. */
export const backoffMs = (failures: number, clock: Clock): number =>
  Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** (failures - 1)) * (0.5 + clock.random() / 2);

export interface RetryPolicy {
  clock: Clock;
  /** How long one unbroken run of failures may last before it counts as critical. */
  patienceMs: number;
  signal: AbortSignal;
  onFailure(error: MirrorError, failures: number): void;
  onRecovery(failures: number): void;
}

/**
 * Runs `attempt` again after each transient error. A long attempt calls `succeeded` whenever it gets somewhere,
 * which ends the run of failures. Answers undefined if the signal aborts during a failure.
 */
export async function retrying<T>(
  { clock, patienceMs, signal, onFailure, onRecovery }: RetryPolicy,
  attempt: (succeeded: () => void) => Promise<T>,
): Promise<T | undefined> {
  let failures = 0;
  let failingSince = 0;
  const succeeded = (): void => {
    if (failures > 0) onRecovery(failures);
    failures = 0;
  };
  for (;;) {
    try {
      const result = await attempt(succeeded);
      if (!signal.aborted) succeeded();
      return result;
    } catch (error) {
      if (!isTransient(error)) throw error;
      if (signal.aborted) return undefined;
      if (failures++ === 0 || error.patient) failingSince = clock.now();
      if (clock.now() - failingSince >= patienceMs) {
        const minutes = Math.round(patienceMs / 60_000);
        throw critical(`${error.message} (gave up after ${minutes} minutes)`, { hint: error.hint, cause: error });
      }
      onFailure(error, failures);
      await clock.sleep(backoffMs(failures, clock), signal);
      if (signal.aborted) return undefined;
    }
  }
}
