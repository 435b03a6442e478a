import { LIST, SQLNULL } from '@duckdb/node-api';
import { itemTypeOf } from '../expressions/types.ts';
import { type Binder, derive, type Value } from '../expressions/value.ts';
import { call, column, lambda, sharing } from '../syntax/build.ts';
import { childrenOf, type Expression, withChildren } from '../syntax/tree.ts';

/** In a template, these names stand for the operands. */
const PARAMETERS = [...'abcdefgh'];
const ITEM = '_cm_element';

const placeOf = (node: Expression): number =>
  node.class === 'COLUMN_REF' ? PARAMETERS.indexOf(node.column_names.join('.')) : -1;

const usesOf = (node: Expression): number[] => [placeOf(node), ...childrenOf(node).flatMap(usesOf)];

/** The template's own nodes get no location, as they have none in the user's text. */
function filled(node: Expression, operands: readonly Expression[]): Expression {
  const children = childrenOf(node).map((child) => filled(child, operands));
  return (
    operands[placeOf(node)] ?? { ...withChildren(node, children), alias: node.alias ?? '', query_location: Infinity }
  );
}

/**
 * The value of an expression in DuckDB's own SQL, over `a`, `b`, `c` and so on.
 * The parameters of its lambdas start with `_cm_`, so that they hide no column.
 */
export async function expand(template: string, operands: readonly Value[], binder: Binder): Promise<Value> {
  const tree = await binder.parse(template);
  const uses = usesOf(tree);
  const repeated = operands.flatMap((_, place) => (uses.indexOf(place) < uses.lastIndexOf(place) ? [place] : []));
  return binder.apply(operands, (nodes) =>
    sharing(
      repeated.map((place) => nodes[place] as Expression),
      (...shared) =>
        filled(
          tree,
          nodes.map((node, place) => shared[repeated.indexOf(place)] ?? node),
        ),
    ),
  );
}

/** A list with each item changed. The change may read nothing but its item. */
export async function mapItems(list: Value, change: (item: Value) => Value | Promise<Value>): Promise<Value> {
  const changed = await change({
    node: column(ITEM),
    type: itemTypeOf(list.type) ?? SQLNULL,
    constant: false,
    hex: list.hex,
  });
  const node = call('list_transform', list.node, lambda([ITEM], changed.node));
  return { ...derive(LIST(changed.type), [list], node), hex: changed.hex };
}
