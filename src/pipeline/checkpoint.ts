import { critical } from '../base/errors.ts';
import type { Link } from '../chain/headers.ts';

export const FORMAT = 1;

/** A block, with its hash where that is known. */
export interface Place {
  number: number;
  hash: string | null;
}

/** The blocks that one source gives a sink. */
export interface Selection {
  source: string;
  chain: string;
  /** Stands for the dataset and the filter. */
  digest: string;
  /** `start_at` as written, and the block that it was resolved to, once. */
  startAt: string;
  start: number;
  from: number;
  to: number | null;
  /** The same bounds before the transforms narrow them. */
  declared: { from: number; to: number | null };
}

/** Rows that a predecessor has left in the table. */
export interface Legacy {
  pipeline: string;
  isDeleted: boolean;
  /** That of the checkpoint at which the table had them. */
  stamp: number;
  /** Their last block, and the first that a reorg of it may have taken too. */
  tip: Link;
  from: number;
  /** The lane sends those blocks itself, and can retract them once it has. */
  isRedone: boolean;
}

/** How far one chain has been read for one sink. */
export interface Track {
  chain: string;
  chainId: number;
  /** The last block read. */
  position: Place;
  /**
   * While blocks are being read a second time: how far the earlier pass got, whether the outbox has a record of it,
   * and whether rows of it that are not made again get retracted.
   */
  earlier: (Place & { recorded: boolean; replaced: boolean }) | null;
  /** The last block whose rows were sent with no record left to retract them by. */
  unrecordedThrough: number | null;
  /** Set between the entries of a retraction. One that has begun is finished, whatever the chain does meanwhile. */
  retractingTo?: Place | undefined;
  /** The last block that was final when it was read. */
  final: number;
  /** Up to here, what makes a reorg quick to undo has been let go. */
  settled: number;
  /** The last block that the chain had before the sink began. Later ones are live. */
  backfillThrough?: number;
  /** Each is watched until the lane has redone its blocks, or they are final. */
  legacies?: Legacy[] | undefined;
}

/** All that a sink's rows are the result of. A sink that can stores it with them. */
export interface Checkpoint {
  format: typeof FORMAT;
  epoch: number;
  /** The version of the last entry. */
  stamp: number;
  /** When the last order that it has carried out was given. */
  orderedAt: number;
  /** Stands for the sink's table, if it has one. */
  table: string | null;
  /** Of that table, where the sink stores no position in it. */
  incarnation?: string | undefined;
  key: string[];
  keyed: boolean;
  /** For an aggregate, the identity of its totals. */
  totals?: string | undefined;
  /** Stands for how its rows are made. */
  rows?: string;
  /** The stamps of the predecessors' checkpoints that stay in the table, and need no more looking at. */
  succeeds?: number[];
  /** The last hashes of the legacies at which a run has stopped. */
  reported?: string[];
  selections: Selection[];
  tracks: Track[];
}

/** What the present definition asks for. */
export interface Wanted
  extends Pick<Checkpoint, 'table' | 'incarnation' | 'key' | 'keyed' | 'totals' | 'rows' | 'selections'> {
  chainIds: ReadonlyMap<string, number>;
}

export function parseCheckpoint(text: string): Checkpoint {
  const checkpoint = JSON.parse(text) as Checkpoint;
  if (checkpoint.format !== FORMAT) {
    throw critical(`Its checkpoint has format ${checkpoint.format}, and this program reads format ${FORMAT}.`, {
      hint: 'Upgrade Chainmirror.',
    });
  }
  return checkpoint;
}

/** Whether the destination has been made anew. A server that has only now begun to tell has kept its rows. */
export const isRemade = (known: Checkpoint | undefined, incarnation: string | undefined): boolean =>
  known?.incarnation !== undefined && incarnation !== undefined && known.incarnation !== incarnation;

export const trackOf = (checkpoint: Checkpoint, chain: string): Track =>
  checkpoint.tracks.find((track) => track.chain === chain) as Track;

export const withTrack = (checkpoint: Checkpoint, track: Track): Checkpoint => ({
  ...checkpoint,
  tracks: [...checkpoint.tracks.filter(({ chain }) => chain !== track.chain), track],
});

/** The first and last block that a sink wants of a chain; null if it reads nothing there. */
export function boundsOf(
  { selections }: Pick<Checkpoint, 'selections'>,
  chain: string,
): { first: number; last: number } | null {
  const own = selections.filter((selection) => selection.chain === chain);
  if (own.length === 0) return null;
  return {
    first: Math.min(...own.map(({ from }) => from)),
    last: Math.max(...own.map(({ to }) => to ?? Number.POSITIVE_INFINITY)),
  };
}

export const linkAt = ({ number, hash }: Place): Link | null => (hash === null ? null : { number, hash });

/** The highest block whose rows the sink holds, or is about to. */
export const tipOf = ({ earlier, position }: Track): Link | null => linkAt(earlier?.hash ? earlier : position);

/** The last block that a lane has to read of a chain. Rows that are being replaced may lie past its sources' end. */
export function lastBlockOf(checkpoint: Checkpoint, chain: string): number {
  const bounds = boundsOf(checkpoint, chain);
  if (!bounds) return Number.NEGATIVE_INFINITY;
  const { earlier } = trackOf(checkpoint, chain);
  return Math.max(
    bounds.last < bounds.first ? Number.NEGATIVE_INFINITY : bounds.last,
    earlier?.replaced ? earlier.number : Number.NEGATIVE_INFINITY,
  );
}

/** After reading up to `end`. */
export function advanced(track: Track, end: Link, view: { final: number; settled: number }): Track {
  return {
    ...track,
    position: end,
    earlier: track.earlier && track.earlier.number > end.number ? track.earlier : null,
    final: Math.max(track.final, Math.min(view.final, end.number)),
    settled: Math.max(track.settled, Math.min(view.settled, end.number)),
    legacies: track.legacies?.filter(
      ({ tip, isRedone }) => tip.number > (isRedone ? end.number : Math.min(view.final, end.number)),
    ),
  };
}

/** After retracting every row above `cut`. */
export function retracted(track: Track, cut: Place): Track {
  const lower = (block = cut.number): number => Math.min(block, cut.number);
  const { final, settled, backfillThrough } = track;
  const lowered = { ...track, final: lower(final), settled: lower(settled), backfillThrough: lower(backfillThrough) };
  if (track.position.number >= cut.number) return { ...lowered, position: cut, earlier: null };
  return { ...lowered, earlier: track.earlier && { ...track.earlier, ...cut } };
}

/** Whether rows in the sink may be ours although the next entry calls them new. */
export const isRepeating = ({ keyed, tracks }: Checkpoint): boolean =>
  tracks.some(({ earlier }) => earlier !== null && !(keyed && earlier.recorded));

/** Before a lane's first step, backfill reaches to the head, or to where a source that starts at `latest` began. */
export function backfillThrough(checkpoint: Checkpoint, chain: string, head: number): number {
  const latest = checkpoint.selections.filter(
    (one) => one.chain === chain && JSON.parse(one.startAt).kind === 'latest',
  );
  return trackOf(checkpoint, chain).backfillThrough ?? Math.min(head, ...latest.map(({ start }) => start - 1));
}
