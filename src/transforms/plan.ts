import type { LogFilter } from '../chain/log-filter.ts';
import type { Column } from '../engine/columns.ts';
import { quoteName } from '../engine/quote.ts';
import type { TableName } from '../lake/tables.ts';
import type { PlannedWinner } from './winner.ts';

/** A definition, bound and typed: what to fetch, and one query for each sink. */
export interface Plan {
  /** Only those that some sink reads. */
  sources: PlannedSource[];
  outputs: Output[];
}

export interface PlannedSource {
  name: string;
  chain: string;
  table: TableName;
  /** Lets through at least every log that the source keeps; the queries apply the exact filter. */
  logFilter: LogFilter;
  /** From `start_block`, `end_block` and bounds in the filter, both ends included. `start_at` is not in them. */
  fromBlock: number;
  toBlock: number | null;
  /** Dataset and filter, less the filter's block bounds. While it stays the same, so do the rows of a block. */
  selection: string;
}

/**
 * How far one key can repeat: never (`row`), only inside one block (`block`), or across blocks (`history`),
 * which alone needs keyed state.
 */
export type KeyScope = 'row' | 'block' | 'history';

export interface Output {
  sink: string;
  /** The sources that feed it. */
  sources: string[];
  columns: Column[];
  key: string[];
  keyScope: KeyScope;
  /** Which row of a key the sink holds. Null for the last in chain order. */
  winner: PlannedWinner | null;
  /** A column that, in every branch, holds the row's block number, at most cast. Null if there is none. */
  blockColumn: string | null;
  /**
   * Gives `columns`, each as its `storageType`, then the `POSITION` columns. It reads nothing but `rawInput(name)`
   * for each of `sources`, which the caller defines as the raw table's rows for some whole blocks.
   */
  query: string;
}

export const rawInput = (source: string): string => quoteName(`_cm_raw:${source}`);
