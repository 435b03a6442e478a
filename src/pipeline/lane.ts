import type { Link } from '../chain/headers.ts';
import type { Delivery } from '../definition/sink-types/kind.ts';
import type { Column } from '../engine/columns.ts';
import type { SinkContext } from '../sinks/sink.ts';
import type { Output } from '../transforms/plan.ts';
import type { Checkpoint } from './checkpoint.ts';
import type { Input } from './queries.ts';

/** An entry that a sink has yet to acknowledge. */
export interface Parcel {
  entry: number;
  chain: string;
  /** In the outbox's folder; null when there are no rows, or when they can be made again. */
  file: string | null;
  /** How to make the rows again, and the table in memory that holds them until a restart. */
  remake?: { version: number; inputs: readonly Input[]; from: number; end: Link; table?: string | undefined };
  rows: number;
  deletes: number;
  repeat: boolean;
  live: boolean;
  /** A batch has been formed that reaches to here, and may have been sent. */
  endsBatch?: true;
  columns: Column[];
  checkpoint: Checkpoint;
}

/** One sink's cursor, and the entries that lie ahead of it. */
export interface Cursor {
  readonly id: number;
  readonly sink: string;
  /** The names that the sink had in earlier versions. */
  readonly former: readonly string[];
  /** After the newest entry. */
  checkpoint: Checkpoint;
  acked: { entry: number; checkpoint: Checkpoint } | null;
  pending: Parcel[];
  /** Since it last acknowledged an entry, the sink has said that it holds nothing. */
  readonly wasEmptied?: boolean;
}

/** One sink's way through a pipeline. Lanes that stand at the same block share each step. */
export interface Lane extends Cursor, Delivery {
  readonly output: Output;
  /** Its last entries are held back, for more rows to join them. */
  holding?: boolean;
  /** The pipeline is stopping, so no more will come. */
  draining?: boolean;
}

/** What a sink, or a reader of its table, is told of an output's rows. */
export const shapeOf = ({
  columns,
  key,
  keyScope,
  totals,
}: Output): Pick<SinkContext, 'columns' | 'key' | 'keyRepeats' | 'holdsTotals'> => ({
  columns,
  key,
  keyRepeats: keyScope === 'history' && !totals,
  holdsTotals: Boolean(totals),
});
