import { BIGINT, BOOLEAN, DOUBLE, INTEGER, SQLNULL, VARCHAR } from '@duckdb/node-api';
import { FUNCTIONS } from '../functions/functions.ts';
import { placed, Refusal } from '../refusal.ts';
import { allOf, cast, operator } from '../syntax/build.ts';
import { plainForm } from '../syntax/plain-forms.ts';
import * as tree from '../syntax/tree.ts';
import { applyFunction } from './calls.ts';
import { castValue } from './casts.ts';
import { compare, lookAmong } from './comparisons.ts';
import { areIntegers, unify, wideConstant } from './exact.ts';
import { hexOf } from './hex.ts';
import { applyLambda, takesLambda } from './lambdas.ts';
import { PRESENCE, partOf } from './parts.ts';
import { checkCondition, type Scope } from './scope.ts';
import { subscript } from './subscripts.ts';
import { isNarrow, isText } from './types.ts';
import { type Binder, derive, type Value } from './value.ts';

const UNSUPPORTED: Record<string, [what: string, hint: string]> = {
  LAMBDA: ['The -> operator, or a lambda in this place,', 'For JSON, use JSON_VALUE or JSON_QUERY.'],
  STAR: ['COLUMNS, or * inside an expression,', 'Name each column.'],
  POSITIONAL_REFERENCE: ['A column by position', 'Name the column.'],
  PARAMETER: ['A parameter', 'Write the value in its place.'],
  COLLATE: ['COLLATE', 'To ignore letter case, use lower().'],
};

function unsupported(kind: string): Refusal {
  const [what, hint] = UNSUPPORTED[kind] ?? [kind, 'See docs/sql.md for what SQL can hold.'];
  return new Refusal(`${what} is not supported.`, hint);
}

/** One after another, so that the first mistake in the text is the one reported. */
export async function rewriteAll(nodes: readonly tree.Expression[], scope: Scope): Promise<Value[]> {
  const values: Value[] = [];
  for (const node of nodes) values.push(await rewrite(node, scope));
  return values;
}

export async function rewriteCondition(node: tree.Expression, scope: Scope): Promise<Value> {
  return checkCondition(await rewrite(node, scope), node);
}

async function rewriteConstant(written: tree.Constant, binder: Binder): Promise<Value> {
  const node = { ...written, alias: '' };
  const { kind, text } = node.literal;
  if (kind === 'STRING') return { ...derive(VARCHAR, [], node), literal: text };
  if (kind === 'NULL_LITERAL') return derive(SQLNULL, [], node);
  const literal = text.replaceAll('_', '');
  if (kind === 'NUMERIC' && binder.dialect === 'turbo') return { ...derive(DOUBLE, [], cast(node, 'DOUBLE')), literal };
  if (kind !== 'INTEGER') {
    return { ...(await binder.apply([], () => node)), literal: kind === 'NUMERIC' ? literal : undefined };
  }
  const number = BigInt(literal);
  if (BigInt.asIntN(64, number) !== number) return wideConstant(number);
  return { ...derive(BigInt.asIntN(32, number) === number ? INTEGER : BIGINT, [], node), literal: String(number) };
}

async function rewriteCase(node: tree.Case, scope: Scope): Promise<Value> {
  const conditions: Value[] = [];
  const written: Value[] = [];
  for (const { when_expr, then_expr } of node.case_checks) {
    conditions.push(await rewriteCondition(when_expr, scope));
    written.push(await rewrite(then_expr, scope));
  }
  const otherwise = await rewrite(node.else_expr, scope);
  const results = unify('CASE', [...written, otherwise]);
  const operands = results.flatMap((result, index) => [...conditions.slice(index, index + 1), result]);
  const value = await scope.binder.apply(operands, (nodes) => tree.withChildren(node, nodes));
  return { ...value, hex: hexOf(results), isInteger: areIntegers([...written, otherwise]) };
}

/** The result of an operator on a value that can give its members alone. */
async function partFor(type: string, [whole, member]: Value[]): Promise<Value | undefined> {
  if (!whole?.parts) return undefined;
  if (type === 'OPERATOR_IS_NULL' || type === 'OPERATOR_IS_NOT_NULL') {
    const presence = await partOf(whole, PRESENCE);
    return presence && derive(BOOLEAN, [presence], operator(type, presence.node));
  }
  if ((type !== 'ARRAY_EXTRACT' && type !== 'STRUCT_EXTRACT') || member?.literal === undefined) return undefined;
  if (isText(member.type)) return partOf(whole, member.literal.toLowerCase());
  return isNarrow(member.type) ? partOf(whole, Number(member.literal)) : undefined;
}

