import {
  BIGNUM,
  type DuckDBStructType,
  type DuckDBType,
  DuckDBTypeId as Id,
  INTEGER,
  LIST,
  VARCHAR,
} from '@duckdb/node-api';
import { mapItems } from '../functions/template.ts';
import { Refusal } from '../refusal.ts';
import { sameName } from '../relations/relation.ts';
import {
  call,
  cast,
  column,
  integer,
  lambda,
  NULL,
  operator,
  sharing,
  struct,
  text,
  typeName,
  when,
} from '../syntax/build.ts';
import type { Expression, TypeName } from '../syntax/tree.ts';
import { asString } from './as-string.ts';
import { innerTarget, type Target, targetOf } from './cast-target.ts';
import { big, SAFE_DIGITS } from './digits.ts';
import { atScale, exactOf, fromExact, toText, toWide } from './exact.ts';
import * as types from './types.ts';
import { type Binder, derive, type Value } from './value.ts';

const STRUCT = '_cm_struct';

const plainCast = (value: Value, { name, type, lenient }: Target): Value =>
  derive(type, [value], cast(value.node, name, lenient));

/** Text or a float, as the digits of a number with `scale` places. Only unusual text needs JavaScript. */
function readUnits(value: Value, scale: number, rounding: string, lenient: boolean): Expression {
  const written = value.literal === undefined ? cast(value.node, 'VARCHAR') : text(value.literal);
  const inScript = (own: Expression) =>
    call(lenient ? '_cm_try_cast_whole' : '_cm_cast_whole', own, text(rounding), text(String(scale)));
  if (value.constant) return inScript(written);
  return sharing([written], (own) => {
    const isPlain = call('regexp_full_match', own, text(`-?[0-9]{1,${SAFE_DIGITS}}`));
    return when(isPlain, scale === 0 ? own : call('||', own, text('0'.repeat(scale))), inScript(own));
  });
}

/** To a wide number or a wide decimal, which rounds its last digit. */
export function toScale(value: Value, scale: number, lenient = false): Value {
  const exact = value.literal === undefined ? exactOf(value) : undefined;
  const units = exact ? atScale(exact, scale) : big(readUnits(value, scale, 'round', lenient));
  return scale === 0 ? derive(BIGNUM, [value], units) : fromExact({ units, scale }, [value]);
}

/** An integer type cuts a fraction off. */
function castToInteger(value: Value, target: Target): Value {
  const { type } = value;
  if (types.isNarrow(type) || types.isBoolean(type)) return plainCast(value, target);
  if (types.isWide(type)) return plainCast(toText(value), target);
  if (types.isFraction(type) && !types.isWide(target.type) && value.literal === undefined) {
    return plainCast({ ...value, node: call('trunc', value.node) }, target);
  }
  const exact = types.isScaled(type) && exactOf(value);
  const digits = exact
    ? cast(atScale(exact, 0, 'truncate'), 'VARCHAR')
    : readUnits(value, 0, 'truncate', target.lenient);
  return plainCast(derive(VARCHAR, [value], digits), target);
}

function castToNumber(value: Value, target: Target): Value {
  const [from, to] = [value.type, target.type];
  if (types.isBoolean(from))
    return castToNumber({ ...plainCast(value, { ...target, name: typeName('INTEGER') }), type: INTEGER }, target);
  if (to.typeId === Id.BIGNUM && types.isWhole(from)) return toWide(value);
  const scale = to.typeId === Id.BIGNUM ? 0 : types.wideScaleOf(to);
  if (scale !== undefined) {
    const wide = toScale(value, scale, target.lenient);
    return scale === 0 && types.isScaled(to) ? fromExact({ units: wide.node, scale }, [value]) : wide;
  }
  if (types.isWhole(to)) return castToInteger(value, target);
  // A BIGNUM is only ever cast to text: DuckDB's other casts of it round, or take the engine down when out of range.
  const throughText = types.holdsWide(from) || (types.isFloat(from) && types.isDecimal(to));
  return plainCast(throughText ? toText(value) : value, target);
}

