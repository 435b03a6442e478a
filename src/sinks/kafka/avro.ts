// Columns as an Avro schema, and rows of `jsonTexts` as its values.
import avro from 'avsc';
import { type Column, type ColumnType, WIDE_DIGITS } from '../../engine/columns.ts';
import { floatIn } from '../common/messages.ts';
import { RowRefused } from '../sink.ts';

const DAY_MS = 86_400_000;
/** The calendar repeats itself after this, which brings any year within the range of a `Date`. */
const CYCLE = { years: 400, days: 146_097 };

interface Field {
  schema: unknown;
  /** From what `jsonTexts` has to what the library encodes. */
  convert(value: never): unknown;
}

/** The library's own longs stop at 2^53. */
const EXACT_LONG = avro.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
  toBuffer(value: bigint) {
    const bytes = Buffer.allocUnsafe(8);
    bytes.writeBigInt64LE(value);
    return bytes;
  },
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'bigint',
  compare: (a: bigint, b: bigint) => Math.sign(Number(a - b)),
});

/** The units of a decimal, in two's complement. */
function decimalBytes(text: string, scale: number): Buffer {
  const [whole, fraction = ''] = text.split('.');
  const units = BigInt(whole + fraction.padEnd(scale, '0'));
  const bytes = ((units < 0n ? ~units : units).toString(2).length >> 3) + 1;
  const digits = BigInt.asUintN(bytes * 8, units).toString(16);
  return Buffer.from(digits.padStart(bytes * 2, '0'), 'hex');
}

function daysIn(text: string): number {
  const [, digits, month, day, isBc] = /^(\d+)-(\d+)-(\d+)( \(BC\))?/.exec(text) ?? [];
  if (!digits) throw new RowRefused(`Avro has no date for ${text}.`);
  const year = isBc ? 1 - Number(digits) : Number(digits);
  const ms = new Date(0).setUTCFullYear(year % CYCLE.years, Number(month) - 1, Number(day));
  return ms / DAY_MS + Math.trunc(year / CYCLE.years) * CYCLE.days;
}

function microsOfDay(text: string): bigint {
  const [, hours, minutes, seconds, fraction = ''] = /(\d+):(\d+):(\d+)\.?(\d*)$/.exec(text) ?? [];
  const whole = (Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds);
  return BigInt(whole * 1e6 + Number(fraction.padEnd(6, '0')));
}

const decimal = (precision: number, scale: number): Field => ({
  schema: { type: 'bytes', logicalType: 'decimal', precision, scale },
  convert: (text: string) => decimalBytes(text, scale),
});

const SCALARS: Record<Exclude<ColumnType['kind'], 'decimal' | 'list' | 'struct'>, Field> = {
  text: { schema: 'string', convert: String },
  boolean: { schema: 'boolean', convert: Boolean },
  int16: { schema: 'int', convert: Number },
  int32: { schema: 'int', convert: Number },
  int64: { schema: 'long', convert: BigInt },
  wide: decimal(WIDE_DIGITS, 0),
  float: { schema: 'float', convert: floatIn },
  double: { schema: 'double', convert: floatIn },
  binary: { schema: 'bytes', convert: (hex: string) => Buffer.from(hex.slice(2), 'hex') },
  date: { schema: { type: 'int', logicalType: 'date' }, convert: daysIn },
  time: { schema: { type: 'long', logicalType: 'time-micros' }, convert: microsOfDay },
  timestamp: {
    schema: { type: 'long', logicalType: 'timestamp-micros' },
    convert: (text: string) => BigInt(daysIn(text)) * BigInt(DAY_MS * 1000) + microsOfDay(text),
  },
};

const nullable = ({ schema, convert }: Field): Field => ({
  schema: ['null', schema],
  convert: (value) => (value === null ? null : convert(value)),
});

/** A record is named by its path, so that a new column renames none. */
function recordOf(columns: readonly Column[], path: string): Field {
  const fields = columns.map(({ name, type }) => ({ name, ...nullable(fieldOf(type, `${path}.${name}`)) }));
  return {
    schema: {
      type: 'record',
      name: 'Row',
      namespace: path,
      fields: fields.map(({ name, schema }) => ({ name, type: schema, default: null })),
    },
    convert(values: Record<string, never> | never[]) {
      const record: Record<string, unknown> = {};
      fields.forEach(({ name, convert }, at) => {
        record[name] = convert((Array.isArray(values) ? values[at] : values[name]) as never);
      });
      return record;
    },
  };
}

function fieldOf(type: ColumnType, path: string): Field {
  if (type.kind === 'decimal') return decimal(type.precision, type.scale);
  if (type.kind === 'struct') return recordOf(type.fields, path);
  if (type.kind !== 'list') return SCALARS[type.kind];
  const item = nullable(fieldOf(type.item, path));
  return {
    schema: { type: 'array', items: item.schema },
    convert: (items: never[]) => items.map((one) => item.convert(one)),
  };
}

export interface AvroFormat {
  schema: string;
  /** Throws `RowRefused` at a value that Avro lacks. */
  encode(texts: Buffer): Buffer;
}

export function avroFormat(columns: readonly Column[]): AvroFormat {
  const { schema, convert } = recordOf(columns, 'chainmirror');
  const isLong = (part: unknown): boolean => part === 'long' || (part as { type?: string }).type === 'long';
  const type = avro.Type.forSchema(schema as avro.Schema, {
    typeHook: (part) => (isLong(part) ? EXACT_LONG : undefined),
  });
  return {
    schema: JSON.stringify(schema),
    encode: (texts) => type.toBuffer(convert(JSON.parse(texts.toString()) as never)),
  };
}
