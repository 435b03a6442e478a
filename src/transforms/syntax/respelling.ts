// Flink's and DataFusion's syntax that DuckDB's parser lacks, said in other words before that parser sees it.
import { quoteName } from '../../engine/quote.ts';
import { Refusal } from '../refusal.ts';
import type { Token } from './tokens.ts';

/** Stands on the right of IS [NOT] DISTINCT FROM, for IS JSON. */
export const JSON_TEST = '_cm_json_test';

const OPENING = ['(', '[', '{'];
const CLOSING = [')', ']', '}'];
const TYPE_WITH_ANGLES: Record<string, [open: string, close: string]> = {
  array: ['', '[]'],
  row: ['STRUCT(', ')'],
  struct: ['STRUCT(', ')'],
  map: ['MAP(', ')'],
};
const BEFORE_A_VALUE = [
  'select',
  'where',
  'and',
  'or',
  'not',
  'when',
  'then',
  'else',
  'on',
  'by',
  ',',
  '(',
  '=',
  '<>',
  '!=',
  '||',
];

/** The tokens of some SQL, and what is to stand in place of some of them. */
class Respelling {
  readonly replaced = new Map<number, string>();
  readonly #tokens: readonly Token[];
  /** For each opening bracket, the one that closes it. */
  readonly #closing = new Map<number, number>();

  constructor(tokens: readonly Token[]) {
    this.#tokens = tokens;
    const open: number[] = [];
    for (const index of tokens.keys()) {
      if (OPENING.includes(this.word(index))) open.push(index);
      if (CLOSING.includes(this.word(index))) this.#closing.set(open.pop() ?? -1, index);
    }
  }

  word(index: number): string {
    return this.#tokens[index]?.word ?? '';
  }

