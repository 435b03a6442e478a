import { HIDDEN_PREFIX } from '../../engine/columns.ts';
import { call, column, lambda } from '../build.ts';
import { parseQuery } from '../syntax.ts';
import { childrenOf, type Expression, type Select, withChildren } from '../tree.ts';
import type { Binder, Value } from '../value.ts';

/** In a template, these names stand for the operands. */
const PARAMETERS = [...'abcdefgh'];
/** A larger operand is computed once and not copied, or nested calls would grow exponentially. */
const COPIED_NODES_MAX = 8;

const parsed = new Map<string, Expression>();

const placeOf = (node: Expression): number =>
  node.class === 'COLUMN_REF' ? PARAMETERS.indexOf(node.column_names.join('.')) : -1;

const usesOf = (node: Expression): number[] => [placeOf(node), ...childrenOf(node).flatMap(usesOf)];

function isSmall(root: Expression): boolean {
  const pending = [root];
  for (const node of pending) if (pending.push(...childrenOf(node)) > COPIED_NODES_MAX) return false;
  return true;
}

/** The template's own nodes get no location, as they have none in the user's text. */
function filled(node: Expression, operands: readonly Expression[]): Expression {
  const children = childrenOf(node);
  if (children.length === 0) return operands[placeOf(node)] ?? { ...node, query_location: Infinity };
  const own = withChildren(
    node,
    children.map((child) => filled(child, operands)),
  );
  return { ...own, alias: node.alias ?? '', query_location: Infinity };
}

/**
 * The value of an expression in DuckDB's own SQL, over `a`, `b`, `c` and so on.
 * The parameters of its lambdas start with `_cm_`, so that they hide no column.
 */
export async function expand(template: string, operands: readonly Value[], binder: Binder): Promise<Value> {
  const tree =
    parsed.get(template) ?? ((await parseQuery(binder.engine, `SELECT ${template}`)) as Select).select_list[0];
  parsed.set(template, tree as Expression);
  const uses = usesOf(tree as Expression);
  const isShared = (node: Expression, place: number) => uses.indexOf(place) < uses.lastIndexOf(place) && !isSmall(node);
  return binder.apply(operands, (nodes) => {
    const names = nodes.map((node, place) => (isShared(node, place) ? `${HIDDEN_PREFIX}operand_${place}` : undefined));
    const body = filled(
      tree as Expression,
      nodes.map((node, place) => (names[place] ? column(names[place]) : node)),
    );
    const shared = nodes.filter((_, place) => names[place]);
    return shared.length === 0
      ? body
      : call(
          'invoke',
          lambda(
            names.filter((name) => name !== undefined),
            body,
          ),
          ...shared,
        );
  });
}
