import { sumOf } from '../../base/lists.ts';
import { count, duration, plural, size } from '../../base/units.ts';
import { fetchHeader } from '../../chain/headers.ts';
import { pollIntervalMs } from '../../chain/heads.ts';
import { matchesNothing } from '../../chain/log-filter.ts';
import { holdingsOf } from '../../lake/contents.ts';
import type { LocalChain } from '../../lake/local-chain.ts';
import { blocksWithin } from '../../lake/ranges.ts';
import { isEnough, routeOf } from '../../lake/route.ts';
import { type Need, serves } from '../../lake/segment.ts';
import { needOf, widestOf } from '../../pipeline/step/convoys.ts';
import type { PlannedSource } from '../../transforms/plan.ts';

/** A rough cost of one chain's part of a pipeline. */
export interface Estimate {
  chain: string;
  /** Blocks to go through, and those of them that the lake lacks. */
  blocks: number;
  blocks_to_fetch: number;
  calls: number;
  seconds: number;
  disk_bytes: number;
  /** For following the head; 0 if every source has an end. */
  calls_a_month: number;
  remote: boolean;
}

/** A source, and the first block that it has yet to give. */
export type Stretch = PlannedSource & { next: number };

/** A backfill of more calls than this, to an endpoint that may charge for them, needs a yes. */
export const CALLS_WITHOUT_ASKING = 1_000_000;

/** `eth_getLogs` and three headers. No range takes more calls for each block than this. */
export const CALLS_A_RANGE = 4;
/** Under a low cap on blocks, queries share their headers. */
const CALLS_A_NARROW_QUERY = 1.5;
/** Most providers allow no wider range. */
const RANGE_ASSUMED_MAX = 10_000;
const ASSUMED = { rowsASecond: 100_000, callsAtOnce: 8, rowsARange: 40_000, bytesARow: 100 };
const MONTH_MS = 30 * 86_400_000;
const PACE_BLOCKS = 100;

const IS_LOCAL =
  /^(localhost|127(\.\d+){3}|\[::1\]|10(\.\d+){3}|192\.168(\.\d+){2}|172\.(1[6-9]|2\d|3[01])(\.\d+){2})$/;

export const isRemote = (endpoints: readonly string[]): boolean =>
  endpoints.some((url) => url.startsWith('http') && !IS_LOCAL.test(new URL(url).hostname));

/** For each block: itself, its receipts, and its traces. */
export const wholeBlockCalls = (tables: readonly string[]): number =>
  Math.min(2, tables.length) + Number(tables.includes('traces'));

/** How many blocks of a range the lake lacks for a need. */
async function lacking(chain: LocalChain, need: Need, from: number, to: number): Promise<number> {
  const held = (await holdingsOf(await chain.lake()))
    .filter((holding) => serves(holding, need))
    .flatMap(({ segments }) => segments.filter((segment) => isEnough(segment, chain.node.settings)));
  return Math.max(0, to - from + 1) - blocksWithin(held, { from, to });
}

/** The time between blocks and the time of a call, from two headers. */
async function paceOf(chain: LocalChain): Promise<{ blockMs: number; callMs: number }> {
  const { head } = await chain.state('recent');
  const back = Math.min(PACE_BLOCKS, head.number);
  const started = performance.now();
  const earlier = await chain.node.using((endpoint) => fetchHeader(endpoint, head.number - back));
  const measured = back > 0 ? ((head.timestamp - earlier.timestamp) * 1000) / back : 0;
  return { blockMs: measured || (chain.node.profile.blockTimeMs ?? 1000), callMs: performance.now() - started };
}

