// Cuts a sink's query in two at its GROUP BY: what each row contributes, and the rows that totals give.

import { hash } from 'node:crypto';
import { VARCHAR } from '@duckdb/node-api';
import { DefinitionError } from '../../definition/problem.ts';
import { type ColumnType, HIDDEN_PREFIX, POSITION } from '../../engine/columns.ts';
import type { Engine } from '../../engine/engine.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';
import { typeSql } from '../expressions/types.ts';
import { blockQuery } from '../output.ts';
import { type BlockQuery, type Output, TAP, type Totals } from '../plan.ts';
import { UNKNOWN, withColumns } from '../relations/passage.ts';
import { type Field, type Relation, withInputs } from '../relations/relation.ts';
import { placeholderOf } from '../stages/membership.ts';
import { isAnswering } from '../stages/stage.ts';
import { columnTypeOf, selectStored } from '../storage.ts';
import { column } from '../syntax/build.ts';
import { printExpression } from '../syntax/syntax.ts';
import { childrenOf, type Expression } from '../syntax/tree.ts';
import { type Grouping, type Part, totalsUnder } from './groups.ts';

/** Raised when the state's layout or its arithmetic changes, which has totals counted anew. */
const STATE_FORMAT = 1;

export const SHARED_KEY = 'two groups have the same';

const MERGED = `${HIDDEN_PREFIX}merged`;
/** The least and the greatest of the groups under one key, which must be the same. */
const [LEAST, GREATEST] = [`${HIDDEN_PREFIX}least`, `${HIDDEN_PREFIX}greatest`];

/** A column of a relation, as an expression over the columns of its groups. */
function overGroups(relation: Relation, name: string): Expression {
  if (relation.grouping) return relation.grouping.groups.some((one) => one.name === name) ? column(name) : UNKNOWN;
  const passage = relation.passages?.[0];
  const value = passage?.values.get(name);
  return passage && value ? withColumns(value, (inner) => overGroups(passage.input, inner)) : UNKNOWN;
}

const isKnown = (node: Expression): boolean => node !== UNKNOWN && childrenOf(node).every(isKnown);

/** Steps are numbered through the whole pipeline, so they are numbered anew: other sinks' SQL must not count. */
function identityOf({ query, stages }: BlockQuery, finish: string): string {
  const staged = stages.map((stage) =>
    stage.kind === 'throttle' ? null : [stage.input?.query, isAnswering(stage) ? stage.identity : stage.name],
  );
  const steps = new Map<string, number>();
  const text = JSON.stringify([STATE_FORMAT, query, finish, staged]).replace(/_cm_step_\d+/g, (name) => {
    if (!steps.has(name)) steps.set(name, steps.size);
    return `#${steps.get(name)}`;
  });
  // A dynamic table's placeholder differs in each process.
  return hash('sha256', text.replaceAll(placeholderOf(''), '')).slice(0, 16);
}

