import { numbersFrom } from '../../base/lists.ts';
import type { Engine } from '../../engine/engine.ts';
import { unbroken } from '../ranges.ts';
import type { Check } from './check.ts';

/** A segment of blocks has each number of its range. A gap between segments is only a range that nobody asked for. */
export const missingBlocks: Check = {
  name: 'missing blocks',
  async find({ engine, need, segments, rows }) {
    if (need.table !== 'blocks') return [];
    const held = await engine.all<{ number: number }>(`SELECT block_number::DOUBLE AS number FROM (${rows})`);
    const numbers = new Set(held.map(({ number }) => number));
    const lacking = segments.flatMap(({ from, to }) => numbersFrom(from, to)).filter((number) => !numbers.has(number));
    return unbroken(lacking.map((number) => ({ from: number, to: number }))).map((gap) => ({
      ...gap,
      detail: 'the lake should have them, and does not',
    }));
  },
};

/** The blocks that the lake holds of one day, in UTC. */
export interface Day {
  date: string;
  lowest: number;
  highest: number;
  blocks: number;
}

/** The latest days of a query for blocks, oldest first. */
export async function daysOf(engine: Engine, blocks: string, daysMax: number): Promise<Day[]> {
  const days = await engine.all<Day>(`
    SELECT try(make_timestamp(block_timestamp * 1000000)::DATE)::VARCHAR AS date, min(block_number)::DOUBLE AS lowest,
      max(block_number)::DOUBLE AS highest, count(*)::DOUBLE AS blocks
    FROM (${blocks}) WHERE date IS NOT NULL GROUP BY date ORDER BY lowest DESC LIMIT ${daysMax}`);
  return days.reverse();
}
