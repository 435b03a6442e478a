import { BIGNUM, BOOLEAN, DOUBLE, DuckDBTypeId, VARCHAR } from '@duckdb/node-api';
import { type Rounding, readDecimal, wholeNumber } from '../engine/numbers.ts';
import { call, cast, comparison, text } from './build.ts';
import { Refusal } from './refusal.ts';
import { holdsWide, isDecimal, isFraction, isNull, isNumber, isText, isWhole, isWide, typeSql } from './types.ts';
import { type Binder, derive, type Value } from './value.ts';

export const wouldRound = (what: string): Refusal =>
  new Refusal(
    `${what} would round a 256-bit number.`,
    'Use whole numbers throughout, or cast it to DOUBLE if rounding is fine.',
  );

export const wideConstant = (digits: bigint | string): Value => ({
  ...derive(BIGNUM, [], cast(text(String(digits)), 'BIGNUM')),
  literal: String(digits),
});

export const toText = (value: Value): Value =>
  isText(value.type) ? value : derive(VARCHAR, [value], cast(value.node, 'VARCHAR'));

/** For whole numbers and NULL. Through text, or DuckDB undoes the cast in a comparison and fails on the other side. */
export const toWide = (value: Value): Value =>
  value.type.typeId === DuckDBTypeId.BIGNUM ? value : derive(BIGNUM, [value], cast(toText(value).node, 'BIGNUM'));

const toDouble = (value: Value): Value =>
  derive(DOUBLE, [value], cast((isWide(value.type) ? toText(value) : value).node, 'DOUBLE'));

const isWholeOrNull = ({ type }: Value): boolean => isWhole(type) || isNull(type);

export const someWide = (values: readonly Value[]): boolean => values.some(({ type }) => holdsWide(type));

/** Lists and structs are left as they are, which is exact only if no side needs converting. */
function areSameNested(values: readonly Value[]): boolean {
  const types = values.map(({ type }) => type).filter((type) => !isNull(type));
  return !types.some(isWide) && new Set(types.map(typeSql)).size === 1;
}

/** Readies values that must take one type, as the arms of a CASE do. */
export function unify(what: string, values: readonly Value[]): Value[] {
  if (!someWide(values) || areSameNested(values)) return [...values];
  return values.map((value) => {
    if (isWholeOrNull(value)) return toWide(value);
    const floor = wholeNumber(value.literal ?? '', 'floor');
    if (floor !== null && floor === wholeNumber(value.literal ?? '', 'ceil')) return wideConstant(floor);
    throw wouldRound(`${what} with ${typeSql(value.type)}`);
  });
}

/** The whole number that a wide one can be compared with in place of `value`. */
function boundOf(value: Value, rounding: Rounding): Value {
  if (isWholeOrNull(value)) return toWide(value);
  const known = wholeNumber(value.literal ?? '', rounding);
  if (known !== null) return wideConstant(known);
  if (!isDecimal(value.type)) throw wouldRound(`A comparison with ${typeSql(value.type)}`);
  return derive(BIGNUM, [value], cast(call('_cm_bound', toText(value).node, text(rounding)), 'BIGNUM'));
}

/** How to round the left and the right side, whichever is the fraction: x > 2.5 is x > 2, and x >= 2.5 is x >= 3. */
const ROUNDINGS: Record<string, [Rounding, Rounding]> = {
  COMPARE_LESSTHAN: ['floor', 'ceil'],
  COMPARE_GREATERTHANOREQUALTO: ['floor', 'ceil'],
  COMPARE_GREATERTHAN: ['ceil', 'floor'],
  COMPARE_LESSTHANOREQUALTO: ['ceil', 'floor'],
};

export function compareWide(type: string, left: Value, right: Value): Value {
  const [first, second] = ROUNDINGS[type] ?? ['exact', 'exact'];
  const [a, b] = areSameNested([left, right]) ? [left, right] : [boundOf(left, first), boundOf(right, second)];
  return derive(BOOLEAN, [a, b], comparison(type, a.node, b.node));
}

/** The operands of IN: the value that is looked for, then the list. */
export function membersOf(values: readonly Value[]): Value[] {
  const looksForWhole = someWide(values) && isWholeOrNull(values[0] as Value);
  return looksForWhole ? values.map((value) => boundOf(value, 'exact')) : unify('IN', values);
}

const LITERAL_DIGITS_MAX = 400;

/** Keeps thresholds such as `100 * 1e18` and `pow(10, 18)` exact, although their type is DOUBLE. */
export function foldLiterals(name: string, operands: readonly Value[]): string | undefined {
  const [a, b] = operands.map(({ type, literal }) => (isNumber(type) && literal ? readDecimal(literal) : null));
  if (!a || !b || a.digits.length + b.digits.length > LITERAL_DIGITS_MAX) return undefined;
  const [x, y] = [BigInt(a.sign + (a.digits || 0)), BigInt(b.sign + (b.digits || 0))];
  if (name === '*') return `${x * y}e${a.exponent + b.exponent}`;
  const isSmallPower = b.exponent === 0 && y >= 0n && y <= 256n;
  return isSmallPower ? `${x ** y}e${a.exponent * Number(y)}` : undefined;
}

function wideArithmetic(name: string, left: Value, right: Value): Value {
  const operands = [left, right];
  const other = operands.find((operand) => !isWholeOrNull(operand));
  if (other) {
    if (name !== '/' || !isFraction(other.type)) throw wouldRound(`${name} with ${typeSql(other.type)}`);
    return derive(DOUBLE, operands, call('/', toDouble(left).node, toDouble(right).node));
  }
  if (name === '+' || name === '-') return derive(BIGNUM, operands, call(name, toWide(left).node, toWide(right).node));
  const digits = call('_cm_arithmetic', toText(left).node, text(name === '//' ? '/' : name), toText(right).node);
  return derive(BIGNUM, operands, cast(digits, 'BIGNUM'));
}

export const ARITHMETIC: ReadonlySet<string> = new Set(['+', '-', '*', '/', '//', '%']);

export async function arithmetic(name: string, operands: readonly Value[], binder: Binder): Promise<Value> {
  const [left, right] = operands as [Value, Value?];
  if (someWide(operands)) {
    if (right) return wideArithmetic(name, left, right);
    // DuckDB's own negation of a BIGNUM prints right and compares wrong.
    return wideArithmetic(name, wideConstant(0n), left);
  }
  const truncates = name === '/' && operands.every(isWholeOrNull);
  const value = await binder.apply(operands, (nodes) => call(truncates ? '//' : name, ...nodes));
  return { ...value, literal: name === '*' ? foldLiterals(name, operands) : undefined };
}
