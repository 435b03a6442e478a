// Reads a SELECT that aggregates, as an ordinary SELECT from its groups.

import { rewrite } from '../expressions/expression.ts';
import type { Scope } from '../expressions/scope.ts';
import type { Value } from '../expressions/value.ts';
import { Refusal } from '../refusal.ts';
import { type Condition, readConditions } from '../relations/passage.ts';
import { type Item, project } from '../relations/projection.ts';
import type { Surroundings } from '../relations/reading.ts';
import { type Relation, sameName } from '../relations/relation.ts';
import { type Input, lookUp, notRowByRow, OPERATION, rowScope } from '../relations/row-scope.ts';
import { column } from '../syntax/build.ts';
import { serialize } from '../syntax/syntax.ts';
import { childrenOf, type Expression, type Select, withChildren } from '../syntax/tree.ts';
import { groupColumn, type PlannedPart, partColumn, planGroups } from './groups.ts';
import { type AddPart, isMeasure, planMeasure } from './measures.ts';

const holdsAny = (node: Expression, test: (node: Expression) => boolean): boolean =>
  test(node) || childrenOf(node).some((child) => holdsAny(child, test));

export const isGrouped = (query: Select): boolean =>
  Boolean(query.group_sets?.length || query.having) ||
  query.aggregate_handling !== 'STANDARD_HANDLING' ||
  query.select_list.some((node) => holdsAny(node, isMeasure));

const isOperation = (node: Expression): boolean =>
  node.class === 'COLUMN_REF' && sameName(node.column_names.at(-1) as string, OPERATION);

/** Equal for two spellings of one expression. */
function formOf(written: Expression, inputs: readonly Input[]): string {
  const plain = (node: Expression): Expression => {
    if (node.class === 'COLUMN_REF') {
      const { path, matches } = lookUp(node, inputs);
      return column(JSON.stringify([matches.map(({ value }) => value.node), path.join('.').toLowerCase()]));
    }
    return withChildren(node, childrenOf(node).map(plain));
  };
  return serialize(plain(written));
}

/** A name that no input has may be that of a selected column. */
function aliased(node: Expression, { select_list }: Select, inputs: readonly Input[]): Expression | undefined {
  if (node.class !== 'COLUMN_REF' || lookUp(node, inputs).matches.length > 0) return undefined;
  return select_list.find(({ alias }) => alias && sameName(alias, node.column_names.join('.')));
}

function groupsOf(query: Select, inputs: readonly Input[]): Expression[] {
  const { select_list: list, group_expressions: written = [], group_sets: sets = [] } = query;
  if (sets.length > 1) throw notRowByRow('GROUPING SETS, ROLLUP or CUBE', written[0]);
  if (query.aggregate_handling !== 'STANDARD_HANDLING')
    return list.filter((node) => !isOperation(node) && !holdsAny(node, isMeasure));
  return written.map((node) => {
    if (node.class !== 'CONSTANT' || node.literal.kind !== 'INTEGER') return aliased(node, query, inputs) ?? node;
    const item = list[Number(node.literal.text) - 1];
    if (item) return item;
    throw new Refusal(`The SELECT has no column ${node.literal.text} to group by.`, 'Count them from 1.', node);
  });
}

export async function readGrouped(
  query: Select,
  { relation, inputs }: { relation: Relation; inputs: readonly Input[] },
  around: Surroundings,
): Promise<{ input: Relation; items: Item[]; conditions: Condition[] }> {
  const star = query.select_list.find((node) => node.class === 'STAR');
  if (star) throw new Refusal('* cannot be selected from groups.', 'Name each column.', star);
  const rows = rowScope(inputs, around.binder);
  const written = new Map(groupsOf(query, inputs).map((node) => [formOf(node, inputs), node]));
  const groups: Value[] = [];
  for (const node of written.values()) groups.push(await rewrite(node, rows));
  const forms = [...written.keys()];

  const parts: PlannedPart[] = [];
  const addPart: AddPart = (merge, type, node) => {
    const known = parts.findIndex((part) => part.merge === merge && serialize(part.node) === serialize(node));
    const index = known >= 0 ? known : parts.push({ merge, type, node }) - 1;
    return { node: column(partColumn(index)), type, constant: false };
  };

  /** Puts a group's column in the place of each expression that is grouped by. */
  const regrouped = (node: Expression, seesAliases = false): Expression => {
    if (isMeasure(node) || node.class === 'CONSTANT' || node.class === 'TYPE') return node;
    const meant = seesAliases && aliased(node, query, inputs);
    if (meant) return regrouped(meant);
    const index = forms.indexOf(formOf(node, inputs));
    if (index >= 0) return column(groupColumn(index));
    return withChildren(
      node,
      childrenOf(node).map((child) => regrouped(child, seesAliases)),
    );
  };
  const scope: Scope = {
    ...rows,
    computed: (_, node) => (isMeasure(node) ? planMeasure(node, rows, addPart) : undefined),
    async column(node) {
      const name = node.column_names.join('.');
      const group = groups.find((_, index) => groupColumn(index) === name);
      if (group) return { node: column(name), type: group.type, hex: group.hex, constant: false };
      await rows.column(node);
      throw new Refusal(`${name} is neither grouped by nor aggregated.`, `Add it to GROUP BY, or write max(${name}).`);
    },
  };

  const items: Item[] = [];
  const selected = new Map<string, string | undefined>();
  for (const node of query.select_list.filter((one) => !isOperation(one) || one.alias)) {
    const value = await rewrite(regrouped(node), scope);
    const name = node.class === 'COLUMN_REF' ? (await project([node], inputs, rows))[0]?.name : node.alias || undefined;
    items.push({ name, value, at: node });
    selected.set(formOf(node, inputs), name);
  }
  const having = await readConditions(query.having ? regrouped(query.having, true) : null, scope);
  const conditions = await readConditions(query.where_clause, rows);
  const key = forms.flatMap((form) => selected.get(form) ?? []);
  return {
    input: {
      ...(await planGroups(relation, { groups, parts, conditions }, around)),
      key: key.length > 0 && key.length === forms.length ? key : null,
    },
    items,
    // Totals cannot narrow a fetch, so these are not reported as conditions that fail to.
    conditions: having.map(({ node }) => ({ written: null, node })),
  };
}
