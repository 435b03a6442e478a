import { expect, test } from 'vitest';
import { planCompaction } from '../../src/lake/upkeep/compact.ts';

const segmentsOf = (levels) =>
  levels.map((level, id) => ({
    ...{ id, from: id + 1, to: id + 1, level, rows: 10, weight: 10, bytes: 1000 },
    links: [id, id + 1].map((number) => ({ number, hash: `${number}` })),
  }));

test('a few segments are joined once the level changes after them, and the newest wait for more', () => {
  const all = segmentsOf(['proven', 'proven', 'proven', 'checked', 'proven', 'proven']);
  expect(planCompaction(all)).toEqual([all.slice(0, 3)]);
});

test('so are those before a gap, which a checked range leaves in the table of blocks', () => {
  const all = segmentsOf(Array(7).fill('proven')).toSpliced(3, 1);
  expect(planCompaction(all)).toEqual([all.slice(0, 3)]);
});
