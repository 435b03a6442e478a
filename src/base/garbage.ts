import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const BYTES_A_SWEEP = 8 * 2 ** 20;

let collect: ((options: { type: 'minor' }) => void) | undefined;
let bytesSinceSweep = 0;

/**
 * Called for buffers that die young. They are made faster than anything else, so V8 would free them only in full
 * collections, which then take a sixth of a backfill's time. A scavenge now and then costs next to nothing.
 */
export function usedBuffer(bytes: number): void {
  bytesSinceSweep += bytes;
  if (bytesSinceSweep < BYTES_A_SWEEP) return;
  bytesSinceSweep = 0;
  if (!collect) {
    // Buffers count against the heap's limit, which is otherwise set so near that they reach it all the same.
    setFlagsFromString('--heap-growing-percent=300');
    // With so little alive, handing work to helper threads takes longer than doing it.
    setFlagsFromString('--no-parallel-scavenge --no-concurrent-array-buffer-sweeping');
    setFlagsFromString('--expose-gc');
    collect = runInNewContext('gc');
  }
  collect?.({ type: 'minor' });
}
