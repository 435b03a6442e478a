import type { Definition } from '../definition/definition.ts';
import { DefinitionError } from '../definition/problem.ts';
import type { Engine } from '../engine/engine.ts';
import { checkColumns } from '../sinks/create-sink.ts';
import type { Plan } from '../transforms/plan.ts';
import { planPipeline } from '../transforms/planner.ts';

/** Plans a definition, and checks that each sink can take its columns. It needs no network. */
export async function checkedPlan(definition: Definition, engine: Engine): Promise<Plan> {
  const plan = await planPipeline(definition, engine);
  const problems = definition.sinks.flatMap((sink) =>
    checkColumns(sink, plan.outputs.find((output) => output.sink === sink.name)?.columns ?? []),
  );
  for (const { name } of definition.job ? plan.sources.filter(({ toBlock }) => toBlock === null) : []) {
    const hint = `Give ${name} an end_block, or a filter such as block_number <= 20000000.`;
    problems.push({ path: ['job'], message: `A job has to end, and the source ${name} has no last block.`, hint });
  }
  if (problems.length > 0) throw new DefinitionError(problems);
  return plan;
}

export const chainsOf = ({ sources }: Pick<Plan, 'sources'> | Definition): string[] => [
  ...new Set(sources.map(({ chain }) => chain)),
];
