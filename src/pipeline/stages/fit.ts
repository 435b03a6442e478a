// Checks what a handler or a script gives against its columns, and puts it in the form in which it is stored.

import { isFields } from '../../definition/check-keys.ts';
import type { Column, ColumnType } from '../../engine/columns.ts';
import { readDecimal, tryCastWhole, wholeNumber } from '../../engine/numbers.ts';
import type { AnswerColumn } from '../../transforms/stages/stage.ts';

/** The answer for one row cannot be used. */
export class Misfit extends Error {}

const ROW_BYTES_MAX = 4_000_000;
const SHOWN_MAX = 100;
const BITS = { int16: 16, int32: 32, int64: 64 };
/** A whole number with so many digits fits its type, whatever they are. */
const DIGITS = { int16: 4, int32: 9, int64: 18, wide: 77 };
const MOMENT = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(\.\d{1,9})? ?(Z|[+-]\d\d:?\d\d)?)?$/i;
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Puts in quotes each number that JSON.parse would round. Fractions too, unless they are known to be doubles. */
export function quoteLongNumbers(json: string, fractions: boolean): string {
  if (!/[:,[]\s*-?[\d.]{16}/.test(json)) return json;
  return json.replace(TOKEN, (token) => {
    if (token.startsWith('"') || token.length < 16) return token;
    const isKept = /^-?\d+$/.test(token) ? Number.isSafeInteger(Number(token)) : !fractions;
    return isKept ? token : `"${token}"`;
  });
}

function moment(text: string): string | null {
  const [, day, time = '00:00', fraction = '', zone = 'Z'] = MOMENT.exec(text) ?? [];
  const at = new Date(`${day}T${time}${zone.toUpperCase()}`);
  // A Date rolls 30 February over into March.
  if (Number.isNaN(at.getTime()) || new Date(`${day}T00:00Z`).toISOString().slice(0, 10) !== day) return null;
  return /^\d/.test(at.toISOString()) ? at.toISOString().slice(0, 19) + fraction : null;
}

/** In plain digits, with those past its scale rounded half away from zero. */
function decimal(text: string, { precision, scale }: { precision: number; scale: number }): string | null {
  const units = wholeNumber(text, 'round', scale)?.toString();
  const digits = units?.replace('-', '');
  if (!units || !digits || digits.length > precision) return null;
  const padded = digits.padStart(scale + 1, '0');
  const point = padded.length - scale;
  return `${units === digits ? '' : '-'}${padded.slice(0, point)}${scale > 0 ? '.' : ''}${padded.slice(point)}`;
}

function whole(text: string, kind: keyof typeof DIGITS): string | null {
  if (text.length <= DIGITS[kind] && /^(0|[1-9]\d*)$/.test(text)) return text;
  const digits = tryCastWhole(text, 'exact', '0');
  return digits === null || kind === 'wide' || BigInt.asIntN(BITS[kind], BigInt(digits)) === BigInt(digits)
    ? digits
    : null;
}

/** Text that DuckDB casts to the type without fail; null if there is none. */
function scalar(text: string, type: ColumnType): string | null {
  switch (type.kind) {
    case 'boolean':
      return /^(true|false)$/i.test(text) ? text : null;
    case 'wide':
    case 'int16':
    case 'int32':
    case 'int64':
      return whole(text, type.kind);
    case 'float':
    case 'double': {
      const number = readDecimal(text) ? Number(text) : Number.NaN;
      return Number.isFinite(type.kind === 'float' ? Math.fround(number) : number) ? String(number) : null;
    }
    case 'decimal':
      return decimal(text, type);
    case 'binary':
      return /^(0x)?[\da-f]*$/i.test(text) && text.length % 2 === 0 ? text.replace(/^0x/i, '') : null;
    case 'date':
      return moment(text)?.slice(0, 10) ?? null;
    case 'time':
      return /^([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?$/.test(text) ? text : null;
    case 'timestamp':
      return moment(text);
    default:
      // Half of a surrogate pair has no UTF-8.
      return text.replace(/\p{Surrogate}/gu, '\ufffd');
  }
}

function fitValue(value: unknown, type: ColumnType, name: string): unknown {
  if (value === null || value === undefined) return null;
  if (type.kind === 'list') {
    if (Array.isArray(value)) return value.map((item) => fitValue(item, type.item, name));
  } else if (type.kind === 'struct') {
    if (isFields(value)) return fitFields(value, type.fields);
  } else {
    const isNested = typeof value === 'object';
    const text =
      !isNested || type.kind === 'text' ? scalar(isNested ? JSON.stringify(value) : String(value), type) : null;
    if (text !== null) return text;
  }
  const wanted = type.kind === 'wide' ? 'a whole number of up to 256 bits' : `of the type ${type.kind}`;
  throw new Misfit(`its ${name}, ${JSON.stringify(value).slice(0, SHOWN_MAX)}, is not ${wanted}`);
}

/** Names match in any letter case, as they do in SQL. */
export function fieldIn(record: Record<string, unknown>, name: string): unknown {
  if (Object.hasOwn(record, name)) return record[name];
  const key = Object.keys(record).find((own) => own.toLowerCase() === name.toLowerCase());
  return key === undefined ? undefined : record[key];
}

function fitFields(record: Record<string, unknown>, columns: readonly (Column | AnswerColumn)[]): object {
  const fitted: Record<string, unknown> = {};
  for (const [index, column] of columns.entries()) {
    const value = fitValue(fieldIn(record, column.name), column.type, column.name);
    if (value !== null) fitted[`c${index}`] = value;
    else if ('notNull' in column && column.notNull) throw new Misfit(`it has no ${column.name}`);
  }
  return fitted;
}

/** One row as it is stored. A column that it lacks is NULL, and what is no column is left out. */
export function fitRow(row: unknown, columns: readonly AnswerColumn[]): string {
  if (!isFields(row)) throw new Misfit(`${JSON.stringify(row).slice(0, SHOWN_MAX)} is not an object`);
  const stored = JSON.stringify(fitFields(row, columns));
  if (Buffer.byteLength(stored) > ROW_BYTES_MAX) throw new Misfit('it has over 4 MB');
  return stored;
}
