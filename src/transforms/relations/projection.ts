import { didYouMean } from '../../definition/values.ts';
import { rewrite } from '../expressions/expression.ts';
import type { Scope } from '../expressions/scope.ts';
import { isStruct } from '../expressions/types.ts';
import type { Value } from '../expressions/value.ts';
import { Refusal } from '../refusal.ts';
import { column } from '../syntax/build.ts';
import type { Expression, Located, Star } from '../syntax/tree.ts';
import { sameName } from './relation.ts';
import { checkName, fieldsIn, type Input, isCalled, lookUp, OPERATION, unknownColumn } from './row-scope.ts';

/** One column of a SELECT; an expression without an alias has no name. */
export interface Item {
  name: string | undefined;
  value: Value;
  at: Located | undefined;
}

/** What `name.*` stands for: the columns of an input, or else the fields of a struct. */
async function fieldsOf(star: Star, inputs: readonly Input[], scope: Scope): Promise<{ name: string; value: Value }[]> {
  const table = star.relation_name;
  const meant = table ? inputs.filter((input) => isCalled(input, table)) : inputs;
  if (meant.length > 0) return fieldsIn(meant, table !== '');
  const struct = fieldsIn(inputs, false).find(({ name }) => sameName(name, table))?.value;
  if (!struct || !isStruct(struct.type)) {
    const known = inputs.flatMap(({ qualifiers }) => qualifiers);
    throw new Refusal(`${table}.* names no input of this SELECT.`, didYouMean(table, known) ?? 'Write *.', star);
  }
  const member = async (name: string) => ({
    name,
    value: await scope.column({ ...column(table), column_names: [table, name] }),
  });
  return Promise.all(struct.type.entryNames.map(member));
}

async function expandStar(star: Star, inputs: readonly Input[], scope: Scope): Promise<Item[]> {
  if (star.columns || star.expr) throw new Refusal('COLUMNS is not supported.', 'Name each column, or use *.', star);
  if (star.replace_list.length + star.rename_list.length + star.qualified_exclude_list.length > 0) {
    const message = 'After *, only EXCLUDE with plain column names is supported.';
    throw new Refusal(message, 'In place of REPLACE or RENAME, exclude the column and select it anew.', star);
  }
  const fields = await fieldsOf(star, inputs, scope);
  const excluded = new Set(star.exclude_list.map((name) => name.toLowerCase()));
  const known = new Set([OPERATION, ...fields.map(({ name }) => name.toLowerCase())]);
  const unknown = star.exclude_list.find((name) => !known.has(name.toLowerCase()));
  if (unknown !== undefined) throw unknownColumn(unknown, fields, star);
  return fields.filter(({ name }) => !excluded.has(name.toLowerCase())).map((field) => ({ ...field, at: star }));
}

async function itemsOf(node: Expression, inputs: readonly Input[], scope: Scope): Promise<Item[]> {
  if (node.class === 'STAR') return expandStar(node, inputs, scope);
  const { path = [], matches = [] } = node.class === 'COLUMN_REF' ? lookUp(node, inputs) : {};
  const isOperation = sameName(path.join('.'), OPERATION) && sameName(node.alias || OPERATION, OPERATION);
  if (isOperation) return [];
  const value = await rewrite(node, scope);
  // A column keeps its input's spelling, in whatever case it was asked for.
  const own = path.length === 1 ? matches[0]?.name : path.at(-1);
  return [{ name: node.alias || own, value, at: node }];
}

const COLUMNS_MAX = 1000;

export async function project(list: readonly Expression[], inputs: readonly Input[], scope: Scope): Promise<Item[]> {
  const items: Item[] = [];
  for (const node of list) {
    items.push(...(await itemsOf(node, inputs, scope)));
    if (items.length > COLUMNS_MAX)
      throw new Refusal(`A SELECT has at most ${COLUMNS_MAX} columns.`, 'Select fewer.', node);
  }
  if (items.length === 0) throw new Refusal('The SELECT has no columns.', 'Select at least its key.', list[0]);
  return items;
}

/** The names of a relation's columns: those in `given` first, then the items' own. */
export function nameItems(items: readonly Item[], given: readonly string[]): string[] {
  if (given.length > items.length) {
    throw new Refusal(`${given.length} names are given for ${items.length} columns.`, 'Remove some.', items[0]?.at);
  }
  const taken = new Set<string>();
  return items.map(({ name: own, at }, index) => {
    const name = given[index] ?? own;
    if (!name) throw new Refusal(`Column ${index + 1} has no name.`, 'Give it an alias, with AS.', at);
    checkName(name, at);
    if (taken.has(name.toLowerCase())) {
      throw new Refusal(`There are two columns named ${name}.`, `Rename one, or write * EXCLUDE (${name}).`, at);
    }
    taken.add(name.toLowerCase());
    return name;
  });
}