async function rewriteOperator(node: tree.Expression, scope: Scope): Promise<Value> {
  const { binder } = scope;
  const children = tree.childrenOf(node);
  const build = (nodes: tree.Expression[]) => tree.withChildren(node, nodes);
  if (node.class === 'CONJUNCTION' || node.type === 'OPERATOR_NOT') {
    const conditions: Value[] = [];
    for (const child of children) conditions.push(await rewriteCondition(child, scope));
    return derive(BOOLEAN, conditions, build(conditions.map((condition) => condition.node)));
  }
  const operands = await rewriteAll(children, scope);
  const part = await partFor(node.type, operands);
  if (part) return part;
  switch (node.type) {
    case 'COMPARE_IN':
    case 'COMPARE_NOT_IN':
      return lookAmong(operands, build, binder);
    case 'OPERATOR_IS_NULL':
    case 'OPERATOR_IS_NOT_NULL':
      return derive(BOOLEAN, operands, operator(node.type, (operands[0] as Value).node));
    case 'OPERATOR_COALESCE':
      return {
        ...(await binder.apply(unify('COALESCE', operands), build)),
        hex: hexOf(operands),
        isInteger: areIntegers(operands),
      };
    case 'ARRAY_CONSTRUCTOR':
      return applyFunction('list_value', operands, (ready) => binder.apply(ready, build), binder);
    case 'ARRAY_EXTRACT':
    case 'ARRAY_SLICE':
    case 'STRUCT_EXTRACT':
      return subscript(operands as [Value], build, binder);
    case 'OPERATOR_TRY':
      return { ...(await binder.apply(operands, build)), hex: operands[0]?.hex };
    default:
      throw unsupported(node.type);
  }
}

async function rewriteCall(node: tree.Call, scope: Scope): Promise<Value> {
  const name = node.function_name.toLowerCase();
  if (node.schema) {
    throw new Refusal(
      `${node.schema}.${name}() is not supported.`,
      `Call ${name} by its own name, with every argument.`,
    );
  }
  const computed = scope.computed?.(name, node);
  if (computed) return computed;
  if (takesLambda(name, node)) return applyLambda(name, node, scope, rewrite);
  const inner = await scope.admit(name, node);
  if (!inner && (node.distinct || node.filter || node.order_bys?.orders.length)) {
    throw new Refusal(`${name} takes no DISTINCT, FILTER or ORDER BY.`, 'Remove it.');
  }
  if (FUNCTIONS.has(name) && node.arguments.some((argument) => argument.name)) {
    throw new Refusal(`${name} takes no named arguments.`, 'Give them in order.');
  }
  const operands = await rewriteAll(tree.argumentsOf(node), inner ?? scope);
  const frame = { ...node, arguments: [] };
  const clauses = await rewriteAll(tree.childrenOf(frame), inner ?? scope);
  const bind = (ready: Value[]) =>
    scope.binder.apply([...ready, ...clauses], (nodes) => ({
      ...(tree.withChildren(frame, nodes.slice(ready.length)) as tree.Call),
      arguments: tree.withExpressions(node.arguments, nodes),
    }));
  const value = await applyFunction(name, operands, bind, scope.binder);
  return inner ? { ...value, constant: false } : value;
}

async function rewriteNode(written: tree.Expression, scope: Scope): Promise<Value> {
  const node = plainForm(written);
  const { binder } = scope;
  switch (node.class) {
    case 'CONSTANT':
      return rewriteConstant(node, binder);
    case 'COLUMN_REF':
      return scope.column(node);
    case 'SUBQUERY':
      return scope.subquery(node);
    case 'FUNCTION':
    case 'WINDOW':
      return rewriteCall(node, scope);
    case 'CAST':
      return castValue(await rewrite(node.child, scope), node.type_expr, node.try_cast, binder);
    case 'CASE':
      return rewriteCase(node, scope);
    case 'CONJUNCTION':
    case 'OPERATOR':
      return rewriteOperator(node, scope);
    case 'COMPARISON':
      return compare(node.type, await rewrite(node.left, scope), await rewrite(node.right, scope), binder);
    case 'BETWEEN': {
      const input = await rewrite(node.input, scope);
      const above = await compare('COMPARE_GREATERTHANOREQUALTO', input, await rewrite(node.lower, scope), binder);
      const below = await compare('COMPARE_LESSTHANOREQUALTO', input, await rewrite(node.upper, scope), binder);
      return derive(BOOLEAN, [above, below], allOf([above.node, below.node]));
    }
    default:
      throw unsupported(node.class);
  }
}

/** Checks and types an expression, and rewrites it so that it means what Goldsky's SQL does and rounds nothing. */
export function rewrite(node: tree.Expression, scope: Scope): Promise<Value> {
  return rewriteNode(node, scope).catch((error: unknown) => {
    throw placed(error, node);
  });
}
