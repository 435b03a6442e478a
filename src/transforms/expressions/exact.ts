import { BIGNUM, BOOLEAN, DOUBLE, DuckDBTypeId, VARCHAR } from '@duckdb/node-api';
import { DECIMAL_DIGITS_MAX } from '../../engine/columns.ts';
import { type Rounding, readDecimal, wholeNumber } from '../../engine/numbers.ts';
import { Refusal } from '../refusal.ts';
import { call, cast, comparison, integer, NULL, operator, sharing, struct, text, when } from '../syntax/build.ts';
import type { Expression } from '../syntax/tree.ts';
import { big, bigConstant, digitsOf, shifted } from './digits.ts';
import * as types from './types.ts';
import { derive, type Value } from './value.ts';

export const wouldRound = (what: string): Refusal =>
  new Refusal(
    `${what} would round a 256-bit number.`,
    'Use whole numbers throughout, or cast it to DOUBLE if rounding is fine.',
  );

export const wideConstant = (digits: bigint | string): Value => ({
  ...derive(BIGNUM, [], bigConstant(digits)),
  literal: String(digits),
});

/** An exact number: `units` is a BIGNUM, with `scale` of its digits after the point. */
export interface Exact {
  units: Expression;
  scale: number;
}

const unitsOf = ({ node }: Value, scale: number): Expression =>
  operator('STRUCT_EXTRACT', node, text(types.scaleField(scale)));

/** A wide decimal. */
export function fromExact({ units, scale }: Exact, operands: readonly Value[]): Value {
  const wrap = (own: Expression) =>
    when(operator('OPERATOR_IS_NOT_NULL', own), struct([[types.scaleField(scale), own]]), NULL);
  return derive(types.scaledType(scale), operands, sharing([units], wrap));
}

/** Numbers come out in plain digits. */
export function toText(value: Value): Value {
  if (types.isText(value.type)) return value;
  const scale = types.wideScaleOf(value.type);
  if (scale === undefined) return derive(VARCHAR, [value], cast(value.node, 'VARCHAR'));
  return derive(VARCHAR, [value], call('_cm_decimal_text', unitsOf(value, scale), integer(scale)));
}

/** For whole numbers and NULL. Through text, or DuckDB undoes the cast in a comparison and fails on the other side. */
export const toWide = (value: Value): Value =>
  value.type.typeId === DuckDBTypeId.BIGNUM ? value : derive(BIGNUM, [value], big(toText(value).node));

export const toDouble = (value: Value): Value =>
  derive(DOUBLE, [value], cast((types.holdsWide(value.type) ? toText(value) : value).node, 'DOUBLE'));

export const isWholeOrNull = ({ type }: Value): boolean => types.isWhole(type) || types.isNull(type);
export const isNumberOrNull = ({ type }: Value): boolean => types.isNumber(type) || types.isNull(type);

/** Whether what is made of these `isInteger` too. */
export const areIntegers = (values: readonly Value[]): boolean =>
  values.some(({ isInteger }) => isInteger) && values.every(isWholeOrNull);

export const someWide = (values: readonly Value[]): boolean => values.some(({ type }) => types.holdsWide(type));

/** A number as it was written. An exponent marks a DOUBLE, unless the number is whole, as 1e18 is. */
function writtenExactly(literal: string): Exact | undefined {
  const exponent = readDecimal(literal)?.exponent ?? 0;
  const scale = /e/i.test(literal) ? 0 : -exponent;
  const [floor, ceil] = [wholeNumber(literal, 'floor', scale), wholeNumber(literal, 'ceil', scale)];
  return floor !== null && floor === ceil && scale <= types.SCALE_MAX
    ? { units: bigConstant(floor), scale }
    : undefined;
}

/** Undefined for a DOUBLE, and for what is no number. */
export function exactOf(value: Value): Exact | undefined {
  const { type, literal } = value;
  const written = literal === undefined ? undefined : writtenExactly(literal);
  if (written) return written;
  if (isWholeOrNull(value)) return { units: toWide(value).node, scale: 0 };
  if (type.typeId === DuckDBTypeId.DECIMAL) {
    return { units: big(call('replace', digitsOf(value.node), text('.'), text(''))), scale: type.scale };
  }
  const scale = types.wideScaleOf(type);
  return scale === undefined ? undefined : { units: unitsOf(value, scale), scale };
}

export const atScale = ({ units, scale }: Exact, wanted: number, rounding: Rounding = 'round'): Expression =>
  shifted(units, wanted - scale, rounding);

/** Whether some are wide, or are decimals that DuckDB could bring to one type only by dropping digits. */
export function outgrowNative(values: readonly Value[]): boolean {
  const sizes = values.map(({ type }) => types.sizeOf(type));
  const most = (part: 'whole' | 'scale') => sizes.reduce((so, size) => Math.max(so, size?.[part] ?? 0), 0);
  return someWide(values) || most('whole') + most('scale') > DECIMAL_DIGITS_MAX;
}

