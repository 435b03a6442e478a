import { type DuckDBType, DuckDBTypeId as Id } from '@duckdb/node-api';
import { type Column, type ColumnType, type ScalarKind, storageType, WIDE_DIGITS } from '../engine/columns.ts';
import { unitsMax } from '../engine/numbers.ts';
import { quoteName, quoteText } from '../engine/quote.ts';
import { isStruct, itemTypeOf, scaleField, wideScaleOf } from './expressions/types.ts';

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
  const scale = wideScaleOf(type);
  if (scale !== undefined)
    return scale === 0 ? { kind: 'wide' } : { kind: 'decimal', precision: WIDE_DIGITS + scale, scale };
  if (type.typeId === Id.DECIMAL) return { kind: 'decimal', precision: type.width, scale: type.scale };
  if (type.typeId === Id.LIST || type.typeId === Id.ARRAY) {
    const item = columnTypeOf(type.valueType);
    return item && { kind: 'list', item };
  }
  if (type.typeId === Id.STRUCT) {
    const fields = type.entryTypes.map((entry, index) => ({
      name: type.entryNames[index] || `f${index}`,
      type: columnTypeOf(entry),
    }));
    return fields.every((field): field is Column => !!field.type) ? { kind: 'struct', fields } : undefined;
  }
  const kind = (Object.keys(SCALARS) as ScalarKind[]).find((scalar) => SCALARS[scalar].includes(type.typeId));
  return kind && { kind };
}

/** Sums and differences are exact at any size, so their size is checked only here, on the way out. */
function withinWide(units: string, scale: number, name: string): string {
  const complaint = quoteText(`a value of the column ${name} does not fit 256 bits`);
  const isTooWide = `${units} NOT BETWEEN '${-unitsMax(scale)}'::BIGNUM AND '${unitsMax(scale)}'::BIGNUM`;
  const digits = scale === 0 ? `${units}::VARCHAR` : `_cm_decimal_text(${units}, ${scale})`;
  return `CASE WHEN ${isTooWide} THEN error(${complaint}) ELSE ${digits} END`;
}

function scalar(value: string, bound: DuckDBType, name: string): string {
  const [scale, type] = [wideScaleOf(bound), columnTypeOf(bound) as ColumnType];
  if (scale !== undefined) return withinWide(`(${value}).${scaleField(scale)}`, scale, name);
  if (bound.typeId === Id.BIGNUM) return withinWide(value, 0, name);
  const stored = `${value}::${storageType(type)}`;
  return type.kind === 'float' || type.kind === 'double' ? `CASE WHEN isfinite(${value}) THEN ${stored} END` : stored;
}

/** The same value, made of only what JSON keeps exactly. Its type must have a `columnTypeOf`. */
export function forJson(value: string, type: DuckDBType, name: string): string {
  const item = itemTypeOf(type);
  if (item) return `list_transform(${value}, lambda _cm_element: ${forJson('_cm_element', item, name)})`;
  if (isStruct(type)) {
    const fields = type.entryTypes.map((inner, index) => {
      const field = forJson(`struct_extract_at(${value}, ${index + 1})`, inner, name);
      return `${quoteName(type.entryNames[index] || `f${index}`)} := ${field}`;
    });
    return `CASE WHEN ${value} IS NOT NULL THEN struct_pack(${fields.join(', ')}) END`;
  }
  if (type.typeId === Id.BLOB) return `'0x' || lower(hex(${value}))`;
  return type.typeId === Id.DECIMAL ? `${value}::VARCHAR` : scalar(value, type, name);
}

/** A column as its `storageType`. One that comes straight from a dataset needs no check. */
export function selectStored({ name, type }: { name: string; type: DuckDBType }, isFromDataset: boolean): string {
  const value = quoteName(name);
  if (itemTypeOf(type) || isStruct(type)) return `to_json(${forJson(value, type, name)})::VARCHAR AS ${value}`;
  return `${isFromDataset && type.typeId === Id.BIGNUM ? `${value}::VARCHAR` : scalar(value, type, name)} AS ${value}`;
}
