import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Resender } from '../../src/sinks/common/resender.ts';
import { expectFailure } from './rig.ts';

const resender = () => new Resender(new AbortController().signal, { sleep: () => setImmediate(), random: () => 0 });

test('gives up on a server that takes nothing', async () => {
  await expectFailure(
    resender().untilTaken([1], async (left) => ({ left, why: 'It is full.' })),
    'transient',
    /It is full/,
  );
});

test('keeps a starved request waiting while another gets somewhere', async () => {
  const [shared, taken] = [resender(), []];
  const oneAtATime = async ([first, ...left]) => {
    taken.push(first);
    return { left };
  };
  const last = async (left) => (taken.length < 100 ? { left } : oneAtATime(left));
  await Promise.all([shared.untilTaken([...Array(100).keys()], oneAtATime), shared.untilTaken([100], last)]);
  expect(taken).toEqual([...Array(101).keys()]);
});
