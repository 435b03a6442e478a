// What is timed: each job's SQL, and the rows that it must leave, worked out from the chain alone.
import { parseAbi } from 'viem';

const logId = (log) => `log_${log.blockHash}_${Number(log.logIndex)}`;
const addressIn = (topic) => `0x${topic.slice(26)}`;

const transfers = {
  dataset: 'erc20_transfers',
  key: 'id',
  columns: 'id, block_number, block_timestamp, transaction_hash, address, sender, recipient, amount',
  rows: (chain, block) =>
    chain
      .read(block, 'transfers')
      .map((log) => [
        logId(log),
        block,
        Number(log.blockTimestamp),
        log.transactionHash,
        log.address,
        addressIn(log.topics[1]),
        addressIn(log.topics[2]),
        BigInt(log.data),
      ]),
};

const ERC20 = JSON.stringify(
  parseAbi(
    ['Transfer', 'Approval'].map((name) => `event ${name}(address indexed a, address indexed b, uint256 value)`),
  ),
);
const PLACE = 'id, block_number, block_timestamp, transaction_hash, address';

/** The same rows, as Goldsky's guide to ERC-20 transfers makes them. */
const decodedTransfers = {
  ...transfers,
  dataset: 'raw_logs',
  transforms: {
    decoded: { sql: `SELECT *, _gs_log_decode('${ERC20}', topics, data) AS decoded FROM chain` },
    clean: {
      sql: `SELECT *, decoded.event_params AS event_params, decoded.event_signature AS event_name FROM decoded
        WHERE decoded IS NOT NULL AND decoded.event_signature = 'Transfer'`,
    },
    picked: {
      sql: `SELECT ${PLACE}, lower(event_params[1]) AS sender, lower(event_params[2]) AS recipient,
        CAST(event_params[3] AS NUMERIC(78)) AS amount FROM clean`,
    },
  },
};

export const JOBS = {
  transfers,
  'transfers-decoded': decodedTransfers,
  'transfers-proven': { ...transfers, env: { CHAINMIRROR_VERIFY: 'full' } },
  'transfers-from-lake': { ...transfers, warm: true },
  'transfers-to-sqlite': { ...transfers, sqlite: true },
  'latest-per-holder': {
    dataset: 'erc20_transfers',
    key: 'recipient',
    columns: 'recipient, block_number, amount',
    rows: (chain, block) =>
      chain.read(block, 'transfers').map((log) => [addressIn(log.topics[2]), block, BigInt(log.data)]),
  },
  logs: {
    dataset: 'logs',
    key: 'id',
    columns:
      'id, block_number, block_hash, transaction_hash, transaction_index, log_index, address, data, topics, block_timestamp',
    rows: (chain, block) =>
      chain
        .read(block, 'receipts')
        .flatMap(({ logs }) => logs)
        .map((log) => [
          logId(log),
          block,
          log.blockHash,
          log.transactionHash,
          Number(log.transactionIndex),
          Number(log.logIndex),
          log.address,
          log.data,
          log.topics.join(),
          Number(log.blockTimestamp),
        ]),
  },
  transactions: {
    dataset: 'receipt_transactions',
    key: 'id',
    columns: 'id, block_number, from_address, to_address, value, input, receipt_status',
    rows: (chain, block) =>
      chain
        .read(block, 'transactions')
        .map(({ hash, from, to, value, input }) => [`transaction_${hash}`, block, from, to, BigInt(value), input, 1]),
  },
};

/** Jobs that all differ: of tokens' transfers, of a contract's logs, of one recipient's transfers. */
export function filteredJobs(chain, count) {
  const distinct = (column) => [...new Set(transfers.rows(chain, 0).map((row) => row[column]))];
  const kinds = [
    [transfers, 'address', 4],
    [JOBS.logs, 'address', 6, 4],
    [transfers, 'recipient', 6],
  ];
  return Array.from({ length: count }, (_, index) => {
    const [job, name, column, inTransfers = column] = kinds[index % kinds.length];
    const values = distinct(inTransfers).slice(index, index + 3);
    return {
      ...job,
      where: `WHERE ${name} IN (${values.map((value) => `'${value}'`)})`,
      rows: (...place) => job.rows(...place).filter((row) => values.includes(row[column])),
    };
  });
}