/** Estimates from one small range in the middle of the backfill, which stays in the lake. */
export async function estimateChain(chain: LocalChain, all: readonly Stretch[]): Promise<Estimate> {
  const { head, final } = await chain.state('recent');
  const stretches = all.filter(({ logFilter }) => !matchesNothing(logFilter));
  const needs = widestOf(stretches.map(needOf));
  const from = Math.min(head.number + 1, ...stretches.map(({ next }) => next));
  const to = Math.min(head.number, Math.max(-1, ...stretches.map(({ toBlock }) => toBlock ?? head.number)));
  const blocks = Math.max(0, to - from + 1);
  const toFetch = Math.max(0, ...(await Promise.all(needs.map((need) => lacking(chain, need, from, to)))));
  const { blockMs, callMs } = await paceOf(chain);

  let rowsABlock = 0;
  if (blocks > 0) {
    const middle = Math.floor((from + to) / 2);
    const planned = await chain.plan(needs, middle, to, ASSUMED.rowsARange / 10);
    const slice = await chain.load(needs, middle, planned.to, ASSUMED.rowsARange / 10);
    rowsABlock = slice.rows / (slice.to - slice.from + 1);
  }
  const callsABlock = (wholeBlocks: boolean): number => {
    const { ranged, tables } = routeOf(needs, wholeBlocks);
    const range = Math.min(RANGE_ASSUMED_MAX, Math.max(1, ASSUMED.rowsARange / rowsABlock));
    const narrowQueries = CALLS_A_NARROW_QUERY / chain.node.current.logLimits.blocks;
    return wholeBlockCalls(tables) + ranged.length * Math.max(CALLS_A_RANGE / range, narrowQueries);
  };
  const recent = Math.min(toFetch, Math.max(0, to - final));
  const { verify, headIntervalMs } = chain.node.settings;
  const atHead = routeOf(needs, headIntervalMs === null);
  const calls = Math.ceil(
    (toFetch - recent) * callsABlock(verify === 'full') + recent * callsABlock(headIntervalMs === null),
  );
  const polls = MONTH_MS / (headIntervalMs ?? pollIntervalMs(blockMs));
  const follows = stretches.some(({ toBlock }) => toBlock === null);
  return {
    chain: chain.node.profile.name,
    blocks,
    blocks_to_fetch: toFetch,
    calls,
    seconds: Math.ceil(
      Math.max((blocks * rowsABlock) / ASSUMED.rowsASecond, (calls * callMs) / 1000 / ASSUMED.callsAtOnce),
    ),
    disk_bytes: Math.round(toFetch * rowsABlock * ASSUMED.bytesARow),
    // A poll brings the new block's header, so only its receipts or transactions are extra.
    calls_a_month: follows
      ? Math.round(
          polls * (1 + atHead.ranged.length * CALLS_A_RANGE) +
            (MONTH_MS / blockMs) * Math.max(0, atHead.tables.length - 1),
        )
      : 0,
    remote: isRemote(chain.node.endpoints.map(({ label }) => label)),
  };
}

export function describeEstimate({
  chain,
  blocks,
  blocks_to_fetch,
  calls,
  seconds,
  disk_bytes,
  calls_a_month,
}: Estimate): string {
  const inLake = blocks_to_fetch < blocks ? `, ${count(blocks - blocks_to_fetch)} of them in the lake` : '';
  const backfill =
    blocks > 0
      ? `a backfill of ${plural(blocks, 'block')}${inLake}: about ${plural(calls, 'RPC call')}, ${duration(seconds * 1000)} and ${size(disk_bytes)} of disk`
      : 'nothing to backfill';
  return `${chain}: ${backfill}${calls_a_month > 0 ? `; then up to ${count(calls_a_month)} calls a month to follow the head` : ''}.`;
}

/** The question to ask first, if there is one. */
export function questionAbout(estimates: readonly Estimate[]): string | null {
  const calls = sumOf(
    estimates.filter(({ remote }) => remote),
    (estimate) => estimate.calls,
  );
  return calls > CALLS_WITHOUT_ASKING
    ? `The backfill takes about ${count(calls)} calls to a remote endpoint, which may charge for them.`
    : null;
}
