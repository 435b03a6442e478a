import { BIGINT } from '@duckdb/node-api';
import { POSITION } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import { rewrite } from '../expressions/expression.ts';
import { hiddenColumnsOf } from '../expressions/parts.ts';
import type { Scope } from '../expressions/scope.ts';
import { isStruct, itemTypeOf, typeSql } from '../expressions/types.ts';
import type { Value } from '../expressions/value.ts';
import { Refusal } from '../refusal.ts';
import { column } from '../syntax/build.ts';
import { printExpression } from '../syntax/syntax.ts';
import { argumentsOf, type Call, type Expression, isCallOf, type Join, type Table } from '../syntax/tree.ts';
import { type Condition, unchanged, wholeCondition } from './passage.ts';
import { positionOfPart, type Reading, type Surroundings } from './reading.ts';
import type { Field, Relation } from './relation.ts';
import { checkName, rowScope } from './row-scope.ts';

type TableCall = Extract<Table, { type: 'TABLE_FUNCTION' }>;

/** A list to take apart, and the column for its items. */
interface List {
  value: Value;
  item: Field;
}

/** A column that is computed from the items, or from their `ORDINAL`. */
type Part = Field & { sql: string };

const ORDINAL = '_cm_ordinal';

export const isUnnest = (table: Table): table is TableCall =>
  table.type === 'TABLE_FUNCTION' && isCallOf(table.function, 'unnest');

async function readList(node: Call, name: string, scope: Scope): Promise<List> {
  const [only, ...others] = argumentsOf(node);
  if (!only || others.length > 0) throw new Refusal('UNNEST takes one list.', 'Pair lists with zip_arrays.', node);
  const value = await rewrite(only, scope);
  const type = itemTypeOf(value.type);
  if (!type) throw new Refusal(`UNNEST takes a list, not ${typeSql(value.type)}.`, 'Split text with SPLIT.', only);
  return { value, item: { name, type, hex: value.hex } };
}

/** One row for each place in the longest of the lists. `keepsEmpty` gives one of NULLs where there is none. */
async function unnested(
  input: Relation,
  {
    lists,
    parts,
    conditions = [],
    keepsEmpty,
  }: { lists: List[]; parts: Part[]; conditions?: Condition[]; keepsEmpty?: boolean },
  { binder, newName }: Surroundings,
): Promise<Relation> {
  const print = (node: Expression) => printExpression(binder.engine, node);
  const where = wholeCondition(conditions);
  const names = lists.map(({ item }) => quoteName(item.name));
  const computed: string[] = [];
  for (const [index, { value }] of lists.entries()) computed.push(`${await print(value.node)} AS ${names[index]}`);
  const whole = `SELECT *, ${computed} FROM ${quoteName(input.name)} WHERE ${where ? await print(where) : 'true'}`;
  const ordinals = `range(1, greatest(${names.map((name) => `len(${name})`)}, 0) + 1)`;
  const apart = `SELECT * REPLACE (${names.map((name) => `unnest(${name}) AS ${name}`)}), unnest(${ordinals}) AS ${ORDINAL}
    ${keepsEmpty ? ', unnest([1]) AS _cm_kept' : ''} FROM (${whole})`;
  const { branch, ...place } = POSITION;
  const isFirst = input.branches.every(({ repeats }) => !repeats);
  const hidden = hiddenColumnsOf(input.parts);
  const list = [
    ...input.fields.map(({ name }) => quoteName(name)),
    ...parts.map(({ name, sql }) => `${sql} AS ${quoteName(name)}`),
    ...hidden,
    ...Object.values(place),
    `${isFirst ? `${branch} + coalesce(${ORDINAL}, 0)` : positionOfPart([ORDINAL])} AS ${branch}`,
  ];
  return {
    name: newName(),
    sql: `SELECT ${list.join(', ')} FROM (${apart})`,
    inputs: [input],
    passages: [{ input, conditions, values: unchanged([...input.fields, ...hidden.map((name) => ({ name }))]) }],
    fields: [...input.fields, ...parts],
    parts: input.parts,
    branches: input.branches.map((own) => ({
      ...own,
      repeats: true,
      origins: [...own.origins, ...parts.map(() => null)],
    })),
    key: input.key,
    size: input.size + 3,
    depth: input.depth + 1,
  };
}

