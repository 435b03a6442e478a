import fc from 'fast-check';
import { expect, test } from 'vitest';
import { numbersFrom } from '../../src/base/lists.ts';
import { parseSize } from '../../src/base/units.ts';
import { dueAt } from '../../src/control/upkeep/upkeep.ts';
import { atOdds } from '../../src/lake/checks/parent-links.ts';
import { blocksWithin, fewest, unbroken } from '../../src/lake/ranges.ts';
import { coverageFrom, weightOf } from '../../src/lake/segment.ts';
import { planCompaction } from '../../src/lake/upkeep/compact.ts';
import { batchesOf } from '../../src/lake/upkeep/inspect.ts';

const holds = (...given) => fc.assert(fc.property(...given), { seed: 4, numRuns: 200 });
const range = fc.tuple(fc.nat(200), fc.nat(8)).map(([from, more]) => ({ from, to: from + more }));
const blocksOf = (ranges) => new Set(ranges.flatMap(({ from, to }) => numbersFrom(from, to)));

/** Segments that mostly follow each other, with now and then a gap, an overlap, another fork or another endpoint. */
const rare = (usual, other) => fc.oneof({ weight: 30, arbitrary: fc.constant(usual) }, other);
const step = fc.record({
  skip: rare(0, fc.integer({ min: -3, max: 2 })),
  more: fc.nat(2),
  rows: rare(10, fc.nat(19_000)),
  fork: rare('a', fc.constant('b')),
  endpoint: rare('one', fc.constant('other')),
  confirmed: rare(false, fc.constant(true)),
});
const segments = fc
  .tuple(fc.constantFrom('checked', 'proven'), fc.array(step, { minLength: 40, maxLength: 80 }))
  .map(([level, steps]) => {
    let to = 100;
    return steps.map(({ skip, more, fork, ...rest }, id) => {
      const from = to + 1 + skip;
      to = from + more;
      const links = numbersFrom(from - 1, to).map((number) => ({ number, hash: fork + number }));
      return { ...rest, id, from, to, level, fork, links, bytes: 100 * rest.rows, weight: rest.rows };
    });
  });

test('fewer ranges leave no block out, and take in others only when they must', () =>
  holds(fc.array(range), fc.integer({ min: 1, max: 6 }), range, (ranges, countMax, asked) => {
    const [few, blocks] = [fewest(ranges, countMax), blocksOf(ranges)];
    expect(few).toHaveLength(Math.min(countMax, unbroken(ranges).length));
    expect(blocksOf([...few, ...ranges])).toEqual(blocksOf(few));
    if (few.length < countMax) expect(blocksOf(few)).toEqual(blocks);
    expect(blocksWithin(ranges, asked)).toBe([...blocksOf([asked])].filter((number) => blocks.has(number)).length);
  }));

test('only what is unbroken, of one fork and alike is joined', () => {
  let joined = 0;
  holds(segments, (all) => {
    for (const run of planCompaction(all)) {
      joined++;
      const kinds = (key) => new Set(run.map((one) => one[key])).size;
      expect([unbroken(run).length, kinds('fork')]).toEqual([1, 1]);
      if (run[0].level !== 'checked') continue;
      expect([kinds('endpoint'), kinds('confirmed')]).toEqual([1, 1]);
      if (!run[0].confirmed) expect(batchesOf(run)).toHaveLength(1);
    }
  });
  expect(joined).toBeGreaterThan(200);
});

test('each segment is checked once, in a batch that has no block twice', () =>
  holds(segments, (all) => {
    const batches = batchesOf(all.toSorted((a, b) => a.from - b.from));
    expect(batches.flat().sort((a, b) => a.id - b.id)).toEqual(all);
    for (const batch of batches)
      expect(batch.every(({ from }, index) => from > (batch[index - 1]?.to ?? -1))).toBe(true);
  }));

test('segments are at odds exactly where two forks meet', () =>
  holds(segments, (all) => {
    const meets = (a, b) => a.fork !== b.fork && a.from - 1 <= b.to && b.from - 1 <= a.to;
    expect(atOdds(all)).toEqual(all.filter((one) => all.some((other) => meets(one, other))));
  }));

test('a check is due after a day, at once after a doubt, and ever more seldom while it fails', () => {
  const [HOUR, known] = [3_600_000, { checked_at: 0, failed_at: null, doubted_at: null }];
  expect(dueAt(known, 24 * HOUR)).toBe(24 * HOUR);
  expect(dueAt({ ...known, doubted_at: 5 }, 24 * HOUR)).toBe(5);
  expect(dueAt({ ...known, checked_at: 6, doubted_at: 5 }, 24 * HOUR)).toBe(6 + 24 * HOUR);
  const tries = [24 * HOUR];
  while (tries.length < 9) tries.push(dueAt({ ...known, doubted_at: 5, failed_at: tries.at(-1) }, 24 * HOUR));
  expect(tries.map((at) => at / HOUR)).toEqual([24, 24.5, 25, 26, 28, 32, 40, 56, 80]);
});

test('a size is read as people write it', () => {
  expect(['500MB', ' 1.5 tb', '2GiB', '20G'].map(parseSize)).toEqual([5e8, 1.5e12, 2 ** 31, 2e10]);
  expect(['', '20', '0GB', '-1GB', '1,5GB', 'GB'].map(parseSize)).toEqual(Array(6).fill(null));
});

test('wide rows are read and joined fewer at a time', () => {
  const tenOf = (bytesARow) =>
    numbersFrom(1, 10).map((block) => ({
      ...{ id: block, from: block, to: block, level: 'proven', rows: 1000, bytes: 1000 },
      links: [block - 1, block].map((number) => ({ number, hash: `${number}` })),
      weight: weightOf(1000, 1000 * bytesARow),
    }));
  const sizesOf = (all) => [coverageFrom(all, 1, 10, 40_000).run.length, planCompaction(all)[0].length];
  expect([800, 6900].map(tenOf).map(sizesOf)).toEqual([
    [10, 10],
    [2, 2],
  ]);
});
