// How a pipeline's value travels as text to a column of ClickHouse or MySQL, and whether that column keeps it exactly.
// The engine judges each value, because both servers would round, cut or wrap some without an error.
import type { Column, ColumnType } from '../../engine/columns.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';
import { asText, isNested } from '../common/values.ts';

/** What a column can hold. Bytes travel as `0x` hex, and moments in UTC. */
export type Target =
  | { kind: 'text'; fits?: (text: string) => string }
  | { kind: 'bytes'; fits?: (length: string) => string }
  | { kind: 'integer'; min: bigint; max: bigint }
  | { kind: 'decimal'; precision: number; scale: number }
  | { kind: 'float'; bits: 32 | 64; lacksNaN: boolean }
  /** `digits` are those after the seconds, and null for a date. */
  | { kind: 'moment'; digits: number | null; from: string; before: string }
  | { kind: 'time'; digits: number }
  | { kind: 'json'; type: ColumnType; fits?: (json: string) => string };

/** DuckDB expressions for one column of our row `b`. */
export interface Wire {
  sent: string;
  /** False of a value that the column would change. */
  fits?: string | undefined;
  /** One text for a value, whether we sent it or the server gave it back. */
  plain(text: string): string;
}

export interface Field extends Wire {
  name: string;
  /** The column's type, as the server spells it. */
  declared: string;
}

const INTEGER_BITS: Partial<Record<ColumnType['kind'], number>> = { int16: 16, int32: 32, int64: 64 };
const DOUBLE_DIGITS = 15;
const MICROSECOND_DIGITS = 6;

export const integerOf = (bits: number, isSigned: boolean): Target & { kind: 'integer' } => {
  const span = 2n ** BigInt(bits);
  return { kind: 'integer', min: isSigned ? -span / 2n : 0n, max: (isSigned ? span / 2n : span) - 1n };
};

const asItIs = (text: string): string => text;

function toInteger(value: string, type: ColumnType, { min, max }: Target & { kind: 'integer' }): Wire | null {
  if (type.kind === 'boolean') return { sent: `${value}::TINYINT::VARCHAR`, plain: asItIs };
  const sent = `${value}::VARCHAR`;
  if (INTEGER_BITS[type.kind]) {
    const own = integerOf(64, true);
    const fits = `${value}::BIGINT BETWEEN ${min < own.min ? own.min : min} AND ${max > own.max ? own.max : max}`;
    return { sent, fits, plain: asItIs };
  }
  if (type.kind !== 'wide' && type.kind !== 'text' && !(type.kind === 'decimal' && type.scale === 0)) return null;
  const fits = `CASE ${type.kind === 'text' ? `WHEN NOT regexp_full_match(${sent}, '0|-?[1-9][0-9]{0,77}') THEN false` : ''}
    WHEN strlen(${sent}) < ${`${max}`.length} AND NOT starts_with(${sent}, '-') THEN true
    ELSE ${sent}::BIGNUM BETWEEN '${min}'::BIGNUM AND '${max}'::BIGNUM END`;
  return { sent, fits, plain: asItIs };
}

function toDecimal(value: string, type: ColumnType, { precision, scale }: Target & { kind: 'decimal' }): Wire | null {
  const isExact = type.kind === 'decimal' ? type.scale <= scale : INTEGER_BITS[type.kind] || type.kind === 'wide';
  if (!isExact && type.kind !== 'text') return null;
  const sent = `${value}::VARCHAR`;
  const pattern = `-?0*[0-9]{0,${precision - scale}}([.][0-9]{0,${scale}}0*)?`;
  return {
    sent,
    fits: `regexp_full_match(${sent}, '${pattern}') AND regexp_matches(${sent}, '[0-9]')`,
    plain: (text) =>
      String.raw`regexp_replace(regexp_replace(regexp_replace(${text},
        '^(-?)[.]', '\10.'), '^(-?)0+([0-9])', '\1\2'), '[.]0*$|([.][0-9]*[1-9])0+$', '\1')`,
  };
}

