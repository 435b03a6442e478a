import type { Definition } from '../definition/definition.ts';
import { loadDefinition } from '../definition/load.ts';
import { DefinitionError } from '../definition/problem.ts';
import type { Engine } from '../engine/engine.ts';
import { checkColumns } from '../sinks/check-columns.ts';
import type { Plan } from '../transforms/plan.ts';
import { planPipeline } from '../transforms/planner.ts';

/** Reads, checks and plans a pipeline file. Every error points into the file. */
export async function loadPlan(
  file: string,
  opening: Promise<Engine>,
): Promise<{ definition: Definition; plan: Plan }> {
  const { definition, explain } = await loadDefinition(file);
  const plan = await planPipeline(definition, await opening).catch((error: unknown) => {
    throw error instanceof DefinitionError ? explain(error.problems) : error;
  });
  const problems = definition.sinks.flatMap((sink) =>
    checkColumns(sink, plan.outputs.find((output) => output.sink === sink.name)?.columns ?? []),
  );
  if (problems.length > 0) throw explain(problems);
  return { definition, plan };
}
