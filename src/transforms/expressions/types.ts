import { BIGNUM, type DuckDBStructType, type DuckDBType, DuckDBTypeId as Id, STRUCT } from '@duckdb/node-api';
import { WIDE_DIGITS } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';

const among =
  (...ids: Id[]) =>
  (type: DuckDBType): boolean =>
    ids.includes(type.typeId);

export const isWide = among(Id.BIGNUM, Id.HUGEINT, Id.UHUGEINT, Id.UBIGINT);
export const isNarrow = among(Id.TINYINT, Id.SMALLINT, Id.INTEGER, Id.BIGINT, Id.UTINYINT, Id.USMALLINT, Id.UINTEGER);
export const isFloat = among(Id.FLOAT, Id.DOUBLE);
export const isDecimal = among(Id.DECIMAL);
export const isText = among(Id.VARCHAR);
export const isBoolean = among(Id.BOOLEAN);
export const isMoment = among(Id.DATE, Id.TIMESTAMP, Id.TIMESTAMP_S, Id.TIMESTAMP_MS, Id.TIMESTAMP_NS, Id.TIMESTAMP_TZ);
export const isNull = among(Id.SQLNULL);

/** The most places of a wide decimal. */
export const SCALE_MAX = 76;

/** A wide decimal is a struct of one BIGNUM, whose name tells the scale. So its type passes through DuckDB unharmed. */
export const scaleField = (scale: number): string => `_cm_scale_${scale}`;
export const scaledType = (scale: number): DuckDBType => STRUCT({ [scaleField(scale)]: BIGNUM });

export function wideScaleOf(type: DuckDBType): number | undefined {
  const scale =
    type.typeId === Id.STRUCT ? /^STRUCT\("?_cm_scale_(\d\d?)"? BIGNUM\)$/.exec(String(type))?.[1] : undefined;
  return scale === undefined ? undefined : Number(scale);
}

export const isScaled = (type: DuckDBType): boolean => wideScaleOf(type) !== undefined;
export const isStruct = (type: DuckDBType): type is DuckDBStructType => type.typeId === Id.STRUCT && !isScaled(type);

/** A message, with each wide decimal in it under the name that users know. */
export const withTypeNames = (message: string): string =>
  message.replace(
    /STRUCT\("?_cm_scale_(\d+)"? BIGNUM\)/g,
    (_, scale) => `DECIMAL(${WIDE_DIGITS + Number(scale)},${scale})`,
  );

/** The digits before and after the point, of DuckDB's own exact types. */
export function sizeOf(type: DuckDBType): { whole: number; scale: number } | undefined {
  if (type.typeId === Id.DECIMAL) return { whole: type.width - type.scale, scale: type.scale };
  return isNarrow(type) ? { whole: type.typeId === Id.BIGINT ? 19 : 10, scale: 0 } : undefined;
}

export const isWhole = (type: DuckDBType): boolean => isWide(type) || isNarrow(type);
export const isFraction = (type: DuckDBType): boolean => isFloat(type) || isDecimal(type);
export const isNumber = (type: DuckDBType): boolean => isWhole(type) || isFraction(type) || isScaled(type);

export const itemTypeOf = (type: DuckDBType): DuckDBType | undefined =>
  type.typeId === Id.LIST || type.typeId === Id.ARRAY ? type.valueType : undefined;

function innerTypesOf(type: DuckDBType): readonly DuckDBType[] {
  if (type.typeId === Id.STRUCT) return type.entryTypes;
  if (type.typeId === Id.UNION) return type.memberTypes;
  if (type.typeId === Id.MAP) return [type.keyType, type.valueType];
  return type.typeId === Id.LIST || type.typeId === Id.ARRAY ? [type.valueType] : [];
}

/** Whether a type, or any type inside it, passes a test. */
export const holds = (type: DuckDBType, test: (type: DuckDBType) => boolean): boolean =>
  test(type) || innerTypesOf(type).some((inner) => holds(inner, test));

export const holdsWide = (type: DuckDBType): boolean => holds(type, isWide);

export const typeSql = (type: DuckDBType): string => type.alias ?? String(type);

/** A relation to bind against: its columns have types, and are no constants that DuckDB could fold. */
export const selectTyped = (columns: readonly { name: string; type: DuckDBType }[]): string =>
  `SELECT ${columns.map(({ name, type }) => `NULL::${typeSql(type)} AS ${quoteName(name)}`).join(', ') || 'NULL'}`;
