const SCALAR_STORAGE = {
  text: 'VARCHAR',
  boolean: 'BOOLEAN',
  int16: 'SMALLINT',
  int32: 'INTEGER',
  int64: 'BIGINT',
  /** A whole number of up to 256 bits, signed or not. BIGNUM in a query; decimal digits in a file. */
  wide: 'VARCHAR',
  float: 'FLOAT',
  double: 'DOUBLE',
  binary: 'BLOB',
  date: 'DATE',
  time: 'TIME',
  /** Always UTC. */
  timestamp: 'TIMESTAMP',
} as const;

/** DuckDB's own decimals have at most so many. A longer one is its digits, with the point, in a file. */
export const DECIMAL_DIGITS_MAX = 38;

export type ScalarKind = keyof typeof SCALAR_STORAGE;

export type ColumnType =
  | { kind: ScalarKind }
  | { kind: 'decimal'; precision: number; scale: number }
  | { kind: 'list'; item: ColumnType }
  | { kind: 'struct'; fields: Column[] };

export interface Column {
  name: string;
  type: ColumnType;
}

export const typeName = (type: ColumnType): string =>
  type.kind === 'list' ? `list of ${typeName(type.item)}` : type.kind;

/**
 * The DuckDB type that holds a column in an outbox file. Lists and structs are JSON text there, with wide and
 * decimal numbers as strings, so every stored value is a scalar that survives a trip through text.
 */
export function storageType(type: ColumnType): string {
  if (type.kind === 'decimal')
    return type.precision > DECIMAL_DIGITS_MAX ? 'VARCHAR' : `DECIMAL(${type.precision},${type.scale})`;
  if (type.kind === 'list' || type.kind === 'struct') return 'VARCHAR';
  return SCALAR_STORAGE[type.kind];
}

/** A stored value, as something that sorts in the order of its type. */
export function sortable(value: string, type: ColumnType): string {
  const isDigits = (type.kind === 'wide' || type.kind === 'decimal') && storageType(type) === 'VARCHAR';
  return isDigits ? `replace(${value}, '.', '')::BIGNUM` : value;
}

/** Names that start so are the engine's own; users' columns may not. */
export const HIDDEN_PREFIX = '_cm_';

/** The chain position that every row carries through every transform, all BIGINT. */
export const POSITION = {
  time: '_cm_time',
  block: '_cm_block',
  transaction: '_cm_transaction',
  item: '_cm_item',
  /**
   * Which branch of the query produced the row, counted from 0 in the order written, and below that, in `PART_BITS`
   * bits, which of the rows that UNNEST or a join made of one.
   */
  branch: '_cm_branch',
} as const;

export const PART_BITS = 32;

/** Sorts the rows of one chain into chain order. */
export const CHAIN_ORDER: readonly string[] = [POSITION.block, POSITION.transaction, POSITION.item, POSITION.branch];

/** The digits before the point that a wide number or a wide decimal may have. */
export const WIDE_DIGITS = 78;
