import { availableParallelism, totalmem } from 'node:os';
import { sumOf } from '../base/lists.ts';
import { GIB } from '../base/units.ts';
import { askedBy, type Budget, DEFAULT_SIZE } from '../definition/sizes.ts';

/** Of the one process on a worker that transforms ranges for all pipelines. */
export const PREMAKING_SIZE = 'l';

const THIS_MACHINE = {
  cores: availableParallelism(),
  bytes: Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY),
};

/** What a process may hold beyond its pipelines' budgets. */
const SPARE_BYTES = GIB / 2;

/** The memory at which a process is ended. Many budgets together must not let one pipeline exhaust the machine. */
export const processBytesMax = (budgets: readonly number[], machine = THIS_MACHINE): number =>
  SPARE_BYTES + Math.min(sumOf(budgets, Number), machine.bytes / 2);

/** A size's budget, within all the machine's cores and half its memory. */
export function budgetOf(size: string | null, machine = THIS_MACHINE): Budget {
  const asked = askedBy(size ?? DEFAULT_SIZE);
  const memoryBytes = Math.min(asked.memoryBytes, machine.bytes / 2);
  const plainBytes = askedBy(size?.replace('mem.', '') ?? DEFAULT_SIZE).memoryBytes;
  const entryRows = Math.ceil(asked.entryRows * Math.min(1, memoryBytes / plainBytes));
  return { ...asked, threads: Math.min(asked.threads, machine.cores), memoryBytes, entryRows };
}

/** What a size takes of a worker's capacity, whichever machine that is on. */
export const claimOf = (size: string | null): number => askedBy(size ?? DEFAULT_SIZE).memoryBytes;

/** Half the memory, in whole GiB. */
export const usualCapacity = (machine = THIS_MACHINE): number => Math.max(1, Math.round(machine.bytes / 2 / GIB)) * GIB;
