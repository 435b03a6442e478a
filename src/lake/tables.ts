import { quoteText } from '../engine/quote.ts';

/** The tables that come out of a block and its receipts. */
export type BlockTable = 'blocks' | 'transactions' | 'logs';
export type TableName = BlockTable | 'traces';

/** How one column of a raw table is read out of a node's JSON. */
interface RawColumn {
  /** The fields of the node's object that it needs, with their JSON reader types. */
  fields: Record<string, string>;
  sql: string;
  type: string;
  /** What a value must match. */
  pattern?: string;
  required?: true;
}

const field = (name: string, type: string, convert: (reference: string) => string): RawColumn => ({
  fields: { [name]: 'VARCHAR' },
  sql: convert(`"${name}"`),
  type,
});

const plain = (name: string): RawColumn => field(name, 'VARCHAR', (value) => value);

/** Bytes, and quantities of up to 256 bits, stay lowercase hex text: datasets decode only what is read. */
const hex = (name: string, pattern = '0x[0-9a-f]*'): RawColumn => ({
  ...plain(name),
  pattern,
});
const WORD = '0x[0-9a-f]{64}';
const NO_HASH = `'0x${'0'.repeat(64)}'`;
const hash = (name: string): RawColumn => hex(name, WORD);
const address = (name: string): RawColumn => hex(name, '0x[0-9a-f]{40}');
const quantity = (name: string): RawColumn => hex(name, '0x[0-9a-f]{1,64}');
const required = (column: RawColumn): RawColumn => ({ ...column, required: true });
const long = (name: string): RawColumn => field(name, 'BIGINT', (value) => `${value}::BIGINT`);

const topic = (sql: string, pattern = WORD): RawColumn => ({
  fields: { topics: 'VARCHAR[]' },
  sql,
  type: 'VARCHAR',
  pattern,
});

const IN_BLOCK = {
  block_number: required(long('blockNumber')),
  block_hash: required(hash('blockHash')),
  block_timestamp: long('blockTimestamp'),
};

/** Lake format 1. Columns may be added; none may change its meaning. */
const TABLES: Record<TableName, Record<string, RawColumn>> = {
  blocks: {
    block_number: long('number'),
    block_hash: required(hash('hash')),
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
    difficulty: quantity('difficulty'),
    total_difficulty: quantity('totalDifficulty'),
    size: quantity('size'),
    extra_data: hex('extraData'),
    gas_limit: quantity('gasLimit'),
    gas_used: quantity('gasUsed'),
    base_fee_per_gas: quantity('baseFeePerGas'),
    transaction_count: long('transactionCount'),
  },
  transactions: {
    ...IN_BLOCK,
    transaction_index: required(long('transactionIndex')),
    hash: required(hash('hash')),
    nonce: hex('nonce'),
    from_address: hex('from'),
    to_address: hex('to'),
    value: quantity('value'),
    gas: quantity('gas'),
    gas_price: quantity('gasPrice'),
    input: hex('input'),
    max_fee_per_gas: quantity('maxFeePerGas'),
    max_priority_fee_per_gas: quantity('maxPriorityFeePerGas'),
    max_fee_per_blob_gas: quantity('maxFeePerBlobGas'),
    transaction_type: quantity('type'),
    blob_versioned_hashes: {
      fields: { blobVersionedHashes: 'VARCHAR[]' },
      sql: 'list_transform("blobVersionedHashes", lambda item: lower(item))',
      type: 'VARCHAR[]',
    },
    gateway_fee: quantity('gatewayFee'),
    gateway_fee_recipient: hex('gatewayFeeRecipient'),
    fee_currency: hex('feeCurrency'),
    cumulative_gas_used: quantity('cumulativeGasUsed'),
    gas_used: quantity('gasUsed'),
    contract_address: hex('contractAddress'),
    status: quantity('status'),
    effective_gas_price: quantity('effectiveGasPrice'),
    root: hex('root'),
    l1_fee: quantity('l1Fee'),
    l1_gas_used: quantity('l1GasUsed'),
    l1_gas_price: quantity('l1GasPrice'),
    l1_fee_scalar: hex('l1FeeScalar', '[0-9a-fx.+-]*'),
    l1_blob_base_fee: quantity('l1BlobBaseFee'),
    l1_blob_base_fee_scalar: quantity('l1BlobBaseFeeScalar'),
    l1_base_fee_scalar: quantity('l1BaseFeeScalar'),
    l1_block_number: quantity('l1BlockNumber'),
  },
  logs: {
    ...IN_BLOCK,
    // A system's log, which has no transaction, names one of zeros.
    transaction_hash: { ...hash('transactionHash'), sql: `nullif("transactionHash", ${NO_HASH})` },
    transaction_index: {
      ...long('transactionIndex'),
      sql: `CASE WHEN "transactionHash" = ${NO_HASH} THEN NULL ELSE "transactionIndex"::BIGINT END`,
    },
    log_index: required({
      fields: { logIndex: 'VARCHAR', removed: 'BOOLEAN' },
      sql: `CASE WHEN removed THEN error('a log is marked as removed') ELSE "logIndex"::BIGINT END`,
      type: 'BIGINT',
    }),
    /** How many earlier logs of the block have the same index. */
    repeat: { fields: { repeat: 'INTEGER' }, sql: 'coalesce("repeat", 0)', type: 'INTEGER' },
    address: required(address('address')),
    data: required(hex('data')),
    topic0: topic('topics[1]'),
    topic1: topic('topics[2]'),
    topic2: topic('topics[3]'),
    // The EVM allows four topics. Where a chain has more, they follow the fourth, after commas.
    topic3: topic(
      "CASE WHEN len(topics) > 4 THEN array_to_string(topics[4:], ',') ELSE topics[4] END",
      `${WORD}(,${WORD})*`,
    ),
  },
  /** Its objects are made by `flatten`, the same from either kind of reply. */
  traces: {
    ...IN_BLOCK,
    transaction_hash: required(hash('transactionHash')),
    transaction_index: required(long('transactionIndex')),
    /** Its place in its transaction, in the order of execution. */
    trace_index: required(long('traceIndex')),
    trace_address: required(plain('traceAddress')),
    subtraces: required(long('subtraces')),
    trace_type: required(plain('traceType')),
    call_type: plain('callType'),
    from_address: address('from'),
    to_address: address('to'),
    value: quantity('value'),
    input: hex('input'),
    output: hex('output'),
    gas: quantity('gas'),
    gas_used: quantity('gasUsed'),
    error: plain('error'),
    status: required(long('status')),
  },
};