/** Lists and structs are left as they are, which is exact only if no side needs converting. */
function areSameNested(values: readonly Value[]): boolean {
  const own = values.map(({ type }) => type).filter((type) => !types.isNull(type));
  return !own.some(types.isNumber) && new Set(own.map(types.typeSql)).size === 1;
}

function checkNumbers(what: string, values: readonly Value[]): void {
  const odd = values.find((value) => !isNumberOrNull(value) && wholeNumber(value.literal ?? '', 'floor') === null);
  if (!odd) return;
  if (values.some(({ type }) => types.isNumber(type))) {
    throw new Refusal(`${what} mixes a number with ${types.typeSql(odd.type)}.`, 'Cast them to one type.');
  }
  throw wouldRound(`${what} with ${types.typeSql(odd.type)}`);
}

const isWrittenWhole = ({ literal }: Value): boolean =>
  literal !== undefined && wholeNumber(literal, 'floor') === wholeNumber(literal, 'ceil');

/** Readies values that must take one type, as the arms of a CASE do. */
export function unify(what: string, values: readonly Value[]): Value[] {
  if (!outgrowNative(values) || areSameNested(values)) return [...values];
  checkNumbers(what, values);
  const exact = values.map(exactOf);
  if (!exact.every((one) => one !== undefined)) return values.map(toDouble);
  const areWhole = values.every((value) => isWholeOrNull(value) || isWrittenWhole(value));
  const scale = areWhole ? 0 : exact.reduce((most, one) => Math.max(most, one.scale), 0);
  return values.map((value, index) => {
    const units = atScale(exact[index] as Exact, scale);
    return areWhole ? derive(BIGNUM, [value], units) : fromExact({ units, scale }, [value]);
  });
}

const isComputedFloat = ({ type, literal }: Value): boolean => types.isFloat(type) && literal === undefined;

/** A written number needs no places of its own: it is rounded to those of what it is compared with. */
const comparedScale = (values: readonly Value[]): number =>
  values.reduce((most, value) => Math.max(most, value.literal === undefined ? (exactOf(value)?.scale ?? 0) : 0), 0);

/** The whole number of units that can be compared in place of `value`. */
function boundOf(value: Value, scale: number, rounding: Rounding): Value {
  const known = wholeNumber(value.literal ?? '', rounding, scale);
  if (known !== null) return wideConstant(known);
  const exact = exactOf(value);
  const units = exact
    ? atScale(exact, scale)
    : big(call('_cm_bound', toText(value).node, text(rounding), text(String(scale))));
  return derive(BIGNUM, [value], units);
}

/** How to round the left and the right side, whichever is the fraction: x > 2.5 is x > 2, and x >= 2.5 is x >= 3. */
const ROUNDINGS: Record<string, [Rounding, Rounding]> = {
  COMPARE_LESSTHAN: ['floor', 'ceil'],
  COMPARE_GREATERTHANOREQUALTO: ['floor', 'ceil'],
  COMPARE_GREATERTHAN: ['ceil', 'floor'],
  COMPARE_LESSTHANOREQUALTO: ['ceil', 'floor'],
};

function compareExactly(type: string, left: Value, right: Value): Expression {
  const [first, second] = ROUNDINGS[type] ?? ['exact', 'exact'];
  // Of two written numbers, only one may be rounded.
  const own = left.constant && right.constant ? [left, right].map((one) => exactOf(one)?.scale ?? 0) : [];
  const scale = Math.max(comparedScale([left, right]), ...own);
  return comparison(type, boundOf(left, scale, first).node, boundOf(right, scale, second).node);
}

export function compareWide(type: string, left: Value, right: Value): Value {
  const sides = [left, right];
  if (areSameNested(sides)) return derive(BOOLEAN, sides, comparison(type, left.node, right.node));
  checkNumbers('A comparison', sides);
  if (!sides.some(isComputedFloat)) return derive(BOOLEAN, sides, compareExactly(type, left, right));
  // Rounding keeps the order, so the digits are needed only where two DOUBLEs are equal.
  const choose = (first: Expression, second: Expression): Expression => {
    const [a, b] = [
      { ...left, node: first },
      { ...right, node: second },
    ];
    const roughly = (how: string) => comparison(how, toDouble(a).node, toDouble(b).node);
    return when(roughly('COMPARE_EQUAL'), compareExactly(type, a, b), roughly(type));
  };
  return derive(BOOLEAN, sides, sharing([left.node, right.node], choose));
}

/** The operands of IN: the value that is looked for, then the list. */
export function membersOf(values: readonly Value[]): Value[] {
  const [sought] = values as [Value];
  if (!outgrowNative(values) || !exactOf(sought) || values.some(isComputedFloat)) return unify('IN', values);
  checkNumbers('IN', values);
  const scale = Math.max(comparedScale(values), exactOf(sought)?.scale ?? 0);
  return values.map((value) => boundOf(value, scale, 'exact'));
}
