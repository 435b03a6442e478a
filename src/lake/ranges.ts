/** Blocks, both ends included. */
export interface Range {
  from: number;
  to: number;
}

/** The same blocks as unbroken ranges, ascending. */
export function unbroken(ranges: readonly Range[]): Range[] {
  const joined: Range[] = [];
  for (const { from, to } of ranges.toSorted((a, b) => a.from - b.from)) {
    const last = joined.at(-1);
    if (last && from <= last.to + 1) last.to = Math.max(last.to, to);
    else joined.push({ from, to });
  }
  return joined;
}

/** At most so many ranges that hold all of these, and as few other blocks as can be. */
export function fewest(ranges: readonly Range[], countMax: number): Range[] {
  const all = unbroken(ranges);
  const gaps = all.slice(1).map(({ from }, index) => ({ from: (all[index] as Range).to + 1, to: from - 1 }));
  const narrowest = gaps.sort((a, b) => b.to - b.from - (a.to - a.from)).slice(countMax - 1);
  return unbroken([...all, ...narrowest]);
}

/** How many blocks of a range lie in some others. */
export const blocksWithin = (ranges: readonly Range[], { from, to }: Range): number =>
  unbroken(ranges).reduce((sum, one) => sum + Math.max(0, Math.min(to, one.to) - Math.max(from, one.from) + 1), 0);

/** A condition on `block_number`, for any number of ranges above none. */
export const isInRanges = (ranges: readonly Range[]): string =>
  `EXISTS (SELECT 1 FROM (VALUES ${ranges.map(({ from, to }) => `(${from}, ${to})`).join(', ')}) ranges(low, high)
    WHERE block_number BETWEEN low AND high)`;

export const describeRange = (from: number, to: number): string =>
  from === to ? `block ${from}` : `blocks ${from} to ${to}`;
