import { systemClock } from '../../base/clock.ts';
import type { Definition } from '../../definition/definition.ts';
import { TUNING } from '../../pipeline/pipeline.ts';
import type { Surroundings, Tuning } from '../../pipeline/surroundings.ts';
import { createSink } from '../../sinks/create-sink.ts';
import { budgetOf } from '../budget.ts';

/** The part of a pipeline's surroundings that is the same under `run` and under a server. */
export const equipmentFor = (
  { resourceSize }: Definition,
  secrets: Record<string, string>,
  stdout: NodeJS.WritableStream,
  tuning?: Partial<Tuning>,
): Pick<Surroundings, 'clock' | 'secret' | 'createSink' | 'tuning'> => ({
  clock: systemClock,
  secret: (name) => secrets[name],
  createSink: (sink, context) => createSink(sink, { ...context, stdout, secret: (name) => secrets[name] as string }),
  tuning: { ...TUNING, entryRows: budgetOf(resourceSize).entryRows, ...tuning },
});
