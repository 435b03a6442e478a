import { expect, test } from 'vitest';
import { healthOf } from '../../src/control/lifecycle/health.ts';
import { NO_PROGRESS } from '../../src/pipeline/progress.ts';

const [NOW, STALL_MS] = [100_000, 5000];
const AT_HEAD = { chain: 'base', first: 0, delivered: 100, target: 100, finished: false, headMovedAt: NOW };
const health = (chain, rest = {}) =>
  healthOf({ ...NO_PROGRESS, flowing: true, chains: [{ ...AT_HEAD, ...chain }], ...rest }, STALL_MS, NOW);

test('a pipeline is starting until rows flow', () => {
  expect(healthOf(NO_PROGRESS, STALL_MS, NOW)).toEqual({ kind: 'starting' });
  expect(health({})).toEqual({ kind: 'well', behind: false });
});

test('it is behind when it lacks both over 10 blocks and over a minute', () => {
  expect([130, 131].map((target) => health({ target }).behind)).toEqual([false, true]);
  expect([110, 111].map((target) => health({ chain: 'ethereum', target }).behind)).toEqual([false, true]);
});

test('a head that stands still is trouble only for a pipeline that waits for it', () => {
  const headMovedAt = NOW - STALL_MS;
  expect(health({ headMovedAt }).trouble).toMatchObject({
    cause: expect.stringMatching(/no new block/),
    patient: false,
  });
  for (const chain of [{ headMovedAt: headMovedAt + 1 }, { finished: true }, { delivered: 99 }, { target: null }])
    expect(health({ headMovedAt, ...chain }).kind).toBe('well');
});

test('a spent quota hides no other cause, and is no stall', () => {
  const [quota, sink] = [true, false].map((patient) => ({ cause: 'Any.', patient }));
  expect(health({}, { troubles: [quota, sink] }).trouble).toBe(sink);
  expect(health({ headMovedAt: 0 }, { troubles: [quota] }).trouble).toBe(quota);
});
