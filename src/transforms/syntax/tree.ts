/** The parts of DuckDB's syntax tree, as `json_serialize_sql` writes it, that the planner reads or builds. */

export interface Located {
  /** In UTF-8 bytes; huge where the parser made the node up. */
  query_location?: number;
}

interface Node<Class extends string> extends Located {
  class: Class;
  type: string;
  alias?: string;
}

export interface Constant extends Node<'CONSTANT'> {
  literal: { kind: string; text: string };
}

export interface ColumnRef extends Node<'COLUMN_REF'> {
  column_names: string[];
}

export interface Call extends Node<'FUNCTION' | 'WINDOW'> {
  function_name: string;
  arguments: { name: string; expression: Expression }[];
  schema?: string;
  is_operator?: boolean;
  distinct?: boolean;
  filter?: Expression | null;
  order_bys?: { type: string; orders: unknown[] };
}

export interface TypeName extends Node<'TYPE'> {
  type_name: string;
  children: Expression[];
}

export interface Cast extends Node<'CAST'> {
  child: Expression;
  try_cast: boolean;
  type_expr: TypeName;
}

export interface Star extends Node<'STAR'> {
  relation_name: string;
  columns: boolean;
  expr: Expression | null;
  exclude_list: string[];
  qualified_exclude_list: unknown[];
  replace_list: unknown[];
  rename_list: unknown[];
}

export interface Subquery extends Node<'SUBQUERY'> {
  subquery_type: string;
  comparison_type?: string;
  subquery: { node: Query };
  child: Expression | null;
}

export interface Case extends Node<'CASE'> {
  case_checks: { when_expr: Expression; then_expr: Expression }[];
  else_expr: Expression;
}

export type Expression =
  | Constant
  | ColumnRef
  | Call
  | TypeName
  | Cast
  | Star
  | Subquery
  | Case
  | (Node<'COMPARISON'> & { left: Expression; right: Expression })
  | (Node<'BETWEEN'> & { input: Expression; lower: Expression; upper: Expression })
  | (Node<'CONJUNCTION' | 'OPERATOR'> & { children: Expression[] })
  | (Node<'LAMBDA'> & { lhs: Expression; expr: Expression; syntax_type: string });

interface TableBase extends Located {
  alias?: string;
  column_name_alias?: string[];
  sample?: unknown;
}

export type NamedTable = TableBase & { type: 'BASE_TABLE'; qualified_name: { path: string[] }; at_clause?: unknown };

export type Join = TableBase & {
  type: 'JOIN';
  left: Table;
  right: Table;
  join_type: string;
  ref_type: string;
  condition?: Expression | null;
  using_columns?: string[];
  ranking_expression?: Expression | null;
};

export type Table =
  | NamedTable
  | Join
  | (TableBase & { type: 'SUBQUERY'; subquery: { node: Query } })
  | (TableBase & { type: 'TABLE_FUNCTION'; function: Call; with_ordinality?: string })
  | (TableBase & { type: 'EXPRESSION_LIST'; values: Expression[][] })
  | (TableBase & { type: 'EMPTY' | 'PIVOT' | 'SHOW_REF' });

interface QueryBase {
  modifiers: { type: string }[];
  cte_map: { map: { key: string; value: { aliases: string[]; query_node: Query } }[] };
}

export interface Select extends QueryBase {
  type: 'SELECT_NODE';
  select_list: Expression[];
  from_table: Table;
  where_clause: Expression | null;
  aggregate_handling: string;
  group_expressions?: Expression[];
  group_sets?: unknown[];
  having?: Expression | null;
  qualify?: Expression | null;
  sample?: unknown;
}

export interface SetOperation extends QueryBase {
  type: 'SET_OPERATION_NODE';
  setop_type: string;
  setop_all: boolean;
  children: Query[];
}

export type Query = Select | SetOperation | (QueryBase & { type: 'RECURSIVE_CTE_NODE' | 'DELETE_QUERY_NODE' });

export const isExpression = (part: unknown): part is Expression =>
  typeof part === 'object' && part !== null && 'class' in part;

/** The outermost expressions anywhere in some part of a tree, in order. */
export function expressionsIn(part: unknown): Expression[] {
  if (isExpression(part)) return [part];
  return typeof part === 'object' && part !== null ? Object.values(part).flatMap(expressionsIn) : [];
}

/** A copy of `part` in which `expressionsIn(part)` have given way to `replacements`. */
export function withExpressions<Part>(part: Part, replacements: readonly Expression[]): Part {
  let next = 0;
  const copy = (value: unknown): unknown => {
    if (isExpression(value)) return replacements[next++];
    if (Array.isArray(value)) return value.map(copy);
    if (typeof value !== 'object' || value === null) return value;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, copy(inner)]));
  };
  return copy(part) as Part;
}

export const childrenOf = (node: Expression): Expression[] => expressionsIn(Object.values(node));

export function withChildren(node: Expression, children: readonly Expression[]): Expression {
  const { class: kind, ...fields } = node;
  return { class: kind, ...withExpressions(fields, children), alias: '' } as Expression;
}

export const argumentsOf = (node: Call): Expression[] => node.arguments.map(({ expression }) => expression);

export const isCallOf = (node: Expression, ...names: string[]): node is Call =>
  node.class === 'FUNCTION' && names.includes(node.function_name.toLowerCase());

export const conjunctsOf = (node: Expression): Expression[] =>
  node.class === 'CONJUNCTION' && node.type === 'CONJUNCTION_AND' ? node.children.flatMap(conjunctsOf) : [node];
