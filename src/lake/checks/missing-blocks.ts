import { numbersFrom } from '../../base/lists.ts';
import { type Range, unbroken } from '../ranges.ts';
import { hashAt } from '../segment.ts';
import type { Check } from './check.ts';
import { blocksIn } from './parent-links.ts';

/**
 * A segment of blocks has each number of its range, but for heights that its blocks link across. A gap between
 * segments is only a range that nobody asked for.
 */
export const missingBlocks: Check = {
  name: 'missing blocks',
  async find({ engine, need, segments, rows }) {
    if (need.table !== 'blocks') return [];
    const held = new Map((await blocksIn(engine, rows)).map((block) => [block.number, block]));
    const gaps = segments.flatMap(({ from, to, links }) => {
      const lacking = numbersFrom(from, to).filter((number) => !held.has(number));
      const hashBefore = (gap: Range) => (gap.from > from ? held.get(gap.from - 1)?.hash : hashAt(links, from - 1));
      const hashAfter = (gap: Range) => (gap.to < to ? held.get(gap.to + 1)?.parent : hashAt(links, to));
      return unbroken(lacking.map((number) => ({ from: number, to: number }))).filter(
        (gap) => hashBefore(gap) !== hashAfter(gap),
      );
    });
    return unbroken(gaps).map((gap) => ({ ...gap, detail: 'the lake should have them, and does not' }));
  },
};
