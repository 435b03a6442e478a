import type { StartAt } from '../../definition/definition.ts';
import type { Rollback } from '../past/rollback.ts';

/** Something that a pipeline does once, at its next start, however often it is given. */
export interface Order {
  /** Epoch milliseconds. An order is carried out if it is later than the last. */
  at: number;
  /** Blocks to go back to. A sink's chain that is not listed goes back to its start. */
  restore?: { sink: string; chain: string; block: number }[];
  /** Where sources start, in place of their `start_at`, until that changes. */
  starts?: { source: string; startAt: StartAt }[];
  /** Takes back the rows of later blocks, unless the node has them. */
  rollback?: Rollback;
}
