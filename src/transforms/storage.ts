import { type DuckDBType, DuckDBTypeId as Id } from '@duckdb/node-api';
import { type Column, type ColumnType, storageType } from '../engine/columns.ts';
import { WIDE_MAX } from '../engine/numbers.ts';
import { quoteName, quoteText } from '../engine/quote.ts';

type ScalarKind = Exclude<ColumnType['kind'], 'decimal' | 'list' | 'struct'>;

const SCALARS: Record<ScalarKind, Id[]> = {
  text: [Id.VARCHAR, Id.UUID, Id.ENUM, Id.SQLNULL],
  boolean: [Id.BOOLEAN],
  int16: [Id.TINYINT, Id.UTINYINT, Id.SMALLINT],
  int32: [Id.USMALLINT, Id.INTEGER],
  int64: [Id.UINTEGER, Id.BIGINT],
  wide: [Id.UBIGINT, Id.HUGEINT, Id.UHUGEINT, Id.BIGNUM],
  float: [Id.FLOAT],
  double: [Id.DOUBLE],
  binary: [Id.BLOB],
  date: [Id.DATE],
  time: [Id.TIME],
  timestamp: [Id.TIMESTAMP, Id.TIMESTAMP_S, Id.TIMESTAMP_MS, Id.TIMESTAMP_TZ],
};

/** Undefined for a type that no sink can hold. */
export function columnTypeOf(type: DuckDBType): ColumnType | undefined {
  if (type.typeId === Id.DECIMAL) return { kind: 'decimal', precision: type.width, scale: type.scale };
  if (type.typeId === Id.LIST || type.typeId === Id.ARRAY) {
    const item = columnTypeOf(type.valueType);
    return item && { kind: 'list', item };
  }
  if (type.typeId === Id.STRUCT) {
    const fields = type.entryTypes.map((entry, index) => ({ name: type.entryNames[index], type: columnTypeOf(entry) }));
    return fields.every((field): field is Column => !!field.name && !!field.type)
      ? { kind: 'struct', fields }
      : undefined;
  }
  const kind = (Object.keys(SCALARS) as ScalarKind[]).find((scalar) => SCALARS[scalar].includes(type.typeId));
  return kind && { kind };
}

/** Sums and differences are exact at any size, so their size is checked only here, on the way out. */
function withinWide(value: string, name: string): string {
  const complaint = quoteText(`a value of the column ${name} does not fit 256 bits`);
  const isTooWide = `${value}::VARCHAR::BIGNUM NOT BETWEEN '${-WIDE_MAX}'::BIGNUM AND '${WIDE_MAX}'::BIGNUM`;
  return `CASE WHEN ${isTooWide} THEN error(${complaint}) ELSE ${value}::VARCHAR END`;
}

function scalar(value: string, type: ColumnType, name: string): string {
  if (type.kind === 'wide') return withinWide(value, name);
  const stored = `${value}::${storageType(type)}`;
  return type.kind === 'float' || type.kind === 'double' ? `CASE WHEN isfinite(${value}) THEN ${stored} END` : stored;
}

/** The same value, made of only what JSON keeps exactly. */
function forJson(value: string, type: ColumnType, name: string): string {
  if (type.kind === 'list')
    return `list_transform(${value}, lambda _cm_element: ${forJson('_cm_element', type.item, name)})`;
  if (type.kind === 'struct') {
    const fields = type.fields.map(
      (field) => `${quoteName(field.name)} := ${forJson(`(${value}).${quoteName(field.name)}`, field.type, name)}`,
    );
    return `CASE WHEN ${value} IS NOT NULL THEN struct_pack(${fields.join(', ')}) END`;
  }
  if (type.kind === 'binary') return `'0x' || lower(hex(${value}))`;
  return type.kind === 'decimal' ? `${value}::VARCHAR` : scalar(value, type, name);
}

/** A column as its `storageType`. One that comes straight from a dataset needs no check. */
export function selectStored({ name, type }: Column, isFromDataset: boolean): string {
  const value = quoteName(name);
  if (type.kind === 'list' || type.kind === 'struct')
    return `to_json(${forJson(value, type, name)})::VARCHAR AS ${value}`;
  return `${isFromDataset && type.kind === 'wide' ? `${value}::VARCHAR` : scalar(value, type, name)} AS ${value}`;
}
