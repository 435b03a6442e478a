import fc from 'fast-check';
import { expect, test } from 'vitest';
import { layOut, NODE_SIZE } from '../../web/graph/layout.ts';
import { formatBytes, formatCompact, formatDuration } from '../../web/ui/format.ts';

const NAMES = [...'abcdefghijkl'];
const links = fc.array(fc.record({ from: fc.constantFrom(...NAMES, 'gone'), to: fc.constantFrom(...NAMES, 'gone') }), {
  maxLength: 20,
});

test('no two nodes overlap, even in a draft with cycles and loose ends', () => {
  const property = fc.property(links, (drawn) => {
    const places = [...layOut(NAMES, drawn).values()];
    expect(places).toHaveLength(NAMES.length);
    expect(Math.min(...places.flatMap(({ x, y }) => [x, y]))).toBe(0);
    for (const a of places) {
      const near = places.filter(
        (b) => Math.abs(a.x - b.x) < NODE_SIZE.width && Math.abs(a.y - b.y) < NODE_SIZE.height,
      );
      expect(near).toEqual([a]);
    }
  });
  fc.assert(property, { seed: 7 });
});

test('data flows to the right', () => {
  const property = fc.property(links, fc.shuffledSubarray(NAMES, { minLength: NAMES.length }), (drawn, names) => {
    const forward = drawn.filter(({ from, to }) => from < to && from !== 'gone' && to !== 'gone');
    const places = layOut(names, forward);
    for (const { from, to } of forward) expect(places.get(to).x).toBeGreaterThan(places.get(from).x + NODE_SIZE.width);
  });
  fc.assert(property, { seed: 7 });
});

test('figures are written short', () => {
  expect([0.2, 59, 60, 3725, 86_460, 200_000].map((seconds) => formatDuration(seconds))).toEqual([
    '0 s',
    '59 s',
    '1 min',
    '1 h 2 min',
    '1 d',
    '2 d 7 h',
  ]);
  expect([0, 0.454, 3.37, 932.4, 11_234].map(formatCompact)).toEqual(['0', '0.45', '3.4', '932', '11.2K']);
  expect([0, 999, 1234, 5e9].map(formatBytes)).toEqual(['0 B', '999 B', '1.23 kB', '5 GB']);
});
