// ClickHouse's types: which one a column is given, what one holds, and how its values become text and back.
import type { ColumnType } from '../../engine/columns.ts';
import { quoteText } from '../../engine/quote.ts';
import { isNested } from '../common/values.ts';
import { integerOf, type Target } from '../remote/fields.ts';
import { identifier, literal } from './connection.ts';

const DECIMAL_DIGITS_MAX = 76;

const NUMBERS: Partial<Record<ColumnType['kind'], string>> = {
  boolean: 'UInt8',
  int16: 'Int16',
  int32: 'Int32',
  int64: 'Int64',
  float: 'Float32',
  double: 'Float64',
};
const OUTSIDE_JSON: typeof NUMBERS = { wide: 'UInt256', date: 'Date32', timestamp: "DateTime64(6, 'UTC')" };

const UUID = '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}';

/** What is a string in a list's or a struct's JSON stays one, as ClickHouse makes NULL of one that does not fit. */
function nestedType(type: ColumnType): string {
  if (type.kind === 'list') return `Array(${nestedType(type.item)})`;
  if (type.kind !== 'struct') return `Nullable(${NUMBERS[type.kind] ?? 'String'})`;
  return `Tuple(${type.fields.map((field) => `${identifier(field.name)} ${nestedType(field.type)}`).join(', ')})`;
}

export function typeFor(type: ColumnType, isNullable = false): string {
  if (isNested(type)) return nestedType(type);
  const isDecimal = type.kind === 'decimal' && type.precision <= DECIMAL_DIGITS_MAX;
  const name = isDecimal
    ? `Decimal(${type.precision}, ${type.scale})`
    : (NUMBERS[type.kind] ?? OUTSIDE_JSON[type.kind]);
  return isNullable ? `Nullable(${name ?? 'String'})` : (name ?? 'String');
}

export const isNullable = (declared: string): boolean => /^(LowCardinality\()?Nullable\(/.test(declared);

export function unwrapped(declared: string): string {
  const inner = /^(?:LowCardinality|Nullable)\((.*)\)$/s.exec(declared)?.[1];
  return inner ? unwrapped(inner) : declared;
}

function nestedTarget(name: string, type: ColumnType): Target | null {
  const outline = (text: string): string =>
    text.replace(/\b(Nullable|LowCardinality)\(|[\s`)]/g, '').replace(/\bBool\b/g, 'UInt8');
  const wanted: ColumnType = type.kind === 'text' ? { kind: 'list', item: type } : type;
  if (!isNested(wanted)) return null;
  if (outline(name) === outline(nestedType(wanted))) return { kind: 'json', type: wanted };
  const isOfWides = wanted.kind === 'list' && wanted.item.kind === 'wide' && outline(name) === 'Array(UInt256';
  return isOfWides ? { kind: 'json', type: wanted, fits: (json) => `NOT contains(${json}, '-')` } : null;
}

/** What a column holds of values of this type. */
export function targetOf(declared: string, type: ColumnType): Target | null {
  const whole = unwrapped(declared);
  const [, name = '', given = ''] = /^(\w+)\(?(.*)$/s.exec(whole) ?? [];
  const [size = 0, scale = 0] = given.split(',').map((part) => Number.parseInt(part, 10));
  const [, unsigned, bits] = /^(U?)Int(\d+)$/.exec(name) ?? [];
  if (bits) return integerOf(Number(bits), !unsigned);
  const isBinary = type.kind === 'binary';
  switch (name) {
    case 'Bool':
      return integerOf(1, false);
    case 'String':
      return { kind: isBinary ? 'bytes' : 'text' };
    case 'FixedString':
      return isBinary
        ? { kind: 'bytes', fits: (length) => `${length} = ${size}` }
        : { kind: 'text', fits: (text) => `strlen(${text}) <= ${size}` };
    case 'UUID':
      return { kind: 'text', fits: (text) => `regexp_full_match(${text}, '${UUID}')` };
    case 'Enum8':
    case 'Enum16': {
      const labels = [...given.matchAll(/'((?:[^'\\]|\\.)*)'/g)].map(([, label = '']) => label.replace(/\\(.)/g, '$1'));
      return { kind: 'text', fits: (text) => `${text} IN (${labels.map(quoteText).join(', ')})` };
    }
    case 'Decimal':
      return { kind: 'decimal', precision: size, scale };
    case 'Float32':
    case 'Float64':
      return { kind: 'float', bits: name === 'Float32' ? 32 : 64, lacksNaN: false };
    case 'Date':
      return { kind: 'moment', digits: null, from: '1970-01-01', before: '2149-06-07' };
    case 'Date32':
      return { kind: 'moment', digits: null, from: '1900-01-01', before: '2300-01-01' };
    case 'DateTime':
      return { kind: 'moment', digits: 0, from: '1970-01-01', before: '2106-02-07' };
    case 'DateTime64':
      return { kind: 'moment', digits: size, from: '1900-01-01', before: size > 8 ? '2262-04-11' : '2300-01-01' };
    default:
      return nestedTarget(whole, type);
  }
}

/** The text of what stands for NULL in a column that takes none. */
export function blankOf(declared: string, { kind }: Target): string {
  const name = unwrapped(declared);
  const size = Number(/^FixedString\((\d+)/.exec(name)?.[1] ?? 0);
  if (name === 'UUID') return '00000000-0000-0000-0000-000000000000';
  if (kind === 'json') return name.startsWith('Array') ? '[]' : '{}';
  if (kind === 'bytes') return `0x${'00'.repeat(size)}`;
  return kind === 'moment' ? '1970-01-01' : kind === 'text' ? '' : '0';
}

export interface Codec {
  toText(value: string): string;
  fromText(text: string): string;
}

/** `target` is null for a column that the pipeline does not write. */
export function codecOf(declared: string, target: Target | null): Codec {
  const name = unwrapped(declared);
  if (target?.kind === 'bytes')
    return {
      toText: (value) => `concat('0x', lower(hex(${value})))`,
      fromText: (text) => `unhex(substring(${text}, 3))`,
    };
  if (target?.kind === 'json') {
    const fromText = (text: string): string => `JSONExtract(ifNull(${text}, ''), ${literal(name)})`;
    return { toText: (value) => `toJSONString(${value})`, fromText };
  }
  // The column's own time zone would have an hour that comes twice.
  if (name.startsWith('DateTime')) {
    const digits = /^DateTime64\((\d)/.exec(name)?.[1] ?? 0;
    return {
      toText: (value) => `toString(${value}, 'UTC')`,
      fromText: (text) => `toDateTime64OrNull(${text}, ${digits}, 'UTC')`,
    };
  }
  const toText = (value: string): string =>
    name === 'Bool' ? `toString(toUInt8(${value}))` : `CAST(${value}, 'Nullable(String)')`;
  if (/^(Fixed)?String/.test(name)) return { toText, fromText: (text) => text };
  if (/^(Array|Tuple|Map|JSON|Variant|Dynamic|SimpleAggregateFunction)\b/.test(name))
    return { toText, fromText: (text) => `CAST(assumeNotNull(${text}), ${literal(name)})` };
  return { toText, fromText: (text) => `CAST(${text}, ${literal(`Nullable(${name})`)})` };
}
