import type { Day } from './days.ts';

export interface CheckOptions {
  deep: boolean;
  repair: boolean;
  /** It came due. Such a check reads one range at a time, and does not ask again for what came back the same. */
  automatic: boolean;
}

export interface Fault {
  check: string;
  table: string;
  from_block: number;
  to_block: number;
  detail: string;
  /** The one that served these blocks. */
  endpoint: string;
  repaired: boolean;
}

/** What a check of one chain's part of the lake came to. */
export interface Tally {
  segments: number;
  rows: number;
  /** Segments that were read from the node again. */
  segments_read_again: number;
  faults_repaired: number;
  faults_remaining: number;
  /** The first of them. */
  faults: Fault[];
  /** What is worth knowing, and is no fault of the lake. */
  notes: string[];
  dates: Day[];
  /** Why it could not do all its work. */
  error: string | null;
}

/** A check's result, as it is kept and shown. */
export interface Report extends CheckOptions, Tally {
  chain: string;
  status: 'clean' | 'repaired' | 'faults remain' | 'unfinished';
  started_at: string;
  finished_at: string;
}

const LISTED_MAX = 100;

export const emptyTally = (): Tally => ({
  segments: 0,
  rows: 0,
  segments_read_again: 0,
  faults_repaired: 0,
  faults_remaining: 0,
  faults: [],
  notes: [],
  dates: [],
  error: null,
});

export function addFault(tally: Tally, fault: Fault): void {
  tally[fault.repaired ? 'faults_repaired' : 'faults_remaining']++;
  if (tally.faults.length < LISTED_MAX) tally.faults.push(fault);
}

export function addNote({ notes }: Tally, note: string): void {
  if (notes.length < LISTED_MAX && !notes.includes(note)) notes.push(note);
}
