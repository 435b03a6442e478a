import { BOOLEAN, type DuckDBType } from '@duckdb/node-api';
import { someWide, wouldRound } from '../expressions/exact.ts';
import { rewrite } from '../expressions/expression.ts';
import type { Scope } from '../expressions/scope.ts';
import { holds, holdsWide, isNull, isNumber, isText, isWhole, typeSql } from '../expressions/types.ts';
import type { Value } from '../expressions/value.ts';
import * as names from '../functions/names.ts';
import { Refusal } from '../refusal.ts';
import { CALLABLE } from '../relations/row-scope.ts';
import type { Call, ColumnRef, Query, Subquery } from '../syntax/tree.ts';
import type { Columns, LakeTables } from './lake-context.ts';

/** What the expressions of one SELECT can see. */
export interface Sight {
  tables: LakeTables;
  /** The refusal is for a name that no table has. */
  typeOf(node: ColumnRef): Promise<DuckDBType | Refusal>;
  /** The types of the SELECT's own columns so far, by their lowercase alias. */
  aliases: ReadonlyMap<string, DuckDBType>;
  rewriteQuery(query: Query): Promise<{ query: Query; columns: Columns }>;
}

/** Two sides that DuckDB brings to one type by itself, where there is no expression to rewrite. */
export function checkMeeting(what: string, a: DuckDBType, b: DuckDBType): void {
  if (!(holdsWide(a) || holdsWide(b)) || isNull(a) || isNull(b) || typeSql(a) === typeSql(b)) return;
  // This one pair of whole types meets in DOUBLE.
  const isSignedWithUnsigned = [a, b].map(typeSql).sort().join() === 'HUGEINT,UHUGEINT';
  if (!isWhole(a) || !isWhole(b) || isSignedWithUnsigned)
    throw wouldRound(`${what} of ${typeSql(a)} and ${typeSql(b)}`);
}

async function resolveColumn(node: ColumnRef, sight: Sight, seesAliases: boolean): Promise<Value> {
  const name = node.column_names.join('.');
  const [own, aliased] = [await sight.typeOf(node), sight.aliases.get(name.toLowerCase())];
  const type = own instanceof Refusal ? aliased : own;
  if (!type) throw own;
  if (seesAliases && aliased && typeSql(aliased) !== typeSql(type) && (isNumber(aliased) || isNumber(type))) {
    const message = `${name} is both a column (${typeSql(type)}) and an alias (${typeSql(aliased)}).`;
    throw new Refusal(message, 'Choose another alias.');
  }
  return { node: { ...node, alias: '' }, type, constant: false, hex: holds(type, isText) ? 'some' : undefined };
}

async function rewriteSubquery(node: Subquery, sight: Sight, scope: Scope): Promise<Value> {
  const { query, columns } = await sight.rewriteQuery(node.subquery.node);
  const { type } = columns[0] as Columns[number];
  const child = node.child && (await rewrite(node.child, scope));
  if (child && columns.length === 1) checkMeeting('A comparison', child.type, type);
  else if (child && (someWide([child]) || columns.some((column) => holdsWide(column.type)))) {
    throw wouldRound('A comparison of several columns at once');
  }
  return {
    node: { ...node, alias: '', subquery: { node: query }, child: child?.node ?? null },
    type: node.subquery_type === 'SCALAR' ? type : BOOLEAN,
    constant: false,
  };
}

async function admit(name: string, node: Call, sight: Sight, scope: Scope): Promise<Scope | null> {
  if (node.class === 'WINDOW' || names.UNREPEATABLE_FUNCTIONS.has(name) || name === 'unnest') return scope;
  if (CALLABLE.has(name)) return null;
  const kind = await sight.tables.kindOf(name);
  if (kind === 'aggregate') return lakeScope(sight, false);
  throw names.unavailable(name, kind, [...CALLABLE, 'count', 'sum', 'min', 'max', 'avg']);
}

/** `seesAliases` is for the clauses in which DuckDB may take a name for the alias although a column has it too. */
export function lakeScope(sight: Sight, seesAliases: boolean): Scope {
  const scope: Scope = {
    binder: sight.tables.binder,
    column: (node) => resolveColumn(sight.tables.shorten(node), sight, seesAliases),
    subquery: (node) => rewriteSubquery(node, sight, scope),
    admit: (name, node) => admit(name, node, sight, scope),
  };
  return scope;
}
