import type { LogFilter } from '../chain/log-filter.ts';
import type { Column } from '../engine/columns.ts';
import { quoteName } from '../engine/quote.ts';
import type { TableName } from '../lake/tables.ts';
import type { Stage } from './stages/stage.ts';
import type { Expression } from './syntax/tree.ts';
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
  /** Lets through at least every log that can reach a sink; the queries apply the exact conditions. */
  logFilter: LogFilter;
  /** The blocks whose rows can reach a sink, both ends included. `start_at` is not in them. */
  fromBlock: number;
  toBlock: number | null;
  /** The same before the transforms narrow them: from `start_block`, `end_block` and the filter alone. */
  declared: { from: number; to: number | null };
  /** Conditions that do not make the fetch smaller. One `isOutweighed` would, were its rows not also read without it. */
  unpushed: { owner: string; written: Expression; isOutweighed: boolean }[];
  /** Dataset and filter, less the filter's block bounds. While it stays the same, so do the rows of a block. */
  selection: string;
  /** A condition on the raw table, for the logs that it cannot decode. */
  misfit?: string;
}

/**
 * How far one key can repeat: never (`row`), only inside one block (`block`), or across blocks (`history`),
 * which alone needs keyed state.
 */
export type KeyScope = 'row' | 'block' | 'history';

/** A query over some whole blocks. */
export interface BlockQuery {
  /** The sources that feed it. */
  sources: string[];
  /** All that it reads through, inputs first. With any but a throttle, it runs only once `Stages` has bound it. */
  stages: Stage[];
  query: string;
  /** Columns that may not be NULL. */
  key: string[];
}

/** An aggregate across blocks. */
export interface Totals {
  /** The same for as long as the totals mean the same. */
  identity: string;
  key: Column[];
  /** Each is text in a contribution, and is merged as its SQL type. */
  parts: { name: string; merge: 'sum' | 'min' | 'max'; type: string }[];
  /** The steps from merged parts to the sink's rows, for `selectTotals`. */
  finish: string;
}

export interface Output extends BlockQuery {
  sink: string;
  columns: Column[];
  keyScope: KeyScope;
  /** Which row of a key the sink holds. Null for the last in chain order. */
  winner: PlannedWinner | null;
  /** A column that, in every branch, holds the row's block number, at most cast. Null if there is none. */
  blockColumn: string | null;
  /** With these, `query` gives each row's contribution in place of `columns`: the key, then the parts. */
  totals?: Totals;
  /**
   * Gives `columns`, each as its `storageType`, then the `POSITION` columns. It reads nothing but `rawInput(name)`
   * for each of `sources`, which the caller defines as the raw table's rows for some whole blocks.
   */
  query: string;
}

export const rawInput = (source: string): string => quoteName(`_cm_raw:${source}`);

/** The sink through which a node is looked at, and its constant key. */
export const TAP = 'inspected rows';
