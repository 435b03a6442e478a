import { ALL_LOGS } from '../chain/log-filter.ts';
import { BLOCK_HASH, BLOCK_NUMBER, computedText, type Dataset, long, text } from './dataset.ts';

export const LOG_ID = computedText(
  'id',
  `concat('log_', block_hash, '_', log_index, CASE WHEN "repeat" > 0 THEN '_r' || "repeat" END)`,
);
export const ADDRESS = text('address', 'address', 'address');

export const OVER_LOGS = {
  table: 'logs',
  unique: ['id'],
  idHoldsBlockHash: true,
  // The low bits are for the items of a batch.
  place: { transaction: 'coalesce(transaction_index, -1)', item: '(log_index << 31) + ("repeat"::BIGINT << 16)' },
} as const;

export const logs: Dataset = {
  ...OVER_LOGS,
  name: 'raw_logs',
  aliases: ['logs'],
  logFilter: ALL_LOGS,
  where: 'true',
  columns: [
    LOG_ID,
    BLOCK_NUMBER,
    BLOCK_HASH,
    text('transaction_hash'),
    long('transaction_index'),
    long('log_index'),
    ADDRESS,
    text('data'),
    computedText('topics', "concat_ws(',', topic0, topic1, topic2, topic3)", 'topics'),
    long('block_timestamp'),
  ],
};
