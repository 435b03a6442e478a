// One job for each dataset: its columns, and the rows that it must leave, worked out from the chain alone.
import { TOPICS } from '../patterns.mjs';

const logId = (log) => `log_${log.blockHash}_${Number(log.logIndex)}`;
export const addressIn = (topic) => `0x${topic.slice(26)}`;
const logsOf = (chain, block) => chain.read(block, 'receipts').flatMap(({ logs }) => logs);

export const transfers = {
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

export const logs = {
  dataset: 'logs',
  key: 'id',
  columns:
    'id, block_number, block_hash, transaction_hash, transaction_index, log_index, address, data, topics, block_timestamp',
  rows: (chain, block) =>
    logsOf(chain, block).map((log) => [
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
};

export const transactions = {
  dataset: 'receipt_transactions',
  key: 'id',
  columns: 'id, block_number, from_address, to_address, value, input, receipt_status',
  rows: (chain, block) =>
    chain
      .read(block, 'transactions')
      .map(({ hash, from, to, value, input }) => [`transaction_${hash}`, block, from, to, BigInt(value), input, 1]),
};

export const DATASETS = {
  transfers,
  logs,
  transactions,
  blocks: {
    dataset: 'blocks',
    key: 'id',
    columns: 'id, number, parent_hash, receipts_root',
    rows(chain, block) {
      const { hash, parentHash, receiptsRoot } = chain.headerOf(block);
      return [[`block_${hash}`, block, parentHash, receiptsRoot]];
    },
  },
  traces: {
    dataset: 'traces',
    share: 0.2,
    key: 'id',
    columns: 'id, block_number, from_address, to_address, value, input',
    rows: (chain, block) =>
      chain.read(block, 'traces').flatMap(({ txHash, result }) =>
        [result, ...result.calls].map(({ from, to, value, input }, index) => {
          return [`trace_call_${txHash}_${index > 0 ? index - 1 : ''}`, block, from, to, BigInt(value), input];
        }),
      ),
  },
  erc721: {
    dataset: 'erc721_transfers',
    chain: { hasNfts: true },
    key: 'id',
    columns: 'id, address, to_address, token_id',
    rows: (chain, block) =>
      chain
        .read(block, 'transfers')
        .map((log) => [logId(log), log.address, addressIn(log.topics[2]), BigInt(log.topics[3])]),
  },
  erc1155: {
    dataset: 'erc1155_transfers',
    chain: { hasNfts: true },
    key: 'id',
    columns: 'id, address, recipient, token_id',
    rows: (chain, block) =>
      logsOf(chain, block)
        .filter(({ topics }) => topics[0] === TOPICS.transferSingle)
        .map((log) => [logId(log), log.address, addressIn(log.topics[3]), BigInt(log.data.slice(0, 66))]),
  },
};
