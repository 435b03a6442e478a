import type { DuckDBType } from '@duckdb/node-api';
import type { Engine } from '../../engine/engine.ts';
import { quoteName } from '../../engine/quote.ts';
import { someWide, unify, wouldRound } from '../expressions/exact.ts';
import { rewrite, rewriteAll, rewriteCondition } from '../expressions/expression.ts';
import type { Scope } from '../expressions/scope.ts';
import { holds, isScaled } from '../expressions/types.ts';
import { Binder, type Value } from '../expressions/value.ts';
import { words } from '../functions/names.ts';
import { Refusal } from '../refusal.ts';
import { sameName } from '../relations/relation.ts';
import { columnTypeOf, forJson } from '../storage.ts';
import { named, select, star, subquery, table } from '../syntax/build.ts';
import { parseQuery, printExpression } from '../syntax/syntax.ts';
import * as tree from '../syntax/tree.ts';
import { boundsIn } from './lake-bounds.ts';
import { after, beside, type Columns, type Context, columnsOf, LakeTables, type Resolve } from './lake-context.ts';
import { checkMeeting, lakeScope } from './lake-scope.ts';

const TABLE_FUNCTIONS = words('generate_series range unnest');

const nodesOf = (values: readonly Value[]): tree.Expression[] => values.map(({ node }) => node);

function scopesOver(from: tree.Table, aliases: Map<string, DuckDBType>, context: Context): [plain: Scope, late: Scope] {
  const types = new Map<string, DuckDBType | Refusal>();
  const inner = beside(from, context);
  const sight = {
    tables: context.tables,
    aliases,
    async typeOf(node: tree.ColumnRef) {
      const key = JSON.stringify(node.column_names);
      const type =
        types.get(key) ??
        (await columnsOf(select([node], from), context).then(
          ([found]) => found?.type as DuckDBType,
          (refusal: Refusal) => refusal,
        ));
      types.set(key, type);
      return type;
    },
    async rewriteQuery(written: tree.Query) {
      const query = await rewriteQuery(written, inner);
      return { query, columns: await columnsOf(query, inner) };
    },
  };
  return [lakeScope(sight, false), lakeScope(sight, true)];
}

const scopeOver = (from: tree.Table, context: Context): Scope => scopesOver(from, new Map(), context)[0];

async function rewriteJoin(join: tree.Join, context: Context): Promise<tree.Table> {
  if (join.ranking_expression) throw new Refusal('A NEAREST join is not supported.', 'Use a window and QUALIFY.');
  const left = await rewriteTable(join.left, context);
  const right = await rewriteTable(join.right, beside(left, context));
  if (join.using_columns?.length || join.ref_type === 'NATURAL') {
    const others = await columnsOf(select([star()], right), beside(left, context));
    for (const { name, type } of await columnsOf(select([star()], left), context)) {
      const other = others.find((candidate) => sameName(candidate.name, name));
      const isJoinedOn = join.ref_type === 'NATURAL' || join.using_columns?.some((used) => sameName(used, name));
      if (other && isJoinedOn) checkMeeting('A join', type, other.type);
    }
  }
  const scope = scopeOver({ type: 'JOIN', join_type: 'INNER', ref_type: 'CROSS', left, right }, context);
  return {
    ...join,
    left,
    right,
    condition: join.condition ? (await rewriteCondition(join.condition, scope)).node : null,
  };
}

async function rewriteValues(rows: tree.Expression[][], scope: Scope): Promise<tree.Expression[][]> {
  const width = rows[0]?.length ?? 0;
  if (rows.some((row) => row.length !== width)) throw new Refusal('The rows of VALUES differ in length.');
  const columns: Value[][] = [];
  for (let index = 0; index < width; index++) {
    columns.push(
      unify(
        'VALUES',
        await rewriteAll(
          rows.map((row) => row[index] as tree.Expression),
          scope,
        ),
      ),
    );
  }
  return rows.map((_, index) => columns.map((values) => (values[index] as Value).node));
}

async function rewriteTableFunction(call: tree.Call, scope: Scope): Promise<tree.Call> {
  const name = call.function_name.toLowerCase();
  if (call.schema || !TABLE_FUNCTIONS.has(name)) {
    const hint = `Only the lake can be read, and ${[...TABLE_FUNCTIONS].join(', ')}.`;
    throw new Refusal(`The table function ${name} is not allowed.`, hint);
  }
  const operands = await rewriteAll(tree.childrenOf(call), scope);
  if (name !== 'unnest' && someWide(operands)) throw wouldRound(`The function ${name}`);
  return tree.withChildren(call, nodesOf(operands)) as tree.Call;
}

/** `where` is a condition that every row which is used of it meets. */
async function rewriteTable(from: tree.Table, context: Context, where?: tree.Expression | null): Promise<tree.Table> {
  const scope = scopeOver({ type: 'EMPTY' }, context);
  switch (from.type) {
    case 'EMPTY':
      return from;
    case 'BASE_TABLE': {
      if (from.at_clause) throw new Refusal('AT is not supported.', 'Filter on block_number.');
      const { path } = from.qualified_name;
      const written = path.join('.');
      const { sample, column_name_alias = [] } = from;
      const alias = from.alias || (path.at(-1) as string);
      const bounds = sample || column_name_alias.length > 0 ? {} : boundsIn(where, alias);
      const name = context.withNames.get(written.toLowerCase()) ?? (await context.tables.nameOf(written, bounds));
      return { ...table(name), alias, sample, column_name_alias };
    }
    case 'SUBQUERY':
      return { ...from, subquery: { node: await rewriteQuery(from.subquery.node, context) } };
    case 'JOIN':
      return rewriteJoin(from, context);
    case 'EXPRESSION_LIST':
      return { ...from, values: await rewriteValues(from.values, scope) };
    case 'TABLE_FUNCTION':
      return { ...from, function: await rewriteTableFunction(from.function, scope) };
    default:
      throw new Refusal('PIVOT, UNPIVOT, DESCRIBE, SHOW and SUMMARIZE are not supported.', 'Write a plain SELECT.');
  }
}

