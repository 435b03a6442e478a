// Each aggregate function, as parts that can be merged in any order and a way from the merged parts to its value.
import { BIGINT, BIGNUM, DOUBLE, type DuckDBType } from '@duckdb/node-api';
import { arithmetic } from '../expressions/arithmetic.ts';
import { type Exact, exactOf, fromExact, toDouble } from '../expressions/exact.ts';
import { rewrite, rewriteCondition } from '../expressions/expression.ts';
import type { Scope } from '../expressions/scope.ts';
import * as types from '../expressions/types.ts';
import type { Value } from '../expressions/value.ts';
import { Refusal } from '../refusal.ts';
import { notRowByRow } from '../relations/row-scope.ts';
import { allOf, call, cast, integer, NULL, operator, text, when } from '../syntax/build.ts';
import { argumentsOf, type Call, type Expression, isCallOf } from '../syntax/tree.ts';

export type Merge = 'sum' | 'min' | 'max';

/** Has each row give a part, and answers the group's merged part. */
export type AddPart = (merge: Merge, type: DuckDBType, node: Expression) => Value;

export const isMeasure = (node: Expression): node is Call =>
  isCallOf(node, 'sum', 'count', 'count_star', 'min', 'max', 'avg') && !node.schema;

/** Whether a value comes back unchanged from its text. */
export const survivesText = (type: DuckDBType): boolean =>
  [types.isText, types.isWhole, types.isDecimal, types.isBoolean, types.isMoment].some((is) => is(type));

/** Floats are added as whole numbers of 2^-256, since a sum that rounds would depend on the batches. */
const FLOAT_UNIT = cast(text(String(2 ** 256)), 'DOUBLE');

function sum(value: Value, add: AddPart): Value {
  if (types.isFloat(value.type)) {
    const units = cast(call('trunc', call('*', toDouble(value).node, FLOAT_UNIT)), 'BIGNUM');
    const total = toDouble(add('sum', BIGNUM, cast(cast(units, 'VARCHAR'), 'BIGNUM')));
    return { ...total, node: call('/', total.node, FLOAT_UNIT) };
  }
  const { units, scale } = exactOf(value) as Exact;
  const total = add('sum', BIGNUM, units);
  if (!types.isWhole(value.type)) return fromExact({ units: total.node, scale }, [total]);
  return { ...total, isInteger: types.isNarrow(value.type) || value.isInteger };
}

function extreme(merge: Merge, value: Value, add: AddPart): Value {
  if (survivesText(value.type) || types.isFloat(value.type))
    return { ...add(merge, value.type, value.node), hex: value.hex };
  if (!types.isScaled(value.type))
    throw new Refusal(`${merge} cannot take ${types.typeSql(value.type)}.`, 'Cast it to a number, a time or text.');
  const { units, scale } = exactOf(value) as Exact;
  const best = add(merge, BIGNUM, units);
  return fromExact({ units: best.node, scale }, [best]);
}

/** `rows` is the scope of the call's argument. */
export async function planMeasure(node: Call, rows: Scope, addPart: AddPart): Promise<Value> {
  const name = node.function_name.toLowerCase().replace('_star', '');
  if (node.distinct) throw notRowByRow(`${name}(DISTINCT …)`, node);
  const written = argumentsOf(node).filter((one) => name !== 'count' || one.class !== 'STAR');
  if (node.order_bys?.orders.length || written.length > 1 || (written.length === 0 && name !== 'count'))
    throw new Refusal(`${name} takes one argument, and no ORDER BY.`, `Write ${name}(column).`, node);
  const given = written[0] && (await rewrite(written[0], rows));
  const filter = node.filter && (await rewriteCondition(node.filter, rows)).node;
  const add: AddPart = (merge, type, part) => addPart(merge, type, filter ? when(filter, part, NULL) : part);
  const count = (): Value => {
    const tests = [filter, given && operator('OPERATOR_IS_NOT_NULL', given.node)].flatMap((test) => test ?? []);
    const test = tests.length > 1 ? allOf(tests) : tests[0];
    return addPart('sum', BIGINT, test ? when(test, integer(1), integer(0)) : integer(1));
  };
  if (!given || name === 'count') return count();
  const value = { ...given, literal: undefined };
  if (name === 'min' || name === 'max') return extreme(name, value, add);
  if (!types.isNumber(value.type)) {
    const hint = 'Cast it to a number type, such as DECIMAL(78, 0).';
    throw new Refusal(`${name} takes numbers, not ${types.typeSql(value.type)}.`, hint, node);
  }
  const total = sum(value, add);
  if (name === 'sum') return total;
  const dividend = total.type === DOUBLE ? total : fromExact(exactOf(total) as Exact, [total]);
  return arithmetic('/', [dividend, count()], rows.binder);
}
