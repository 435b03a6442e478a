/** How a fraction becomes whole. `exact` is for equality: a fraction becomes a number that equals no real one. */
export type Rounding = 'truncate' | 'round' | 'floor' | 'ceil' | 'exact';

/** The largest magnitude of a wide number, of either sign. */
const WIDE_MAX = 2n ** 256n - 1n;

const DIGITS_MAX = 400;
const BEYOND = 10n ** BigInt(DIGITS_MAX);
const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i;
const HEX = /^0x[0-9a-f]{1,64}$/i;

/** A written number as `digits` times ten to the `exponent`, with nothing rounded. */
export function readDecimal(text: string): { sign: string; digits: string; exponent: number } | null {
  const match = DECIMAL.exec(text);
  if (!match) return null;
  const [, sign = '', whole = '', fraction = '', exponent = '0'] = match;
  return { sign, digits: (whole + fraction).replace(/^0+/, ''), exponent: Number(exponent) - fraction.length };
}

/**
 * Reads decimal or hex text, times ten to the power of `scale`; null if it is no number.
 * Magnitudes far past 256 bits all come out the same.
 */
export function wholeNumber(text: string, rounding: Rounding, scale = 0): bigint | null {
  if (HEX.test(text)) return BigInt(text) * 10n ** BigInt(scale);
  const decimal = readDecimal(text);
  if (!decimal) return null;
  const { digits, exponent } = decimal;
  if (digits === '') return 0n;
  const sign = decimal.sign === '-' ? -1n : 1n;
  const point = digits.length + exponent + scale;
  if (point > DIGITS_MAX) return sign * BEYOND;
  const whole = point > 0 ? sign * BigInt(digits.slice(0, point).padEnd(point, '0')) : 0n;
  const fraction = point < 0 ? `0${digits}` : digits.slice(point);
  if (!/[1-9]/.test(fraction)) return whole;
  if (rounding === 'exact') return BEYOND;
  const away = { truncate: false, round: fraction >= '5', floor: sign < 0n, ceil: sign > 0n }[rounding];
  return away ? whole + sign : whole;
}

/** The largest magnitude of a wide decimal, in units of its last place. */
export const unitsMax = (scale: number): bigint => (WIDE_MAX + 1n) * 10n ** BigInt(scale) - 1n;

function fits(units: bigint, scale: string): boolean {
  const most = scale === '0' ? WIDE_MAX : unitsMax(Number(scale));
  return -most <= units && units <= most;
}

export function tryCastWhole(text: string, rounding: string, scale: string): string | null {
  const value = wholeNumber(text.trim(), rounding as Rounding, Number(scale));
  return value !== null && fits(value, scale) ? String(value) : null;
}

export function castWhole(text: string, rounding: string, scale: string): string {
  const digits = tryCastWhole(text, rounding, scale);
  if (digits !== null) return digits;
  throw new Error(`${JSON.stringify(text.slice(0, 100))} is not a number of up to 256 bits; TRY_CAST would give NULL`);
}

/** The operators that DuckDB would compute in floating point. A product has `scale` decimal places. */
export function wideArithmetic(left: string, operator: string, right: string, scale: string): string | null {
  const [a, b] = [BigInt(left), BigInt(right)];
  if (operator !== '*') return b === 0n ? null : String(operator === '/' ? a / b : a % b);
  if (!fits(a * b, scale)) throw new Error(`${left} * ${right} does not fit 256 bits`);
  return String(a * b);
}
