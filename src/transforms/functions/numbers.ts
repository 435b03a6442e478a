import { BIGNUM, INTEGER } from '@duckdb/node-api';
import { WIDE_DIGITS } from '../../engine/columns.ts';
import type { Rounding } from '../../engine/numbers.ts';
import { arithmetic, foldLiterals } from '../expressions/arithmetic.ts';
import { toScale } from '../expressions/casts.ts';
import { big, digitsOf, shifted } from '../expressions/digits.ts';
import { atScale, type Exact, exactOf, fromExact, toText, unify } from '../expressions/exact.ts';
import { holdsWide, isFloat, isScaled, isWhole, SCALE_MAX } from '../expressions/types.ts';
import { type Binder, derive, type Value } from '../expressions/value.ts';
import { Refusal } from '../refusal.ts';
import { call, cast, integer, text } from '../syntax/build.ts';
import type { FunctionTable, Operands } from './forms.ts';
import { expand } from './template.ts';

const like = (number: Value, exact: Exact): Value =>
  isScaled(number.type) ? fromExact(exact, [number]) : derive(BIGNUM, [number], exact.units);

const wideOf = (number: Value): Exact | undefined => (holdsWide(number.type) ? exactOf(number) : undefined);

/** Flink rounds the digits that it would print, so that 1.005 becomes 1.01. */
const byDigits = (name: string): string => `CASE WHEN abs(a * pow(10, b)) < 9e15
  THEN (${name}(coalesce(TRY_CAST(a::VARCHAR || 'e' || b AS DOUBLE), a * pow(10, b)))::BIGINT || 'e' || -b)::DOUBLE
  WHEN b IS NOT NULL THEN a END`;

function rounded(rounding: Rounding) {
  const name = rounding === 'truncate' ? 'trunc' : rounding;
  return ([number, places]: [Value, Value?, ...Value[]], binder: Binder): Value | Promise<Value> => {
    const exact = wideOf(number);
    if (!exact && !places) return isWhole(number.type) ? number : expand(`${name}(a)`, [number], binder);
    if (!exact && places) {
      const isByDigits = isFloat(number.type) && (binder.dialect === 'mirror' || rounding === 'truncate');
      return expand(isByDigits ? byDigits(name) : `${name}(a, b::INTEGER)`, [number, places], binder);
    }
    const wanted = Math.min(places ? Number(places.literal) : 0, exact?.scale ?? 0);
    if (!exact || !(wanted >= -WIDE_DIGITS)) {
      throw new Refusal(
        `The places must be a written number from -${WIDE_DIGITS} to ${SCALE_MAX}.`,
        'Or cast the number to DOUBLE.',
      );
    }
    const scale = Math.max(wanted, 0);
    return like(number, { units: shifted(atScale(exact, wanted, rounding), scale - wanted), scale });
  };
}

function absolute([number]: Operands, binder: Binder): Value | Promise<Value> {
  const exact = wideOf(number);
  if (!exact) return expand('abs(a)', [number], binder);
  return like(number, { ...exact, units: big(call('ltrim', digitsOf(exact.units), text('-'))) });
}

/** Flink gives NULL if any is NULL, and DataFusion passes over those. */
const extreme = (name: string) => async (operands: Operands, binder: Binder) => {
  const ready = unify(name.toUpperCase(), operands);
  if (binder.dialect === 'turbo') return binder.apply(ready, (nodes) => call(name, ...nodes));
  const list = await binder.apply(ready, (nodes) => call('list_value', ...nodes));
  return expand(
    `CASE WHEN list_count(a) = len(a) THEN list_${name === 'least' ? 'min' : 'max'}(a) END`,
    [list],
    binder,
  );
};

const RANGES = { u256: [0n, 2n ** 256n - 1n], i256: [-(2n ** 255n), 2n ** 255n - 1n] };

