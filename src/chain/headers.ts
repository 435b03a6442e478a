import { numbersFrom } from '../base/lists.ts';
import type { Endpoint } from './endpoints/endpoint.ts';
import { parseResult } from './endpoints/reply.ts';
import { outlineOf } from './proof/outline.ts';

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
  /** A null round: a height that has no block. Its hash and time are those of the last block before it. */
  isNull?: true;
  /** The JSON of the whole block, while `raw` has only the hashes of its transactions. */
  unparsed?: Uint8Array;
}

export const toHex = (number: number): string => `0x${number.toString(16)}`;

export const lower = (value: unknown): string => String(value).toLowerCase();

export const linkOf = ({ number, hash }: Link): Link => ({ number, hash });

export const parentOf = (header: Header): Link => ({ number: header.number - 1, hash: header.parentHash });

const HASH = /^0x[0-9a-f]{64}$/;
/** How many heights in a row may have no block: where the node says so, and where it only answers null. */
const NULL_ROUNDS_MAX = { stated: 2048, guessed: 64 };

const isAbsent = (reply: unknown): boolean => reply === null || reply === 'null round';

function toHeader(endpoint: Endpoint, asked: number | string, reply: unknown): Header {
  if (isAbsent(reply)) throw endpoint.fault('refused', `block ${asked}`, 'the node does not have it');
  const outline = reply instanceof Uint8Array && outlineOf(reply);
  const raw = (reply instanceof Uint8Array ? parseResult(outline || reply) : reply) as Header['raw'] | undefined;
  endpoint.learned.needsParsing ||= raw === undefined;
  if (raw === undefined) throw endpoint.fault('garbled', `block ${asked}`, 'the reply is not JSON');
  const header = {
    number: Number(raw.number ?? Number.NaN),
    hash: lower(raw.hash),
    parentHash: lower(raw.parentHash),
    timestamp: Number(raw.timestamp ?? Number.NaN),
    raw,
    ...(outline && { unparsed: reply as Uint8Array }),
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

const askForBlocks = (endpoint: Endpoint, numbers: readonly number[], full = false): Promise<unknown[]> =>
  endpoint[full ? 'callEachUnparsed' : 'callEach'](
    'eth_getBlockByNumber',
    numbers.map((number) => [toHex(number), full]),
  );

/** The first block that there is at some heights. Most often that is the first height, so few are asked for at first. */
async function firstAmong(endpoint: Endpoint, numbers: readonly number[]): Promise<Header | undefined> {
  for (let start = 0; start < numbers.length; start = 2 * start + 1) {
    const asked = numbers.slice(start, 2 * start + 1);
    const replies = await askForBlocks(endpoint, asked);
    const index = replies.findIndex((reply) => !isAbsent(reply));
    if (index >= 0) return toHeader(endpoint, asked[index] as number, replies[index]);
  }
  return undefined;
}

/** The blocks on either side of a height, if they link across it. Otherwise the node merely lacks a block. */
async function linkAcross(endpoint: Endpoint, number: number, reach: number): Promise<[Header, Header] | undefined> {
  const head = (await fetchHeader(endpoint, 'latest')).number;
  const after = await firstAmong(endpoint, numbersFrom(number + 1, Math.min(head, number + reach)));
  const before = after && (await firstAmong(endpoint, numbersFrom(Math.max(0, number - reach), number - 1).reverse()));
  return before && after.parentHash === before.hash ? [before, after] : undefined;
}

/** The canonical blocks at these heights, with their transactions as hashes or, if `full`, whole but as a rule unparsed. */
export async function fetchHeaders(endpoint: Endpoint, numbers: readonly number[], full = false): Promise<Header[]> {
  const replies = await askForBlocks(endpoint, numbers, full);
  const headers: Header[] = [];
  let gap: [Header, Header] | undefined;
  for (const [index, number] of numbers.entries()) {
    const reply = replies[index];
    if (isAbsent(reply) && !(gap && gap[0].number < number && number < gap[1].number)) {
      gap = await linkAcross(endpoint, number, reply ? NULL_ROUNDS_MAX.stated : NULL_ROUNDS_MAX.guessed);
    }
    if (isAbsent(reply) && gap) {
      const { hash, timestamp } = gap[0];
      headers.push({ number, hash, parentHash: hash, timestamp, raw: { transactions: [] }, isNull: true });
    } else headers.push(toHeader(endpoint, number, reply));
  }
  return headers;
}

export async function fetchHeader(endpoint: Endpoint, block: number | 'latest' | 'finalized'): Promise<Header> {
  if (typeof block === 'number') return (await fetchHeaders(endpoint, [block]))[0] as Header;
  return toHeader(endpoint, block, await endpoint.call('eth_getBlockByNumber', [block, false]));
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
