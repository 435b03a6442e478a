import fc from 'fast-check';
import { expect, test } from 'vitest';
import { splitAnswers } from '../../src/chain/endpoints/split-reply.ts';
import { logTest } from '../../src/chain/log-filter.ts';
import { bloomOf, bloomTest } from '../../src/chain/proof/bloom.ts';
import { listRoot } from '../../src/chain/proof/trie.ts';
import * as plain from '../support/consensus.ts';

const hexOf = (bytes) => `0x${Buffer.from(bytes).toString('hex')}`;
const check = (property, numRuns = 100) => fc.assert(property, { seed: 4, numRuns });

test('the root of a list of any length, with items of any size, is that of a plain trie', () => {
  const sizes = fc.constantFrom(1, 2, 28, 29, 30, 31, 32, 55, 56, 255, 256);
  const item = fc.tuple(sizes, fc.nat(255)).map(([size, byte]) => Buffer.alloc(size, byte));
  const lengths = fc.oneof(fc.nat(18), fc.constantFrom(127, 128, 129, 130, 256, 257));
  const lists = lengths.chain((length) => fc.array(item, { minLength: length, maxLength: length }));
  const agrees = (items) => {
    expect(listRoot(items.length, (rlp, index) => rlp.raw(items[index]))).toBe(plain.listRoot(items.map(hexOf)));
  };
  check(fc.property(lists, agrees), 40);
  agrees([Buffer.alloc(3, 1), Buffer.alloc(200_000, 2), Buffer.alloc(3, 3)]);
});

test('a bloom never rules out a log that the filter wants', () => {
  const value = (bytes) => fc.nat(5).map((byte) => hexOf(Buffer.alloc(bytes, byte)));
  const logs = fc.array(fc.record({ address: value(20), topics: fc.array(value(32), { maxLength: 4 }) }));
  const allowed = (bytes) => fc.option(fc.array(value(bytes), { minLength: 1, maxLength: 2 }), { freq: 2 });
  const filters = fc.record({ addresses: allowed(20), topics: fc.array(allowed(32), { maxLength: 3 }) });
  let ruledOut = 0;
  check(
    fc.property(logs, filters, (held, filter) => {
      expect(bloomOf(held)).toBe(plain.bloomOf(held));
      if (bloomTest(filter)(bloomOf(held))) return;
      ruledOut++;
      expect(held.filter(logTest(filter))).toEqual([]);
    }),
  );
  expect(ruledOut).toBeGreaterThan(5);
});

test('a reply is cut into its very results, or into something that is no JSON, or not at all', () => {
  const words = fc.constantFrom('0x1', 'jsonrpc', '},{"jsonrpc":"2.0","id":1,"result":[', ']}');
  const results = fc.array(fc.dictionary(fc.constantFrom('id', 'result', 'jsonrpc', 'logs'), words), { maxLength: 2 });
  const members = fc.shuffledSubarray(['jsonrpc', 'id', 'result'], { minLength: 3 });
  let cut = 0;
  check(
    fc.property(fc.array(results, { minLength: 1, maxLength: 3 }), members, (list, order) => {
      const answers = list.map((result, index) =>
        Object.fromEntries(order.map((name) => [name, { jsonrpc: '2.0', id: index + 1, result }[name]])),
      );
      const body = Buffer.from(JSON.stringify(answers.length > 1 ? answers : answers[0]));
      let read = null;
      try {
        read = splitAnswers(body)?.map(({ id, result }) => [id, JSON.parse(result)]);
      } catch {}
      if (!read) return;
      cut++;
      expect(read).toEqual(list.map((result, index) => [index + 1, result]));
    }),
    500,
  );
  expect(cut).toBeGreaterThan(20);
});
