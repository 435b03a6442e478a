import { didYouMean } from '../../definition/values.ts';
import { HIDDEN_PREFIX } from '../../engine/columns.ts';
import { type HandedParts, withParts } from '../expressions/parts.ts';
import { fieldOf, type Scope } from '../expressions/scope.ts';
import type { Binder, Value } from '../expressions/value.ts';
import { FUNCTIONS } from '../functions/functions.ts';
import * as names from '../functions/names.ts';
import { Refusal } from '../refusal.ts';
import { column } from '../syntax/build.ts';
import type { Call, ColumnRef, Located } from '../syntax/tree.ts';
import { type Field, sameName } from './relation.ts';

export const OPERATION = '_gs_op';

/** One input of a SELECT, and the names that its columns may be qualified with. */
export interface Input {
  fields: readonly Field[];
  qualifiers: readonly string[];
  /** Comes before each field's name in the relation that is read, where inputs were joined. */
  prefix?: string;
  /** Columns of a USING, which only a qualified name reaches. */
  merged?: readonly string[];
  parts?: HandedParts | undefined;
}

export const notRowByRow = (what: string, at?: Located): Refusal =>
  new Refusal(
    `${what} is not supported: SQL runs on a few blocks at a time, so its result would depend on the batches.`,
    'Mirror the rows, and do this in the database that receives them.',
    at,
  );

const operationMisused = (at?: Located): Refusal =>
  new Refusal(
    `${OPERATION} can only be selected as it is.`,
    'A reorg takes back the rows that were sent, without running the SQL again. Sinks get the operation by themselves.',
    at,
  );

export function unknownColumn(name: string, fields: readonly { name: string }[], at?: Located): Refusal {
  const known = fields.map((field) => field.name);
  return new Refusal(
    `There is no column ${name}.`,
    didYouMean(name, known) ?? `The columns are ${known.join(', ')}.`,
    at,
  );
}

export function checkName(name: string, at?: Located): void {
  if (sameName(name, OPERATION)) throw operationMisused(at);
  if (name.toLowerCase().startsWith(HIDDEN_PREFIX)) {
    throw new Refusal(
      `${name} cannot be a name: those that start with ${HIDDEN_PREFIX} are reserved.`,
      'Rename it.',
      at,
    );
  }
}

export const isCalled = ({ qualifiers }: Input, table: string): boolean =>
  qualifiers.some((name) => sameName(name, table));

/** Each field of some inputs, with its value. */
export const fieldsIn = (inputs: readonly Input[], isQualified: boolean): { name: string; value: Value }[] =>
  inputs.flatMap(({ fields, prefix = '', merged = [], parts }) =>
    fields
      .filter(({ name }) => isQualified || !merged.some((used) => sameName(used, name)))
      .map(({ name, type, hex, isInteger }) => ({
        name,
        value: withParts({ node: column(prefix + name), type, hex, isInteger, constant: false }, parts?.get(name)),
      })),
  );

/** Splits a reference into the fields that it may mean, and a path: the column, then the fields of a struct. */
export function lookUp({ column_names: parts }: ColumnRef, inputs: readonly Input[]) {
  const named = (count: number): Input[] => inputs.filter((input) => isCalled(input, parts.slice(0, count).join('.')));
  const has = (among: readonly Input[], column = ''): boolean =>
    among.some(({ fields }) => fields.some(({ name }) => sameName(name, column)));
  const qualified = parts.findLastIndex((_, count) => named(count).length > 0);
  // A struct may have the name of its input, as in `decoded.event_params FROM decoded`.
  const start = qualified === 1 && !has(named(1), parts[1]) && has(inputs, parts[0]) ? -1 : qualified;
  const path = parts.slice(Math.max(start, 0)) as [string, ...string[]];
  const visible = start < 0 ? fieldsIn(inputs, false) : fieldsIn(named(start), true);
  return { path, visible, matches: visible.filter(({ name }) => sameName(name, path[0])) };
}

/** Only names found here reach the query, so nothing hidden can be read, nor a whole row as a struct. */
async function resolveColumn(node: ColumnRef, inputs: readonly Input[], binder: Binder): Promise<Value> {
  const { path, visible, matches } = lookUp(node, inputs);
  const [[name, ...members], [field, other]] = [path, matches];
  if (other) throw new Refusal(`Several inputs have a column ${name}.`, `Say which, as in alias.${name}.`);
  if (field) return fieldOf(field.value, members, binder);
  if (sameName(name, OPERATION)) throw operationMisused();
  if (names.UNREPEATABLE_FUNCTIONS.has(name.toLowerCase())) throw names.unrepeatable(name);
  throw unknownColumn(path.join('.'), visible);
}

export const CALLABLE: ReadonlySet<string> = new Set([...names.PURE_FUNCTIONS, ...FUNCTIONS.keys()]);

async function admit(name: string, node: Call, binder: Binder): Promise<null> {
  if (node.class === 'WINDOW') throw notRowByRow(`The window function ${name}`);
  if (name === 'unix_timestamp' && node.arguments.length === 0)
    throw names.unrepeatable('unix_timestamp with no argument');
  if (CALLABLE.has(name)) return null;
  if (names.UNREPEATABLE_FUNCTIONS.has(name)) throw names.unrepeatable(name);
  if (names.UNNESTING_FUNCTIONS.has(name)) {
    throw new Refusal(
      `${name} is not supported here: it makes several rows of one.`,
      'Write CROSS JOIN UNNEST(list) AS t (item) after FROM.',
    );
  }
  const kind = await names.kindOfFunction(binder.engine, name);
  if (kind === 'aggregate') {
    throw new Refusal(
      `The aggregate ${name === 'count_star' ? 'count' : name} is not supported here.`,
      'sum, count, min, max and avg can stand in SELECT and HAVING, and not inside each other.',
    );
  }
  throw names.unavailable(name, kind, [...CALLABLE]);
}

/** The scope of a transform or a filter: one row of its inputs, and functions of it alone. */
export const rowScope = (inputs: readonly Input[], binder: Binder): Scope => ({
  binder,
  column: (node) => resolveColumn(node, inputs, binder),
  subquery: () => Promise.reject(notRowByRow('A subquery in an expression')),
  admit: (name, node) => admit(name, node, binder),
});
