import type { Clock } from '../base/clock.ts';
import type { State } from '../catalog/locks.ts';
import type { SinkDefinition } from '../definition/definition.ts';
import type { SecretReader } from '../definition/variables.ts';
import type { Engine } from '../engine/engine.ts';
import type { ChainService } from '../lake/chain-service.ts';
import type { Sink, SinkContext } from '../sinks/sink.ts';
import type { Home } from '../storage/home.ts';
import type { Log } from './progress.ts';

/** All that a pipeline touches outside itself. */
export interface Surroundings extends State {
  home: Home;
  /** For the pipeline's lease, if a cluster has placed it here. */
  ticket?: number | undefined;
  engine: Engine;
  clock: Clock;
  log: Log;
  secret: SecretReader;
  chain(name: string): ChainService;
  createSink(definition: SinkDefinition, context: Omit<SinkContext, 'secret' | 'stdout'>): Promise<Sink>;
  tuning: Tuning;
}

export interface Tuning {
  /** About how many rows are fetched, transformed and written at a time. */
  entryRows: number;
  /** How long a node or a sink may keep failing. */
  patienceMs: number;
  /** After how long a sink that has not answered is reported. */
  silenceMs: number;
  /** How long a stop waits for the sinks. What they have not taken by then stays in the outbox. */
  drainMs: number;
}
