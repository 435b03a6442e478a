import { isInRanges, unbroken } from '../ranges.ts';
import type { Check } from './check.ts';

/** A block has as many distinct transaction hashes as its `transaction_count`. */
export const missingTransactions: Check = {
  name: 'missing transactions',
  async find({ engine, need, segments, rows, blocks }) {
    if (need.table !== 'transactions') return [];
    const odd = await engine.all<{ number: number; hash: string; held: number; stated: number }>(`
      SELECT DISTINCT block_number::DOUBLE AS number, block_hash AS hash, coalesce(hashes, 0)::INTEGER AS held,
        transaction_count::INTEGER AS stated
      FROM (${await blocks()})
      LEFT JOIN (SELECT block_hash, count(DISTINCT hash) AS hashes FROM (${rows}) GROUP BY block_hash) USING (block_hash)
      WHERE held <> stated AND ${isInRanges(unbroken(segments))} ORDER BY number`);
    // Near the head, the two tables may for a moment be on different forks.
    const hashes = new Map(segments.flatMap(({ links }) => links.map(({ number, hash }) => [number, hash] as const)));
    return odd
      .filter(({ number, hash }) => (hashes.get(number) ?? hash) === hash)
      .map(({ number, held, stated }) => ({
        from: number,
        to: number,
        detail: `the lake has ${held} of its ${stated} transactions`,
      }));
  },
};
