import { availableParallelism, totalmem } from 'node:os';
import { sumOf } from '../base/lists.ts';

/** What a pipeline may use. */
export interface Budget {
  threads: number;
  /** DuckDB queries at once. */
  queries: number;
  memoryBytes: number;
  entryRows: number;
}

const GIB = 2 ** 30;

const SIZES: Record<string, Budget> = {
  xs: { threads: 1, queries: 1, memoryBytes: GIB / 2, entryRows: 10_000 },
  s: { threads: 1, queries: 3, memoryBytes: GIB, entryRows: 40_000 },
  m: { threads: 2, queries: 4, memoryBytes: 2 * GIB, entryRows: 60_000 },
  l: { threads: 4, queries: 6, memoryBytes: 4 * GIB, entryRows: 100_000 },
  xl: { threads: 8, queries: 8, memoryBytes: 8 * GIB, entryRows: 200_000 },
  xxl: { threads: 16, queries: 12, memoryBytes: 16 * GIB, entryRows: 400_000 },
};

export const DEFAULT_SIZE = 's';

const thisMachine = (): { cores: number; bytes: number } => ({
  cores: availableParallelism(),
  bytes: Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY),
});

/** What a process may hold beyond its pipelines' budgets. */
const SPARE_BYTES = GIB / 2;

/** The memory at which a process is ended. Many budgets together must not let one pipeline exhaust the machine. */
export const processBytesMax = (budgets: readonly number[], machine = thisMachine()): number =>
  SPARE_BYTES + Math.min(sumOf(budgets, Number), machine.bytes / 2);

/** A size's budget, within all the machine's cores and half its memory. A `mem.` size has twice the memory. */
export function budgetOf(size: string | null, machine = thisMachine()): Budget {
  const asked = SIZES[size?.replace('mem.', '') ?? DEFAULT_SIZE] as Budget;
  const memoryBytes = Math.min(asked.memoryBytes * (size?.startsWith('mem.') ? 2 : 1), machine.bytes / 2);
  const entryRows = Math.ceil(asked.entryRows * Math.min(1, memoryBytes / asked.memoryBytes));
  return { ...asked, threads: Math.min(asked.threads, machine.cores), memoryBytes, entryRows };
}

/** What a size takes of a worker's capacity, whichever machine that is on. */
export const claimOf = (size: string | null): number =>
  budgetOf(size, { cores: Number.POSITIVE_INFINITY, bytes: Number.POSITIVE_INFINITY }).memoryBytes;

/** Half the memory, in whole GiB. */
export const usualCapacity = (machine = thisMachine()): number =>
  Math.max(1, Math.round(machine.bytes / 2 / GIB)) * GIB;
