import { BIGNUM, type DuckDBType, DuckDBTypeId, VARCHAR } from '@duckdb/node-api';
import { call, cast, column, lambda, NULL, text, typeName } from './build.ts';
import { toText, toWide } from './exact.ts';
import { Refusal } from './refusal.ts';
import { type Expression, type TypeName, withChildren } from './tree.ts';
import * as types from './types.ts';
import { type Binder, derive, type Value } from './value.ts';

const DECIMAL_DIGITS_MAX = 38;
const ITEM = '_cm_element';

/** Reads Flink's type names, and takes a decimal with no size, or too large a one, as the whole number. */
function translate(node: Expression): Expression {
  if (node.class === 'CONSTANT') return node;
  if (node.class !== 'TYPE') throw new Refusal('The size of a type must be a plain number.', undefined, node);
  const name = node.type_name.toUpperCase();
  const keepingName = (type: Expression): Expression => ({ ...type, alias: node.alias ?? '' });
  if (name === 'TIMESTAMP_LTZ') return keepingName(typeName('TIMESTAMP'));
  if (name === 'DECIMAL' || name === 'NUMERIC') {
    const sizes = node.children.map((size) => (size.class === 'CONSTANT' ? Number(size.literal.text) : 0));
    const [precision = Infinity, scale = 0] = sizes;
    if (precision > DECIMAL_DIGITS_MAX && scale === 0) return keepingName(typeName('BIGNUM'));
    if (precision > DECIMAL_DIGITS_MAX) {
      const message = `DECIMAL(${precision}, ${scale}) is not supported: with a fraction, the most digits are 38.`;
      throw new Refusal(message, 'Use DECIMAL(78) for a whole number, or DOUBLE if rounding is fine.', node);
    }
  }
  return keepingName(withChildren(node, node.children.map(translate)));
}

interface Target {
  name: TypeName;
  type: DuckDBType;
  lenient: boolean;
}

const plainCast = (value: Value, { name, type, lenient }: Target): Value =>
  derive(type, [value], cast(value.node, name, lenient));

function castToWhole(value: Value, target: Target): Value {
  const toNumeric = target.type.typeId === DuckDBTypeId.BIGNUM;
  if (toNumeric && types.isWhole(value.type)) return toWide(value);
  if (types.isWide(value.type)) return plainCast(toText(value), target);
  if (types.isFraction(value.type) && !types.isWide(target.type)) {
    return plainCast({ ...value, node: call('trunc', value.node) }, target);
  }
  if (!types.isFraction(value.type) && !types.isText(value.type)) return plainCast(value, target);
  const written = value.literal === undefined ? cast(value.node, 'VARCHAR') : text(value.literal);
  // A decimal type rounds its last digit, and an integer type cuts.
  const rounding = text(toNumeric ? 'round' : 'truncate');
  const digits = call(target.lenient ? '_cm_try_cast_whole' : '_cm_cast_whole', written, rounding);
  return plainCast(derive(VARCHAR, [value], digits), target);
}

/** Casts each item by the rules for one value. */
function castToList(value: Value, target: Target, itemType: DuckDBType): Value {
  const list = types.isText(value.type)
    ? cast(value.node, typeName('list', typeName('VARCHAR')), target.lenient)
    : value.node;
  const item = { node: column(ITEM), type: types.itemTypeOf(value.type) ?? VARCHAR, constant: false };
  const converted = convert(item, { ...target, name: target.name.children[0] as TypeName, type: itemType });
  return derive(target.type, [value], call('list_transform', list, lambda([ITEM], converted.node)));
}

function convert(value: Value, target: Target): Value {
  const [from, to] = [value.type, target.type];
  if (types.isNull(from)) return plainCast(value, target);
  if (types.typeSql(from) === types.typeSql(to) && value.literal === undefined) return value;
  if (types.isWhole(to)) return castToWhole(value, target);
  if (to.typeId === DuckDBTypeId.LIST && (types.itemTypeOf(from) || types.isText(from))) {
    return castToList(value, target, to.valueType);
  }
  // A BIGNUM is only ever cast to text: DuckDB's other casts of it round, or take the engine down when out of range.
  if (types.isWide(from) && types.isFraction(to)) return plainCast(toText(value), target);
  const staysExact = !types.holdsWide(from) || types.typeSql(to) === 'VARCHAR';
  if (staysExact && !types.holds(to, types.isWhole)) return plainCast(value, target);
  const hint = 'Cast each number on its own, to a number type or to STRING.';
  throw new Refusal(`A cast from ${types.typeSql(from)} to ${types.typeSql(to)} is not supported.`, hint);
}

export async function castValue(value: Value, written: TypeName, lenient: boolean, binder: Binder): Promise<Value> {
  const name = translate(written) as TypeName;
  const type = name.type_name === 'BIGNUM' ? BIGNUM : (await binder.apply([], () => cast(NULL, name))).type;
  return convert(value, { name, type, lenient });
}
