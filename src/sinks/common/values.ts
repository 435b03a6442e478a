// DuckDB expressions that turn a batch's stored values into text that a destination can take.
import type { Column, ColumnType } from '../../engine/columns.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';

export const isNested = ({ kind }: ColumnType): boolean => kind === 'list' || kind === 'struct';

/** The test costs next to nothing, and spares clean text a copy. */
const withoutNul = (text: string): string =>
  `CASE WHEN contains(${text}, chr(0)) THEN replace(${text}, chr(0), '') ELSE ${text} END`;

/** Dropping NUL could make two keys one, so in a key it is escaped. */
const escapeNul = (text: string): string =>
  `CASE WHEN contains(${text}, chr(0)) OR contains(${text}, '␀')
    THEN replace(replace(${text}, '␀', '␀␀'), chr(0), '␀0') ELSE ${text} END`;

/** Escaped backslashes are matched too, so that the six characters `\u0000` in a string stay. */
export const jsonWithoutNul = (json: string): string =>
  String.raw`CASE WHEN contains(${json}, '\u0000')
    THEN regexp_replace(${json}, '(\\\\)|\\u0000', '\1', 'g') ELSE ${json} END`;

/** DuckDB reads and writes bare NaN and Infinity, which JSON lacks. They become strings. */
export const standardJson = (json: string): string =>
  String.raw`CASE WHEN regexp_matches(${json}, '(?i)nan|inf')
    THEN regexp_replace(${json}, '(?i)"((?:[^"\\]|\\.)*)"|(-?nan|-?inf(?:inity)?)', '"\1\2"', 'g') ELSE ${json} END`;

export function holdsFloats(type: ColumnType): boolean {
  if (type.kind === 'list') return holdsFloats(type.item);
  if (type.kind === 'struct') return type.fields.some((field) => holdsFloats(field.type));
  return type.kind === 'float' || type.kind === 'double';
}

const asHex = (bytes: string): string => `'0x' || lower(hex(${bytes}))`;

/** A value as JSON text. Numbers that a reader of JSON would round are strings. */
export function asJson(value: string, type: ColumnType): string {
  switch (type.kind) {
    case 'list':
    case 'struct':
      return holdsFloats(type) ? standardJson(value) : value;
    case 'float':
    case 'double':
      return `CASE WHEN isfinite(${value}) THEN ${value}::VARCHAR ELSE ${standardJson(`to_json(${value})::VARCHAR`)} END`;
    case 'binary':
      return `to_json(${asHex(value)})::VARCHAR`;
    case 'decimal':
      return `to_json(${value}::VARCHAR)::VARCHAR`;
    default:
      return `to_json(${value})::VARCHAR`;
  }
}

/** The arguments of a `concat` that gives a JSON object, from SQL for each column's JSON. */
export function objectParts(columns: readonly Column[], jsonOf: (column: Column) => string): string {
  const fields = columns.map((column, at) => {
    const name = quoteText(`${at > 0 ? ',' : ''}${JSON.stringify(column.name)}:`);
    return `${name}, coalesce(${jsonOf(column)}, 'null')`;
  });
  return `'{', ${fields.join(', ')}, '}'`;
}

/** DuckDB writes these as `asJson` does, and quicker. */
const PLAIN_IN_JSON = ['text', 'wide', 'boolean', 'int16', 'int32', 'int64'];

/** Columns of the row `b`, as the arguments of a `struct_pack` that becomes a JSON object. */
export function jsonFields(columns: readonly Column[]): string {
  const fields = columns.map(({ name, type }) => {
    const value = `b.${quoteName(name)}`;
    return `${quoteName(name)} := ${PLAIN_IN_JSON.includes(type.kind) ? value : `(${asJson(value, type)})::JSON`}`;
  });
  return fields.join(', ');
}

/** A value as text without NUL, which Postgres refuses and at which SQLite's functions stop. */
export function asText(value: string, type: ColumnType, isKey: boolean): string {
  if (type.kind === 'text') return isKey ? escapeNul(value) : withoutNul(value);
  if (type.kind === 'binary') return asHex(value);
  return isNested(type) ? jsonWithoutNul(asJson(value, type)) : `${value}::VARCHAR`;
}
