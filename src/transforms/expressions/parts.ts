import { HIDDEN_PREFIX } from '../../engine/columns.ts';
import { column, named } from '../syntax/build.ts';
import type { ColumnRef, Expression } from '../syntax/tree.ts';
import type { Value } from './value.ts';

/** Asks for a value that is NULL just where the whole is. */
export const PRESENCE = Symbol('presence');

/** A struct's field in lowercase, a list's index, or `PRESENCE`. */
export type Step = string | number | typeof PRESENCE;

/**
 * How to compute a member of a struct or a list without the whole. A SELECT hands the inputs on in hidden columns, and
 * DuckDB drops the whole if nothing reads it. A step that drops the parts, as a UNION ALL does, only costs time.
 */
export interface Parts {
  /** The expression that they are parts of. A copy of the value with another one has no parts. */
  whole: Expression;
  inputs: Value[];
  pick(step: Step, inputs: Value[]): Promise<Value> | undefined;
}

const partsOf = ({ node, parts }: Value): Parts | undefined => (parts?.whole === node ? parts : undefined);

export function partOf(value: Value, step: Step): Promise<Value> | undefined {
  const parts = partsOf(value);
  return parts?.pick(step, parts.inputs);
}

/** The parts of a relation's fields, by their names. Each of their inputs is a hidden column of the relation. */
export type HandedParts = ReadonlyMap<string, Omit<Parts, 'whole'>>;

export const hiddenColumnsOf = (handed: HandedParts | undefined): string[] =>
  [...(handed?.values() ?? [])].flatMap(({ inputs }) =>
    inputs.map(({ node }) => (node as ColumnRef).column_names.join()),
  );

/** The parts of a SELECT's values as a later step finds them, and the hidden columns that this takes. */
export function handOn(
  values: readonly Value[],
  names: readonly string[],
): { handed: HandedParts; columns: Expression[] } {
  const handed = new Map<string, Omit<Parts, 'whole'>>();
  const columns: Expression[] = [];
  for (const [index, parts] of values.map(partsOf).entries()) {
    if (!parts) continue;
    const inputs = parts.inputs.map(({ node, type }) => {
      const name = `${HIDDEN_PREFIX}input_${columns.length}`;
      columns.push(named(node, name));
      return { node: column(name), type, constant: false };
    });
    handed.set(names[index] as string, { inputs, pick: parts.pick });
  }
  return { handed, columns };
}

export const withParts = (value: Value, parts: Omit<Parts, 'whole'> | undefined): Value =>
  parts ? { ...value, parts: { ...parts, whole: value.node } } : value;
