import type { Errand } from '../chain/endpoints/choice.ts';
import type { Link } from '../chain/headers.ts';
import type { Asking } from './convert.ts';
import type { Need, Piece, Segment } from './segment.ts';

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
  /** At most this many, in all the pieces. Wide rows count as several. */
  rows: number;
  /** The lake's revision before it was read. */
  revision: number;
  /** How the chain's blocks have fallen short of proof so far, in sentences for the user. */
  caveats: string[];
  premade?: Premade;
}

/** Queries of a pipeline that need nothing but a slice's pieces, and so can be run by whoever fetches those. */
export interface Recipe {
  pipeline: string;
  version: number;
  /** `key` stands for the very SQL. Each source reads the pieces of the need at some index. */
  queries: { key: string; sink: string; reads: { source: string; need: number }[] }[];
}

/** For the key of a recipe's query, the files among the pipeline's own that hold its rows. */
export type Premade = Record<string, string[]>;

/** The next range to load. */
export interface Planned {
  to: number;
  /** A guess. */
  rows: number;
  /** How many such ranges to keep under way, if that is not left to the reader of them. */
  ahead?: number;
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
  /** Where a slice of about so many rows should end. It asks nothing of the node. */
  plan(needs: readonly Need[], from: number, limit: number, rows: number): Promise<Planned>;
  /** The blocks from `from`, up to `to` or as far as the node will give at once. */
  load(needs: readonly Need[], from: number, to: number, rows: number, recipe?: Recipe): Promise<Slice>;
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

/** What the lake's upkeep asks of a chain besides. */
export interface Chain extends ChainService {
  /** Lends an endpoint to a fetch that goes past the lake. */
  fetching<T>(errand: Errand, work: (parts: Asking) => Promise<T>): Promise<T>;
  /** Stops serving what a reorg has taken of one segment, and answers whether there was any. */
  cutIfOrphaned(segment: Segment): Promise<boolean>;
}

const CHAIN_CALLS = [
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
