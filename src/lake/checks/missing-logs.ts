import { matchesAll } from '../../chain/log-filter.ts';
import { exceptionsAt } from '../../chain/proof/chain-rules.ts';
import type { Check } from './check.ts';

/** The indexes are 0, 1, 2 and so on. Their sum shows one that is there twice, in place of another. */
const IS_WHOLE = 'logs = highest + 1 AND 2 * total = logs * highest';

/** A block has one log more than its highest log index; or, where indexes restart, each of its transactions has. */
export const missingLogs: Check = {
  name: 'missing logs',
  async find({ engine, chainId, rules, need, rows }) {
    if (need.table !== 'logs' || !matchesAll(need.filter)) return [];
    const odd = await engine.all<{ number: number; held: number; top: number }>(`
      SELECT block_number::DOUBLE AS number, logs::INTEGER AS held, highest::DOUBLE AS top FROM (
        SELECT block_number, sum(logs) AS logs, max(highest) AS highest, sum(total) AS total,
          bool_and(${IS_WHOLE}) AS restarts
        FROM (
          SELECT block_number, count(*) AS logs, max(log_index)::HUGEINT AS highest, sum(log_index) AS total
          FROM (${rows}) GROUP BY block_number, transaction_index
        ) GROUP BY block_number
      ) WHERE NOT (${IS_WHOLE}) AND NOT restarts ORDER BY number`);
    const isExcused = (block: number): boolean =>
      typeof rules.rule({ check: 'log indexes', block, passed: false }) === 'object' ||
      exceptionsAt(chainId, block).some(({ strayLogsEvery }) => strayLogsEvery && block % strayLogsEvery === 0);
    return odd
      .filter(({ number }) => !isExcused(number))
      .map(({ number, held, top }) => ({
        from: number,
        to: number,
        detail: `the lake has ${held} of its logs, and their highest index is ${top}`,
      }));
  },
};