function functionsOf(type: keyof typeof RANGES): FunctionTable {
  const [least, most] = RANGES[type];
  const check = `CASE WHEN a NOT BETWEEN '${least}'::BIGNUM AND '${most}'::BIGNUM
    THEN error(a::VARCHAR || ' does not fit ${type}') ELSE a END`;
  const convert = async ([value]: Value[], binder: Binder): Promise<Value> => ({
    ...(await expand(check, [toScale(value as Value, 0)], binder)),
    isInteger: true,
  });
  const operator = (symbol: string) => async (operands: Operands, binder: Binder) =>
    convert(
      [
        await arithmetic(
          symbol,
          operands.map((operand) => toScale(operand, 0)),
          binder,
        ),
      ],
      binder,
    );
  const symbols = { add: '+', sub: '-', mul: '*', div: '//', mod: '%' };
  return {
    [`to_${type}(whole)`]: convert,
    [`to_${type}(text)`]: convert,
    [`${type}_to_string(whole)`]: ([number]) => toText(number),
    ...Object.fromEntries(
      Object.entries(symbols).map(([name, symbol]) => [`${type}_${name}(whole, whole)`, operator(symbol)]),
    ),
    ...(type === 'i256' && {
      'i256_neg(whole)': operator('-'),
      'i256_abs(whole)': async (operands, binder) => convert([await absolute(operands, binder)], binder),
    }),
  };
}

const ANYWHERE = 'exp cbrt sin cos tan atan sinh cosh tanh degrees radians'.split(' ');

/** Where the dialects give NaN or an infinity, which a sink would get as NULL, DuckDB would fail. */
export const NUMBERS: FunctionTable = {
  ...Object.fromEntries(ANYWHERE.map((name) => [`${name}(double)`, `${name}(a)`])),
  ...Object.fromEntries(
    ['ln', 'log10', 'log2'].map((name) => [`${name}(double)`, `CASE WHEN a > 0 THEN ${name}(a) END`]),
  ),
  ...Object.fromEntries(
    ['asin', 'acos'].map((name) => [`${name}(double)`, `CASE WHEN abs(a) <= 1 THEN ${name}(a) END`]),
  ),
  'cot(double)': '1 / tan(a)',
  'sqrt(double)': 'CASE WHEN a >= 0 THEN sqrt(a) END',
  'log(double)': { mirror: 'CASE WHEN a > 0 THEN ln(a) END', turbo: 'CASE WHEN a > 0 THEN log10(a) END' },
  'log(double, double)': 'CASE WHEN a > 0 AND b > 0 THEN ln(b) / ln(a) END',
  'power|pow(double, double)': async (operands, binder) => ({
    ...(await expand('pow(a, b)', operands, binder)),
    literal: foldLiterals('pow', operands),
  }),
  'e()': 'exp(1)',
  'iszero(double)': 'a = 0',
  'nanvl(double, double)': 'if(isnan(a), b, a)',
  'mod(number, number)': (operands, binder) => arithmetic('%', operands, binder),
  'abs(number)': absolute,
  'sign|signum(number)'([number], binder) {
    const units = wideOf(number)?.units;
    const start = units && derive(INTEGER, [number], cast(call('left', digitsOf(units), integer(2)), 'INTEGER'));
    return expand('sign(a)::INTEGER', [start ?? number], binder);
  },
  'floor(number)': rounded('floor'),
  'ceil|ceiling(number)': rounded('ceil'),
  'round(number)': rounded('round'),
  'round(number, int)': rounded('round'),
  'truncate|trunc(number)': rounded('truncate'),
  'truncate|trunc(number, int)': rounded('truncate'),
  'greatest(any...)': extreme('greatest'),
  'least(any...)': extreme('least'),
  'nvl(any, any)': (operands, binder) => expand('coalesce(a, b)', unify('NVL', operands), binder),
  'nvl2(any, any, any)': ([test, ...results], binder) =>
    expand('if(a IS NULL, c, b)', [test, ...unify('NVL2', results)], binder),

  ...functionsOf('u256'),
  ...functionsOf('i256'),
  'to_int64(whole)': ([number], binder) => expand('TRY_CAST(a AS BIGINT)', [toText(number)], binder),
};
