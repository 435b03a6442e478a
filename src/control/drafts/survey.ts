import type { Fields } from '../../definition/check-keys.ts';
import type { Definition } from '../../definition/definition.ts';
import { DefinitionError, MAX_LISTED, type Problem } from '../../definition/problem.ts';
import { examine } from '../../definition/to-definition.ts';
import { type Column, typeName } from '../../engine/columns.ts';
import type { Engine } from '../../engine/engine.ts';
import { columnsOfNodes } from '../../transforms/planner.ts';
import { withAbis } from '../abis/abis.ts';
import { checkedPlan } from '../planning.ts';
import { without } from './outline.ts';
import { type NodeName, nodesOf } from './reading.ts';

export interface Survey {
  problems: Problem[];
  /** Of each source and transform that can be planned. */
  columns: { node: string; columns: { name: string; type: string }[] }[];
}

export const shownColumns = (columns: readonly Column[]): { name: string; type: string }[] =>
  columns.map(({ name, type }) => ({ name, type: typeName(type) }));

/** The sources and transforms of a draft, which need have no name or sink yet. A faulty sink becomes a blackhole. */
export function definitionOf(data: Fields): Definition {
  const { definition, problems } = examine(data, { cwd: process.cwd() });
  if (!definition) throw new DefinitionError(problems);
  return { ...definition, job: false };
}

const faultyIn = (data: Fields, problems: readonly Problem[]): NodeName[] =>
  nodesOf(data).filter((node) => problems.some(({ path }) => path[0] === node.section && path[1] === node.name));

/** The planner stops at its first problem. So each faulty node is left out in turn, and hides nothing of the others. */
async function aroundFaults<T>(
  whole: Fields,
  problems: Problem[],
  work: (data: Fields) => Promise<T>,
): Promise<T | null> {
  for (let data = whole, round = 0; round < MAX_LISTED; round++) {
    if (!nodesOf(data).some(({ section }) => section === 'sources')) return null;
    try {
      return await work(data);
    } catch (error) {
      if (!(error instanceof DefinitionError)) throw error;
      const faulty = faultyIn(data, error.problems);
      // Leaving nodes out makes problems of its own, such as that there is no sink.
      problems.push(...error.problems.filter(({ path }) => path.length > 1 || path[0] !== 'sinks'));
      if (faulty.length === 0) return null;
      data = without(data, faulty);
    }
  }
  return null;
}

/** All that is wrong with a draft and can be found with no network, and the columns of what is sound. */
export async function survey(whole: Fields, engine: Engine): Promise<Survey> {
  const cwd = process.cwd();
  const { problems } = examine(whole, { cwd });
  const read = (data: Fields) => withAbis(definitionOf(data), engine, { cwd });
  const inputs = (found: readonly Problem[]) => faultyIn(whole, found).filter(({ section }) => section !== 'sinks');
  const columns = await aroundFaults(without(whole, inputs(problems)), problems, async (data) =>
    columnsOfNodes(await read(data), engine),
  );
  const isWhole = problems.length === 0;
  await aroundFaults(without(whole, inputs(problems)), problems, async (data) =>
    checkedPlan({ ...(await read(data)), job: isWhole && examine(data, { cwd }).definition?.job === true }, engine),
  );
  return {
    problems: [...new Map(problems.map((one) => [JSON.stringify([one.path, one.message]), one])).values()],
    columns: [...(columns ?? [])].map(([node, own]) => ({ node, columns: shownColumns(own) })),
  };
}
