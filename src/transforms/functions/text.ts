import { VARCHAR } from '@duckdb/node-api';
import { asString } from '../expressions/as-string.ts';
import { type Binder, derive, type Value } from '../expressions/value.ts';
import { call } from '../syntax/build.ts';
import type { Expression } from '../syntax/tree.ts';
import { bounded, type FunctionTable, inScript, MADE_MAX, type Operands } from './forms.ts';
import { expand } from './template.ts';

const textFrom = (name: string, operands: readonly Value[]): Value =>
  derive(VARCHAR, operands, call(name, ...operands.map(({ node }) => node)));

/** Halves the list at each level, so that a long one nests little. */
export function joined(parts: readonly Expression[]): Expression {
  const half = Math.ceil(parts.length / 2);
  return parts.length === 1
    ? (parts[0] as Expression)
    : call('||', joined(parts.slice(0, half)), joined(parts.slice(half)));
}

async function stringsOf(operands: readonly Value[], binder: Binder): Promise<Value[]> {
  const strings: Value[] = [];
  for (const operand of operands) strings.push(await asString(operand, binder));
  return strings;
}

/** With positive numbers written in place, all dialects agree with DuckDB, and the planner can read the call. */
function positional(name: string, mirror: string, turbo: string) {
  return (operands: Operands, binder: Binder) =>
    operands.slice(1).every(({ literal }) => Number(literal) > 0 && Number(literal) <= MADE_MAX)
      ? textFrom(name, operands)
      : expand({ mirror, turbo }[binder.dialect], operands, binder);
}

const padding = (name: string): FunctionTable => {
  const padded = bounded('b', `${name}(a, b::INTEGER, c)`);
  return {
    [`${name}(text, int)`]: bounded('b', `${name}(a, greatest(b, 0)::INTEGER, ' ')`),
    [`${name}(text, int, text)`]: {
      mirror: `CASE WHEN b >= 0 AND c <> '' THEN ${padded} END`,
      turbo: `CASE WHEN b < 0 OR c = '' THEN left(a, greatest(b, 0)) ELSE ${padded} END`,
    },
  };
};

const INITCAP = {
  name: '_cm_initcap',
  compute: (text: string) => text.toLowerCase().replace(/(?<![\p{L}\p{N}])\p{L}/gu, (letter) => letter.toUpperCase()),
};

const GROUPS = 'try(regexp_extract_all(a, b, c::INTEGER))';

export const TEXT: FunctionTable = {
  'concat(any...)': {
    async mirror(parts, binder) {
      return derive(VARCHAR, parts, joined((await stringsOf(parts, binder)).map(({ node }) => node)));
    },
    turbo: async (parts, binder) => textFrom('concat', await stringsOf(parts, binder)),
  },
  'concat_ws(text, any...)': async (parts, binder) => textFrom('concat_ws', await stringsOf(parts, binder)),
  'substring|substr(text, int)': positional(
    'substr',
    "CASE WHEN -b > length(a) THEN '' ELSE substr(a, if(b = 0, 1, b)) END",
    'substr(a, if(b < 1, 1, b))',
  ),
  'substring|substr(text, int, int)': positional(
    'substr',
    "CASE WHEN c < 0 THEN NULL WHEN -b > length(a) THEN '' ELSE substr(a, if(b = 0, 1, b), c) END",
    "CASE WHEN c < 0 THEN error('a substring has a negative length') WHEN b < 1 THEN left(a, greatest(b + c - 1, c * 0)) ELSE substr(a, b, c) END",
  ),
  'left(text, int)': positional('left', 'left(a, if(b < 0, 0, b))', 'left(a, b)'),
  'right(text, int)': positional('right', 'right(a, if(b < 0, 0, b))', 'right(a, b)'),
  ...padding('lpad'),
  ...padding('rpad'),
  'repeat(text, int)': bounded('length(a) * b::DOUBLE', 'repeat(a, b)'),
  'btrim(text)': 'trim(a)',
  'btrim(text, text)': 'trim(a, b)',
  'initcap(text)': inScript(INITCAP),
  'octet_length(text)': 'strlen(a)',
  'octet_length(bytes)': 'octet_length(a)',
  'startswith(text, text)': 'starts_with(a, b)',
  'endswith(text, text)': 'ends_with(a, b)',
  'locate(text, text)': 'instr(b, a)',
  'locate(text, text, int)':
    'if(c < 2, instr(b, a), if(instr(substr(b, c), a) = 0, 0, instr(substr(b, c), a) + c - 1))',
  'find_in_set(text, text)':
    "CASE WHEN a || b IS NOT NULL THEN coalesce(list_position(string_split(b, ','), a), 0) END",
  'chr(int)': { mirror: "if(a < 0, '', chr((a % 256)::INTEGER))", turbo: 'chr(a::INTEGER)' },
  'is_digit(text)': "coalesce(regexp_full_match(a, '\\p{Nd}+'), false)",
  'is_alpha(text)': "coalesce(regexp_full_match(a, '\\pL+'), false)",
  'is_decimal(text)': "coalesce(regexp_full_match(a, '[+-]?(\\d+\\.?\\d*|\\.\\d+)([eE][+-]?\\d+)?'), false)",
  'url_encode(text)': "replace(replace(replace(url_encode(a), '%20', '+'), '%2A', '*'), '~', '%7E')",
  'url_decode(text)': "try(url_decode(replace(a, '+', ' ')))",

  'split_index(text, text, int)': (operands) => textFrom('_cm_split_index', operands),
  'split(text, text)': "CASE WHEN a = '' AND b IS NOT NULL THEN [] ELSE string_split(a, b) END",
  'string_to_array(text, text)': (operands, binder) =>
    expand(
      operands[1].literal ? 'string_split(a, b)' : "if(b = '', [a], string_split(a, coalesce(b, '')))",
      operands,
      binder,
    ),
  '_gs_split_string_by|_gs_split_string_to_array(text)': "string_split(a, ' ')",
  '_gs_split_string_by|_gs_split_string_to_array(text, text)': "string_split(a, coalesce(b, ' '))",
  'substring_index|substr_index(text, text, int)': `CASE WHEN b = '' OR c = 0 THEN ''
    ELSE array_to_string(if(c > 0, string_split(a, b)[:c], string_split(a, b)[c:]), b) END`,

  'regexp|regexp_like(text, text)': 'regexp_matches(a, b)',
  'regexp_like(text, text, literal)': "regexp_matches(a, '(?' || c || ')' || b)",
  'regexp_extract|regexp_substr(text, text)': 'regexp_extract_all(a, b)[1]',
  'regexp_extract(text, text, int)': `${GROUPS}[1]`,
  'regexp_extract_all(text, text)': 'try(regexp_extract_all(a, b, 1))',
  'regexp_extract_all(text, text, int)': GROUPS,
  'regexp_count(text, text)': 'len(regexp_extract_all(a, b))',
  // Neither dialect reads $1 or \1 in the replacement.
  'regexp_replace(text, text, text)': "regexp_replace(a, b, replace(c, '\\', '\\\\'), 'g')",
};