  asName(index: number): string {
    const text = this.#tokens[index]?.text ?? '';
    return /^["`]/.test(text) ? text : quoteName(text);
  }

  says(index: number, phrase: string): boolean {
    return phrase.split(' ').every((word, place) => this.word(index + place) === word);
  }

  /** Puts `text` in place of `count` tokens. */
  put(index: number, text: string, count = 1): void {
    for (let place = 0; place < count; place++) this.replaced.set(index + place, place === 0 ? text : '');
  }

  /** The tokens right inside the brackets that open at `index`, and the closing one. */
  inside(index: number): { parts: number[]; end: number } {
    const end = this.#closing.get(index) ?? index;
    const parts: number[] = [];
    for (let at = index + 1; at < end; at = (this.#closing.get(at) ?? at) + 1) parts.push(at);
    return { parts, end };
  }

  refusal(index: number, message: string, hint: string): Refusal {
    return new Refusal(message, hint, { query_location: this.#tokens[index]?.start as number });
  }
}

/** `ARRAY<T>`, `ROW<name T>` and `MAP<K, V>`, from the first `<` to its `>`. */
function respellType(sql: Respelling, start: number): void {
  const closers: string[] = [];
  let at = start;
  do {
    const word = sql.word(at);
    const angles =
      Object.hasOwn(TYPE_WITH_ANGLES, word) && sql.word(at + 1) === '<' ? TYPE_WITH_ANGLES[word] : undefined;
    if (angles) {
      sql.put(at++, angles[0], 2);
      closers.push(angles[1]);
    } else if (word === '>') sql.put(at, closers.pop() as string);
    else if (sql.says(at, 'not null')) sql.put(at, '', 2);
  } while (closers.length > 0 && sql.word(++at));
}

function respellJsonBuilder(sql: Respelling, at: number): void {
  const { parts, end } = sql.inside(at + 1);
  if (sql.says(end - 2, 'on null')) {
    sql.put(at, `${sql.word(at)}_${sql.word(end - 3) === 'absent' ? 'absent' : 'null'}_on_null`);
    sql.put(end - 3, '', 3);
  }
  if (sql.word(at) !== 'json_object') return;
  // Keys are written in place, which tells VALUE from a column of that name.
  for (const part of parts.filter(
    (own) => sql.word(own).startsWith("'") && ['value', ':'].includes(sql.word(own + 1)),
  )) {
    sql.put(part + 1, ',');
    if (sql.word(part - 1) === 'key') sql.put(part - 1, '');
  }
}

function respellJsonReader(sql: Respelling, at: number): void {
  const { parts, end } = sql.inside(at + 1);
  for (const part of parts) {
    if (sql.word(part) === 'returning' && sql.word(at) === 'json_value') {
      sql.put(at, 'TRY_CAST(json_value');
      sql.put(part, ') AS');
    } else if (sql.word(part) === 'on' && sql.word(part - 1) === 'null' && sql.word(part - 2) !== 'default')
      sql.put(part - 1, '', 3);
    else if (['on', 'wrapper'].includes(sql.word(part)) && part < end) {
      const message = `${sql.word(at).toUpperCase()} takes no WRAPPER, and only NULL ON EMPTY or ON ERROR.`;
      throw sql.refusal(part, message, 'For a default, put COALESCE around it.');
    }
  }
}

/** `struct(x AS name)` is `struct_pack(name := x)`, if each field has a name. */
function respellStruct(sql: Respelling, at: number): void {
  const { parts } = sql.inside(at + 1);
  let opener = at + 1;
  for (const part of parts) {
    if (sql.word(part) === ',') opener = part;
    if (sql.word(part) !== 'as') continue;
    sql.put(at, 'struct_pack');
    sql.put(opener, `${sql.word(opener)}${sql.asName(part + 1)} :=`);
    sql.put(part, '', 2);
  }
}

function respellCall(sql: Respelling, at: number): void {
  const name = sql.word(at);
  if (name === 'json_object' || name === 'json_array') respellJsonBuilder(sql, at);
  else if (['json_value', 'json_query', 'json_exists'].includes(name)) respellJsonReader(sql, at);
  else if (name === 'struct') respellStruct(sql, at);
  else if (/^timestamp(add|diff)$/.test(name) && /^\w+$/.test(sql.word(at + 2)))
    sql.put(at + 2, `'${sql.word(at + 2)}'`);
  else if (name === 'time' && ['as', '::'].includes(sql.word(at - 1)) && /^\d$/.test(sql.word(at + 2)))
    sql.put(at + 1, '', 3);
  else if (['floor', 'ceil', 'ceiling'].includes(name)) {
    const { end } = sql.inside(at + 1);
    if (sql.word(end - 2) === 'to' && /^\w+$/.test(sql.word(end - 1))) sql.put(end - 2, `, '${sql.word(end - 1)}'`, 2);
  }
}

function respellAt(sql: Respelling, at: number): void {
  const [word, next] = [sql.word(at), sql.word(at + 1)];
  if (next === '<' && Object.hasOwn(TYPE_WITH_ANGLES, word) && ['as', '::'].includes(sql.word(at - 1)))
    respellType(sql, at);
  else if (next === '<' && word === 'array') respellType(sql, at);
  else if (next === '(') respellCall(sql, at);
  else if (sql.says(at, 'map [')) {
    sql.put(at, 'map_of(', 2);
    sql.put(sql.inside(at + 1).end, ')');
  } else if (sql.says(at, 'with local time zone')) sql.put(at, '', 4);
  else if (next === 'unsigned' && /^(tiny|small|big)?int(eger)?$/.test(word))
    sql.put(at, `u${word === 'int' ? 'integer' : word}`, 2);
  else if (sql.says(at, 'similar to'))
    throw sql.refusal(at, 'SIMILAR TO is not supported.', 'Use LIKE, or REGEXP(text, pattern).');
  else if (word === 'to' && BEFORE_A_VALUE.includes(sql.word(at - 1))) sql.put(at, sql.asName(at));
  else if (sql.says(at, 'is json') || sql.says(at, 'is not json')) {
    const after = at + (next === 'not' ? 3 : 2);
    const kind = ['value', 'scalar', 'array', 'object'].find((one) => one === sql.word(after));
    sql.put(
      at,
      `IS ${next === 'not' ? '' : 'NOT '}DISTINCT FROM ${JSON_TEST}('${kind ?? 'value'}')`,
      after - at + (kind ? 1 : 0),
    );
  }
}

/** The same SQL in DuckDB's words, and for each place in that, the place in the original. Both count bytes. */
export function respell(source: Buffer, tokens: readonly Token[]): { sql: string; placeOf(byte: number): number } {
  const sql = new Respelling(tokens);
  const endOf = (index: number): number => tokens[index + 1]?.start ?? source.length;
  for (const at of tokens.keys()) if (!sql.replaced.has(at) && sql.word(at - 1) !== '.') respellAt(sql, at);

  const pieces: Buffer[] = [];
  const marks: { at: number; original: number; isKept: boolean }[] = [];
  let [read, written] = [0, 0];
  const add = (piece: Buffer, isKept: boolean, until: number): void => {
    marks.push({ at: written, original: read, isKept });
    pieces.push(piece);
    [read, written] = [until, written + piece.length];
  };
  for (const [index, text] of [...sql.replaced].sort(([a], [b]) => a - b)) {
    const start = tokens[index]?.start ?? source.length;
    add(source.subarray(read, start), true, start);
    add(Buffer.from(` ${text} `), false, endOf(index));
  }
  add(source.subarray(read), true, source.length);
  return {
    sql: Buffer.concat(pieces).toString(),
    placeOf(byte) {
      let [low, high] = [0, marks.length - 1];
      while (low < high) {
        const middle = Math.ceil((low + high) / 2);
        [low, high] = (marks[middle]?.at as number) <= byte ? [middle, high] : [low, middle - 1];
      }
      const { at, original, isKept } = marks[low] as (typeof marks)[number];
      return original + (isKept ? byte - at : 0);
    },
  };
}
