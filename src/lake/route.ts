import type { Clock } from '../base/clock.ts';
import { ALL_LOGS, type LogFilter, matchesAll, unite } from '../chain/log-filter.ts';
import type { ChainSettings } from '../chain/settings.ts';
import { type Need, type Segment, serves } from './segment.ts';
import type { TableName } from './tables.ts';

/** How needs are fetched: each of `ranged` by `eth_getLogs`, and `tables` out of whole blocks. */
export interface Route {
  ranged: Need[];
  tables: TableName[];
  /** Which logs of whole blocks are kept. */
  filter: LogFilter;
}

/**
 * Filtered logs come by range, unless `wholeBlocks` forbids it or their receipts are being fetched anyway.
 * `wanted` lets through at least what the needs do.
 */
export function routeOf(needs: readonly Need[], wholeBlocks: boolean, wanted = ALL_LOGS): Route {
  const has = (asked: TableName): boolean => needs.some(({ table }) => table === asked);
  const logs = needs.filter(({ table }) => table === 'logs');
  if (has('traces')) return { ranged: [], tables: ['blocks', 'logs', 'transactions', 'traces'], filter: ALL_LOGS };
  if (has('transactions')) return { ranged: [], tables: ['blocks', 'logs', 'transactions'], filter: ALL_LOGS };
  if (logs.some(({ filter }) => wholeBlocks || matchesAll(filter))) {
    return { ranged: [], tables: ['blocks', 'logs'], filter: wanted };
  }
  return { ranged: logs, tables: has('blocks') ? ['blocks'] : [], filter: wanted };
}

/** Checked data never satisfies a request for proven data. */
export const isEnough = ({ level }: Segment, { verify }: ChainSettings): boolean =>
  verify !== 'full' || level !== 'checked';

export function brings({ ranged, tables, filter }: Route, need: Need): boolean {
  const whole = tables.map((table) => ({ table, filter: table === 'logs' ? filter : ALL_LOGS }));
  return [...ranged, ...whole].some((fetched) => serves(fetched, need));
}

const INTEREST_MS = 60_000;
/** Each set of filters makes a collection of its own, so beyond this many all logs are kept. */
const FILTERS_MAX = 4;

/** The logs that anyone has asked for lately. Whole blocks keep them all, so that no block is fetched twice. */
export class Interests {
  readonly #clock: Clock;
  readonly #asked = new Map<string, { filter: LogFilter; at: number }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Notes some needs, and answers one filter for them and for the others. */
  with(needs: readonly Need[]): LogFilter {
    const now = this.#clock.now();
    const own = needs.flatMap(({ table, filter }) => (table === 'logs' ? filter : []));
    if (own.length === 0) return ALL_LOGS;
    this.#asked.set(JSON.stringify(own), { filter: own.reduce(unite), at: now });
    for (const [key, { at }] of this.#asked) if (now - at > INTEREST_MS) this.#asked.delete(key);
    const filters = [...this.#asked.values()].map(({ filter }) => filter);
    return filters.length > FILTERS_MAX ? ALL_LOGS : filters.reduce(unite);
  }
}
