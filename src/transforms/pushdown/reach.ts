import { ALL_LOGS, intersect, type LogFilter, matchesNothing, unite } from '../../chain/log-filter.ts';

/** At least the logs and blocks for which a condition can be true. */
export interface Reach {
  logs: LogFilter;
  from: number;
  to: number;
}

export const EVERYTHING: Reach = { logs: ALL_LOGS, from: 0, to: Infinity };
export const NOTHING: Reach = { ...EVERYTHING, logs: { addresses: [], topics: [] } };

export const hasNoBlock = ({ from, to }: Reach): boolean => from > Math.min(to, Number.MAX_SAFE_INTEGER);

export const isEmpty = (reach: Reach): boolean => hasNoBlock(reach) || matchesNothing(reach.logs);

export const both = (a: Reach, b: Reach): Reach => ({
  logs: intersect(a.logs, b.logs),
  from: Math.max(a.from, b.from),
  to: Math.min(a.to, b.to),
});

function either(a: Reach, b: Reach): Reach {
  if (isEmpty(a) || isEmpty(b)) return isEmpty(a) ? b : a;
  return { logs: unite(a.logs, b.logs), from: Math.min(a.from, b.from), to: Math.max(a.to, b.to) };
}

/** By halves, since each merge copies its lists. */
function merged(reaches: readonly Reach[], merge: (a: Reach, b: Reach) => Reach, none: Reach): Reach {
  if (reaches.length <= 1) return reaches[0] ?? none;
  const half = reaches.length >> 1;
  return merge(merged(reaches.slice(0, half), merge, none), merged(reaches.slice(half), merge, none));
}

export const reachOfAll = (reaches: readonly Reach[]): Reach => merged(reaches, both, EVERYTHING);
export const reachOfAny = (reaches: readonly Reach[]): Reach => merged(reaches, either, NOTHING);

export const withTopics = (topics: LogFilter['topics']): Reach => ({
  ...EVERYTHING,
  logs: { addresses: null, topics },
});
