import { call, operator } from './build.ts';
import { JSON_TEST } from './respelling.ts';
import { argumentsOf, type Expression, isCallOf, type Subquery } from './tree.ts';

/** DuckDB reads `x = ANY(list)` as a subquery that takes the list apart. */
function listIn({ subquery: { node }, subquery_type, comparison_type }: Subquery): Expression | undefined {
  if (subquery_type !== 'ANY' || comparison_type !== 'COMPARE_EQUAL' || node.type !== 'SELECT_NODE') return undefined;
  const [only] = node.select_list;
  const isBare = node.from_table.type === 'EMPTY' && !node.where_clause && node.modifiers.length === 0;
  return isBare && only && isCallOf(only, 'unnest') ? argumentsOf(only)[0] : undefined;
}

/** As a call, where the parser has made something else of `= ANY` or `IS JSON`. */
export function plainForm(node: Expression): Expression {
  const list = node.class === 'SUBQUERY' && listIn(node);
  if (list && node.child) return call('array_has', list, node.child);
  if (node.class !== 'COMPARISON' || !isCallOf(node.right, JSON_TEST)) return node;
  const test = call('is_json', node.left, ...argumentsOf(node.right));
  return node.type === 'COMPARE_DISTINCT_FROM' ? operator('OPERATOR_NOT', test) : test;
}
