// In a cluster, the worker that fetches a range also runs the sinks' pure queries over it. That only ever saves the step
// some work: whatever is missing, fails or has gone, the step makes by itself.
import { hash } from 'node:crypto';
import { join } from 'node:path';
import { readParquet } from '../../engine/parquet.ts';
import type { ChainService, Recipe, Slice } from '../../lake/chain-service.ts';
import { Feed, type Source } from '../../lake/feed.ts';
import { serves } from '../../lake/segment.ts';
import { pullAll } from '../../storage/shared/shared-files.ts';
import type { Output, Plan } from '../../transforms/plan.ts';
import { type Input, selectOutput } from '../queries.ts';
import type { Workbench } from '../workbench.ts';
import { type Convoy, needOf, sourcesAt } from './convoys.ts';

/** After so many ranges in a row on which a query has failed, it is left to the step, but for a try now and then. */
const FAILURES_MAX = 3;
const RANGES_TO_TRY_AGAIN = 50;

/** The same only where the SQL is, so that a worker whose program plans otherwise makes nothing. */
export const keyOf = (plan: Plan, output: Output, reads: readonly { source: string }[]): string =>
  hash('sha256', JSON.stringify([selectOutput(plan, output, [], ''), reads.map(({ source }) => source)]));

const isPure = ({ stages, totals }: Output): boolean => stages.length === 0 && !totals;

const pathsIn = ({ outbox }: Workbench, files: readonly string[]): string[] => files.map((file) => outbox.pathOf(file));

export function feedFor(bench: Workbench, chain: string, service: ChainService, convoy: Convoy): Feed {
  const source = bench.files.storage ? withRecipes(bench, chain, service, convoy) : service;
  return new Feed(source, convoy.needs, bench.entryRows);
}

/** Sends a recipe along with each load, and pulls ahead what the step will read. */
function withRecipes(bench: Workbench, chain: string, service: ChainService, { lanes, needs }: Convoy): Source {
  const { files, plan, version, outbox } = bench;
  const failures = new Map<string, number>();
  let ranges = 0;

  function recipeAt(block: number): Recipe {
    const triesAgain = ++ranges % RANGES_TO_TRY_AGAIN === 0;
    const queries = lanes.flatMap((lane) => {
      const { sink, output } = lane;
      const reads = sourcesAt(plan, lane, chain, block).map((source) => ({
        source: source.name,
        need: needs.findIndex((need) => serves(need, needOf(source))),
      }));
      const isWorthIt = isPure(output) && reads.length > 0 && (triesAgain || (failures.get(sink) ?? 0) < FAILURES_MAX);
      return isWorthIt ? { key: keyOf(plan, output, reads), sink, reads } : [];
    });
    return { pipeline: outbox.pipeline, version, queries };
  }

  return {
    plan: service.plan,
    async load(wanted, from, to, rows) {
      const recipe = recipeAt(from);
      const slice = await service.load(wanted, from, to, rows, recipe.queries.length > 0 ? recipe : undefined);
      const { premade, pieces } = slice;
      if (!premade) return slice;
      for (const { key, sink } of recipe.queries) failures.set(sink, premade[key] ? 0 : (failures.get(sink) ?? 0) + 1);
      const isWhole = recipe.queries.filter(({ key }) => premade[key]).length === lanes.length;
      const raw = isWhole && !plan.sources.some(({ misfit }) => misfit) ? [] : pieces.flat();
      await pullAll(files, [
        ...pathsIn(bench, Object.values(premade).flat()),
        ...raw.map(({ file }) => join(bench.lake, file)),
      ]);
      return slice;
    },
  };
}

/** A query for the rows that have been made of a slice for an output, if they have and are still there. */
export async function selectPremade(
  bench: Workbench,
  { premade }: Slice,
  output: Output,
  inputs: readonly Input[],
): Promise<string | null> {
  if (!premade) return null;
  const paths = pathsIn(bench, premade[keyOf(bench.plan, output, inputs)] ?? []);
  return paths.length > 0 && (await pullAll(bench.files, paths)) ? `SELECT * FROM ${readParquet(paths)}` : null;
}

/** What a step never gets to is left to the sweep of the shared storage. */
export function discardPremade(bench: Workbench, { premade }: Slice): void {
  if (premade) void bench.files.remove(pathsIn(bench, Object.values(premade).flat()));
}
