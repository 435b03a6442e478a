import { ALL_LOGS } from '../chain/log-filter.ts';
import {
  BLOCK_HASH,
  BLOCK_NUMBER,
  computedText,
  type Dataset,
  type DatasetColumn,
  long,
  text,
  wideFromHex,
} from './dataset.ts';

const TRANSFER_TOPIC = '0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef';

const LOG_ID = computedText(
  'id',
  `concat('log_', block_hash, '_', log_index, CASE WHEN "repeat" > 0 THEN '_r' || "repeat" END)`,
);
const ADDRESS = text('address', 'address', 'address');

const OVER_LOGS = {
  table: 'logs',
  unique: ['id'],
  idHoldsBlockHash: true,
  place: { transaction: 'coalesce(transaction_index, -1)', item: '(log_index << 24) + "repeat"' },
} as const;

/** The low 20 bytes, whatever the padding holds. */
const addressIn = (name: string, topic: number): DatasetColumn =>
  computedText(name, `'0x' || substr(topic${topic}, 27)`, { addressInTopic: topic });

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

export const erc20Transfers: Dataset = {
  ...OVER_LOGS,
  name: 'erc20_transfers',
  aliases: [],
  logFilter: { addresses: null, topics: [[TRANSFER_TOPIC]] },
  // ERC-721 shares the topic, and has a fourth one in place of the data word.
  where: `topic0 = '${TRANSFER_TOPIC}' AND topic2 IS NOT NULL AND topic3 IS NULL AND strlen(data) = 66`,
  columns: [
    LOG_ID,
    addressIn('sender', 1),
    addressIn('recipient', 2),
    wideFromHex('amount', 'data'),
    ADDRESS,
    BLOCK_NUMBER,
    long('block_timestamp'),
    BLOCK_HASH,
    text('transaction_hash'),
    long('transaction_index'),
    long('log_index'),
  ],
};
