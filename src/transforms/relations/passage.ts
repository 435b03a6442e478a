import { rewriteCondition } from '../expressions/expression.ts';
import type { Scope } from '../expressions/scope.ts';
import { allOf, column } from '../syntax/build.ts';
import { childrenOf, conjunctsOf, type Expression, withChildren } from '../syntax/tree.ts';
import type { Relation } from './relation.ts';

/** One of the parts of a WHERE that are joined by AND. */
export interface Condition {
  /** Null for the ON of a join, which is not there to narrow anything. */
  written: Expression | null;
  /** Rewritten, over the input's columns. */
  node: Expression;
}

/**
 * How the rows of one input come through a relation. It promises that leaving out an input row takes away only the rows
 * that were made of it, and changes no other. That is not so for a total, say, so its columns are not among `values`.
 */
export interface Passage {
  input: Relation;
  /** A row that fails one has no effect. */
  conditions: readonly Condition[];
  /** The relation's columns that are expressions over the input's, with no change of type. */
  values: ReadonlyMap<string, Expression>;
  /** Its rows count only where they meet one of the first input's, in the same block. */
  isJoined?: boolean;
}

export async function readConditions(where: Expression | null, scope: Scope): Promise<Condition[]> {
  const conditions: Condition[] = [];
  for (const written of where ? conjunctsOf(where) : [])
    conditions.push({ written, node: (await rewriteCondition(written, scope)).node });
  return conditions;
}

export const wholeCondition = (conditions: readonly Condition[]): Expression | null =>
  conditions.length > 1 ? allOf(conditions.map(({ node }) => node)) : (conditions[0]?.node ?? null);

/** Stands for a value that cannot be told from the source's row. No dataset has such a column. */
export const UNKNOWN = column('_cm_unknown');

/** Puts an expression in the place of each column. */
export function withColumns(node: Expression, definitionOf: (name: string) => Expression): Expression {
  if (node.class === 'COLUMN_REF')
    return node.column_names.length === 1 ? definitionOf(node.column_names[0] as string) : UNKNOWN;
  if (node.class === 'CONSTANT' || node.class === 'TYPE') return node;
  // Its parameters may have the names of columns.
  if (node.class === 'LAMBDA') return UNKNOWN;
  return withChildren(
    node,
    childrenOf(node).map((child) => withColumns(child, definitionOf)),
  );
}

/** The `values` of columns that come through unchanged, with a prefix before their names. */
export const unchanged = (fields: readonly { name: string }[], prefix = ''): Map<string, Expression> =>
  new Map(fields.map(({ name }) => [prefix + name, column(name)]));

/** One side of a join. Where a side is `optional`, leaving out one of its rows brings NULLs in its place. */
export function joinPassage(
  { relation, prefix }: { relation: Relation; prefix: string },
  on: Expression | null,
  isOptional: boolean,
): Passage {
  const values = unchanged(relation.fields, prefix);
  const conditions = on ? [{ written: null, node: withColumns(on, (name) => values.get(name) ?? UNKNOWN) }] : [];
  return { input: relation, conditions, values: isOptional ? new Map() : values };
}
