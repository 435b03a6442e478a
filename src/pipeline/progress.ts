import type { ChainState } from '../lake/chain-service.ts';
import { boundsOf, trackOf } from './checkpoint.ts';
import type { Lane } from './lane.ts';

export type Log = (level: 'info' | 'warn', message: string) => void;

export interface ChainProgress {
  chain: string;
  first: number;
  /** The last block that every sink has acknowledged. */
  delivered: number;
  /** The head, or the last block wanted if that is lower; null until the node has answered. */
  target: number | null;
  /** Every sink has its last block. */
  finished: boolean;
  /** Every sink has acknowledged the very block that is the head, and no repair is under way. */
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
}

export const NO_PROGRESS: Progress = {
  chains: [],
  received: 0,
  rows: 0,
  deletes: 0,
  pending: 0,
  flowing: false,
  troubles: [],
};

function laneProgress({ checkpoint, acked, pending }: Lane, chain: string, state: ChainState | null) {
  const bounds = boundsOf(checkpoint, chain);
  if (!bounds) return [];
  const { number: read, hash } = trackOf(checkpoint, chain).position;
  const sent = acked?.checkpoint.tracks.find((track) => track.chain === chain)?.position.number ?? bounds.first - 1;
  const isEmpty = pending.length === 0;
  return { ...bounds, atHead: isEmpty && hash === state?.head.hash, delivered: isEmpty ? read : Math.min(read, sent) };
}

export function chainProgress(
  all: readonly Lane[],
  { chain, view: state, rebuilding }: { chain: string; view: ChainState | null; rebuilding: boolean },
): ChainProgress {
  const lanes = all.flatMap((lane) => laneProgress(lane, chain, state));
  const unfinished = lanes.filter(({ delivered, last }) => delivered < last);
  const last = Math.max(...lanes.map((lane) => lane.last));
  return {
    chain,
    first: Math.min(...lanes.map(({ first }) => first)),
    delivered: unfinished.length > 0 ? Math.min(...unfinished.map(({ delivered }) => delivered)) : last,
    target: state && Math.min(state.head.number, last),
    finished: unfinished.length === 0,
    atHead: !rebuilding && lanes.every(({ atHead }) => atHead),
    headMovedAt: state?.movedAt ?? 0,
  };
}
