import type { LimitFunction } from 'p-limit';
import type { Clock } from '../base/clock.ts';
import type { Catalog } from '../catalog/schema.ts';
import type { Engine } from '../engine/engine.ts';
import type { ChainService } from '../lake/chain-service.ts';
import type { SharedFiles } from '../storage/shared/shared-files.ts';
import type { Plan } from '../transforms/plan.ts';
import type { Gauges } from './gauges.ts';
import type { Outbox } from './outbox/outbox.ts';
import type { Log } from './progress.ts';
import type { Input } from './queries.ts';
import type { Stages } from './stages/stages.ts';

/** What one step read. */
export interface Read {
  chain: string;
  from: number;
  to: number;
  inputs: Input[];
}

/** What making entries takes. */
export interface Workbench {
  catalog: Catalog;
  engine: Engine;
  clock: Clock;
  log: Log;
  chains: ReadonlyMap<string, ChainService>;
  outbox: Outbox;
  stages: Stages;
  plan: Plan;
  version: number;
  /** For a sink that has been renamed, the name by which its own bookkeeping knows it. */
  firstNames: ReadonlyMap<string, string>;
  /** The plan that was in force when an earlier entry was made. */
  planOf(version: number): Promise<Plan>;
  lake: string;
  files: SharedFiles;
  scratch: string;
  /** About how many rows one entry should hold. */
  entryRows: number;
  /** Entries are made one at a time, as each builds on the state that the last one left. */
  inTurn: LimitFunction;
  /** Hears what each step read, and how many rows it made. */
  onStep(read: (Read & { rows: number }) | null, rows: number): void;
  gauges: Gauges;
}
