import { allFinished } from '../base/changes.ts';
import type { Endpoint } from './endpoint.ts';
import { isFault } from './faults.ts';
import { type Header, lower, type Raw, toHex } from './headers.ts';

export interface Receipt extends Raw {
  logs: Log[];
}

export interface Log extends Raw {
  address: string;
  topics: string[];
  /** How many earlier logs of the block have the same index; absent for none. */
  repeat?: number;
}

/** A block's receipts by transaction hash, and its logs in order. */
export interface Execution {
  receipts: Map<string, Receipt>;
  logs: Log[];
}

export const transactionHashes = (header: Header): string[] =>
  header.raw.transactions.map((item) => lower(typeof item === 'string' ? item : (item as Raw | null)?.hash));

/** A block without transactions can still hold a system's logs, and its bloom then shows it. */
const isBlank = ({ raw }: Header): boolean => raw.transactions.length === 0 && /^0x0+$/.test(String(raw.logsBloom));

async function askForReceipts(endpoint: Endpoint, headers: readonly Header[]): Promise<unknown[]> {
  if (!endpoint.lacks('eth_getBlockReceipts')) {
    try {
      const calls = headers.map(({ number }) => [toHex(number)]);
      return await endpoint.callEach('eth_getBlockReceipts', calls);
    } catch (error) {
      if (!isFault(error, 'unsupported') && !isFault(error, 'oversized')) throw error;
    }
  }
  const oneByOne = (header: Header): Promise<unknown[]> =>
    endpoint.callEach(
      'eth_getTransactionReceipt',
      transactionHashes(header).map((hash) => [hash]),
    );
  return allFinished(headers.map(oneByOne));
}

/** Answers what is wrong with a block's receipts, or else the receipts put in order. */
export function assemble(header: Header, reply: unknown): Execution | string {
  const hashes = transactionHashes(header);
  const list = (reply ?? []) as (Receipt | null)[];
  if (!Array.isArray(list) || !list.every((receipt) => Array.isArray(receipt?.logs))) {
    return 'a receipt is missing or has no list of logs';
  }
  const sorted = (list as Receipt[]).toSorted((a, b) => Number(a.transactionIndex) - Number(b.transactionIndex));
  const receipts = new Map(sorted.map((receipt) => [lower(receipt.transactionHash), receipt]));
  if (receipts.size !== list.length) return 'a receipt appears twice';
  const lacking = hashes.find((hash) => !receipts.has(hash));
  if (lacking) return `there is no receipt for transaction ${lacking}`;

  const logs = sorted.flatMap((receipt) => receipt.logs);
  const isOwn = (item: Raw | null): boolean =>
    (item?.blockHash === header.hash || lower(item?.blockHash) === header.hash) && item?.removed !== true;
  if (!sorted.every(isOwn) || !logs.every(isOwn)) return `a receipt or log is not from block ${header.hash}`;
  if (!logs.every(({ topics }) => Array.isArray(topics))) return 'a log has no list of topics';

  const seen = new Map<number, number>();
  for (const log of logs) {
    const index = Number(log.logIndex);
    const earlier = seen.get(index) ?? 0;
    if (earlier > 0) log.repeat = earlier;
    seen.set(index, earlier + 1);
  }
  return { receipts, logs };
}

/** One receipt for each transaction of each block, all from that very block. */
export async function fetchExecutions(endpoint: Endpoint, headers: readonly Header[]): Promise<Execution[]> {
  const asked = headers.filter((header) => !isBlank(header));
  const replies = await askForReceipts(endpoint, asked);
  const replyOf = new Map(asked.map((header, index) => [header, replies[index]]));
  return headers.map((header) => {
    const execution = assemble(header, replyOf.get(header));
    if (typeof execution === 'string') throw endpoint.fault('refused', `block ${header.number}`, execution);
    return execution;
  });
}
