import type { DatasetColumn } from '../../datasets/dataset.ts';
import { CHAIN_ORDER, POSITION } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import { compare } from '../expressions/comparisons.ts';
import { rewriteCondition } from '../expressions/expression.ts';
import type { Binder, Value } from '../expressions/value.ts';
import { isUnique } from '../key-scope.ts';
import { locationOf, placed, Refusal } from '../refusal.ts';
import { allOf } from '../syntax/build.ts';
import { printExpression } from '../syntax/syntax.ts';
import { conjunctsOf, type Expression, type Join } from '../syntax/tree.ts';
import { originOf } from './lineage.ts';
import { joinPassage } from './passage.ts';
import { positionOfPart, type Reading, type Surroundings } from './reading.ts';
import { type Branch, type Origin, type Relation, sameName, withJoined } from './relation.ts';
import { fieldsIn, type Input, notRowByRow, rowScope, unknownColumn } from './row-scope.ts';

/** One side of a join. In the joined relation, its columns have `prefix` before their names. */
interface Side {
  relation: Relation;
  prefix: string;
}

/** What the two sides of an equality are, in one branch of each side of the join. */
type Match = [own: DatasetColumn, other: DatasetColumn];

const JOIN_HINT =
  'Join two inputs of one chain ON their block_number, block_hash or transaction_hash, or do this in the database that receives the rows.';

function checkKind({ join_type: type, ref_type: kind }: Join): void {
  if (kind === 'REGULAR' && ['INNER', 'LEFT', 'RIGHT'].includes(type)) return;
  const name = kind === 'REGULAR' ? type : kind;
  const what = kind === 'CROSS' ? 'A JOIN with no ON' : `${name} JOIN`;
  throw new Refusal(`${what} is not supported.`, JOIN_HINT);
}

function usingCondition(names: readonly string[], sides: readonly Input[][], binder: Binder): Promise<Value[]> {
  const valueIn = (inputs: readonly Input[], wanted: string): Value => {
    const fields = fieldsIn(inputs, false);
    const [field, other] = fields.filter(({ name }) => sameName(name, wanted));
    if (other) throw new Refusal(`Several inputs have a column ${wanted}.`, 'Write ON in place of USING.');
    if (!field) throw unknownColumn(wanted, fields);
    return field.value;
  };
  const pairs = names.map((name) => sides.map((inputs) => valueIn(inputs, name)) as [Value, Value]);
  return Promise.all(pairs.map(([a, b]) => compare('COMPARE_EQUAL', a, b, binder)));
}

/** The dataset's column that an expression is, unchanged, in one branch of a side. */
function columnIn(node: Expression, { relation, prefix }: Side, { origins }: Branch): DatasetColumn | undefined {
  const origin = originOf(
    node,
    (name) => origins[relation.fields.findIndex((own) => prefix + own.name === name)] ?? null,
  );
  return origin && 'column' in origin && !origin.prefix && !origin.suffix ? origin.column : undefined;
}

function matchesOf(condition: Expression, own: Side, mine: Branch, other: Side, theirs: Branch): Match[] {
  return conjunctsOf(condition).flatMap((node) => {
    if (node.class !== 'COMPARISON' || node.type !== 'COMPARE_EQUAL') return [];
    const a = columnIn(node.left, own, mine) ?? columnIn(node.right, own, mine);
    const b = columnIn(node.left, other, theirs) ?? columnIn(node.right, other, theirs);
    return a && b ? [[a, b] as Match] : [];
  });
}

/** Two columns of the same kind are equal only within one block. */
function kindOf(branch: Branch, column: DatasetColumn): string | undefined {
  const { table } = branch.dataset;
  if (column.meaning === 'block_number' || column.meaning === 'block_hash') return column.meaning;
  if (column.name === (table === 'transactions' ? 'hash' : 'transaction_hash')) return 'transaction';
  return isUnique(branch, column) ? `${table} ${column.name}` : undefined;
}

/** Whether a row of `own` meets at most one of `other`. Refuses a condition that can match across blocks. */
function meetsOne(condition: Expression, own: Side, other: Side): boolean {
  const pairs = own.relation.branches.flatMap((mine) =>
    other.relation.branches.map((theirs) => {
      if (mine.chain !== theirs.chain) {
        const message = `A JOIN between ${mine.chain} and ${theirs.chain} is not supported: each chain is read on its own.`;
        throw new Refusal(message, 'Join within each chain, and then use UNION ALL.');
      }
      const matches = matchesOf(condition, own, mine, other, theirs);
      if (!matches.some(([a, b]) => kindOf(mine, a) !== undefined && kindOf(mine, a) === kindOf(theirs, b))) {
        throw new Refusal(notRowByRow('A JOIN that can match rows of different blocks').message, JOIN_HINT);
      }
      return !theirs.repeats && (theirs.dataset.table === 'blocks' || matches.some(([, b]) => isUnique(theirs, b)));
    }),
  );
  return other.relation.branches.length === 1 && pairs.every(Boolean);
}

