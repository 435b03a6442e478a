import type { Call, ColumnRef, Expression, NamedTable, Query, Select, Star, Table, TypeName } from './tree.ts';

const constant = (kind: string, text: string): Expression => ({
  class: 'CONSTANT',
  type: 'VALUE_CONSTANT',
  literal: { kind, text },
});

export const text = (value: string): Expression => constant('STRING', value);
/** Text that takes another constant's place, so that an error can still point there. */
export const textFor = ({ query_location }: Expression, value: string): Expression => ({
  ...text(value),
  ...(query_location !== undefined && { query_location }),
});
export const integer = (value: number | bigint): Expression => constant('INTEGER', String(value));
export const NULL = constant('NULL_LITERAL', '');

export const column = (name: string): ColumnRef => ({ class: 'COLUMN_REF', type: 'COLUMN_REF', column_names: [name] });

export const named = (node: Expression, alias: string): Expression => ({ ...node, alias });

export const call = (name: string, ...values: Expression[]): Expression => ({
  class: 'FUNCTION',
  type: 'FUNCTION',
  function_name: name,
  is_operator: !/^\w/.test(name),
  order_bys: { type: 'ORDER_MODIFIER', orders: [] },
  arguments: values.map((expression) => ({ name: '', expression })),
});

export const typeName = (name: string, ...children: Expression[]): TypeName => ({
  class: 'TYPE',
  type: 'TYPE',
  type_name: name,
  children,
});

export const cast = (child: Expression, type: string | TypeName, lenient = false): Expression => ({
  class: 'CAST',
  type: 'OPERATOR_CAST',
  child,
  try_cast: lenient,
  type_expr: typeof type === 'string' ? typeName(type) : type,
});

export const comparison = (type: string, left: Expression, right: Expression): Expression => ({
  class: 'COMPARISON',
  type,
  left,
  right,
});

export const allOf = (children: Expression[]): Expression => ({
  class: 'CONJUNCTION',
  type: 'CONJUNCTION_AND',
  children,
});

export const operator = (type: string, ...children: Expression[]): Expression => ({
  class: 'OPERATOR',
  type,
  children,
});

export const lambda = (parameters: readonly string[], expr: Expression): Expression => ({
  class: 'LAMBDA',
  type: 'LAMBDA',
  lhs: parameters.length === 1 ? column(parameters[0] as string) : call('row', ...parameters.map(column)),
  expr,
  syntax_type: 'LAMBDA_KEYWORD',
});

export const when = (condition: Expression, then: Expression, otherwise: Expression): Expression => ({
  class: 'CASE',
  type: 'CASE_EXPR',
  case_checks: [{ when_expr: condition, then_expr: then }],
  else_expr: otherwise,
});

export const struct = (fields: readonly (readonly [name: string, value: Expression])[]): Expression => ({
  ...(call('struct_pack') as Call),
  arguments: fields.map(([name, expression]) => ({ name, expression })),
});

const SHARED = '_cm_shared_';

const isConstant = (node: Expression): boolean =>
  node.class === 'CONSTANT' || (node.class === 'CAST' && isConstant(node.child));

/** A name for a lambda's parameter that none of the outer ones, which `nodes` may read, has. */
function firstUnshared(nodes: readonly Expression[]): number {
  const places = nodes.map((node) => (node.class === 'COLUMN_REF' ? node.column_names[0] : undefined));
  return Math.max(0, ...places.map((name) => (name?.startsWith(SHARED) ? Number(name.slice(SHARED.length)) + 1 : 0)));
}

/**
 * For an expression that uses its operands several times. Each is computed once and not copied, or nested calls would
 * grow exponentially.
 */
export function sharing(operands: readonly Expression[], build: (...operands: Expression[]) => Expression): Expression {
  const first = firstUnshared(operands);
  const names = operands.map((node, place) =>
    node.class === 'COLUMN_REF' || isConstant(node) ? '' : SHARED + (first + place),
  );
  const body = build(...operands.map((node, place) => (names[place] ? column(names[place]) : node)));
  const shared = operands.filter((_, place) => names[place]);
  return shared.length === 0 ? body : call('invoke', lambda(names.filter(Boolean), body), ...shared);
}

export const star = (relation = ''): Star => ({
  class: 'STAR',
  type: 'STAR',
  relation_name: relation,
  columns: false,
  expr: null,
  exclude_list: [],
  qualified_exclude_list: [],
  replace_list: [],
  rename_list: [],
});

export const table = (name: string): NamedTable =>
  ({ type: 'BASE_TABLE', table_name: name, qualified_name: { path: [name] } }) as NamedTable;

export const subquery = (node: Query, alias: string): Table => ({ type: 'SUBQUERY', subquery: { node }, alias });

export const select = (
  list: Expression[],
  from: Table = { type: 'EMPTY' },
  where: Expression | null = null,
): Select => ({
  type: 'SELECT_NODE',
  modifiers: [],
  cte_map: { map: [] },
  select_list: list,
  from_table: from,
  where_clause: where,
  aggregate_handling: 'STANDARD_HANDLING',
});
