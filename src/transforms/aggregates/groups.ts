// The two relations under a GROUP BY: what each row gives, and the groups.

import type { DuckDBType } from '@duckdb/node-api';
import { HIDDEN_PREFIX, POSITION } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import { isText, isWhole, typeSql } from '../expressions/types.ts';
import type { Value } from '../expressions/value.ts';
import { keyScopeOf } from '../key-scope.ts';
import { Refusal } from '../refusal.ts';
import { originOf } from '../relations/lineage.ts';
import { type Condition, unchanged, wholeCondition } from '../relations/passage.ts';
import type { Surroundings } from '../relations/reading.ts';
import { type Field, type Relation, withInputs } from '../relations/relation.ts';
import { placeholderOf } from '../stages/membership.ts';
import { column, named, select, table } from '../syntax/build.ts';
import { printQuery } from '../syntax/syntax.ts';
import type { Expression } from '../syntax/tree.ts';
import { type Merge, survivesText } from './measures.ts';

export interface Part extends Field {
  merge: Merge;
}

export interface PlannedPart {
  merge: Merge;
  type: DuckDBType;
  node: Expression;
}

/** Marks groups that reach across blocks. Their relation's one input has these columns for each row. */
export interface Grouping {
  groups: Field[];
  parts: Part[];
}

export const groupColumn = (index: number): string => `${HIDDEN_PREFIX}group_${index}`;
export const partColumn = (index: number): string => `${HIDDEN_PREFIX}measure_${index}`;

/** The groups across blocks that a relation is made from, if any. */
export const totalsUnder = (relation: Relation): Relation | undefined =>
  [...withInputs(relation)].find(({ grouping }) => grouping);

export const afterTotals = (what: string): Refusal =>
  new Refusal(
    `${what} is not supported after an aggregate across blocks, whose rows keep changing.`,
    'Only columns can be computed and rows filtered there. Do this before the GROUP BY, or in the database.',
  );

/** Refuses a query that does more with totals than to project and filter them. */
export function checkUseOfTotals(relation: Relation): void {
  if (!totalsUnder(relation)) return;
  for (const { inputs, sql, branches } of withInputs(relation)) {
    if (!inputs.some(totalsUnder)) continue;
    if (inputs.length > 1) throw afterTotals('A join or UNION ALL');
    if (sql.includes(placeholderOf(''))) throw afterTotals('A dynamic table');
    if (branches.some(({ repeats }) => repeats)) throw afterTotals('UNNEST');
  }
}

/** A group takes the place in the chain of its last row. */
function selectWithinBlocks(rows: Relation, { groups, parts }: Grouping): string {
  const { time, block, transaction, item, branch } = POSITION;
  const places = [transaction, item, branch];
  const keys = groups.map(({ name }) => name);
  const list = [
    ...keys,
    ...parts.map(({ name, merge, type }) => `${merge}(${name})::${typeSql(type)} AS ${name}`),
    ...[`max(${time}) AS ${time}`, block],
    ...places.map((name, index) => `max([${places.map((one) => `r.${one}`)}])[${index + 1}] AS ${name}`),
  ];
  return `SELECT ${list.join(', ')} FROM ${quoteName(rows.name)} r GROUP BY ${[...keys, block].join(', ')}`;
}

export async function planGroups(
  input: Relation,
  planned: { groups: readonly Value[]; parts: readonly PlannedPart[]; conditions: readonly Condition[] },
  around: Surroundings,
): Promise<Relation> {
  if (totalsUnder(input)) throw afterTotals('Another aggregate');
  const groups = planned.groups.map(({ type, hex }, index) => ({ name: groupColumn(index), type, hex }));
  const parts = planned.parts.map(({ merge, type }, index) => ({ name: partColumn(index), type, merge }));
  const [fields, values] = [
    [...groups, ...parts],
    [...planned.groups, ...planned.parts],
  ];
  const list = values.map(({ node }, index) => named(node, (fields[index] as Field).name));
  const { conditions } = planned;
  const query = select(
    [...list, ...Object.values(POSITION).map(column)],
    table(input.name),
    wholeCondition(conditions),
  );
  const branches = input.branches.map((branch) => {
    const ofColumn = (name: string) => branch.origins[input.fields.findIndex((field) => field.name === name)] ?? null;
    const origins = planned.groups.map(({ node, type }) =>
      isText(type) || isWhole(type) ? originOf(node, ofColumn) : null,
    );
    return { ...branch, origins: [...origins, ...parts.map(() => null)] };
  });
  const common = { fields, branches, key: null, size: input.size + 2, depth: input.depth + 2 };
  const rows: Relation = {
    ...common,
    name: around.newName(),
    sql: await printQuery(around.binder.engine, query),
    inputs: [input],
    passages: [{ input, conditions, values: new Map(planned.groups.map(({ node }, at) => [groupColumn(at), node])) }],
  };
  const grouped = {
    ...common,
    name: around.newName(),
    inputs: [rows],
    passages: [{ input: rows, conditions: [], values: unchanged(groups) }],
  };
  if (keyScopeOf(branches, [...groups.keys()]) !== 'history')
    return { ...grouped, sql: selectWithinBlocks(rows, { groups, parts }) };

  const odd = groups.find(({ type }) => !survivesText(type));
  if (odd) throw new Refusal(`GROUP BY cannot take ${typeSql(odd.type)}.`, 'Cast it to a whole number or to text.');
  return {
    ...grouped,
    // No query over a few blocks can give these rows. A sink's plan reads them from its state.
    sql: '',
    grouping: { groups, parts },
    branches: branches.map((branch) => ({ ...branch, repeats: false, origins: fields.map(() => null) })),
  };
}
