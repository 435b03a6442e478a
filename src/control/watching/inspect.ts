import type { Definition } from '../../definition/definition.ts';
import { CHAIN_ORDER, type Column } from '../../engine/columns.ts';
import type { Engine } from '../../engine/engine.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';
import { describeRange } from '../../lake/ranges.ts';
import type { Pipeline } from '../../pipeline/pipeline.ts';
import { selectOutput } from '../../pipeline/queries.ts';
import { asJson } from '../../sinks/common/values.ts';
import { selectTotals } from '../../transforms/aggregates/totals.ts';
import { type Output, type Plan, TAP } from '../../transforms/plan.ts';
import { planPipeline } from '../../transforms/planner.ts';
import { missing } from '../declined.ts';
import type { Inspection } from '../hosts/channel.ts';

const FILLING = 'inspected values';

const selectTapped = (node: string): string => `SELECT *, 1 AS ${quoteName(TAP)} FROM ${quoteName(node)}`;

/** A plan whose only output is a node's rows. Its key is a constant, since a node need not have one. */
export function planTap(definition: Definition, typed: string, engine: Engine): Promise<Plan> {
  const nodes = [...definition.sources, ...definition.transforms].map(({ name }) => name);
  const from = nodes.includes(typed) ? typed : definition.sinks.find(({ name }) => name === typed)?.from;
  if (!from)
    throw missing(
      'node',
      typed,
      [...nodes, ...definition.sinks.map(({ name }) => name)],
      `pipeline get ${definition.name}`,
    );
  const tap = {
    name: TAP,
    type: 'sql' as const,
    sql: selectTapped(from),
    primaryKey: [TAP],
  };
  // The rows of a dynamic table are those that its query adds.
  const table = definition.transforms.find(({ name }) => name === from);
  const sql = table?.type === 'dynamic_table' ? table.sql : null;
  const filling = sql ? [{ ...tap, name: FILLING, sql, primaryKey: null }] : [];
  return planPipeline(
    {
      ...definition,
      transforms: [...definition.transforms, ...filling, sql ? { ...tap, sql: selectTapped(FILLING) } : tap],
      sinks: [{ name: TAP, type: 'blackhole', from: TAP, primaryKey: null }],
    },
    engine,
  );
}

/** A row of some columns, as the text of a JSON object. */
export function rowAsJson(columns: readonly Column[]): string {
  const fields = columns
    .filter(({ name }) => name !== TAP)
    .map(({ name, type }) => `${quoteText(name)}: (${asJson(quoteName(name), type)})::JSON`);
  return `to_json({${fields.join(', ')}})::VARCHAR`;
}

/** Totals are shown for a few blocks alone, and each of their rows says so. */
const ONLY_OF = 'totals_only_of';

export const shownColumns = ({ columns, totals }: Output): Column[] =>
  totals ? [...columns, { name: ONLY_OF, type: { kind: 'text' } }] : columns;

/** A node's rows, from its output's query over some blocks. */
export function selectShown(
  { totals }: Output,
  query: string,
  blocks: readonly { from: number; to: number }[],
): string {
  if (!totals) return query;
  const ranges = quoteText(blocks.map(({ from, to }) => describeRange(from, to)).join(', '));
  return `SELECT *, ${ranges} AS ${ONLY_OF} FROM (${selectTotals(totals, query)})`;
}

export interface Inspected {
  definition: Definition;
  pipeline: Pipeline;
  engine: Engine;
  lake: string;
}

/** The rows that passed some nodes in the steps after `after`, or in the last step; the latest `limit` of each. */
export async function inspect(
  { definition, pipeline, engine, lake }: Inspected,
  nodes: readonly string[],
  after: number | null,
  limit: number,
): Promise<Inspection> {
  const cursor = pipeline.recentSteps.at(-1)?.serial ?? 0;
  // A cursor from before a restart is ahead of the new steps.
  const steps = pipeline.recentSteps.filter(
    ({ serial }) => serial > (after === null || after > cursor ? cursor - 1 : after),
  );
  const rows: Inspection['rows'] = [];
  for (const node of nodes.length > 0 ? nodes : definition.sinks.map(({ name }) => name)) {
    const plan = await planTap(definition, node, engine);
    const output = plan.outputs[0] as Output;
    const found: string[] = [];
    for (const step of steps.toReversed()) {
      if (found.length >= limit) break;
      const held = await pipeline.held(output, step);
      const own = selectOutput(plan, held, step.inputs, lake);
      const latest = await engine.all<{ json: string }>(`
        SELECT ${rowAsJson(shownColumns(output))} AS json FROM (${selectShown(output, own, [step])})
        ORDER BY ${CHAIN_ORDER.map((name) => `${name} DESC`).join(', ')} LIMIT ${limit - found.length}`);
      found.push(...latest.map(({ json }) => json));
    }
    rows.push(...found.reverse().map((json) => ({ node, row: JSON.parse(json) })));
  }
  return { cursor, rows };
}
