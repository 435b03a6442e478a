import type { Difference } from '../../sinks/audit/differences.ts';

export interface AuditOptions {
  /** One sink, and not all. */
  sink?: string | undefined;
  /** Whose blocks `from` and `to` are, where a sink has several chains. */
  chain?: string | undefined;
  from?: number | undefined;
  to?: number | undefined;
  repair?: boolean | undefined;
  /** How many rows of each kind are listed. */
  list?: number | undefined;
}

export const LISTED_ROWS = { usual: 20, max: 10_000 };

export interface Faults {
  missing: number;
  changed: number;
  extra: number;
}

/** Blocks that were compared, and the levels at which the chain's data for them was verified. */
export interface Covered {
  chain: string;
  from: number;
  to: number;
  levels: string[];
}

export const OUTCOMES = ['clean', 'repaired', 'faulty', 'unverifiable', 'failed'] as const;

export interface SinkReport {
  sink: string;
  table: string | null;
  outcome: (typeof OUTCOMES)[number];
  blocks: Covered[];
  /** Rows that are what the chain says. */
  same: number;
  /** Rows of the table that nothing can be said of. */
  unverifiable: number;
  found: Faults;
  /** After the repair; without one, what was found. */
  remaining: Faults;
  differences: Difference[];
  notes: string[];
}

export interface AuditReport {
  pipeline: string;
  /** No fault remains, and no sink's audit failed. */
  ok: boolean;
  sinks: SinkReport[];
}

export const total = ({ missing, changed, extra }: Faults): number => missing + changed + extra;
