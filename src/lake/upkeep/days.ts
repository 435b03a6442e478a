import type { Engine } from '../../engine/engine.ts';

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
