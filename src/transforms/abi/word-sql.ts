import { digitsAt } from '../../datasets/tails.ts';
import type { ColumnType } from '../../engine/columns.ts';
import { WORD, type WordType } from './types.ts';

/** `UHUGEINT` holds so many hex digits, and DuckDB converts no more by itself. */
const NATIVE_DIGITS = 32;

export function columnTypeOfWord({ kind, digits }: WordType): ColumnType {
  if (kind === 'uint' || kind === 'int')
    return { kind: digits < 16 || (digits === 16 && kind === 'int') ? 'int64' : 'wide' };
  return { kind: kind === 'bool' ? 'boolean' : 'text' };
}

/** Counting so far costs less than the other way takes to plan. */
const NEAR = 128;

const cut = (hex: string, start: number, count: number): string =>
  start < NEAR ? `substr(${hex}, ${start + 1}, ${count})` : digitsAt(hex, start, count);

const range = (digits: number): bigint => 16n ** BigInt(digits);

/**
 * The value of the word that follows `start` characters of the SQL text `hex`. Only the digits that its type uses
 * count, whatever the padding holds.
 */
export function wordSql(type: WordType, hex: string, start: number): string {
  const { kind, digits } = type;
  const last = (count: number): string => cut(hex, start + WORD - count, count);
  const used = `'0x' || ${last(digits)}`;
  if (kind === 'fixed bytes') return `'0x' || ${cut(hex, start, digits)}`;
  if (kind === 'address') return used;
  if (kind === 'bool') return `${last(WORD)} <> '${'0'.repeat(WORD)}'`;

  if (columnTypeOfWord(type).kind === 'int64') {
    if (kind === 'uint') return `TRY_CAST(${used} AS BIGINT)`;
    const half = range(digits) / 2n;
    return `(xor(TRY_CAST(${used} AS UBIGINT)::HUGEINT, ${half}) - ${half})::BIGINT`;
  }
  const unsigned = (count: number): string => `_cm_hex_to_wide('0x' || ${last(count)})`;
  if (kind === 'uint') return unsigned(digits);
  const negative = (count: number): string => `${unsigned(count)} - '${range(count)}'::BIGNUM`;
  const small =
    digits > NATIVE_DIGITS
      ? `WHEN starts_with(${last(digits)}, '${'f'.repeat(digits - NATIVE_DIGITS)}') THEN ${negative(NATIVE_DIGITS)}`
      : '';
  return `CASE ${small} WHEN ${last(digits)} >= '8' THEN ${negative(digits)} ELSE ${unsigned(digits)} END`;
}

/** The same as text. A signed number that fits a HUGEINT is taken bit for bit, which spares arithmetic on a BIGNUM. */
export function wordTextSql(type: WordType, hex: string, start: number): string {
  const { kind, digits } = type;
  if (kind !== 'int' || digits < NATIVE_DIGITS) return `(${wordSql(type, hex, start)})::VARCHAR`;
  const signDigits = digits - NATIVE_DIGITS + 1;
  const signs = ['0', 'f'].map((digit) => `'${digit.repeat(signDigits)}'`);
  return `CASE WHEN ${cut(hex, start + WORD - digits, signDigits)} IN (${signs.join()})
    THEN unhex(${cut(hex, start + WORD - NATIVE_DIGITS, NATIVE_DIGITS)})::BIT::HUGEINT::VARCHAR
    ELSE (${wordSql(type, hex, start)})::VARCHAR END`;
}
