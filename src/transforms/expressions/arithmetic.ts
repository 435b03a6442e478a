import { BIGINT, BIGNUM, DATE, DECIMAL, DOUBLE, DuckDBTypeId } from '@duckdb/node-api';
import { sumOf } from '../../base/lists.ts';
import { DECIMAL_DIGITS_MAX } from '../../engine/columns.ts';
import { readDecimal } from '../../engine/numbers.ts';
import { Refusal } from '../refusal.ts';
import { call, cast, integer, typeName } from '../syntax/build.ts';
import { isCallOf } from '../syntax/tree.ts';
import { compute, computeOnce, shifted, zerosOf } from './digits.ts';
import {
  areIntegers,
  atScale,
  type Exact,
  exactOf,
  fromExact,
  isNumberOrNull,
  isWholeOrNull,
  outgrowNative,
  toDouble,
  wideConstant,
} from './exact.ts';
import * as types from './types.ts';
import { type Binder, derive, type Value } from './value.ts';

export const ARITHMETIC: ReadonlySet<string> = new Set(['+', '-', '*', '/', '//', '%']);

const LITERAL_DIGITS_MAX = 400;
/** The fewest places that an exact quotient has: enough for any amount of ether. */
const QUOTIENT_SCALE = 18;
/** A DOUBLE holds so many digits, and DuckDB computes decimals of up to the second many in 64 bits. */
const [DOUBLE_DIGITS, SHORT_DIGITS] = [15, 18];

/** Keeps thresholds such as `100 * 1e18` and `pow(10, 18)` exact, although their type is DOUBLE. */
export function foldLiterals(name: string, operands: readonly Value[]): string | undefined {
  const [a, b] = operands.map(({ type, literal }) => (types.isNumber(type) && literal ? readDecimal(literal) : null));
  if (!a || !b || a.digits.length + b.digits.length > LITERAL_DIGITS_MAX) return undefined;
  const [x, y] = [BigInt(a.sign + (a.digits || 0)), BigInt(b.sign + (b.digits || 0))];
  if (name === '*') return `${x * y}e${a.exponent + b.exponent}`;
  const isSmallPower = b.exponent === 0 && y >= 0n && y <= 256n;
  return isSmallPower ? `${x ** y}e${a.exponent * Number(y)}` : undefined;
}

function exactResult(symbol: string, a: Exact, b: Exact, areWhole: boolean, operate: typeof compute): Exact {
  const common = Math.max(a.scale, b.scale);
  const [x, y] = [atScale(a, common), atScale(b, common)];
  if (symbol === '+' || symbol === '-') return { units: call(symbol, x, y), scale: common };
  if (symbol === '%') return { units: operate(x, '%', y), scale: common };
  if (symbol === '*') {
    const product = { units: operate(a.units, '*', b.units, a.scale + b.scale), scale: a.scale + b.scale };
    const scale = Math.min(product.scale, types.SCALE_MAX);
    return { units: atScale(product, scale), scale };
  }
  if (areWhole || symbol === '//') return { units: operate(x, '/', y), scale: 0 };
  const scale = Math.max(common, QUOTIENT_SCALE);
  const zeros = zerosOf(b.units);
  if (zeros !== undefined) return { units: atScale(a, scale + b.scale - zeros), scale };
  // One place more, by which to round the last.
  return { units: shifted(operate(atScale(a, scale + 1 + b.scale), '/', b.units), -1, 'round'), scale };
}

/** Mirror's wide numbers are DECIMALs, whose quotient has a fraction. Turbo's are integers. */
const keepsFraction = (operands: readonly Value[], { dialect }: Binder): boolean =>
  dialect === 'mirror' && !areIntegers(operands) && operands.some(({ type }) => type.typeId === DuckDBTypeId.BIGNUM);

