// Why a pipeline is on no worker, in words for its status.

import { GIB } from '../base/units.ts';
import type { Trouble } from '../pipeline/progress.ts';
import { type Duty, isOpen, type Roster, usedBytes, withRoomFor } from './roster.ts';

export const gibibytes = (bytes: number): number => Number((bytes / GIB).toFixed(2));

/** Null if some worker could take it. No deadline applies, as nothing is wrong with the pipeline. */
export function lackOfRoom(roster: Roster, duty: Duty): Trouble | null {
  if (withRoomFor(roster, duty).length > 0) return null;
  const free = roster.workers.filter(isOpen).map((worker) => worker.capacity - usedBytes(roster, worker));
  if (free.length === 0) {
    const hint = "Start one, with the server's four cluster variables: chainmirror worker";
    return { cause: 'No worker is running.', hint, patient: true };
  }
  const needed = gibibytes(duty.bytes);
  return {
    cause: `No worker has room for it: it needs ${needed} GiB, and the most that one has free is ${gibibytes(Math.max(0, ...free))} GiB.`,
    hint: `Start another worker (chainmirror worker --capacity ${Math.ceil(needed)}), lower its resource_size, or pause another pipeline.`,
    patient: true,
  };
}

export const unreachable = (address: string, cause: string): Trouble => ({
  cause: `Temporal at ${address} cannot hand it to a worker: ${cause}`,
  hint: 'Check that Temporal is running, and CHAINMIRROR_TEMPORAL on the server.',
  patient: true,
});

export const UNCLAIMED: Trouble = {
  cause: 'A worker has room for it, and Temporal has handed it to none.',
  hint: "Check that the workers reach Temporal, and that their CHAINMIRROR_TEMPORAL has the server's address and namespace.",
  patient: true,
};
