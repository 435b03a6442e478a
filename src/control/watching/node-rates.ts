import { groupBy } from '../../base/lists.ts';
import type { Pipeline, RecentStep } from '../../pipeline/pipeline.ts';
import { RATE_WINDOW_MS } from '../../pipeline/progress.ts';
import { selectOutput } from '../../pipeline/queries.ts';
import type { Output, Plan } from '../../transforms/plan.ts';
import { type Inspected, planTap } from './inspect.ts';

/** Rows a second that leave each node. One that could not be counted is left out. */
export type NodeRates = [node: string, rate: number][];

const ROWS_ENOUGH = 40_000;
const NODES_MAX = 20;
/** So that watching a pipeline takes at most a twentieth of its time. */
const RESTS_A_COUNT = 20;
const REST_MS_MIN = 2000;

interface Counter {
  plans: Map<string, Promise<Plan>>;
  rates?: Promise<NodeRates>;
  freshUntil: number;
}

const counters = new WeakMap<Pipeline, Counter>();

/** The steps of the last seconds, or of a busy pipeline the last few, and the time that they took. */
function lastSteps(
  { recentSteps, gauges: { startedAt } }: Pipeline,
  now: number,
): { steps: RecentStep[]; seconds: number } {
  const recent = recentSteps.filter(({ at }) => at > now - RATE_WINDOW_MS);
  let [rows, first] = [0, recent.length];
  // Where earlier steps have been forgotten, the oldest one serves only to tell when the next began.
  const lowest = recent[0] === recentSteps[0] && recent[0]?.serial !== 1 ? 1 : 0;
  while (first > lowest && rows < ROWS_ENOUGH) rows += (recent[--first] as RecentStep).rows;
  const before = recent[first - 1];
  const ms = before ? (recent.at(-1) as RecentStep).at - before.at : Math.min(RATE_WINDOW_MS, now - startedAt);
  return { steps: recent.slice(first), seconds: Math.max(1, ms) / 1000 };
}

async function countRows({ pipeline, engine, lake }: Inspected, plan: Plan, steps: RecentStep[]): Promise<number> {
  const output = plan.outputs[0] as Output;
  let rows = 0;
  for (const [chain, own] of groupBy(steps, (step) => step.chain)) {
    const inputs = output.sources.map((source) => ({
      source,
      pieces: own.flatMap((step) => step.inputs.find((input) => input.source === source)?.pieces ?? []),
    }));
    const [from, to] = [Math.min(...own.map((step) => step.from)), Math.max(...own.map((step) => step.to))];
    const query = selectOutput(plan, await pipeline.held(output, { chain, from, to, inputs }), inputs, lake);
    const [found] = await engine.all<{ rows: number }>(`SELECT count(*)::DOUBLE AS rows FROM (${query})`);
    rows += found?.rows ?? 0;
  }
  return rows;
}

async function measure(inspected: Inspected, { plans }: Counter, nodes: readonly string[]): Promise<NodeRates> {
  const { definition, pipeline, engine } = inspected;
  const { steps, seconds } = lastSteps(pipeline, Date.now());
  const rates: NodeRates = [];
  for (const node of nodes.slice(0, NODES_MAX)) {
    try {
      if (!plans.has(node)) plans.set(node, planTap(definition, node, engine));
      const plan = await (plans.get(node) as Promise<Plan>);
      if (!plan.outputs[0]?.totals) rates.push([node, (await countRows(inspected, plan, steps)) / seconds]);
    } catch {
      // Its SQL fails on a row that has been set aside, or its blocks have left the lake.
    }
  }
  return rates;
}

/**
 * All the SQL before a sink runs as one query, so nothing counts the rows between its nodes. They are counted here,
 * by running the last steps again, and only while somebody asks.
 */
export function nodeRates(inspected: Inspected, nodes: readonly string[]): Promise<NodeRates> {
  const counter: Counter = counters.get(inspected.pipeline) ?? { plans: new Map(), freshUntil: 0 };
  counters.set(inspected.pipeline, counter);
  const began = Date.now();
  if (counter.rates && began < counter.freshUntil) return counter.rates;
  counter.freshUntil = Number.POSITIVE_INFINITY;
  counter.rates = measure(inspected, counter, nodes).finally(() => {
    counter.freshUntil = Date.now() + Math.max(REST_MS_MIN, RESTS_A_COUNT * (Date.now() - began));
  });
  return counter.rates;
}
