import { DuckDBTypeId, VARCHAR } from '@duckdb/node-api';
import type { ScriptFunction } from '../../engine/functions.ts';
import { expand, mapItems } from '../functions/template.ts';
import { Refusal } from '../refusal.ts';
import { toText } from './exact.ts';
import * as types from './types.ts';
import { type Binder, derive, type Value } from './value.ts';

/** How Java and Rust write a float that DuckDB would write in another way. */
const FLOAT_TEXT: ScriptFunction = {
  name: '_cm_float_text',
  compute(text: string, dialect: string) {
    const number = Number(text.replace('inf', 'Infinity'));
    if (!Number.isFinite(number)) return dialect === 'turbo' && !Number.isNaN(number) ? text : String(number);
    const [digits = '', exponent] = number.toExponential().split('e');
    if (dialect === 'turbo') return Number(exponent) === -5 ? String(number) : `${digits}e${Number(exponent)}`;
    return `${digits.includes('.') ? digits : `${digits}.0`}E${Number(exponent)}`;
  },
};

const PLAIN_FLOATS = { mirror: 'abs(a) >= 1e-3 AND abs(a) < 1e7', turbo: 'abs(a) >= 1e-4 AND abs(a) < 1e16' };

/** With as many groups of three places as the second's fraction needs. */
export const ISO_TIMESTAMP = "regexp_replace(strftime(a, '%Y-%m-%dT%H:%M:%S.%f'), '([.]000)?000$', '')";

/** A value as the text that a cast gives in the user's dialect. */
export async function asString(value: Value, binder: Binder): Promise<Value> {
  const { type } = value;
  const { dialect } = binder;
  const by = (template: string, operand = value) => expand(template, [operand], binder);
  if (types.isFloat(type)) {
    binder.engine.define(FLOAT_TEXT);
    return by(
      `CASE WHEN a = 0 OR ${PLAIN_FLOATS[dialect]} THEN a::VARCHAR ELSE _cm_float_text(a::VARCHAR, '${dialect}') END`,
    );
  }
  if (types.isBoolean(type) && dialect === 'mirror') return by('upper(a::VARCHAR)');
  if (type.typeId === DuckDBTypeId.BLOB) return by('decode(a)');
  if (types.isMoment(type) && type.typeId !== DuckDBTypeId.DATE) {
    const moment = await by('a::TIMESTAMP');
    return by(dialect === 'mirror' ? "strftime(a, '%Y-%m-%d %H:%M:%S.%g')" : ISO_TIMESTAMP, moment);
  }
  if (types.itemTypeOf(type)) {
    const missing = dialect === 'mirror' ? 'NULL' : '';
    const items = await mapItems(value, async (item) => by(`coalesce(a, '${missing}')`, await asString(item, binder)));
    return by("'[' || array_to_string(a, ', ') || ']'", items);
  }
  if (types.isStruct(type) || type.typeId === DuckDBTypeId.MAP) {
    throw new Refusal(`${types.typeSql(type)} has no form as a STRING.`, 'Use JSON_STRING.');
  }
  return type.alias ? derive(VARCHAR, [value], (await by('a::VARCHAR')).node) : toText(value);
}