function wideArithmetic(symbol: string, left: Value, right: Value, binder: Binder): Value {
  const operands = [left, right];
  const odd = operands.find((operand) => !isNumberOrNull(operand));
  if (odd) throw new Refusal(`${symbol} takes numbers, not ${types.typeSql(odd.type)}.`, 'Cast it to a number type.');
  const [a, b] = operands.map(exactOf);
  // `amount / 1e18` is a DOUBLE, unless the amount was given decimal places first.
  const asksForDouble =
    symbol === '/' &&
    operands.some(({ type }) => types.isFloat(type)) &&
    !operands.some(({ type }) => types.wideScaleOf(type));
  if (!a || !b || asksForDouble)
    return derive(DOUBLE, operands, call(symbol, toDouble(left).node, toDouble(right).node));
  const areWhole = operands.every(isWholeOrNull) && !(symbol === '/' && keepsFraction(operands, binder));
  const result = exactResult(symbol, a, b, areWhole, left.constant && right.constant ? computeOnce : compute);
  if (!areWhole) return fromExact(result, operands);
  return { ...derive(BIGNUM, operands, result.units), isInteger: areIntegers(operands) };
}

const digitsIn = ({ type, literal }: Value): number => {
  const size = types.sizeOf(type);
  return types.isWhole(type) && literal ? literal.length : size ? size.whole + size.scale : 0;
};

/** Whether DuckDB would round the result, or have too few digits for it. */
function needsWidth(symbol: string, operands: readonly Value[]): boolean {
  if (outgrowNative(operands)) return true;
  const decimals = operands.filter(({ type }) => types.isDecimal(type));
  if (decimals.length === 0 || operands.some(({ type }) => types.isFloat(type))) return false;
  if (symbol === '/') return decimals.some((decimal) => digitsIn(decimal) > DOUBLE_DIGITS);
  return symbol === '*' && sumOf(operands, digitsIn) > DECIMAL_DIGITS_MAX;
}

/** The left operand, in a type in which DuckDB's result has room. */
function widened(symbol: string, [left, right]: readonly [Value, Value], { dialect }: Binder): Value {
  const { type } = left;
  // Turbo's whole numbers have 64 bits.
  if (dialect === 'turbo' && type.typeId === DuckDBTypeId.INTEGER && right.type.typeId === DuckDBTypeId.INTEGER) {
    return { ...left, type: BIGINT, node: cast(left.node, 'BIGINT') };
  }
  const size = types.sizeOf(type);
  const isShort = digitsIn(left) <= SHORT_DIGITS && [left, right].some((one) => types.isDecimal(one.type));
  if (!size || !isShort || symbol === '/' || digitsIn(left) + digitsIn(right) <= SHORT_DIGITS) return left;
  const longer = typeName('DECIMAL', integer(SHORT_DIGITS + 1), integer(size.scale));
  return { ...left, type: DECIMAL(SHORT_DIGITS + 1, size.scale), node: cast(left.node, longer) };
}

const isWholeDays = ({ node }: Value): boolean =>
  isCallOf(node, 'to_days', 'to_weeks', 'to_months', 'to_quarters', 'to_years');

export async function arithmetic(symbol: string, operands: readonly Value[], binder: Binder): Promise<Value> {
  const [left, right] = operands as [Value, Value?];
  if (!right) {
    // DuckDB's own negation of a BIGNUM prints right and compares wrong.
    if (types.holdsWide(left.type)) return wideArithmetic(symbol, wideConstant(0n), left, binder);
    return binder.apply(operands, (nodes) => call(symbol, ...nodes));
  }
  if (needsWidth(symbol, operands)) return wideArithmetic(symbol, left, right, binder);
  const truncates = symbol === '/' && operands.every(isWholeOrNull);
  const ready = [widened(symbol, [left, right], binder), right];
  const value = await binder.apply(ready, (nodes) => call(truncates ? '//' : symbol, ...nodes));
  if (left.type.typeId === DuckDBTypeId.DATE && isWholeDays(right))
    return derive(DATE, operands, cast(value.node, 'DATE'));
  return { ...value, literal: symbol === '*' ? foldLiterals(symbol, operands) : undefined };
}
