import { allOf, call, comparison, operator } from './build.ts';
import { JSON_TEST } from './respelling.ts';
import { argumentsOf, childrenOf, type Expression, isCallOf, type Subquery } from './tree.ts';

/** DuckDB reads `x = ANY(list)` as a subquery that takes the list apart. */
function listIn({ subquery: { node }, subquery_type, comparison_type }: Subquery): Expression | undefined {
  if (subquery_type !== 'ANY' || comparison_type !== 'COMPARE_EQUAL' || node.type !== 'SELECT_NODE') return undefined;
  const [only] = node.select_list;
  const isBare = node.from_table.type === 'EMPTY' && !node.where_clause && node.modifiers.length === 0;
  return isBare && only && isCallOf(only, 'unnest') ? argumentsOf(only)[0] : undefined;
}

const IS_NEGATED: Record<string, boolean> = {
  COMPARE_EQUAL: false,
  COMPARE_IN: false,
  COMPARE_NOTEQUAL: true,
  COMPARE_NOT_IN: true,
};

/** `(a, b) = (x, y)` and `(a, b) IN (…)` column by column, so that each is compared as it would be alone. */
function byColumns(node: Expression): Expression | undefined {
  const isNegated = IS_NEGATED[node.type];
  if (isNegated === undefined) return undefined;
  const [own, ...others] = childrenOf(node).map((side) => (isCallOf(side, 'row') ? argumentsOf(side) : []));
  if (!own?.length || others.some(({ length }) => length !== own.length)) return undefined;
  const matches = others.map((other) =>
    allOf(own.map((part, place) => comparison('COMPARE_EQUAL', part, other[place] as Expression))),
  );
  const any = { ...allOf(matches), type: 'CONJUNCTION_OR' } as Expression;
  return isNegated ? operator('OPERATOR_NOT', any) : any;
}

/** In simpler terms, where the parser has made something else of `= ANY`, `IS JSON` or a comparison of rows. */
export function plainForm(node: Expression): Expression {
  const apart = byColumns(node);
  if (apart) return apart;
  const list = node.class === 'SUBQUERY' && listIn(node);
  if (list && node.child) return call('array_has', list, node.child);
  if (node.class !== 'COMPARISON' || !isCallOf(node.right, JSON_TEST)) return node;
  const test = call('is_json', node.left, ...argumentsOf(node.right));
  return node.type === 'COMPARE_DISTINCT_FROM' ? operator('OPERATOR_NOT', test) : test;
}