/** The columns of `UNNEST(…) AS alias (names)`. A struct gives one for each field, unless it is given one name. */
function partsOf({ item }: List, from: TableCall): Part[] {
  const given = from.column_name_alias ?? [];
  const counted =
    from.with_ordinality === 'WITH_ORDINALITY' ? [{ name: 'ordinality', type: BIGINT, sql: ORDINAL }] : [];
  const { type, hex } = item;
  const sql = quoteName(item.name);
  const spreads = isStruct(type) && (given.length - counted.length !== 1 || type.entryCount === 1);
  const own = spreads
    ? type.entryTypes.map((inner, index) => ({
        name: type.entryNames[index] || `f${index}`,
        type: inner,
        hex,
        sql: `struct_extract_at(${sql}, ${index + 1})`,
      }))
    : [{ name: from.alias || 'unnest', type, hex, sql }];
  const parts = [...own, ...counted];
  if (given.length > 0 && given.length !== parts.length) {
    const message = `This UNNEST gives ${parts.length} columns, and ${given.length} are named.`;
    throw new Refusal(message, 'Name each of them, or none.', from.function);
  }
  const named = parts.map((part, index) => ({ ...part, name: given[index] ?? part.name }));
  for (const { name } of named) checkName(name, from.function);
  if (new Set(named.map(({ name }) => name.toLowerCase())).size < named.length) {
    throw new Refusal('Two columns of this UNNEST have the same name.', 'Rename one.', from.function);
  }
  return named;
}

const isTrue = (node: Expression): boolean =>
  node.class === 'CONSTANT' && node.literal.text.toLowerCase() === 'true' && node.literal.kind === 'BOOLEAN';

/** `CROSS JOIN UNNEST(…)`, the same after a comma, and `[LEFT] JOIN UNNEST(…) ON TRUE`. */
export async function readUnnest(left: Reading, join: Join, around: Surroundings): Promise<Reading> {
  const from = join.right as TableCall;
  const isPlain =
    join.ref_type === 'CROSS' || (join.ref_type === 'REGULAR' && join.condition && isTrue(join.condition));
  if (!isPlain || !['INNER', 'LEFT'].includes(join.join_type) || from.sample) {
    const message = 'UNNEST follows CROSS JOIN, or stands in LEFT JOIN UNNEST(…) ON TRUE.';
    throw new Refusal(message, 'Put any other condition in WHERE.', from.function);
  }
  const prefix = `${around.newName()}:`;
  const list = await readList(from.function, prefix, rowScope(left.inputs, around.binder));
  const fields = partsOf(list, from);
  const parts = fields.map((part) => ({ ...part, name: prefix + part.name }));
  return {
    relation: await unnested(left.relation, { lists: [list], parts, keepsEmpty: join.join_type === 'LEFT' }, around),
    inputs: [...left.inputs, { fields, prefix, qualifiers: from.alias ? [from.alias] : [] }],
  };
}

/** Gathers the calls of `unnest` among the columns of a SELECT. Several lists are taken apart side by side. */
export class SelectedLists {
  readonly scope: Scope;
  readonly #around: Surroundings;
  readonly #lists: List[] = [];

  constructor(plain: Scope, around: Surroundings) {
    this.#around = around;
    const gather = async (node: Call): Promise<Value> => {
      const list = await readList(node, around.newName(), plain);
      this.#lists.push(list);
      const { name, type, hex } = list.item;
      return { node: column(name), type, hex, constant: false };
    };
    this.scope = { ...plain, computed: (name, node) => (name === 'unnest' ? gather(node) : undefined) };
  }

  /** What the columns are to be selected from, and the conditions that are still to be applied. */
  async over(input: Relation, conditions: Condition[]): Promise<{ input: Relation; conditions: Condition[] }> {
    const lists = this.#lists;
    if (lists.length === 0) return { input, conditions };
    const parts = lists.map(({ item }) => ({ ...item, sql: quoteName(item.name) }));
    return { input: await unnested(input, { lists, parts, conditions }, this.#around), conditions: [] };
  }
}
