import { expect, test } from 'vitest';
import { parseStartAt } from '../../src/definition/start-at.ts';

const time = (...parts) => ({ kind: 'time', epochMs: Date.UTC(...parts) });

test.each([
  ['EARLIEST', { kind: 'earliest' }],
  [' Latest ', { kind: 'latest' }],
  [0, { kind: 'block', number: 0 }],
  ['263077800', { kind: 'block', number: 263_077_800 }],
  [1_706_659_200_000, time(2024, 0, 31)],
  ['1706659200000', time(2024, 0, 31)],
  ['2024-02-29', time(2024, 1, 29)],
  ['2024-01-31T12:30', time(2024, 0, 31, 12, 30)],
  ['2024-01-31 12:30:05 UTC', time(2024, 0, 31, 12, 30, 5)],
  ['2024-01-31T12:30:05.25Z', time(2024, 0, 31, 12, 30, 5, 250)],
  ['2024-01-31T00:30:00+02:00', time(2024, 0, 30, 22, 30)],
  ['2024-01-31T12:00:00-0530', time(2024, 0, 31, 17, 30)],
])('reads %s', (typed, expected) => {
  expect(parseStartAt(typed)).toEqual(expected);
});

test.each([
  ['01/02/2024', /ambiguous/],
  ['1.2.2024', /ambiguous/],
  ['2023-02-29', /does not exist/],
  ['2024-13-01', /does not exist/],
  ['2024-01-31T25:00', /does not exist/],
  ['2024-01-31T12:00 EST', /not a starting point/],
  [1_706_659_200, /could be a block number or a time/],
  ['0:1500,1:1700', /Kafka offsets are not supported/],
  ['19,000,000', /not a starting point/],
  [-1, /not a starting point/],
  [1.5, /not a starting point/],
  ['', /not a starting point/],
])('refuses %s', (typed, expected) => {
  expect(() => parseStartAt(typed)).toThrow(expected);
});
