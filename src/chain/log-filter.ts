import { chunked } from '../base/lists.ts';

/** Which logs are wanted, as `eth_getLogs` reads it: lowercase hex, and null for "any". */
export interface LogFilter {
  addresses: readonly string[] | null;
  /** By position; a position past the end allows any topic. */
  topics: readonly (readonly string[] | null)[];
}

type Allowed = readonly string[] | null;

export const ALL_LOGS: LogFilter = { addresses: null, topics: [] };

const fieldsOf = (filter: LogFilter): Allowed[] => [
  filter.addresses,
  ...[0, 1, 2, 3].map((position) => filter.topics[position] ?? null),
];

/** Equal filters come out equal as JSON. */
function combine(a: LogFilter, b: LogFilter, merge: (x: Allowed, y: Allowed) => Allowed): LogFilter {
  const others = fieldsOf(b);
  const [addresses = null, ...topics] = fieldsOf(a).map((field, index) => {
    const merged = merge(field, others[index] ?? null);
    return merged && [...new Set(merged)].sort();
  });
  return { addresses, topics: topics.slice(0, topics.findLastIndex((topic) => topic !== null) + 1) };
}

export const intersect = (a: LogFilter, b: LogFilter): LogFilter =>
  combine(a, b, (x, y) => {
    if (x === null || y === null) return x ?? y;
    const allowed = new Set(y);
    return x.filter((value) => allowed.has(value));
  });

/** The narrowest single filter that lets through all that either does. */
export function unite(a: LogFilter, b: LogFilter): LogFilter {
  if (matchesNothing(a)) return intersect(b, ALL_LOGS);
  if (matchesNothing(b)) return intersect(a, ALL_LOGS);
  return combine(a, b, (x, y) => (x === null || y === null ? null : [...x, ...y]));
}

/** Nodes read an empty list as "any", so such a filter must never be sent. */
export const matchesNothing = (filter: LogFilter): boolean => fieldsOf(filter).some((field) => field?.length === 0);

export const matchesAll = (filter: LogFilter): boolean => fieldsOf(filter).every((field) => field === null);

export function covers(wide: LogFilter, narrow: LogFilter): boolean {
  return JSON.stringify(intersect(wide, narrow)) === JSON.stringify(intersect(narrow, ALL_LOGS));
}

/** Answers a test of whether a log passes a filter. */
export function logTest(filter: LogFilter): (log: { address: string; topics: readonly string[] }) => boolean {
  const fields = fieldsOf(filter).flatMap((field, index) => (field ? { allowed: new Set(field), index } : []));
  return ({ address, topics }) =>
    fields.every(({ allowed, index }) => allowed.has((index === 0 ? address : topics[index - 1])?.toLowerCase() ?? ''));
}

export const longestList = (filter: LogFilter): number =>
  Math.max(1, ...fieldsOf(filter).map((field) => field?.length ?? 0));

/** Filters with no list longer than `entries`, of which exactly one lets through each log that the given one does. */
export function splitFilter(filter: LogFilter, entries: number): LogFilter[] {
  let parts: Allowed[][] = [[]];
  for (const field of [filter.addresses, ...filter.topics]) {
    const pieces = field && field.length > entries ? chunked([...new Set(field)], entries) : [field];
    parts = parts.flatMap((part) => pieces.map((piece) => [...part, piece]));
  }
  return parts.map(([addresses = null, ...topics]) => ({ addresses, topics }));
}
