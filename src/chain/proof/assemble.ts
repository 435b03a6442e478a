import { sumOf } from '../../base/lists.ts';
import { parseResult } from '../endpoints/reply.ts';
import { type Header, lower, type Raw } from '../headers.ts';
import { syntheticIn } from './chain-rules.ts';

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

/** What a node has said of one block. It is plain data, so that it can go to another thread. */
export interface Body {
  chainId: number;
  header: Header;
  /** A list, or the bytes of its JSON. */
  receipts: unknown;
  /** The block's `eth_getLogs`, on a chain where that has logs which no receipt has. */
  allLogs?: unknown;
  checksBloom?: boolean;
  /** The chain's receipts root has been seen to verify. */
  isProvable?: boolean;
}

export const transactionHashes = (header: Header): string[] =>
  header.raw.transactions.map((item) => lower(typeof item === 'string' ? item : (item as Raw | null)?.hash));

export const unparsedIn = (bodies: readonly Body[]): Uint8Array[] =>
  bodies.flatMap(({ receipts, header }) => [receipts, header.unparsed].filter((reply) => reply instanceof Uint8Array));

export const bytesIn = (bodies: readonly Body[]): number => sumOf(unparsedIn(bodies), ({ length }) => length);

export const NO_JSON = 'a reply is not JSON';

function listOf(reply: unknown): Raw[] | string {
  const list = reply instanceof Uint8Array ? parseResult(reply) : (reply ?? []);
  if (list === undefined) return NO_JSON;
  return Array.isArray(list) ? list.filter((item) => item !== null) : 'a reply is not a list';
}

function numberRepeats(logs: readonly Log[]): void {
  const seen = new Map<number, number>();
  for (const log of logs) {
    const index = Number(log.logIndex);
    const earlier = seen.get(index) ?? 0;
    if (earlier > 0 || 'repeat' in log) log.repeat = earlier;
    seen.set(index, earlier + 1);
  }
}

/** The structural checks, which hold on every chain. Answers what is wrong, or else the receipts put in order. */
export function assemble({ header, chainId, ...body }: Body): Execution | string {
  if (header.unparsed) {
    const transactions = (parseResult(header.unparsed) as Raw | undefined)?.transactions;
    if (!Array.isArray(transactions)) return NO_JSON;
    header.raw.transactions = transactions;
  }
  const synthetic = syntheticIn(chainId, header);
  const [list, allLogs] = [listOf(body.receipts), listOf(body.allLogs)];
  if (typeof list === 'string') return list;
  if (typeof allLogs === 'string') return allLogs;
  if (!list.every((receipt) => Array.isArray(receipt.logs))) return 'a receipt has no list of logs';
  const sorted = (list as Receipt[]).sort((a, b) => Number(a.transactionIndex) - Number(b.transactionIndex));
  const receipts = new Map(sorted.map((receipt) => [lower(receipt.transactionHash), receipt]));
  if (receipts.size !== list.length) return 'a receipt appears twice';
  const lacking = transactionHashes(header).find((hash) => !receipts.has(hash) && hash !== synthetic);
  if (lacking) return `there is no receipt for transaction ${lacking}`;

  const logs: Log[] = [];
  for (const receipt of sorted) for (const log of receipt.logs) logs.push(log);
  for (const log of allLogs) if (!receipts.has(lower(log.transactionHash))) logs.push(log as Log);
  const isOwn = (item: Raw | null): boolean =>
    (item?.blockHash === header.hash || lower(item?.blockHash) === header.hash) && item?.removed !== true;
  if (!sorted.every(isOwn) || !logs.every(isOwn)) return `a receipt or log is not from block ${header.hash}`;
  const isText = (value: unknown): boolean => typeof value === 'string';
  if (!logs.every(({ address, topics }) => isText(address) && Array.isArray(topics) && topics.every(isText))) {
    return 'a log lacks its address or its topics';
  }
  numberRepeats(logs);
  return { receipts, logs };
}
