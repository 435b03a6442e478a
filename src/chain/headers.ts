import type { Endpoint } from './endpoint.ts';

/** A block's identity. Blocks with the same link have the same history. */
export interface Link {
  number: number;
  hash: string;
}

/** An object as a node sent it. */
export type Raw = Record<string, unknown>;

export interface Header extends Link {
  parentHash: string;
  timestamp: number;
  raw: Raw & { transactions: unknown[] };
}

export const toHex = (number: number): string => `0x${number.toString(16)}`;

export const lower = (value: unknown): string => String(value).toLowerCase();

export const linkOf = ({ number, hash }: Link): Link => ({ number, hash });

export const parentOf = (header: Header): Link => ({ number: header.number - 1, hash: header.parentHash });

const HASH = /^0x[0-9a-f]{64}$/;

function toHeader(endpoint: Endpoint, asked: number | string, reply: unknown): Header {
  if (reply === null) throw endpoint.fault('refused', `block ${asked}`, 'the node does not have it');
  const raw = reply as Header['raw'];
  const header = {
    number: Number(raw.number ?? Number.NaN),
    hash: lower(raw.hash),
    parentHash: lower(raw.parentHash),
    timestamp: Number(raw.timestamp ?? Number.NaN),
    raw,
  };
  const fits =
    (typeof asked === 'number' ? header.number === asked : Number.isSafeInteger(header.number)) &&
    HASH.test(header.hash) &&
    HASH.test(header.parentHash) &&
    Number.isSafeInteger(header.timestamp) &&
    Array.isArray(raw.transactions);
  if (!fits) throw endpoint.fault('refused', `block ${asked}`, 'the reply is not that block, or lacks part of it');
  return header;
}

/** The canonical blocks at these heights, with their transactions as hashes or, if `full`, whole. */
export async function fetchHeaders(endpoint: Endpoint, numbers: readonly number[], full = false): Promise<Header[]> {
  const replies = await endpoint.callEach(
    'eth_getBlockByNumber',
    numbers.map((number) => [toHex(number), full]),
  );
  return numbers.map((number, index) => toHeader(endpoint, number, replies[index]));
}

export async function fetchHeader(endpoint: Endpoint, block: number | 'latest' | 'finalized'): Promise<Header> {
  const reply = await endpoint.call('eth_getBlockByNumber', [typeof block === 'number' ? toHex(block) : block, false]);
  return toHeader(endpoint, block, reply);
}

/** For each link, whether the canonical chain holds it now. */
export async function areCanonical(endpoint: Endpoint, links: readonly Link[]): Promise<boolean[]> {
  // What comes before the first block cannot be asked for, nor replaced.
  const numbers = [...new Set(links.map(({ number }) => number))].filter((number) => number >= 0);
  const hashes = new Map((await fetchHeaders(endpoint, numbers)).map(({ number, hash }) => [number, hash]));
  return links.map(({ number, hash }) => number < 0 || hashes.get(number) === hash);
}

/** The lowest block at or after a time; one past the head if there is none yet. */
export async function firstBlockAt(endpoint: Endpoint, seconds: number, head: number): Promise<number> {
  let [low, high] = [0, head + 1];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if ((await fetchHeader(endpoint, middle)).timestamp >= seconds) high = middle;
    else low = middle + 1;
  }
  return low;
}
