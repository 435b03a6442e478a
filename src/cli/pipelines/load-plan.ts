import { withAbis } from '../../control/abis/abis.ts';
import { budgetOf } from '../../control/budget.ts';
import { checkedPlan } from '../../control/planning.ts';
import { takeVariables } from '../../control/secrets/variables.ts';
import type { Definition } from '../../definition/definition.ts';
import type { DefinitionDocument } from '../../definition/load.ts';
import { DefinitionError } from '../../definition/problem.ts';
import { toDefinition } from '../../definition/to-definition.ts';
import { type Engine, openEngine } from '../../engine/engine.ts';
import type { Home } from '../../storage/home.ts';
import type { Plan } from '../../transforms/plan.ts';

/** Checks and plans a pipeline file. Every error points into the file. */
export async function loadPlan(
  { data, explain }: DefinitionDocument,
  open: (definition: Definition) => Promise<Engine>,
  kept?: (pipeline: string) => Promise<Definition['abis']>,
): Promise<{ definition: Definition; plan: Plan; engine: Engine }> {
  try {
    const cwd = process.cwd();
    const written = toDefinition(data, { cwd });
    const engine = await open(written);
    const network = { variable: (name: string) => takeVariables(written, process.env)[name] };
    const definition = await withAbis(written, engine, { cwd, network, kept: kept && (() => kept(written.name)) });
    return { definition, engine, plan: await checkedPlan(definition, engine) };
  } catch (error) {
    throw error instanceof DefinitionError ? explain(error.problems) : error;
  }
}

/** For a pipeline that runs in the command's own process. */
export const engineFor = ({ root, files }: Home, { resourceSize }: Definition): Promise<Engine> =>
  openEngine({ ...budgetOf(resourceSize), folders: [root], files });
