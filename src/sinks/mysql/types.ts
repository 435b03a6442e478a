// MySQL's types: which one a column is given, and what one holds.
import { type Column, type ColumnType, WIDE_DIGITS } from '../../engine/columns.ts';
import type { TableColumn } from '../common/table-fit.ts';
import { holdsFloats, isNested } from '../common/values.ts';
import { integerOf, type Target } from '../remote/fields.ts';

export interface MySqlColumn extends TableColumn {
  /** The type's name alone, in lower case. */
  type: string;
  /** In characters for CHAR and VARCHAR, and otherwise in bytes. */
  length: number;
  collation: string;
  isCounted: boolean;
}

const DECIMAL = { precision: 65, scale: 30 };
const INDEX_BYTES = 3072;
/** The most that any other type takes of an index. */
const FIXED_KEY_BYTES = 32;

const INTEGER_BITS: Record<string, number> = { tinyint: 8, smallint: 16, mediumint: 24, int: 32, bigint: 64 };

const FIXED: Partial<Record<ColumnType['kind'], string>> = {
  boolean: 'BOOLEAN',
  int16: 'SMALLINT',
  int32: 'INT',
  int64: 'BIGINT',
  float: 'DOUBLE',
  double: 'DOUBLE',
  date: 'DATE',
  time: 'TIME(6)',
  timestamp: 'DATETIME(6)',
};

/** The length of a number that DECIMAL cannot hold, with its sign, point and leading zero. Otherwise 0. */
function digitsOf(type: ColumnType): number {
  if (type.kind === 'wide') return WIDE_DIGITS + 1;
  const isLong = type.kind === 'decimal' && (type.precision > DECIMAL.precision || type.scale > DECIMAL.scale);
  return isLong ? type.precision + 3 : 0;
}

/** The JSON type of MySQL 8 changes the last digit of about one double in seven. */
const fitsJson = (type: ColumnType): boolean => isNested(type) && !holdsFloats(type);

export function typeFor(type: ColumnType): string {
  if (digitsOf(type) > 0) return `VARCHAR(${digitsOf(type)}) CHARACTER SET ascii COLLATE ascii_bin`;
  if (type.kind === 'decimal') return `DECIMAL(${type.precision},${type.scale})`;
  return FIXED[type.kind] ?? (fitsJson(type) ? 'JSON' : type.kind === 'binary' ? 'LONGBLOB' : 'LONGTEXT');
}

/** The key's columns of any length share what is left of an index. */
export function keyTypeFor(type: ColumnType, key: readonly Column[], collation: string): string {
  const isLong = (one: ColumnType): boolean => /^(LONG|JSON)/.test(typeFor(one));
  if (!isLong(type)) return typeFor(type);
  const fixed = key.filter((one) => !isLong(one.type));
  const left = fixed.reduce((bytes, one) => bytes - (digitsOf(one.type) || FIXED_KEY_BYTES), INDEX_BYTES);
  const share = Math.floor(left / (key.length - fixed.length));
  return type.kind === 'binary' ? `VARBINARY(${share})` : `VARCHAR(${Math.floor(share / 4)}) COLLATE ${collation}`;
}

export const isBinary = ({ type }: MySqlColumn): boolean => /binary|blob/.test(type);
export const isNumber = ({ type }: MySqlColumn): boolean => type in INTEGER_BITS || /decimal|double|float/.test(type);

export const ignoresCase = ({ collation }: MySqlColumn): boolean => collation !== '' && !collation.endsWith('_bin');

function textTarget({ type, length, collation }: MySqlColumn, isKey: boolean): Target {
  const dropsSpaces = type === 'char' || (isKey && !/nopad|0900/.test(collation));
  const fits = (text: string): string =>
    [
      `strlen(${text}) <= ${length}${type.endsWith('char') ? ` OR length(${text}) <= ${length}` : ''}`,
      ...(dropsSpaces ? [`NOT ends_with(${text}, ' ')`] : []),
      // The server cannot even compare a column with a character that it lacks.
      ...(isKey && !collation.startsWith('utf8mb4') ? [`strlen(${text}) = length(${text})`] : []),
    ]
      .map((condition) => `(${condition})`)
      .join(' AND ');
  return type === 'longtext' ? { kind: 'text' } : { kind: 'text', fits };
}

/** What a column holds of values of this type. */
export function targetOf(held: MySqlColumn, own: ColumnType, isKey: boolean): Target | null {
  const { type, declared, length } = held;
  const [size = 0, scale = 0] = (declared.match(/\d+/g) ?? []).map(Number);
  const bits = INTEGER_BITS[type];
  if (declared.includes('zerofill')) return null;
  if (bits) return integerOf(bits, !declared.includes('unsigned'));
  if (isBinary(held)) return { kind: 'bytes', fits: (bytes) => `${bytes} ${type === 'binary' ? '=' : '<='} ${length}` };
  if (/char|text/.test(type)) return textTarget(held, isKey);
  switch (type) {
    case 'decimal':
      return { kind: 'decimal', precision: size, scale };
    case 'float':
    case 'double':
      // With a number of digits it rounds, and a FLOAT equals no literal.
      return size > 0 || (isKey && type === 'float')
        ? null
        : { kind: 'float', bits: type === 'float' ? 32 : 64, lacksNaN: true };
    case 'date':
    case 'datetime':
      return { kind: 'moment', digits: type === 'date' ? null : size, from: '0001-01-01', before: '10000-01-01' };
    case 'timestamp':
      return { kind: 'moment', digits: size, from: '1970-01-01 00:00:01', before: '2038-01-19 03:14:08' };
    case 'time':
      return { kind: 'time', digits: size };
    default:
      return type === 'json' && fitsJson(own) ? { kind: 'json', type: own } : null;
  }
}
