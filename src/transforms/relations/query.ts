import { sumOf } from '../../base/lists.ts';
import { PART_BITS, POSITION } from '../../engine/columns.ts';
import { isGrouped, readGrouped } from '../aggregates/group-by.ts';
import { areIntegers, unify } from '../expressions/exact.ts';
import { hexOf } from '../expressions/hex.ts';
import { handOn } from '../expressions/parts.ts';
import { isNull, isText, isWhole, typeSql } from '../expressions/types.ts';
import type { Binder, Value } from '../expressions/value.ts';
import { outlineOf } from '../pushdown/decoded-outline.ts';
import { placed, Refusal } from '../refusal.ts';
import { call, column, integer, NULL, named, operator, select, table } from '../syntax/build.ts';
import { printQuery } from '../syntax/syntax.ts';
import type { Expression, Query, Select, Table } from '../syntax/tree.ts';
import { readJoin } from './join.ts';
import { originOf } from './lineage.ts';
import { type Condition, type Passage, readConditions, wholeCondition } from './passage.ts';
import { type Item, nameItems, project } from './projection.ts';
import { type Reading, readingOf, type Surroundings } from './reading.ts';
import { type Branch, type Field, type Relation, sameName } from './relation.ts';
import { checkClauses, refuseTable } from './row-clauses.ts';
import { notRowByRow, rowScope } from './row-scope.ts';
import { isUnnest, readUnnest, SelectedLists } from './unnest.ts';

const SELECTS_MAX = 1000;
/** DuckDB binds a query for each batch, in time that grows with the square of its depth. */
export const STEPS_MAX = 100;

/** One SELECT of a UNION ALL, or the only one. */
interface Arm {
  input: Relation;
  items: Item[];
  conditions: Condition[];
}

async function readTable(from: Table, around: Surroundings): Promise<Reading> {
  if (from.sample) throw notRowByRow('Sampling', from);
  if (from.type === 'JOIN') {
    const left = await readTable(from.left, around);
    return isUnnest(from.right)
      ? readUnnest(left, from, around)
      : readJoin(left, await readTable(from.right, around), from, around);
  }
  const renamed = from.column_name_alias ?? [];
  if (from.type === 'SUBQUERY') {
    return readingOf(await planQuery(from.subquery.node, around, renamed), from.alias ? [from.alias] : []);
  }
  if (from.type !== 'BASE_TABLE') throw refuseTable(from);
  if (from.at_clause || renamed.length > 0) {
    throw new Refusal(
      'AT, or a list of column names, after an input is not supported.',
      'Rename columns with AS.',
      from,
    );
  }
  const name = from.qualified_name.path.join('.');
  return readingOf(
    await around.input(name, from),
    from.alias ? [from.alias] : [name, name.split('.').at(-1) as string],
  );
}

async function readSelect(query: Select, around: Surroundings): Promise<Arm> {
  const { relation, inputs: read } = await readTable(query.from_table, around);
  const inputs = read.map((input, index) => (index === 0 ? { ...input, parts: relation.parts } : input));
  if (isGrouped(query)) return readGrouped(query, { relation, inputs }, around);
  const scope = rowScope(inputs, around.binder);
  const unnested = new SelectedLists(scope, around);
  const items = await project(query.select_list, inputs, unnested.scope);
  return { items, ...(await unnested.over(relation, await readConditions(query.where_clause, scope))) };
}

/** Each WITH name hides an input of that name from what follows it. */
async function readWith(query: Query, outer: Surroundings): Promise<Surroundings> {
  const defined = new Map<string, Relation>();
  const around: Surroundings = {
    ...outer,
    input: async (name, at) => defined.get(name.toLowerCase()) ?? outer.input(name, at),
  };
  for (const { key, value } of query.cte_map.map) {
    defined.set(key.toLowerCase(), await planQuery(value.query_node, around, value.aliases));
  }
  return around;
}

async function readArms(query: Query, outer: Surroundings): Promise<Arm[]> {
  checkClauses(query);
  const around = await readWith(query, outer);
  if (query.type === 'SELECT_NODE') return [await readSelect(query, around)];
  const arms: Arm[] = [];
  for (const child of query.children) arms.push(...(await readArms(child, around)));
  return arms;
}

/** Gives one column of every arm the same type. */
async function alignColumn(name: string, items: Item[], binder: Binder): Promise<{ field: Field; values: Value[] }> {
  const written = items.map(({ value }) => value);
  const [only] = written as [Value];
  const isInteger = areIntegers(written);
  if (items.length === 1) return { field: { name, type: only.type, hex: only.hex, isInteger }, values: written };
  const values = unify(`UNION ALL of the column ${name}`, written);
  const types = new Map(values.filter(({ type }) => !isNull(type)).map(({ type }) => [typeSql(type), type]));
  const samples = [...types.values()].map((type) => ({ node: NULL, type, constant: false }));
  const { type } = await (samples.length < 2
    ? (samples[0] ?? only)
    : binder
        .apply(samples, (nodes) => operator('OPERATOR_COALESCE', ...nodes))
        .catch(() => {
          const message = `UNION ALL mixes ${[...types.keys()].join(' and ')} in the column ${name}.`;
          throw new Refusal(message, 'Columns are matched by position. Check their order, or cast them to one type.');
        }));
  return { field: { name, type, hex: hexOf(written), isInteger }, values };
}