/** Fields are matched by position, and in Turbo by name where they all have one in common. */
async function castToStruct(value: Value, from: DuckDBStructType, target: Target, binder: Binder): Promise<Value> {
  const to = target.type as DuckDBStructType;
  const places = to.entryNames.map((name) => from.entryNames.findIndex((own) => sameName(own, name)));
  const byName = binder.dialect === 'turbo' && !places.includes(-1);
  const fields: [string, Expression][] = [];
  for (const [index, type] of to.entryTypes.entries()) {
    const place = byName ? (places[index] as number) : index;
    const node = call('struct_extract_at', column(STRUCT), integer(place + 1));
    const field = { node, type: from.entryTypes[place] as DuckDBType, constant: false };
    fields.push([
      to.entryNames[index] as string,
      (await convert(field, innerTarget(target, index, type), binder)).node,
    ]);
  }
  const body = when(operator('OPERATOR_IS_NOT_NULL', column(STRUCT)), struct(fields), NULL);
  return derive(to, [value], call('invoke', lambda([STRUCT], body), value.node));
}

/** Undefined for a cast that DuckDB would accept, and then fail on or get wrong in every row. */
async function tryConvert(value: Value, target: Target, binder: Binder): Promise<Value | undefined> {
  const [from, to] = [value.type, target.type];
  const isScalar = types.isText(from) || types.isNumber(from) || types.isBoolean(from);
  if (types.isNumber(to)) return isScalar ? castToNumber(value, target) : undefined;
  if (types.typeSql(to) === 'VARCHAR') return asString(value, binder);
  if (to.typeId === Id.LIST && (types.itemTypeOf(from) || types.isText(from))) {
    const parts = { ...target, name: typeName('list', typeName('VARCHAR')), type: LIST(VARCHAR) };
    const list = types.isText(from) ? plainCast(value, parts) : value;
    return mapItems(list, (item) => convert(item, innerTarget(target, 0, to.valueType), binder));
  }
  if (types.isStruct(from) && types.isStruct(to) && from.entryCount === to.entryCount)
    return castToStruct(value, from, target, binder);
  if (types.holds(to, types.isWhole)) return undefined;
  if (types.isText(from))
    return to.typeId === Id.BLOB ? derive(to, [value], call('encode', value.node)) : plainCast(value, target);
  if (types.isNumber(from) && types.isBoolean(to))
    return plainCast(derive(from, [value], cast(toText(value).node, 'DOUBLE')), target);
  if (types.isWhole(from) && types.isMoment(to) && to.typeId !== Id.DATE) {
    const seconds = cast(toText(value).node, 'BIGINT', target.lenient);
    return plainCast({ ...value, node: call('make_timestamp', call('*', seconds, integer(1_000_000))) }, target);
  }
  return types.isMoment(from) && (types.isMoment(to) || to.typeId === Id.TIME) ? plainCast(value, target) : undefined;
}

async function convert(value: Value, target: Target, binder: Binder): Promise<Value> {
  const [from, to] = [types.typeSql(value.type), types.typeSql(target.type)];
  if (types.isNull(value.type)) return plainCast(value, target);
  if (from === to && (value.literal === undefined || types.isText(value.type))) return { ...value, isInteger: false };
  const converted = await tryConvert(value, target, binder);
  if (converted) return converted;
  const hint = types.isMoment(value.type)
    ? 'For seconds, use EXTRACT(EPOCH FROM time).'
    : 'Cast each part on its own, or to STRING first.';
  throw new Refusal(`A cast from ${from} to ${to} is not supported.`, hint);
}

export async function castValue(value: Value, written: TypeName, lenient: boolean, binder: Binder): Promise<Value> {
  const target = await targetOf(written, lenient, binder);
  // DuckDB rounds to a timestamp's precision, and the dialects cut.
  const unit = { [Id.TIMESTAMP_S]: 'second', [Id.TIMESTAMP_MS]: 'millisecond' }[target.type.typeId as number];
  if (unit) {
    const { node, type } = await castValue(value, typeName('TIMESTAMP'), lenient, binder);
    return derive(type, [value], call('date_trunc', text(unit), node));
  }
  const converted = await convert(value, target, binder);
  if (target.length === undefined) return converted;
  return { ...derive(VARCHAR, [value], call('left', converted.node, integer(target.length))), hex: value.hex };
}
