import type { DuckDBType } from '@duckdb/node-api';
import type { Dataset, DatasetColumn } from '../../datasets/dataset.ts';
import type { Grouping } from '../aggregates/groups.ts';
import type { HandedParts } from '../expressions/parts.ts';
import type { Value } from '../expressions/value.ts';
import type { Stage } from '../stages/stage.ts';
import type { Passage } from './passage.ts';

export interface Field {
  name: string;
  type: DuckDBType;
  hex?: Value['hex'];
  isInteger?: Value['isInteger'];
}

/**
 * A value that is, as text, a constant, a dataset's column between two constants, or a constant and a `leading` column
 * followed by anything. Null for anything else.
 */
export type Origin =
  | { constant: string }
  | { prefix: string; column: DatasetColumn; suffix: string }
  | { prefix: string; leading: DatasetColumn }
  | null;

/** One way from a source to a relation. */
export interface Branch {
  source: string;
  chain: string;
  dataset: Dataset;
  /** One for each field, and always of this branch's own source. */
  origins: Origin[];
  /** Whether one row of the source can give several, through UNNEST or a join. */
  repeats?: boolean;
  /** The branches that its rows were joined to, each as it was before the join. */
  joined?: readonly Branch[];
}

/** Every branch whose source has to be read for these. */
export const withJoined = (branches: readonly Branch[]): Branch[] => [
  ...new Set(branches.flatMap((branch) => [branch, ...(branch.joined ?? [])])),
];

/** A source, a transform or a part of one: one common table expression, with `fields` and then the position. */
export interface Relation {
  name: string;
  sql: string;
  inputs: Relation[];
  /** One for each input. Without them, all that the inputs give is taken to be needed. */
  passages?: readonly Passage[];
  /** The stage that it is, or the dynamic tables that it checks. */
  stages?: readonly Stage[];
  /** Set if its rows are groups that reach across blocks. */
  grouping?: Grouping;
  fields: Field[];
  parts?: HandedParts | undefined;
  /** In the order written, which the hidden branch column counts. */
  branches: Branch[];
  /** Null where the inputs of a UNION ALL have different keys. */
  key: readonly string[] | null;
  /** How many SELECTs DuckDB binds for it, once it has put each input in the place of its name. */
  size: number;
  /** The most steps between a source and it. */
  depth: number;
}

export const sameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

/** A relation and all that it reads, each once, inputs first. */
export function withInputs(relation: Relation, found = new Set<Relation>()): Set<Relation> {
  if (found.has(relation)) return found;
  for (const input of relation.inputs) withInputs(input, found);
  return found.add(relation);
}
