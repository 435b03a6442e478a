export type Log = (level: 'info' | 'warn', message: string) => void;

export interface ChainProgress {
  chain: string;
  first: number;
  /** The last block that every sink has acknowledged. */
  delivered: number;
  /** The head, or the last block wanted if that is lower; null until the node has answered. */
  target: number | null;
  /** Every sink has acknowledged the very block that is the head. */
  atHead: boolean;
  /** When the head last changed, in epoch milliseconds. */
  headMovedAt: number;
}

export interface Progress {
  chains: ChainProgress[];
  /** Since this start, over all sinks. */
  rows: number;
  deletes: number;
  /** What keeps the pipeline from moving, if anything does. */
  waitingOn: string[];
}