/** A UNION ALL that makes floats of whole numbers may make two of them equal. */
const keepsOrigin = ({ type }: Field): boolean => isText(type) || isWhole(type);

function branchesOf({ input }: Arm, values: readonly Value[], fields: readonly Field[]): Branch[] {
  const positions = new Map(input.fields.map(({ name }, position) => [name, position]));
  return input.branches.map((branch) => ({
    ...branch,
    origins: values.map(({ node }, index) =>
      keepsOrigin(fields[index] as Field)
        ? originOf(node, (name) => branch.origins[positions.get(name) as number] ?? null)
        : null,
    ),
  }));
}

async function passageOf(
  { input, conditions }: Arm,
  values: readonly Value[],
  fields: readonly Field[],
  hidden: readonly Expression[],
): Promise<Passage> {
  const outlines = await Promise.all(values.map(outlineOf));
  const kept = fields.flatMap(({ name, type }, index) => {
    const value = values[index] as Value;
    return isNull(value.type) || typeSql(value.type) === typeSql(type)
      ? [[name, outlines[index] as Expression] as const]
      : [];
  });
  return {
    input,
    conditions,
    values: new Map([...kept, ...hidden.map((node) => [node.alias as string, node] as const)]),
  };
}

function inheritedKey(arms: readonly Arm[]): Relation['key'] {
  const [first = null, ...others] = arms.map(({ input }) => input.key);
  return first && others.every((key) => key && sameName(key.join(), first.join())) ? first : null;
}

function checkArms(arms: readonly Arm[]): void {
  const width = arms[0]?.items.length;
  const odd = arms.find(({ items }) => items.length !== width);
  if (odd) {
    const message = `UNION ALL joins a SELECT of ${width} columns with one of ${odd.items.length}.`;
    throw new Refusal(message, 'Give each the same columns, in the same order.', odd.items[0]?.at);
  }
  if (sizeOf(arms) > SELECTS_MAX) {
    const message = `With its inputs written out, this query has more than ${SELECTS_MAX} SELECTs.`;
    throw new Refusal(message, 'Use fewer steps or branches.');
  }
  if (depthOf(arms) > STEPS_MAX) {
    throw new Refusal(`This query is more than ${STEPS_MAX} steps from its source.`, 'Merge some transforms.');
  }
}

const sizeOf = (arms: readonly Arm[]): number => sumOf(arms, ({ input }) => input.size + 1);
const depthOf = (arms: readonly Arm[]): number => Math.max(...arms.map(({ input }) => input.depth + 1));

function selectArm(
  { input, conditions }: Arm,
  values: readonly Value[],
  names: readonly string[],
  firstBranch: number,
  hidden: readonly Expression[],
): Select {
  const position = Object.values(POSITION).map((name) =>
    name === POSITION.branch && firstBranch > 0
      ? named(call('+', column(name), integer(firstBranch * 2 ** PART_BITS)), name)
      : column(name),
  );
  const list = values.map(({ node }, index) => named(node, names[index] as string));
  return select([...list, ...position, ...hidden], table(input.name), wholeCondition(conditions));
}

/** Plans a query. `given` renames its first columns. */
export async function planQuery(query: Query, around: Surroundings, given: readonly string[] = []): Promise<Relation> {
  const arms = await readArms(query, around);
  checkArms(arms);
  const names = nameItems((arms[0] as Arm).items, given);
  const columns = [];
  for (const [index, name] of names.entries()) {
    const items = arms.map((arm) => arm.items[index] as Item);
    columns.push(
      await alignColumn(name, items, around.binder).catch((error: unknown) => {
        throw placed(error, items[0]?.at);
      }),
    );
  }
  const fields = columns.map(({ field }) => field);
  const { handed, columns: hidden } = handOn(arms.length === 1 ? columns.flatMap(({ values }) => values) : [], names);
  const branches: Branch[] = [];
  const passages: Passage[] = [];
  const selects: string[] = [];
  for (const [index, arm] of arms.entries()) {
    const values = columns.map((aligned) => aligned.values[index] as Value);
    selects.push(await printQuery(around.binder.engine, selectArm(arm, values, names, branches.length, hidden)));
    branches.push(...branchesOf(arm, values, fields));
    passages.push(await passageOf(arm, values, fields, hidden));
  }
  const inputs = arms.map(({ input }) => input);
  const sql = selects.join(' UNION ALL ');
  return {
    name: around.newName(),
    sql,
    inputs,
    passages,
    fields,
    parts: handed,
    branches,
    key: inheritedKey(arms),
    size: sizeOf(arms),
    depth: depthOf(arms),
  };
}
