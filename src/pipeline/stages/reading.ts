import type { Clock } from '../../base/clock.ts';
import { withDrafts } from '../../base/files.ts';
import type { Catalog } from '../../catalog/schema.ts';
import type { SecretReader } from '../../definition/variables.ts';
import type { Engine } from '../../engine/engine.ts';
import { valueFaultIn } from '../../engine/value-fault.ts';
import type { Lease } from '../../sinks/sink.ts';
import type { SharedFiles } from '../../storage/shared/shared-files.ts';
import type { BlockQuery, Plan } from '../../transforms/plan.ts';
import type { Gauges } from '../gauges.ts';
import { readRows } from '../lines.ts';
import { type Input, selectOutput } from '../queries.ts';
import { withoutFailingRows } from '../set-aside/failing-rows.ts';
import { type AsideRow, failedRow } from '../set-aside/set-aside.ts';
import type { Pass } from './members.ts';

/** What stages touch outside themselves. */
export interface Ground {
  pipeline: string;
  /** The present version's. */
  plan: Plan;
  /** Null in a trial run, which keeps no state and writes to no database. */
  catalog: Catalog | null;
  lease?: Lease | undefined;
  engine: Engine;
  clock: Clock;
  secret: SecretReader;
  lake: string;
  files: SharedFiles;
  /** The folder of the stored answers. */
  answers: string;
  scratch: string;
  gauges?: Gauges;
}

/** Some blocks, as one lane sees them. */
export interface Scope {
  lane: number;
  chain: string;
  from: number;
  to: number;
}

export interface Reading extends Scope {
  plan: Plan;
  inputs: readonly Input[];
  /** Hears of each row that is left out. It may throw. */
  onFailing?(row: AsideRow): void;
}

export interface Run extends Required<Reading> {
  pass: Pass;
}

/** Selects from a bound query's rows, less those on which its SQL fails. `rowOf` is that of `readRows`. */
export async function readSound<Row>(
  { engine, lake, scratch }: Pick<Ground, 'engine' | 'lake' | 'scratch'>,
  output: BlockQuery,
  { plan, inputs, chain, onFailing }: Reading,
  select: (rows: string) => string,
  rowOf: (texts: string[]) => Row,
): Promise<Row[]> {
  if (inputs.every(({ pieces }) => pieces.length === 0)) return [];
  const over = (sound: readonly Input[]): Promise<Row[]> =>
    withDrafts(scratch, (draft) => readRows(engine, select(selectOutput(plan, output, sound, lake)), draft(), rowOf));
  return over(inputs).catch(async (error: unknown) => {
    if (valueFaultIn(error) === null) throw error;
    const trial = { engine, lake, plan, output };
    return over(await withoutFailingRows(trial, inputs, (row) => onFailing?.(failedRow(chain, row))));
  });
}
