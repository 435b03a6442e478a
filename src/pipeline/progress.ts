import { sumOf } from '../base/lists.ts';
import type { ChainState } from '../lake/chain-service.ts';
import { boundsOf, trackOf } from './checkpoint.ts';
import type { Readings } from './gauges.ts';
import type { Lane } from './lane.ts';
import { ceilingOf } from './step/convoys.ts';

export type Log = (level: 'info' | 'warn', message: string) => void;

export interface ChainProgress {
  chain: string;
  first: number;
  /** The last block that every sink has acknowledged. */
  delivered: number;
  /** Null until the node has answered. */
  head: number | null;
  /** The head or the last block wanted, less what sinks have asked to wait for; null until the node has answered. */
  target: number | null;
  /** Every sink has its last block. */
  finished: boolean;
  /** Every sink has acknowledged the very block that is the head, or its ceiling, and no repair is under way. */
  atHead: boolean;
  /** When the head last changed, in epoch milliseconds. */
  headMovedAt: number;
}

/** Something that keeps a pipeline from moving. */
export interface Trouble {
  cause: string;
  hint?: string | undefined;
  /** It clears by itself in the end, as a spent quota does. */
  patient: boolean;
}

export interface Progress {
  /** Empty until the sinks are open and the endpoints have answered. */
  chains: ChainProgress[];
  /** Rows since this start, over all sinks: committed to the outbox, written, and retracted. */
  received: number;
  rows: number;
  deletes: number;
  /** Entries that some sink has yet to acknowledge. */
  pending: number;
  /** Rows have got through to every sink since this start, or there are none to send. */
  flowing: boolean;
  troubles: Trouble[];
  /** Absent until the pipeline has reported. */
  readings?: Readings;
}

/** A rate is an average over this long. */
export const RATE_WINDOW_MS = 20_000;

export const NO_PROGRESS: Progress = {
  chains: [],
  received: 0,
  rows: 0,
  deletes: 0,
  pending: 0,
  flowing: false,
  troubles: [],
};

function laneProgress(lane: Lane, chain: string, state: ChainState | null) {
  const { checkpoint, acked, pending, confirmations, holding } = lane;
  const bounds = boundsOf(checkpoint, chain);
  if (!bounds) return [];
  const { number: read, hash } = trackOf(checkpoint, chain).position;
  const sent = acked?.checkpoint.tracks.find((track) => track.chain === chain)?.position.number ?? bounds.first - 1;
  const isEmpty = pending.length === 0;
  const delivered = isEmpty ? read : Math.min(read, sent);
  const ceiling = state ? ceilingOf(lane, state) : Number.POSITIVE_INFINITY;
  const atHead = isEmpty && (confirmations ? read >= ceiling : hash === state?.head.hash);
  // Rows that a sink has asked to wait for are not late.
  return { ...bounds, atHead, delivered, lag: Math.max(0, ceiling - (holding ? read : delivered)) };
}

export function chainProgress(
  all: readonly Lane[],
  { chain, view: state, rebuilding }: { chain: string; view: ChainState | null; rebuilding: boolean },
): ChainProgress {
  const lanes = all.flatMap((lane) => laneProgress(lane, chain, state));
  const unfinished = lanes.filter(({ delivered, last }) => delivered < last);
  const last = Math.max(...lanes.map((lane) => lane.last));
  const delivered = unfinished.length > 0 ? Math.min(...unfinished.map((lane) => lane.delivered)) : last;
  return {
    chain,
    first: Math.min(...lanes.map(({ first }) => first)),
    delivered,
    head: state?.head.number ?? null,
    target: state && Math.min(state.head.number, last, delivered + Math.max(0, ...unfinished.map(({ lag }) => lag))),
    finished: unfinished.length === 0,
    atHead: !rebuilding && lanes.every(({ atHead }) => atHead),
    headMovedAt: state?.movedAt ?? 0,
  };
}

export interface Sample {
  at: number;
  progress: Progress;
}

/** Each of `couriers` carries the lane at its place. */
export function deliveryProgress(
  chains: ChainProgress[],
  lanes: readonly Lane[],
  couriers: readonly { written: Record<'entries' | 'rows' | 'deletes', number> }[],
): Omit<Progress, 'received' | 'troubles'> {
  const isIdle = chains.every(({ delivered, target }) => target !== null && delivered >= target);
  const hasWritten = couriers.map(({ written }, index) => written.entries > 0 || !!lanes[index]?.holding);
  const noneWaits = lanes.every(({ pending }, index) => hasWritten[index] || pending.length === 0);
  return {
    chains,
    flowing: chains.length > 0 && noneWaits && (isIdle || hasWritten.includes(true)),
    rows: sumOf(couriers, ({ written }) => written.rows),
    deletes: sumOf(couriers, ({ written }) => written.deletes),
    pending: Math.max(0, ...lanes.map(({ pending }) => pending.length)),
  };
}

export const notAnswering = (sink: string): Trouble => ({
  cause: `Sink ${sink} is not answering.`,
  hint: 'Look for a lock on its table, or an overloaded server.',
  patient: false,
});
