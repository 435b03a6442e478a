import { GIB } from '../base/units.ts';

/** What a pipeline may use. */
export interface Budget {
  threads: number;
  /** DuckDB queries at once. */
  queries: number;
  memoryBytes: number;
  entryRows: number;
}

const SIZES: Record<string, Budget> = {
  xs: { threads: 1, queries: 1, memoryBytes: GIB / 2, entryRows: 10_000 },
  s: { threads: 1, queries: 3, memoryBytes: GIB, entryRows: 40_000 },
  m: { threads: 2, queries: 4, memoryBytes: 2 * GIB, entryRows: 60_000 },
  l: { threads: 4, queries: 6, memoryBytes: 4 * GIB, entryRows: 100_000 },
  xl: { threads: 8, queries: 8, memoryBytes: 8 * GIB, entryRows: 200_000 },
  xxl: { threads: 16, queries: 12, memoryBytes: 16 * GIB, entryRows: 400_000 },
};

export const DEFAULT_SIZE = 's';

export const SIZE_NAMES = [...Object.keys(SIZES), 'mem.l', 'mem.xl', 'mem.xxl'];

/** What a size asks for, on a machine that is large enough. A `mem.` size has twice the memory. */
export function askedBy(size: string): Budget {
  const plain = SIZES[size.replace('mem.', '')] as Budget;
  return size.startsWith('mem.') ? { ...plain, memoryBytes: 2 * plain.memoryBytes } : plain;
}
