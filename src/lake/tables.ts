import { quoteText } from '../engine/quote.ts';

export type TableName = 'blocks' | 'transactions' | 'logs';

/** How one column of a raw table is read out of a node's JSON. */
interface RawColumn {
  /** The fields of the node's object that it needs, with their JSON reader types. */
  fields: Record<string, string>;
  sql: string;
  type: string;
}

const field = (name: string, type: string, convert: (reference: string) => string): RawColumn => ({
  fields: { [name]: 'VARCHAR' },
  sql: convert(`"${name}"`),
  type,
});

/** Bytes, and quantities of up to 256 bits, stay lowercase hex text: datasets decode only what is read. */
const hex = (name: string): RawColumn => field(name, 'VARCHAR', (value) => `lower(${value})`);
const long = (name: string): RawColumn => field(name, 'BIGINT', (value) => `${value}::BIGINT`);

const topic = (sql: string): RawColumn => ({ fields: { topics: 'VARCHAR[]' }, sql: `lower(${sql})`, type: 'VARCHAR' });

const IN_BLOCK = {
  block_number: long('blockNumber'),
  block_hash: hex('blockHash'),
  block_timestamp: long('blockTimestamp'),
};

/** Lake format 1. Columns may be added; none may change its meaning. */
const TABLES: Record<TableName, Record<string, RawColumn>> = {
  blocks: {
    block_number: long('number'),
    block_hash: hex('hash'),
    block_timestamp: long('timestamp'),
    parent_hash: hex('parentHash'),
    nonce: hex('nonce'),
    sha3_uncles: hex('sha3Uncles'),
    logs_bloom: hex('logsBloom'),
    transactions_root: hex('transactionsRoot'),
    state_root: hex('stateRoot'),
    receipts_root: hex('receiptsRoot'),
    withdrawals_root: hex('withdrawalsRoot'),
    miner: hex('miner'),
    difficulty: hex('difficulty'),
    total_difficulty: hex('totalDifficulty'),
    size: hex('size'),
    extra_data: hex('extraData'),
    gas_limit: hex('gasLimit'),
    gas_used: hex('gasUsed'),
    base_fee_per_gas: hex('baseFeePerGas'),
    transaction_count: long('transactionCount'),
  },
  transactions: {
    ...IN_BLOCK,
    transaction_index: long('transactionIndex'),
    hash: hex('hash'),
    nonce: hex('nonce'),
    from_address: hex('from'),
    to_address: hex('to'),
    value: hex('value'),
    gas: hex('gas'),
    gas_price: hex('gasPrice'),
    input: hex('input'),
    max_fee_per_gas: hex('maxFeePerGas'),
    max_priority_fee_per_gas: hex('maxPriorityFeePerGas'),
    max_fee_per_blob_gas: hex('maxFeePerBlobGas'),
    transaction_type: hex('type'),
    blob_versioned_hashes: {
      fields: { blobVersionedHashes: 'VARCHAR[]' },
      sql: 'list_transform("blobVersionedHashes", lambda item: lower(item))',
      type: 'VARCHAR[]',
    },
    gateway_fee: hex('gatewayFee'),
    gateway_fee_recipient: hex('gatewayFeeRecipient'),
    fee_currency: hex('feeCurrency'),
    cumulative_gas_used: hex('cumulativeGasUsed'),
    gas_used: hex('gasUsed'),
    contract_address: hex('contractAddress'),
    status: hex('status'),
    effective_gas_price: hex('effectiveGasPrice'),
    root: hex('root'),
    l1_fee: hex('l1Fee'),
    l1_gas_used: hex('l1GasUsed'),
    l1_gas_price: hex('l1GasPrice'),
    l1_fee_scalar: hex('l1FeeScalar'),
    l1_blob_base_fee: hex('l1BlobBaseFee'),
    l1_blob_base_fee_scalar: hex('l1BlobBaseFeeScalar'),
    l1_base_fee_scalar: hex('l1BaseFeeScalar'),
    l1_block_number: hex('l1BlockNumber'),
  },
  logs: {
    ...IN_BLOCK,
    transaction_hash: hex('transactionHash'),
    transaction_index: long('transactionIndex'),
    log_index: long('logIndex'),
    /** How many earlier logs of the block have the same index. */
    repeat: { fields: { repeat: 'INTEGER' }, sql: 'coalesce("repeat", 0)', type: 'INTEGER' },
    address: hex('address'),
    data: hex('data'),
    topic0: topic('topics[1]'),
    topic1: topic('topics[2]'),
    topic2: topic('topics[3]'),
    // The EVM allows four topics. Where a chain has more, they follow the fourth, after commas.
    topic3: topic("CASE WHEN len(topics) > 4 THEN array_to_string(topics[4:], ',') ELSE topics[4] END"),
  },
};

export const TABLE_NAMES = Object.keys(TABLES) as TableName[];

const jsonFields = (table: TableName): Record<string, string> =>
  Object.assign({}, ...Object.values(TABLES[table]).map((column) => column.fields));

/** The fields of a node's objects that a table keeps. */
export const fieldNames = (table: TableName): string[] => Object.keys(jsonFields(table));

/** A query that turns a file holding a JSON array of a node's objects into the table's rows. */
export function selectFromJson(table: TableName, file: string, objectBytesMax: number): string {
  const columns = Object.entries(TABLES[table]).map(([name, { sql }]) => `${sql} AS "${name}"`);
  const types = Object.entries(jsonFields(table)).map(([name, type]) => `"${name}": '${type}'`);
  return `SELECT ${columns.join(', ')} FROM read_json(${quoteText(file)}, format = 'array',
    columns = {${types.join(', ')}}, maximum_object_size = ${objectBytesMax}, hive_partitioning = false)`;
}

/** A query with the table's columns and no rows. */
export function selectNothing(table: TableName): string {
  const columns = Object.entries(TABLES[table]).map(([name, { type }]) => `NULL::${type} AS "${name}"`);
  return `SELECT * FROM (SELECT ${columns.join(', ')}) WHERE false`;
}
