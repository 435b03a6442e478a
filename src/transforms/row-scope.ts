import { HIDDEN_PREFIX } from '../engine/columns.ts';
import { column, operator, text } from './build.ts';
import type { Scope } from './expression.ts';
import * as names from './function-names.ts';
import { GOLDSKY_REWRITES } from './goldsky-functions.ts';
import { didYouMean, Refusal } from './refusal.ts';
import { type Field, sameName } from './relation.ts';
import type { Call, ColumnRef, Expression, Located } from './tree.ts';
import type { Binder, Value } from './value.ts';

export const OPERATION = '_gs_op';

/** The one input of a SELECT, and the names that its columns may be qualified with. */
export interface Input {
  fields: readonly Field[];
  qualifiers: readonly string[];
}

export const notRowByRow = (what: string, at?: Located): Refusal =>
  new Refusal(
    `${what} is not supported: SQL runs on a few blocks at a time, so its result would depend on the batches.`,
    'Mirror the rows, and do this in the database that receives them.',
    at,
  );

export const operationMisused = (at?: Located): Refusal =>
  new Refusal(
    `${OPERATION} can only be selected as it is.`,
    'A reorg takes back the rows that were sent, without running the SQL again. Sinks get the operation by themselves.',
    at,
  );

export function unknownColumn(name: string, fields: readonly Field[], at?: Located): Refusal {
  const known = fields.map((field) => field.name);
  return new Refusal(
    `There is no column ${name}.`,
    didYouMean(name, known, `The columns are ${known.join(', ')}.`),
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

/** A reference without its table: the column, then the fields of a struct. */
export function pathOf({ column_names: parts }: ColumnRef, { qualifiers }: Input): [string, ...string[]] {
  const start = parts.findLastIndex((_, count) =>
    qualifiers.some((name) => sameName(name, parts.slice(0, count).join('.'))),
  );
  return parts.slice(Math.max(start, 0)) as [string, ...string[]];
}

export const fieldValue = ({ name, type, hex }: Field): Value => ({ node: column(name), type, hex, constant: false });

/** Only names found here reach the query, so nothing hidden can be read, nor a whole row as a struct. */
async function resolveColumn(node: ColumnRef, input: Input, binder: Binder): Promise<Value> {
  const [name, ...members] = pathOf(node, input);
  const field = input.fields.find((candidate) => sameName(candidate.name, name));
  if (!field) {
    if (sameName(name, OPERATION)) throw operationMisused();
    if (names.UNREPEATABLE_FUNCTIONS.has(name.toLowerCase())) throw names.unrepeatable(name);
    throw unknownColumn([name, ...members].join('.'), input.fields);
  }
  let value = fieldValue(field);
  for (const member of members) {
    value = await binder.apply([value], ([struct]) => operator('STRUCT_EXTRACT', struct as Expression, text(member)));
  }
  return value;
}

export const CALLABLE: ReadonlySet<string> = new Set([...names.PURE_FUNCTIONS, ...GOLDSKY_REWRITES.keys()]);

async function admit(name: string, node: Call, binder: Binder): Promise<null> {
  if (node.class === 'WINDOW') throw notRowByRow(`The window function ${name}`);
  if (name === 'age' && node.arguments.length === 1) throw names.unrepeatable('age with one argument');
  if (CALLABLE.has(name)) return null;
  if (names.UNREPEATABLE_FUNCTIONS.has(name)) throw names.unrepeatable(name);
  if (names.UNNESTING_FUNCTIONS.has(name)) {
    throw new Refusal(
      `${name} is not supported: it makes several rows of one.`,
      'Pick items by index, with UNION ALL.',
    );
  }
  const kind = await names.kindOfFunction(binder.engine, name);
  if (kind === 'aggregate') throw notRowByRow(`The aggregate ${name === 'count_star' ? 'count' : name}`);
  throw names.unavailable(name, kind, [...CALLABLE]);
}

/** The scope of a transform or a filter: one row of one input, and functions of it alone. */
export const rowScope = (input: Input, binder: Binder): Scope => ({
  binder,
  column: (node) => resolveColumn(node, input, binder),
  subquery: () => Promise.reject(notRowByRow('A subquery in an expression')),
  admit: (name, node) => admit(name, node, binder),
});
