import type { ColumnType } from '../../engine/columns.ts';
import { WORD, type WordType } from './types.ts';

/** `UHUGEINT` holds so many hex digits, and DuckDB converts no more by itself. */
const NATIVE_DIGITS = 32;

export function columnTypeOfWord({ kind, digits }: WordType): ColumnType {
  if (kind === 'uint' || kind === 'int')
    return { kind: digits < 16 || (digits === 16 && kind === 'int') ? 'int64' : 'wide' };
  return { kind: kind === 'bool' ? 'boolean' : 'text' };
}

/**
 * The value of the word that follows `start` characters of the SQL text `hex`. Only the digits that its type uses
 * count, whatever the padding holds.
 */
export function wordSql(type: WordType, hex: string, start: number): string {
  const { kind, digits } = type;
  const last = (count: number): string => `substr(${hex}, ${start + 1 + WORD - count}, ${count})`;
  const used = `'0x' || ${last(digits)}`;
  if (kind === 'fixed bytes') return `'0x' || substr(${hex}, ${start + 1}, ${digits})`;
  if (kind === 'address') return used;
  if (kind === 'bool') return `${last(WORD)} <> '${'0'.repeat(WORD)}'`;

  const isNegative = `${last(digits)} >= '8'`;
  const range = (count: number): bigint => 16n ** BigInt(count);
  if (columnTypeOfWord(type).kind === 'int64') {
    if (kind === 'uint') return `TRY_CAST(${used} AS BIGINT)`;
    return `(TRY_CAST(${used} AS UBIGINT)::HUGEINT - CASE WHEN ${isNegative} THEN ${range(digits)} ELSE 0 END)::BIGINT`;
  }
  const unsigned = (count: number): string => `_cm_hex_to_wide('0x' || ${last(count)})`;
  if (kind === 'uint') return unsigned(digits);
  const negative = (count: number): string => `${unsigned(count)} - '${range(count)}'::BIGNUM`;
  const small =
    digits > NATIVE_DIGITS
      ? `WHEN starts_with(${last(digits)}, '${'f'.repeat(digits - NATIVE_DIGITS)}') THEN ${negative(NATIVE_DIGITS)}`
      : '';
  return `CASE ${small} WHEN ${isNegative} THEN ${negative(digits)} ELSE ${unsigned(digits)} END`;
}