/** What is known of a column of the other side, in terms of `branch`: that it is a constant, or tells the block. */
function originFrom(branch: Branch, { branches }: Relation, position: number): Origin {
  const origin = branches.length === 1 ? branches[0]?.origins[position] : null;
  if (!origin || 'constant' in origin) return origin ?? null;
  const meaning = 'column' in origin ? origin.column.meaning : undefined;
  if (!('column' in origin) || (meaning !== 'block_number' && meaning !== 'block_hash')) return null;
  const column = branch.dataset.columns.find((own) => own.meaning === meaning);
  return column ? { ...origin, column } : null;
}

const PLACE = '_cm_other';

function selectSide({ relation, prefix }: Side, placePrefix: string): string {
  const fields = relation.fields.map(({ name }) => `${quoteName(name)} AS ${quoteName(prefix + name)}`);
  const place = Object.values(POSITION).map((name) => `${name} AS ${placePrefix}${name}`);
  return `(SELECT ${[...fields, ...place].join(', ')} FROM ${quoteName(relation.name)})`;
}

/** The joined rows take their position and their key from the side that leads. */
async function joined(lead: Side, other: Side, condition: Expression, isOuter: boolean, around: Surroundings) {
  const repeats = !meetsOne(condition, lead, other);
  const fields = [lead, other].flatMap(({ relation, prefix }) =>
    relation.fields.map((field) => ({ ...field, name: prefix + field.name })),
  );
  const { branch, ...place } = POSITION;
  const part = repeats ? positionOfPart(CHAIN_ORDER.map((name) => PLACE + name)) : branch;
  const list = [...fields.map(({ name }) => quoteName(name)), ...Object.values(place), `${part} AS ${branch}`];
  // Even where a chain has the same transaction in two blocks, the result does not depend on the batches.
  const on = `${place.block} = ${PLACE}${place.block} AND ${await printExpression(around.binder.engine, condition)}`;
  const [own, theirs] = [lead.relation, other.relation];
  return {
    name: around.newName(),
    // OFFSET keeps DuckDB from trying a later condition, which may fail, on rows that the join leaves out.
    sql: `SELECT ${list.join(', ')} FROM ${selectSide(lead, '')} ${isOuter ? 'LEFT ' : ''}JOIN ${selectSide(other, PLACE)} ON ${on} OFFSET 0`,
    inputs: [own, theirs],
    passages: [
      joinPassage(lead, isOuter ? null : condition, false),
      { ...joinPassage(other, condition, isOuter), isJoined: true },
    ],
    fields,
    branches: own.branches.map((mine) => ({
      ...mine,
      origins: [
        ...mine.origins,
        ...theirs.fields.map((_, index) => (isOuter ? null : originFrom(mine, theirs, index))),
      ],
      repeats: repeats || !!mine.repeats,
      joined: withJoined([...(mine.joined ?? []), ...theirs.branches]),
    })),
    key: own.key,
    size: own.size + theirs.size + 3,
    depth: Math.max(own.depth, theirs.depth) + 1,
  } satisfies Relation;
}

async function planJoin(left: Reading, right: Reading, join: Join, around: Surroundings): Promise<Reading> {
  checkKind(join);
  const { binder } = around;
  const [first, second] = [
    { relation: left.relation, prefix: '' },
    { relation: right.relation, prefix: `${around.newName()}:` },
  ];
  const sides = [
    left.inputs,
    right.inputs.map((input) => ({ ...input, prefix: second.prefix + (input.prefix ?? '') })),
  ];
  const using = join.using_columns ?? [];
  const equalities = join.condition
    ? [await rewriteCondition(join.condition, rowScope(sides.flat(), binder))]
    : await usingCondition(using, sides, binder);
  const nodes = equalities.map(({ node }) => node);
  const condition = nodes.length === 1 ? (nodes[0] as Expression) : allOf(nodes);
  const isOuter = join.join_type !== 'INNER';
  // Led by the side that has more rows, an inner join repeats none, and so that side's key stays unique.
  const secondLeads = isOuter
    ? join.join_type === 'RIGHT'
    : !meetsOne(condition, first, second) && meetsOne(condition, second, first);
  const [lead, other] = secondLeads ? [second, first] : [first, second];
  const inputs = sides.flatMap((side, index) =>
    index === (secondLeads ? 1 : 0)
      ? side
      : side.map((input) => ({ ...input, merged: [...(input.merged ?? []), ...using] })),
  );
  return { relation: await joined(lead, other, condition, isOuter, around), inputs };
}

/** A join whose every match lies within one block, and so gives the same rows however blocks are batched. */
export const readJoin = (left: Reading, right: Reading, join: Join, around: Surroundings): Promise<Reading> =>
  planJoin(left, right, join, around).catch((error: unknown) => {
    throw placed(error, locationOf(join.right) === undefined ? join : join.right);
  });
