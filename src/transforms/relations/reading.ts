import { PART_BITS, POSITION } from '../../engine/columns.ts';
import type { Binder } from '../expressions/value.ts';
import type { Located } from '../syntax/tree.ts';
import type { Relation } from './relation.ts';
import type { Input } from './row-scope.ts';

/** What a transform's SQL can read. */
export interface Surroundings {
  binder: Binder;
  input(name: string, at: Located): Promise<Relation>;
  /** A name that no other relation of the plan has. */
  newName(): string;
}

/** A FROM clause, or its start: one relation, and how the user's names find its columns. */
export interface Reading {
  relation: Relation;
  inputs: Input[];
}

export const readingOf = (relation: Relation, qualifiers: string[]): Reading => ({
  relation,
  inputs: [{ fields: relation.fields, qualifiers }],
});

/** The position of each of several rows that are made of one, in the order of some expressions. */
export function positionOfPart(order: readonly string[]): string {
  const { block, transaction, item, branch } = POSITION;
  const whole = `(${branch} >> ${PART_BITS} << ${PART_BITS})`;
  const among = `PARTITION BY ${block}, ${transaction}, ${item}, ${whole} ORDER BY ${[branch, ...order].join(', ')}`;
  return `${whole} + row_number() OVER (${among})`;
}
