// Arithmetic on expressions of the type BIGNUM. DuckDB adds, subtracts and compares those exactly, and nothing else.
import type { Rounding } from '../../engine/numbers.ts';
import { call, cast, comparison, integer, sharing, text, when } from '../syntax/build.ts';
import type { Expression } from '../syntax/tree.ts';

/** Any number of so many digits fits a HUGEINT, in which DuckDB computes without calling JavaScript. */
const NATIVE_DIGITS = 38;
/** Any number of so many digits fits 256 bits. */
export const SAFE_DIGITS = 77;

export const big = (digits: Expression): Expression => cast(digits, 'BIGNUM');
export const bigConstant = (value: bigint | string): Expression => big(text(String(value)));
export const digitsOf = (number: Expression): Expression => cast(number, 'VARCHAR');

const isNegative = (number: Expression): Expression => comparison('COMPARE_LESSTHAN', number, bigConstant(0n));

const lengthOf = (digits: Expression): Expression => call('strlen', digits);
const atMost = (length: Expression, most: number) => comparison('COMPARE_LESSTHANOREQUALTO', length, integer(most));

/** What to add to a negative number and to any other, so that cutting off `unit` rounds it. */
function offsetsFor(rounding: Rounding, unit: bigint): [negative: bigint, other: bigint] {
  if (rounding === 'floor') return [1n - unit, 0n];
  return rounding === 'ceil' ? [0n, unit - 1n] : [-unit / 2n, unit / 2n];
}

/** Times ten to the power of `places`, which may be negative. */
export function shifted(number: Expression, places: number, rounding: Rounding = 'truncate'): Expression {
  if (places === 0) return number;
  if (places > 0) return big(call('||', digitsOf(number), text('0'.repeat(places))));
  const [negative, other] = offsetsFor(rounding, 10n ** BigInt(-places));
  const nudge = (own: Expression) => call('+', own, when(isNegative(own), bigConstant(negative), bigConstant(other)));
  const kept = call('left', digitsOf(rounding === 'truncate' ? number : sharing([number], nudge)), integer(places));
  return big(call('regexp_replace', kept, text('^-?$'), text('0')));
}

/** The number of zeros, if this is a constant power of ten. */
export function zerosOf(number: Expression): number | undefined {
  const written = number.class === 'CAST' && number.child.class === 'CONSTANT' ? number.child.literal.text : '';
  return /^10*$/.test(written) ? written.length - 1 : undefined;
}

const inScript = (a: Expression, symbol: string, b: Expression, scale: number): Expression =>
  call('_cm_arithmetic', a, text(symbol), b, text(String(scale)));

/** `/` truncates. A product, taken to have `scale` decimal places, fails if its whole part is past 256 bits. */
export function compute(left: Expression, symbol: '*' | '/' | '%', right: Expression, scale = 0): Expression {
  const zeros = zerosOf(right);
  if (symbol === '/' && zeros !== undefined) return shifted(left, -zeros);
  if (symbol === '*' && zeros === undefined && zerosOf(left) !== undefined) return compute(right, symbol, left, scale);
  const choose = (a: Expression, b: Expression): Expression => {
    const slow = inScript(a, symbol, b, scale);
    if (symbol === '*' && zeros !== undefined) {
      return when(atMost(lengthOf(a), SAFE_DIGITS + scale - zeros), call('||', a, text('0'.repeat(zeros))), slow);
    }
    const length = call(symbol === '*' ? '+' : 'greatest', lengthOf(a), lengthOf(b));
    const native = call(symbol === '/' ? '//' : symbol, cast(a, 'HUGEINT', true), cast(b, 'HUGEINT', true));
    return when(atMost(length, NATIVE_DIGITS), digitsOf(native), slow);
  };
  return big(sharing([digitsOf(left), digitsOf(right)], choose));
}

/** For constants, which are worked out once, and which the planner must be able to read. */
export const computeOnce: typeof compute = (left, symbol, right, scale = 0) =>
  big(inScript(digitsOf(left), symbol, digitsOf(right), scale));