function toFloat(value: string, type: ColumnType, { bits, lacksNaN }: Target & { kind: 'float' }): Wire | null {
  const isShort = type.kind === 'decimal' && type.precision <= DOUBLE_DIGITS;
  const takenByDouble = type.kind === 'double' || type.kind === 'int32' || isShort;
  if (type.kind !== 'float' && type.kind !== 'int16' && !(bits === 64 && takenByDouble)) return null;
  const own = type.kind === 'float' ? 'FLOAT' : 'DOUBLE';
  return {
    sent: `${value}::VARCHAR`,
    fits: lacksNaN ? `isfinite(${value}::DOUBLE)` : undefined,
    plain: (text) => plainFloat(text, own),
  };
}

/** Without the sign of a zero or a NaN, which servers drop. */
const plainFloat = (text: string, type: string): string =>
  `regexp_replace(try_cast(${text} AS ${type})::VARCHAR, '^-(0[.]0|nan)$', '\\1')`;

function toMoment(value: string, type: ColumnType, { digits, from, before }: Target & { kind: 'moment' }): Wire | null {
  const isSeconds = type.kind === 'int32' || type.kind === 'int64';
  if (!isSeconds && type.kind !== 'timestamp' && type.kind !== 'date') return null;
  const moment = isSeconds ? `try(make_timestamp(${value}::BIGINT * 1000000))` : `try_cast(${value} AS TIMESTAMP)`;
  const unit = digits === null ? 86_400_000_000 : 10 ** Math.max(0, MICROSECOND_DIGITS - digits);
  return {
    sent: `${moment}${digits === null ? '::DATE' : ''}::VARCHAR`,
    fits: `${value} IS NULL OR CASE WHEN ${moment} >= TIMESTAMP '${from}' AND ${moment} < TIMESTAMP '${before}'
      THEN epoch_us(${moment}) % ${unit} = 0 ELSE false END`,
    plain: (text) => `try_cast(${text} AS TIMESTAMP)::VARCHAR`,
  };
}

/** Servers respell JSON, and ClickHouse has no NULL for a list or a struct. So a struct becomes a list of its values. */
function plainJson(json: string, type: ColumnType, depth = 0): string {
  if (type.kind === 'list') {
    const item = `item${depth}`;
    const items = `coalesce(json_extract(${json}, '$[*]'), [])`;
    return `to_json(list_transform(${items}, lambda ${item}: ${plainJson(item, type.item, depth + 1)}))`;
  }
  if (type.kind === 'struct') {
    const pointer = (name: string): string => quoteText(`/${name.replaceAll('~', '~0').replaceAll('/', '~1')}`);
    const values = type.fields.map((one) => plainJson(`json_extract(${json}, ${pointer(one.name)})`, one.type, depth));
    return `json_array(${values.join(', ')})`;
  }
  const text = `json_extract_string(${json}, '$')`;
  if (type.kind === 'float' || type.kind === 'double') return plainFloat(text, type.kind);
  return type.kind === 'boolean' ? `try_cast(${text} AS BOOLEAN)` : `coalesce(${text}, '')`;
}

function toJson(text: string, type: ColumnType, target: Target & { kind: 'json' }): Wire | null {
  if (!isNested(type) && type.kind !== 'text') return null;
  const sent = isNested(type)
    ? text
    : `CASE WHEN ${text} = '' THEN '[]' WHEN ${text} <> '' THEN to_json(string_split(${text}, ','))::VARCHAR END`;
  return { sent, fits: target.fits?.(sent), plain: (json) => `${plainJson(json, target.type)}::VARCHAR` };
}

/** Null if such a column would change most values of this type. */
export function wireOf({ name, type }: Column, target: Target | null, isKey: boolean): Wire | null {
  const value = `b.${quoteName(name)}`;
  const text = asText(value, type, isKey);
  switch (target?.kind) {
    case 'text':
      return { sent: text, fits: target.fits?.(text), plain: asItIs };
    case 'bytes':
      return type.kind === 'binary'
        ? { sent: text, fits: target.fits?.(`octet_length(${value})`), plain: asItIs }
        : null;
    case 'integer':
      return toInteger(value, type, target);
    case 'decimal':
      return toDecimal(value, type, target);
    case 'float':
      return toFloat(value, type, target);
    case 'moment':
      return toMoment(value, type, target);
    case 'time': {
      const fits = `microsecond(${value}) % ${10 ** (MICROSECOND_DIGITS - target.digits)} = 0`;
      return type.kind === 'time' ? { sent: text, fits, plain: (time) => `try_cast(${time} AS TIME)::VARCHAR` } : null;
    }
    case 'json':
      return toJson(text, type, target);
    default:
      return null;
  }
}
