import { matchesAll } from '../chain/log-filter.ts';
import type { Need } from './segment.ts';
import type { TableName } from './tables.ts';

/** How needs are fetched: each of `ranged` by `eth_getLogs`, and `tables` out of whole blocks. */
export interface Route {
  ranged: Need[];
  tables: TableName[];
}

/** Filtered logs come by range, unless `wholeBlocks` forbids it or their receipts are being fetched anyway. */
export function routeOf(needs: readonly Need[], wholeBlocks: boolean): Route {
  const has = (wanted: TableName): boolean => needs.some(({ table }) => table === wanted);
  const logs = needs.filter(({ table }) => table === 'logs');
  if (has('traces')) return { ranged: [], tables: ['blocks', 'logs', 'transactions', 'traces'] };
  if (has('transactions')) return { ranged: [], tables: ['blocks', 'logs', 'transactions'] };
  if (logs.some(({ filter }) => wholeBlocks || matchesAll(filter))) return { ranged: [], tables: ['blocks', 'logs'] };
  return { ranged: logs, tables: has('blocks') ? ['blocks'] : [] };
}