const jsonFields = (table: TableName): Record<string, string> =>
  Object.assign({}, ...Object.values(TABLES[table]).map((column) => column.fields));

/** The fields of a node's objects that a table keeps. */
export const fieldNames = (table: TableName): string[] => Object.keys(jsonFields(table));

/** A query that turns a file of a node's objects, one a line, into the table's rows. */
export function selectFromJson(table: TableName, file: string, objectBytesMax: number): string {
  const columns = Object.entries(TABLES[table]).map(([name, { sql, required }]) =>
    required ? `coalesce(${sql}, error('${table}.${name} is missing')) AS "${name}"` : `${sql} AS "${name}"`,
  );
  const types = Object.entries(jsonFields(table)).map(([name, type]) => `"${name}": '${type}'`);
  return `SELECT ${columns.join(', ')} FROM read_json(${quoteText(file)}, format = 'newline_delimited',
    columns = {${types.join(', ')}}, maximum_object_size = ${objectBytesMax}, hive_partitioning = false)`;
}

/** A query with the table's columns and no rows. */
export function selectNothing(table: TableName): string {
  const columns = Object.entries(TABLES[table]).map(([name, { type }]) => `NULL::${type} AS "${name}"`);
  return `SELECT * FROM (SELECT ${columns.join(', ')}) WHERE false`;
}

/** A query for the name of a column that has a value which does not match its pattern, or else NULL. */
export function selectMisfit(table: TableName, relation: string): string {
  const patterned = Object.entries(TABLES[table]).filter(([, { pattern }]) => pattern);
  const malformed = patterned.map(
    ([name, { pattern }]) => `WHEN NOT regexp_full_match("${name}", '${pattern}') THEN '${name}'`,
  );
  // Matching is the dearest part of taking in a log, and most of a log's values are those of other logs too.
  const names = patterned.map(([name]) => `"${name}"`);
  const values =
    table === 'logs'
      ? `(SELECT ${names.join(', ')} FROM ${relation} GROUP BY GROUPING SETS (${names.join(', ')}))`
      : relation;
  return `SELECT max(CASE ${malformed.join(' ')} END) AS name FROM ${values}`;
}

const HEADER_PATTERNS = Object.values(TABLES.blocks).flatMap(({ fields, pattern, required }) =>
  pattern ? { name: Object.keys(fields)[0] as string, pattern: new RegExp(`^${pattern}$`), required } : [],
);

/** Whether a header that is parsed anyway fits the schema. At the head, the query would take a tenth of a block's time. */
export const headerFits = (header: Record<string, unknown>): boolean =>
  HEADER_PATTERNS.every(({ name, pattern, required }) => {
    const value = header[name] ?? null;
    return value === null ? !required : typeof value === 'string' && pattern.test(value);
  });

/** A query for a relation's rows with their hex in lower case. */
export function selectLowercase(table: TableName, relation: string): string {
  const lowered = Object.entries(TABLES[table]).flatMap(([name, { pattern }]) =>
    pattern ? `lower("${name}") AS "${name}"` : [],
  );
  return `SELECT * REPLACE (${lowered.join(', ')}) FROM ${relation}`;
}
