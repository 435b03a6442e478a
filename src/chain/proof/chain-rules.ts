import type { Link } from '../headers.ts';
import type { Check, Finding } from './finding.ts';
import { hexOf, keccak } from './keccak.ts';

/** One way in which some chains depart from Ethereum's rules. */
export interface Exception {
  /** It completes "because". */
  reason: string;
  chainIds: readonly number[];
  /** Only the blocks below this one. */
  before?: number;
  /** The checks that such a block may fail. */
  waives?: readonly Check[];
  /** Only a failure that shows this. */
  sign?: Finding['sign'];
  /** In every so many blocks, `eth_getLogs` may have logs that no receipt has. */
  strayLogsEvery?: number;
  /** The hash of a transaction that a block may list, and that is in neither root and may have no receipt. */
  synthetic?: (block: Link) => string;
}

/**
 * Chains that are known to follow Ethereum's rules, but for their exceptions: Ethereum, OP Mainnet, Base, Arbitrum One
 * and Polygon, each with its test networks, then Mode and Degen. Any other chain's rules are learned.
 */
export const PROVABLE_IDS: readonly number[] = [
  ...[1, 3, 5, 17000, 560048, 11155111],
  ...[10, 420, 11155420],
  ...[8453, 84531, 84532],
  ...[42161, 421614],
  ...[137, 80002],
  ...[34443, 666666666],
];

function stateSyncHash({ number, hash }: Link): string {
  const place = Buffer.from(number.toString(16).padStart(16, '0') + hash.slice(2), 'hex');
  return hexOf(keccak(Buffer.concat([Buffer.from('matic-bor-receipt-'), place])));
}

const EXCEPTIONS: readonly Exception[] = [
  {
    reason: 'this node has not kept the state roots that receipts held before Byzantium',
    chainIds: [1],
    before: 4_370_000,
    waives: ['receipts root'],
    sign: 'no state roots',
  },
  {
    reason: 'blocks before Nitro have other roots',
    chainIds: [42161],
    before: 22_207_817,
    waives: ['header hash', 'receipts root', 'transactions root', 'transaction hashes', 'transaction fields', 'bloom'],
  },
  {
    reason: 'blocks before the merge were sealed by AuRa',
    chainIds: [100],
    before: 25_349_537,
    waives: ['header hash'],
  },
  {
    reason: 'blocks before the move to the OP Stack have other headers and receipts',
    chainIds: [42220],
    before: 31_056_500,
    waives: ['header hash', 'receipts root', 'receipt list', 'transactions root', 'transaction hashes', 'bloom'],
  },
  {
    reason: "its receipts and its own transactions are hashed in another form than Ethereum's",
    chainIds: [8217, 1001],
    waives: ['header hash', 'receipts root', 'transactions root', 'transaction hashes', 'transaction fields', 'bloom'],
  },
  {
    reason: 'state-sync logs are outside the roots and the bloom',
    chainIds: [137, 80002],
    waives: ['bloom'],
    strayLogsEvery: 16,
    synthetic: stateSyncHash,
  },
  { reason: 'system logs have no transaction', chainIds: [324, 300], waives: ['bloom'], strayLogsEvery: 1 },
  {
    reason: 'system transactions are hidden from the block',
    chainIds: [999],
    waives: ['receipt list', 'log indexes', 'transaction fields', 'bloom'],
    strayLogsEvery: 1,
  },
  {
    reason: 'indexes count synthetic transactions and logs',
    chainIds: [1329, 1328],
    waives: ['receipt list', 'log indexes', 'transaction fields', 'bloom'],
  },
  { reason: 'log indexes restart in each transaction', chainIds: [747, 545, 100009], waives: ['log indexes'] },
  { reason: 'blooms can be empty or stale', chainIds: [314, 143, 10143], waives: ['bloom'] },
];

export const exceptionsAt = (chainId: number, block: number): Exception[] =>
  EXCEPTIONS.filter(({ chainIds, before = Number.POSITIVE_INFINITY }) => chainIds.includes(chainId) && block < before);

export const syntheticIn = (chainId: number, block: Link): string =>
  exceptionsAt(chainId, block.number)
    .find(({ synthetic }) => synthetic)
    ?.synthetic?.(block) ?? 'none';
