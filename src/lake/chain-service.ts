import type { Link } from '../chain/headers.ts';
import type { Need, Piece } from './segment.ts';

/** Where a chain stands. */
export interface ChainState {
  head: Link & { timestamp: number };
  /** The last block that the node calls final. Later blocks are always fetched whole. */
  final: number;
  /** Well below `final`. Undoing later blocks is kept quick; undoing these is slow, and still possible. */
  settled: number;
  /** When the head last changed, in epoch milliseconds. */
  movedAt: number;
  /** The highest head among all the endpoints that answer, once each has been asked. */
  highest: number | null;
}

/** Whole blocks of one fork, with all the data that was asked for in the lake. */
export interface Slice {
  from: number;
  to: number;
  /** Ascending, from the block before `from` up to `to`. Those between are there only near the head. */
  links: Link[];
  /** For each need, in the order asked. They may hold more than its filter lets through. */
  pieces: Piece[][];
  /** At most this many, in all the pieces. */
  rows: number;
  /** The lake's revision before it was read. */
  revision: number;
  /** How the chain's blocks have fallen short of proof so far, in sentences for the user. */
  caveats: string[];
}

/**
 * All that a pipeline asks of a chain. Any number of pipelines can share one, also from other processes, as
 * everything that passes is plain data.
 */
export interface ChainService {
  /** The chain id, once an endpoint has confirmed it. */
  identify(): Promise<number>;
  /** At most a moment old, or asked for anew. */
  state(age: 'recent' | 'fresh'): Promise<ChainState>;
  /** Resolves when the head is another, or has been asked for once more. */
  awaitHead(knownHash: string): Promise<void>;
  /** Where a slice of about so many rows should end, and a guess at its rows. It asks nothing of the node. */
  plan(needs: readonly Need[], from: number, limit: number, rows: number): Promise<{ to: number; rows: number }>;
  /** The blocks from `from`, up to `to` or as far as the node will give at once. */
  load(needs: readonly Need[], from: number, to: number, rows: number): Promise<Slice>;
  areCanonical(links: readonly Link[]): Promise<boolean[]>;
  /** The lowest block at or after a time in seconds; one past the head if there is none yet. */
  firstBlockAt(seconds: number): Promise<number>;
  /** Stops serving whatever a reorg has taken off the canonical chain. */
  dropOrphans(): Promise<void>;
  /** Stops serving the blocks that a rollback has taken. */
  dropAbove(block: number): Promise<void>;
  /** The endpoint in use is behind, so another should have a turn. */
  tryAnother(): Promise<void>;
}

export const CHAIN_CALLS = [
  'identify',
  'state',
  'awaitHead',
  'plan',
  'load',
  'areCanonical',
  'firstBlockAt',
  'dropOrphans',
  'dropAbove',
  'tryAnother',
] as const satisfies readonly (keyof ChainService)[];

export type ChainCall = (method: keyof ChainService, parameters: unknown[]) => Promise<unknown>;

/** A service whose every call goes through one function. */
export const routedService = (call: ChainCall): ChainService =>
  Object.fromEntries(CHAIN_CALLS.map((method) => [method, (...given: unknown[]) => call(method, given)])) as never;

export const callService = (
  service: ChainService,
  method: keyof ChainService,
  parameters: unknown[],
): Promise<unknown> => (service[method] as (...given: unknown[]) => Promise<unknown>)(...parameters);
