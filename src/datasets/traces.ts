import { ALL_LOGS } from '../chain/log-filter.ts';
import {
  address,
  BLOCK_HASH,
  BLOCK_NUMBER,
  computedText,
  type Dataset,
  long,
  longFromHex,
  text,
  wideFromHex,
} from './dataset.ts';

const TRACE_ID = "concat_ws('_', trace_type, transaction_hash, replace(trace_address, ',', '_'))";

export const traces: Dataset = {
  name: 'raw_traces',
  aliases: ['traces'],
  table: 'traces',
  logFilter: ALL_LOGS,
  where: 'true',
  columns: [
    computedText('id', `'trace_' || ${TRACE_ID}`),
    BLOCK_NUMBER,
    BLOCK_HASH,
    text('transaction_hash'),
    long('transaction_index'),
    address('from_address'),
    address('to_address'),
    wideFromHex('value'),
    text('input'),
    text('output'),
    text('trace_type'),
    text('call_type'),
    computedText('reward_type', 'NULL::VARCHAR'),
    longFromHex('gas'),
    longFromHex('gas_used'),
    long('subtraces'),
    text('trace_address'),
    { ...text('error'), hasCapitals: true },
    long('status'),
    computedText('trace_id', TRACE_ID),
    long('block_timestamp'),
  ],
  unique: ['id', 'trace_id'],
  idHoldsBlockHash: false,
  place: { transaction: 'transaction_index', item: 'trace_index' },
};