/** In ORDER BY and GROUP BY, a bare name or number stands for a column, and `*` for ALL. */
async function rewriteClause<Part>(part: Part, scope: Scope): Promise<Part> {
  const nodes: tree.Expression[] = [];
  for (const node of tree.expressionsIn(part)) {
    const isBare = ['COLUMN_REF', 'CONSTANT', 'STAR'].includes(node.class) && tree.childrenOf(node).length === 0;
    nodes.push(isBare ? node : (await rewrite(node, scope)).node);
  }
  return tree.withExpressions(part, nodes);
}

async function rewriteItem(node: tree.Expression, aliases: Map<string, DuckDBType>, scope: Scope) {
  if (node.class === 'STAR' && !node.columns) {
    return tree.withChildren(node, nodesOf(await rewriteAll(tree.childrenOf(node), scope)));
  }
  const value = await rewrite(node, scope);
  if (node.alias) aliases.set(node.alias.toLowerCase(), value.type);
  // A column is headed by what the user wrote, not by what it became.
  const heading = node.alias || (node.class === 'COLUMN_REF' ? '' : await printExpression(scope.binder.engine, node));
  return named(value.node, heading);
}

async function rewriteSelect(query: tree.Select, context: Context): Promise<tree.Select> {
  const from = await rewriteTable(query.from_table, context, query.sample ? null : query.where_clause);
  const aliases = new Map<string, DuckDBType>();
  const [plain, late] = scopesOver(from, aliases, context);
  const list: tree.Expression[] = [];
  for (const node of query.select_list) list.push(await rewriteItem(node, aliases, plain));
  const condition = async (node: tree.Expression | null | undefined, scope: Scope) =>
    node ? (await rewriteCondition(node, scope)).node : null;
  return {
    ...query,
    from_table: from,
    select_list: list,
    where_clause: await condition(query.where_clause, plain),
    group_expressions: await rewriteClause(query.group_expressions ?? [], plain),
    having: await condition(query.having, late),
    qualify: await condition(query.qualify, late),
    modifiers: await rewriteClause(query.modifiers, late),
  };
}

async function rewriteSetOperation(query: tree.SetOperation, context: Context): Promise<tree.SetOperation> {
  const children: tree.Query[] = [];
  const seen: Columns[] = [];
  for (const written of query.children) {
    const child = await rewriteQuery(written, context);
    const columns = await columnsOf(child, context);
    for (const earlier of seen) {
      columns.forEach(({ name, type }, index) => {
        const byName = query.setop_type === 'UNION_BY_NAME';
        const other = byName ? earlier.find((candidate) => sameName(candidate.name, name)) : earlier[index];
        if (other) checkMeeting(byName ? 'UNION' : query.setop_type, other.type, type);
      });
    }
    children.push(child);
    seen.push(columns);
  }
  const result = subquery({ ...query, children, modifiers: [] }, '');
  return { ...query, children, modifiers: await rewriteClause(query.modifiers, scopeOver(result, context)) };
}

async function rewriteQuery(written: tree.Query, outer: Context): Promise<tree.Query> {
  if (written.type !== 'SELECT_NODE' && written.type !== 'SET_OPERATION_NODE') {
    throw new Refusal('WITH can hold only a SELECT that does not read itself.', 'For a series, use range().');
  }
  const map: tree.Query['cte_map']['map'] = [];
  let context = outer;
  for (const { key, value } of written.cte_map.map) {
    const name = outer.tables.newName();
    map.push({ key: name, value: { ...value, query_node: await rewriteQuery(value.query_node, context) } });
    context = after([...map], new Map(context.withNames).set(key.toLowerCase(), name), outer);
  }
  const bare = { ...written, cte_map: { map: [] } };
  const query = await (bare.type === 'SELECT_NODE' ? rewriteSelect(bare, context) : rewriteSetOperation(bare, context));
  return { ...query, cte_map: { map } };
}

/** Makes one SELECT over the lake's tables ready to run, with the exact arithmetic of transforms. */
export async function rewriteLakeQuery(sql: string, engine: Engine, resolve: Resolve): Promise<string> {
  const tables = new LakeTables(new Binder(engine), resolve);
  const context: Context = { tables, withNames: new Map(), enclose: (query) => query };
  const query = await rewriteQuery(await parseQuery(engine, sql), context);
  const text = await tables.print(query, 'sql');
  const columns = await columnsOf(query, context);
  if (!columns.some(({ type }) => holds(type, isScaled))) return text;
  // A wide decimal has no type of its own in DuckDB, so it leaves as text.
  const cells = columns.map(({ name, type }, index) => {
    const cell = holds(type, isScaled) && columnTypeOf(type) ? forJson(`c${index}`, type, name) : `c${index}`;
    return `${cell} AS ${quoteName(name)}`;
  });
  return `SELECT ${cells.join(', ')} FROM (${text}) result (${columns.map((_, index) => `c${index}`).join(', ')})`;
}
