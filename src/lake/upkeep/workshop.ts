import type { Engine } from '../../engine/engine.ts';

/** What upkeep works with. None of it is a pipeline's, so that it can be cut off at any moment. */
export interface Workshop {
  /** Most rounds of tidying find nothing to do, and need no engine. */
  lendEngine(): Promise<Engine>;
  scratch: string;
  signal: AbortSignal;
  /** Runs one short step, and then gives way to any backfill. Fails once the signal has aborted. */
  paced<T>(step: () => Promise<T>): Promise<T>;
}