/** `plain` is the output as it would be without state. It is answered as it is, unless it reads totals. */
export async function withTotals(plain: Output, input: Relation, engine: Engine): Promise<Output> {
  const grouped = totalsUnder(input);
  if (!grouped) return plain;
  const refuse = (message: string, hint: string): never => {
    throw new DefinitionError([{ path: ['sinks', plain.sink], message, hint }]);
  };
  if (plain.winner) refuse('An aggregate has one row for each key, so none can be chosen.', 'Remove that setting.');
  const [{ groups, parts: measures }, [rows]] = [grouped.grouping as Grouping, grouped.inputs as [Relation]];

  const keys: { field: Field; sql: string; group: string | undefined }[] = [];
  for (const name of plain.key) {
    const node = overGroups(input, name);
    if (!isKnown(node))
      refuse(`The key column ${name} is not made of the GROUP BY columns alone.`, 'Set primary_key to those columns.');
    keys.push({
      field: input.fields.find((field) => field.name === name) as Field,
      sql: `${await printExpression(engine, { ...node, alias: '' })} AS ${quoteName(name)}`,
      group: node.class === 'COLUMN_REF' ? node.column_names[0] : undefined,
    });
  }
  // Rows that are only looked at have no key that tells them apart, so their groups do.
  for (const field of plain.key.includes(TAP) ? groups : []) keys.push({ field, sql: field.name, group: field.name });
  const keyOf = ({ name }: Field): Field | undefined => keys.find(({ group }) => group === name)?.field;
  const unkeyed = groups.filter((group) => !keyOf(group));
  const ends: Part[] = [
    { name: LEAST, merge: 'min', type: VARCHAR },
    { name: GREATEST, merge: 'max', type: VARCHAR },
  ];
  const witnesses = unkeyed.length > 0 ? ends : [];
  const witness = `to_json([${unkeyed.map(({ name }) => `${name}::VARCHAR`).join(', ')}])::VARCHAR`;
  const position = Object.values(POSITION);
  const given = [
    ...measures.map(({ name }) => `${name}::VARCHAR AS ${name}`),
    ...witnesses.map(({ name }) => `${witness} AS ${name}`),
  ];
  const parts = [...measures, ...witnesses];
  const stored = [...keys.map(({ field }) => selectStored(field, false)), ...parts.map(({ name }) => name)];
  const { query } = blockQuery(
    rows,
    `SELECT ${[...stored, ...position].join(', ')}
    FROM (SELECT ${[...keys.map(({ sql }) => sql), ...given, ...position].join(', ')} FROM ${quoteName(rows.name)})`,
  );

  const shared = quoteText(`${SHARED_KEY} ${plain.key.join(', ')}, so primary_key needs more columns`);
  // The check is also a condition, since a group column that nothing selects is never computed.
  const isOne = unkeyed.length > 0 ? `CASE WHEN ${LEAST} = ${GREATEST} THEN true ELSE error(${shared}) END` : 'true';
  const groupValue = (group: Field): string => {
    const key = keyOf(group);
    if (key) return quoteName(key.name);
    return `CASE WHEN ${isOne} THEN json_extract_string(${LEAST}, '$[${unkeyed.indexOf(group)}]') END`;
  };
  const typed = [
    ...groups.map((group) => `(${groupValue(group)})::${typeSql(group.type)} AS ${group.name}`),
    ...measures.map(({ name, type }) => `${name}::${typeSql(type)} AS ${name}`),
  ];
  const before = withInputs(grouped);
  const steps = [
    { name: grouped.name, sql: `SELECT ${[...typed, ...position].join(', ')} FROM ${MERGED} WHERE ${isOne}` },
    ...[...withInputs(input)].filter((relation) => !before.has(relation)),
  ].map(({ name, sql }) => `${quoteName(name)} AS NOT MATERIALIZED (${sql})`);
  const columns = [...input.fields.map((field) => selectStored(field, false)), ...position];
  const finish = `${steps.join(', ')} SELECT ${columns.join(', ')} FROM ${quoteName(input.name)}`;

  const totals: Totals = {
    identity: identityOf({ ...plain, query }, finish),
    key: keys.map(({ field: { name, type } }) => ({ name, type: columnTypeOf(type) as ColumnType })),
    parts: parts.map(({ name, merge, type }) => ({ name, merge, type: typeSql(type) })),
    finish,
  };
  return { ...plain, query, keyScope: 'history', blockColumn: null, totals };
}

/** Merges contributions, or the results of earlier merges, for each key and each value of `by`. */
export function selectMerged({ key, parts }: Totals, contributions: string, by: readonly string[] = []): string {
  const names = [...key.map(({ name }) => quoteName(name)), ...by];
  const merged = parts.map(({ name, merge, type }) => `${merge}(${name}::${type})::VARCHAR AS ${name}`);
  return `SELECT ${[...names, ...merged].join(', ')}, max(${POSITION.block}) AS ${POSITION.block}
    FROM (${contributions}) GROUP BY ${names.join(', ')}`;
}

/** The position columns of a total, besides its last block. */
export const NO_PLACE = Object.values(POSITION)
  .flatMap((name) => (name === POSITION.block ? [] : `0::BIGINT AS ${name}`))
  .join(', ');

/** A sink's rows, from all the contributions to some keys. */
export const selectTotals = (totals: Totals, contributions: string): string =>
  `WITH ${MERGED} AS NOT MATERIALIZED (SELECT *, ${NO_PLACE} FROM (${selectMerged(totals, contributions)})), ${totals.finish}`;
