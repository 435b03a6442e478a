import { DuckDBTypeId, VARCHAR } from '@duckdb/node-api';
import { ISO_TIMESTAMP } from '../expressions/as-string.ts';
import { isMoment, typeSql } from '../expressions/types.ts';
import { type Binder, derive, type Value } from '../expressions/value.ts';
import { Refusal } from '../refusal.ts';
import { columnTypeOf, forJson } from '../storage.ts';
import { call, operator, text, textFor } from '../syntax/build.ts';
import type { Expression } from '../syntax/tree.ts';
import { chosen, type FunctionTable, type Operands } from './forms.ts';
import { pairsOf, writtenKey } from './structs.ts';
import { expand } from './template.ts';
import { joined } from './text.ts';

/** A reader of JSON keeps a number of so many digits. */
const SAFE_DIGITS = 15;
const STEP = /\.?\[\s*(?:(\d+|\*)|'([^']*)'|"([^"]*)")\s*\]|\.([^.[\]\s()]+)/gy;

/** A written path of Flink's, for DuckDB. */
function pathOf({ node, literal = '' }: Value): { path: Value; isMany: boolean } {
  const rest = /^\s*(?:(?:lax|strict)\s+)?\$(.*)$/is.exec(literal)?.[1];
  const steps = [...(rest ?? '').matchAll(STEP)];
  if (steps.map(([whole]) => whole).join('') !== rest) {
    throw new Refusal(
      `The JSON path ${literal} is not supported.`,
      "Write $, and then any of .name, ['name'], [0] and [*].",
    );
  }
  const parts = steps.map(([, index, single, double, bare]) =>
    index ? `[${index}]` : bare === '*' ? '.*' : `."${(single ?? double ?? bare ?? '').replace(/["\\]/g, '\\$&')}"`,
  );
  const isMany = parts.some((part) => part === '[*]' || part === '.*');
  return { path: derive(VARCHAR, [], textFor(node, `$${parts.join('')}`)), isMany };
}

/** DuckDB takes NaN, and a comma before a closing bracket, for JSON. */
const IS_VALID = String.raw`(json_valid(a) AND NOT regexp_matches(a, '^(?:"(?:[^"\\]|\\.)*"|[^"])*(?:,\s*[\]}]|(?i:nan|inf))'))`;

/** For a path that finds one value, and for one with a wildcard. Text that is no JSON gives `otherwise`. */
const atPath =
  (one: string, many: string, otherwise = 'NULL') =>
  ([json, written]: Operands, binder: Binder) => {
    const { path, isMany } = pathOf(written);
    return expand(
      `CASE WHEN ${IS_VALID} THEN ${isMany ? many : one} WHEN a IS NOT NULL THEN ${otherwise} END`,
      [json, path],
      binder,
    );
  };

const KINDS = {
  value: 'true',
  scalar: "json_type(a) NOT IN ('ARRAY', 'OBJECT')",
  array: "json_type(a) = 'ARRAY'",
  object: "json_type(a) = 'OBJECT'",
};
const isJson = (test: string): string => `CASE WHEN ${IS_VALID} THEN ${test} ELSE false END`;

/** A value as JSON text, with wide numbers as strings. NULL stays NULL. */
async function jsonOf(value: Value, binder: Binder): Promise<Value> {
  const { type } = value;
  const by = (template: string, operand = value) => expand(template, [operand], binder);
  if (value.isJson || type.alias === 'JSON') return by('a::VARCHAR');
  if (!columnTypeOf(type)) throw new Refusal(`${typeSql(type)} has no form in JSON.`, 'Cast it to another type.');
  if (isMoment(type) && type.typeId !== DuckDBTypeId.DATE)
    return by(`to_json(${ISO_TIMESTAMP})::VARCHAR`, await by('a::TIMESTAMP'));
  if (type.typeId === DuckDBTypeId.DECIMAL && type.width <= SAFE_DIGITS) return by('to_json(a::DOUBLE)::VARCHAR');
  return by(`to_json(${forJson('a', type, 'of JSON')})::VARCHAR`);
}

async function enclosed(
  brackets: '[]' | '{}',
  members: [label: string, value: Value][],
  keepsNull: boolean,
  binder: Binder,
): Promise<Value> {
  const parts: Expression[] = [];
  for (const [label, value] of members) {
    const { node } = await jsonOf(value, binder);
    parts.push(call('||', text(label), keepsNull ? operator('OPERATOR_COALESCE', node, text('null')) : node));
  }
  const inner = parts.length > 0 ? call('concat_ws', text(','), ...parts) : text('');
  const node = joined([text(brackets.charAt(0)), inner, text(brackets.charAt(1))]);
  return {
    ...derive(
      VARCHAR,
      members.map(([, value]) => value),
      node,
    ),
    isJson: true,
  };
}

const array = (keepsNull: boolean) => (items: Value[], binder: Binder) =>
  enclosed(
    '[]',
    items.map((item) => ['', item]),
    keepsNull,
    binder,
  );

/** Flink sorts the keys. Of two equal ones, the later counts. */
const object = (keepsNull: boolean) => (operands: Value[], binder: Binder) => {
  const members = [
    ...new Map(pairsOf('JSON_OBJECT', operands).map(([key, value]) => [writtenKey('JSON_OBJECT', key), value])),
  ];
  if (binder.dialect === 'mirror') members.sort(([a], [b]) => (a < b ? -1 : 1));
  return enclosed(
    '{}',
    members.map(([key, value]) => [`${JSON.stringify(key)}:`, value]),
    keepsNull,
    binder,
  );
};

const parsed = (otherwise: string) => async (operands: Operands, binder: Binder) => ({
  ...(await expand(
    `CASE WHEN ${IS_VALID} THEN json(a)::VARCHAR WHEN a IS NOT NULL THEN ${otherwise} END`,
    operands,
    binder,
  )),
  isJson: true,
});

export const JSON_FUNCTIONS: FunctionTable = {
  'json_value(text, literal)': atPath(
    "CASE WHEN json_type(a, b) NOT IN ('ARRAY', 'OBJECT') THEN json_extract_string(a, b) END",
    'NULL::VARCHAR',
  ),
  'json_query(text, literal)': atPath(
    "CASE WHEN json_type(a, b) IN ('ARRAY', 'OBJECT') THEN json_extract(a, b)::VARCHAR END",
    'to_json(json_extract(a, b))::VARCHAR',
  ),
  'json_exists(text, literal)': atPath(
    "coalesce(json_type(a, b) <> 'NULL', false)",
    'len(json_extract(a, b)) > 0',
    'false',
  ),
  'is_json(text)': isJson(KINDS.value),
  'is_json(text, literal)': ([json, kind], binder) =>
    expand(isJson(chosen('kind of JSON', kind, KINDS)), [json], binder),
  'parse_json|json(text)': parsed("error('this is not JSON: ' || left(a, 100))"),
  'try_parse_json(text)': parsed('NULL'),
  'json_string|to_json(any)': ([value], binder) => jsonOf(value, binder),
  'json_quote(text)': 'to_json(a)::VARCHAR',
  'json_unquote(text)': `CASE WHEN a ^@ '"' AND json_valid(a) THEN json_extract_string(a, '$') ELSE a END`,
  'json_object()': object(true),
  'json_object|json_object_null_on_null(any...)': object(true),
  'json_object_absent_on_null(any...)': object(false),
  'json_array()': array(false),
  'json_array|json_array_absent_on_null(any...)': array(false),
  'json_array_null_on_null(any...)': array(true),
};
