import { critical } from '../base/errors.ts';
import { type Column, type ColumnType, DECIMAL_DIGITS_MAX, type ScalarKind } from '../engine/columns.ts';
import type { DeclaredType } from './definition.ts';
import { shown } from './redact.ts';

/** Flink's names, then Arrow's. */
const NAMES: Record<ScalarKind, string> = {
  text: 'string varchar char text utf8 largeutf8',
  boolean: 'boolean bool',
  int16: 'byte tinyint smallint int8 int16 uint8',
  int32: 'int integer int32 uint16',
  int64: 'bigint long int64 uint32',
  wide: 'uint64 u256 i256 uint256 int256',
  float: 'float real float32',
  double: 'double float64',
  binary: 'bytes binary varbinary largebinary',
  date: 'date date32 date64',
  time: 'time',
  timestamp: 'timestamp timestamp_ltz',
};

const KINDS = new Map(
  Object.entries(NAMES).flatMap(([kind, names]) => names.split(' ').map((name) => [name, kind as ScalarKind])),
);

const LENGTH_MAX = 1000;

/** Splits at the commas that are outside all brackets. */
function splitFields(text: string): string[] {
  const fields = [''];
  let depth = 0;
  for (const character of text) {
    depth += Number('<('.includes(character)) - Number('>)'.includes(character));
    if (character === ',' && depth === 0) fields.push('');
    else fields[fields.length - 1] += character;
  }
  return fields;
}

function decimal(sizes: string | undefined): ColumnType | undefined {
  const [, precision, scale = '0'] = /^\s*(\d+)\s*(?:,\s*(\d+)\s*)?$/.exec(sizes ?? '78') ?? [];
  const type = { kind: 'decimal', precision: Number(precision), scale: Number(scale) } as const;
  if (type.precision > DECIMAL_DIGITS_MAX) return type.scale === 0 ? { kind: 'wide' } : undefined;
  return type.precision >= Math.max(1, type.scale) ? type : undefined;
}

function struct(inner: string): ColumnType | undefined {
  const fields = splitFields(inner).map((field) => {
    const [, name, type = ''] = /^\s*`?(\w+)`?\s+(.+)$/s.exec(field) ?? [];
    return { name, type: typeOf(type) };
  });
  return fields.every((field): field is Column => !!field.name && !!field.type)
    ? { kind: 'struct', fields }
    : undefined;
}

function typeOf(text: string): ColumnType | undefined {
  const [, word = '', inner] = /^(\w+)\s*(?:[<(](.*)[>)])?(?:\s+not\s+null)?$/is.exec(text.trim()) ?? [];
  const name = word.toLowerCase();
  if (/^(decimal|numeric)\d*$/.test(name)) return decimal(inner);
  if (name === 'row' || name === 'struct') return struct(inner ?? '');
  if (name === 'array' || name === 'list') {
    const item = typeOf(inner ?? 'string');
    return item && { kind: 'list', item };
  }
  const kind = KINDS.get(name);
  return kind && { kind };
}

/** Reads a type of a handler's `schema_override` or a script's `schema`. */
export function parseDeclaredType(typed: string): DeclaredType {
  const type = typed.length > LENGTH_MAX ? undefined : typeOf(typed);
  if (type) return { type, notNull: /\snot\s+null\s*$/i.test(typed) };
  throw critical(`${shown(typed)} is not a type that a column can have`, {
    hint: 'Write one like string, boolean, int64, double, decimal, decimal(38,18), array<string> or row<a string>.',
  });
}
