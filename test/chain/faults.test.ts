import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { classify, statedCap, suggestedBlocks } from '../../src/chain/endpoints/faults.ts';
import { saveResultLines } from '../../src/chain/endpoints/reply.ts';
import { logTest, longestList, splitFilter } from '../../src/chain/log-filter.ts';

test.each([
  [200, '-32005 query returned more than 10000 results', 'refused'],
  [200, '-32005 daily request count exceeded, request rate limited', 'throttled'],
  [200, '429 exceeded its compute units per second capacity', 'throttled'],
  [200, '-32007 25/second request limit reached', 'throttled'],
  [200, '-32008 Response is too big Exceeded max limit of 157286400', 'oversized'],
  [403, '-32600 Monthly capacity limit exceeded', 'quota'],
  [403, '-32600 block range is too wide', 'refused'],
  [200, '-32601 the method eth_getBlockReceipts does not exist/is not available', 'unsupported'],
  [403, '-32001 rpc method is not whitelisted', 'unsupported'],
  [200, '-32000 Receipt not available for From block', 'pruned'],
  [200, '-32000 historical receipts are no longer retained', 'pruned'],
  [403, '-32602 Archive requests need a paid plan', 'pruned'],
  [200, '-32000 block range too wide for an archive query', 'refused'],
  [200, '-32000 your quota allows a 100 block range', 'refused'],
  [200, '-32000 quota of 25 requests per second exceeded', 'throttled'],
  [200, '-32000 Request was throttled', 'throttled'],
  [429, '-32000 monthly quota exceeded', 'quota'],
  [200, '-32000 credits exhausted', 'quota'],
  [200, '-32000 backend response too large', 'oversized'],
])('HTTP %i with "%s" is %s', (status, text, kind) => {
  expect(classify(status, text)).toBe(kind);
});

test.each([
  ['-32600 up to a 500 block range, this block range should work: [0x10, 0x203]', { blocks: 500 }],
  ['-32614 eth_getLogs is limited to a 10,000 range', { blocks: 10_000 }],
  ['-32000 block range = 51200, max block range = 5000', { blocks: 5000 }],
  ['-32602 query exceeds max results 20000, retry with the range 100-180', { rows: 20_000 }],
  ['-32000 logs matched by query exceeds limit of 10000', { rows: 10_000 }],
  ['-32000 exceed maximum block range: 5000', { blocks: 5000 }],
  ['-32000 block range is too wide (maximum 1024)', { blocks: 1024 }],
  ['-32000 query exceeds max block range 50', { blocks: 50 }],
  ['-32000 requested too many blocks from 0 to 51199, maximum is set to 2048', { blocks: 2048 }],
  ['-32602 range 51200 exceeds limit of 10000', { blocks: 10_000 }],
  ['-32000 block range is bigger than maxBlockRange', null],
  ['-32600 block range is too wide', null],
  ['HTTP 502 without an answer: bad gateway', null],
])('"%s" states the cap %o', (text, cap) => {
  expect(statedCap(text, 51_200)).toEqual(cap);
});

test.each([
  ['Try with this block range [0x10, 0x19]', 10],
  ['retry with the range 100-180', 81],
  ['retry with the range 180-100', null],
  ['retry with the range 0-99999', null],
])('"%s" suggests %s blocks', (text, blocks) => {
  expect(suggestedBlocks(text, 51_200)).toBe(blocks);
});

test('each log that a filter lets through passes exactly one of its parts', () => {
  const value = fc.constantFrom(...'abcde');
  const list = fc.option(fc.uniqueArray(value, { minLength: 1 }));
  const filters = fc.record({ addresses: list, topics: fc.array(list, { maxLength: 2 }) });
  const logs = fc.record({ address: value, topics: fc.array(value, { maxLength: 3 }) });
  fc.assert(
    fc.property(filters, logs, fc.integer({ min: 1, max: 4 }), (filter, log, entries) => {
      const parts = splitFilter(filter, entries);
      expect(parts.filter((part) => logTest(part)(log))).toHaveLength(Number(logTest(filter)(log)));
      expect(Math.max(...parts.map(longestList))).toBeLessThanOrEqual(entries);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('however a reply is laid out and cut into chunks, it is read rightly or not at all', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-reply-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = join(folder, 'result.json');
  const members = fc.shuffledSubarray(['jsonrpc', 'id', 'result', 'other'], { minLength: 1 });
  const flat = fc.record({ data: fc.stringMatching(/^0x[0-9a-f]{0,300}$/), topics: fc.constant(['0x1']) });
  const odd = fc.record({ data: fc.oneof(fc.jsonValue(), fc.constant('},{')) });
  const result = fc.oneof(fc.array(flat), fc.array(flat), fc.array(odd), fc.jsonValue({ maxDepth: 0 }));
  const values = fc.record({ jsonrpc: fc.constant('2.0'), id: fc.nat(), result, other: fc.jsonValue() });
  const linesOf = (text) => {
    try {
      return text.split('\n').flatMap((line) => (line.trim() === '' ? [] : [JSON.parse(line)]));
    } catch {
      return null;
    }
  };
  let read = 0;
  await fc.assert(
    fc.asyncProperty(
      members,
      values,
      fc.constantFrom(0, 0, 2),
      fc.integer({ min: 1, max: 400 }),
      async (names, all, indent, size) => {
        const text = JSON.stringify(Object.fromEntries(names.map((name) => [name, all[name]])), null, indent);
        const bytes = Buffer.from(text);
        const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
          bytes.subarray(index * size, (index + 1) * size),
        );
        const outcome = await saveResultLines({ read: async (take) => chunks.map(take) }, path);
        if (Buffer.isBuffer(outcome)) expect(String(outcome)).toBe(text);
        const lines = outcome === 'saved' && linesOf(readFileSync(path, 'utf8'));
        if (lines) expect(lines).toEqual(JSON.parse(text).result);
        read += lines?.length > 1 ? 1 : 0;
      },
    ),
    { seed: 1, numRuns: 600 },
  );
  expect(read).toBeGreaterThan(20);
});
