import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { TRANSFER_TOPIC } from '../../demo/token.js';

/** The recorded blocks under a folder, each `{ name, chainId, block, receipts }`. */
export function readRecordings(reference, folder) {
  const files = readdirSync(join(reference, folder), { recursive: true }).filter((file) => file.endsWith('.json.gz'));
  return files.sort().map((file) => {
    const { chainId, block, receipts } = JSON.parse(gunzipSync(readFileSync(join(reference, folder, file))));
    return { name: `${folder}/${file.replace('.json.gz', '')}`, chainId, block, receipts };
  });
}

function answer({ chainId, block, receipts }, { method, params }, number) {
  const isAsked = ['latest', 'finalized'].includes(params?.[0]) || Number(params?.[0]) === number;
  if (method === 'eth_chainId') return { result: `0x${Number(chainId).toString(16)}` };
  if (method === 'eth_getBlockReceipts') return { result: isAsked ? receipts : null };
  if (method !== 'eth_getBlockByNumber') return { error: { code: -32601, message: 'Method not found' } };
  const transactions = params[1] ? block.transactions : block.transactions.map(({ hash }) => hash);
  return { result: isAsked ? { ...block, transactions } : null };
}

/** Answers a request, or a batch, as a node would that has one recording and no other block. */
export function answerFrom(recording, request, number = Number(recording.block.number)) {
  const reply = (call) => ({ jsonrpc: '2.0', id: call.id, ...answer(recording, call, number) });
  return Array.isArray(request) ? request.map(reply) : reply(request);
}

/** At the path `/N`, a node that has recording N and no other block. */
export async function serveRecordings(recordings) {
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    response.end(JSON.stringify(answerFrom(recordings[request.url.slice(1)], await json(request))));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    urlOf: (index) => `http://127.0.0.1:${server.address().port}/${index}`,
    close: () => server.close().closeAllConnections(),
  };
}

const text = (value) => value?.toLowerCase() ?? null;
const whole = (value) => (value == null ? null : String(BigInt(value)));
const double = (value) => (value == null ? null : String(Number(value)));

const blockRow = (block) => ({
  id: `block_${block.hash}`,
  number: whole(block.number),
  hash: block.hash,
  parent_hash: block.parentHash,
  nonce: text(block.nonce),
  sha3_uncles: text(block.sha3Uncles),
  logs_bloom: text(block.logsBloom),
  transactions_root: text(block.transactionsRoot),
  state_root: text(block.stateRoot),
  receipts_root: text(block.receiptsRoot),
  miner: text(block.miner),
  difficulty: double(block.difficulty),
  total_difficulty: double(block.totalDifficulty),
  size: whole(block.size),
  extra_data: text(block.extraData),
  gas_limit: whole(block.gasLimit),
  gas_used: whole(block.gasUsed),
  timestamp: whole(block.timestamp),
  transaction_count: whole(block.transactions.length),
  base_fee_per_gas: whole(block.baseFeePerGas),
  withdrawals_root: text(block.withdrawalsRoot),
});

const transactionRow = (transaction, receipt) => ({
  id: `transaction_${transaction.hash}`,
  hash: transaction.hash,
  nonce: whole(transaction.nonce),
  transaction_index: whole(transaction.transactionIndex),
  from_address: text(transaction.from),
  to_address: text(transaction.to),
  value: whole(transaction.value),
  gas: whole(transaction.gas),
  gas_price: whole(transaction.gasPrice),
  input: text(transaction.input),
  max_fee_per_gas: whole(transaction.maxFeePerGas),
  max_priority_fee_per_gas: whole(transaction.maxPriorityFeePerGas),
  transaction_type: whole(transaction.type ?? receipt.type),
  receipt_cumulative_gas_used: whole(receipt.cumulativeGasUsed),
  receipt_gas_used: whole(receipt.gasUsed),
  receipt_contract_address: text(receipt.contractAddress),
  receipt_status: whole(receipt.status),
  receipt_effective_gas_price: whole(receipt.effectiveGasPrice ?? transaction.gasPrice),
  receipt_root_hash: receipt.root === '0x' ? null : text(receipt.root),
  receipt_l1_fee: whole(receipt.l1Fee),
  receipt_l1_gas_used: whole(receipt.l1GasUsed),
  receipt_l1_gas_price: whole(receipt.l1GasPrice),
  receipt_l1_fee_scalar: double(receipt.l1FeeScalar),
  receipt_l1_blob_base_fee: whole(receipt.l1BlobBaseFee),
  receipt_l1_blob_base_fee_scalar: whole(receipt.l1BlobBaseFeeScalar),
  blob_versioned_hashes: transaction.blobVersionedHashes ? JSON.stringify(transaction.blobVersionedHashes) : null,
  max_fee_per_blob_gas: whole(transaction.maxFeePerBlobGas),
  // Optimism had it on the transaction, before Bedrock.
  receipt_l1_block_number: whole(receipt.l1BlockNumber ?? transaction.l1BlockNumber),
  receipt_l1_base_fee_scalar: whole(receipt.l1BaseFeeScalar),
  gateway_fee: whole(transaction.gatewayFee),
  fee_currency: text(transaction.feeCurrency),
  gateway_fee_recipient: text(transaction.gatewayFeeRecipient),
});

/** What each dataset should make of a recording, with every value as text. It shares no code with the program. */
export function rowsOf({ block, receipts }) {
  const inBlock = {
    block_number: whole(block.number),
    block_hash: block.hash,
    block_timestamp: whole(block.timestamp),
  };
  const receiptOf = new Map(receipts.map((receipt) => [receipt.transactionHash, receipt]));
  const rows = {
    raw_blocks: [blockRow(block)],
    receipt_transactions: block.transactions.map((item) => ({
      ...transactionRow(item, receiptOf.get(item.hash)),
      ...inBlock,
    })),
    raw_logs: [],
    erc20_transfers: [],
  };
  const repeats = new Map();
  for (const { logIndex, transactionHash, transactionIndex, address, data, topics } of receipts.flatMap(
    ({ logs }) => logs,
  )) {
    const repeat = repeats.get(logIndex) ?? 0;
    repeats.set(logIndex, repeat + 1);
    const common = {
      id: `log_${block.hash}_${whole(logIndex)}${repeat > 0 ? `_r${repeat}` : ''}`,
      ...inBlock,
      transaction_hash: transactionHash,
      transaction_index: whole(transactionIndex),
      log_index: whole(logIndex),
      address: text(address),
    };
    rows.raw_logs.push({ ...common, data, topics: topics.join(',') });
    if (topics[0] !== TRANSFER_TOPIC || topics.length !== 3 || data.length !== 66) continue;
    const [, sender, recipient] = topics.map((topic) => `0x${topic.slice(-40)}`);
    rows.erc20_transfers.push({ ...common, sender, recipient, amount: whole(data) });
  }
  return rows;
}
