import { type ColumnType, storageType } from '../../engine/columns.ts';
import { quoteText } from '../../engine/quote.ts';
import { asJson, asText, isNested, jsonWithoutNul, standardJson } from '../common/values.ts';
import type { PostgresType } from './inspect.ts';

const CREATED_AS = {
  text: 'TEXT',
  boolean: 'BOOLEAN',
  int16: 'SMALLINT',
  int32: 'INTEGER',
  int64: 'BIGINT',
  wide: 'NUMERIC(78,0)',
  float: 'REAL',
  double: 'DOUBLE PRECISION',
  binary: 'BYTEA',
  date: 'DATE',
  time: 'TIME',
  timestamp: 'TIMESTAMP',
  list: 'JSONB',
  struct: 'JSONB',
} as const;

export const postgresTypeFor = (type: ColumnType): string =>
  type.kind === 'decimal' ? `NUMERIC(${type.precision},${type.scale})` : CREATED_AS[type.kind];

const TEXTS = ['text', 'varchar', 'bpchar', 'citext'];
const INTEGERS = ['int2', 'int4', 'int8'];
const TIMESTAMPS = ['timestamp', 'timestamptz'];
/** These round or cut what they are given, without an error. */
const LOSSY = ['float4', 'float8', 'money', 'name', 'char'];

/** Whether Postgres reads a value's text as that same value, or else refuses it aloud. */
function readsAsIs(from: ColumnType, { name, scale }: PostgresType): boolean {
  if (TEXTS.includes(name)) return true;
  const holdsScale = (digits: number): boolean =>
    name === 'numeric' ? scale === null || scale >= digits : digits === 0 && INTEGERS.includes(name);
  switch (from.kind) {
    case 'text':
      return !LOSSY.includes(name) && (scale ?? 0) >= 0;
    case 'boolean':
      return name === 'bool';
    case 'int16':
      return holdsScale(0) || name === 'float4' || name === 'float8';
    case 'int32':
      return holdsScale(0) || name === 'float8';
    case 'int64':
    case 'wide':
      return holdsScale(0);
    case 'decimal':
      return holdsScale(from.scale) || (name === 'float8' && from.precision <= 15);
    case 'float':
    case 'double':
      return ['float4', 'float8', 'numeric'].includes(name);
    case 'date':
      return name === 'date' || TIMESTAMPS.includes(name);
    case 'time':
      return name === 'time' || name === 'timetz';
    case 'timestamp':
      return TIMESTAMPS.includes(name);
    default:
      return false;
  }
}

/** One value on its way to a column. */
export interface Source {
  /** A DuckDB expression. */
  value: string;
  type: ColumnType;
  column: string;
  isKey: boolean;
}

function toBytes({ value, type, column }: Source): string | null {
  if (type.kind === 'binary') return `'\\x' || hex(${value})`;
  if (type.kind !== 'text') return null;
  const complaint = quoteText(`the bytea column ${column} takes hex text that starts with 0x, not `);
  return `CASE WHEN ${value} IS NULL OR ${value} = '' THEN ${value}
    WHEN starts_with(${value}, '0x') OR starts_with(${value}, '0X') THEN '\\x' || substr(${value}, 3)
    ELSE error(${complaint} || to_json(left(${value}, 80))::VARCHAR) END`;
}

/** Outside a string. DuckDB takes it for JSON, and Postgres does not. */
const TRAILING_COMMA = /^(?:"(?:[^"\\]|\\.)*"|[^"])*,\s*[\]}]/;

/** Text that is JSON already is stored as that JSON; any other text, as a string. */
function toJson({ value, type }: Source): string {
  const json = asJson(value, type);
  if (type.kind !== 'text') return jsonWithoutNul(json);
  const isJson = `json_valid(${value}) AND NOT regexp_matches(${value}, ${quoteText(TRAILING_COMMA.source)})`;
  return jsonWithoutNul(`CASE WHEN ${isJson} THEN ${standardJson(value)} ELSE ${json} END`);
}

/** The items of a list, or of comma-joined text such as `topics`, as an array literal. */
function toArray(source: Source, element: PostgresType): string | null {
  const { value, type } = source;
  if (type.kind !== 'list' && type.kind !== 'text') return null;
  const itemType = type.kind === 'list' ? type.item : type;
  // Bytes are 0x text inside a list.
  const stored: ColumnType = itemType.kind === 'binary' ? { kind: 'text' } : itemType;
  const item = isNested(stored) ? '_cm_each' : `_cm_each::${storageType(stored)}`;
  const text = element.element ? null : convert({ ...source, value: item, type: stored }, element);
  if (text === null) return null;
  const items =
    type.kind === 'list' ? `json_extract_string(${value}, '$[*]')` : `string_split(nullif(${value}, ''), ',')`;
  const quoted = String.raw`coalesce('"' || replace(replace(${text}, '\', '\\'), '"', '\"') || '"', 'NULL')`;
  const joined = `array_to_string(list_transform(${items}, lambda _cm_each: ${quoted}), ',')`;
  return `CASE WHEN ${value} IS NOT NULL THEN concat('{', ${joined}, '}') END`;
}

/** A DuckDB expression for the text that a Postgres type reads as this value. Null if the type cannot take it. */
export function convert(source: Source, to: PostgresType): string | null {
  const { value, type, isKey } = source;
  if (to.element) return toArray(source, to.element);
  if (to.name === 'bytea') return toBytes(source);
  if (to.name === 'json' || to.name === 'jsonb') return toJson(source);
  if (TIMESTAMPS.includes(to.name) && (type.kind === 'int64' || type.kind === 'int32')) {
    return `make_timestamp(${value}::BIGINT * 1000000)::VARCHAR`;
  }
  return readsAsIs(type, to) ? asText(value, type, isKey) : null;
}
