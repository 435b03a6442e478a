import { expect, test } from 'vitest';
import { budgetOf, processBytesMax } from '../../src/control/budget.ts';

const GIB = 2 ** 30;
const LARGE = { cores: 64, bytes: 256 * GIB };
const SMALL = { cores: 2, bytes: 4 * GIB };

test('each size has more than the one before, and a mem. size has twice the memory', () => {
  const budgets = ['xs', 's', 'm', 'l', 'xl', 'xxl'].map((size) => budgetOf(size, LARGE));
  for (const [index, budget] of budgets.slice(1).entries())
    for (const key of ['queries', 'memoryBytes', 'entryRows']) expect(budget[key]).toBeGreaterThan(budgets[index][key]);
  expect(budgetOf(null, LARGE)).toEqual(budgets[1]);
  expect(budgetOf('mem.l', LARGE)).toEqual({ ...budgets[3], memoryBytes: 2 * budgets[3].memoryBytes });
});

test('a budget stays within the machine, with entries that shrink to match', () => {
  expect(budgetOf('xxl', SMALL)).toMatchObject({ threads: 2, memoryBytes: 2 * GIB, entryRows: 50_000 });
});

test('a process may hold the budgets of its pipelines, but never the whole machine', () => {
  expect(processBytesMax([GIB, GIB], LARGE)).toBe(2.5 * GIB);
  expect(processBytesMax(Array(25).fill(GIB), SMALL)).toBe(2.5 * GIB);
});
