import type { DynamicTableDefinition } from '../../definition/definition.ts';
import { POSITION } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import { isText, typeSql } from '../expressions/types.ts';
import { blockQuery } from '../output.ts';
import { Refusal } from '../refusal.ts';
import { type Relation, sameName } from '../relations/relation.ts';
import { argumentsOf, type Call, type Located } from '../syntax/tree.ts';
import { CHECK } from './membership.ts';
import type { DynamicTable } from './stage.ts';

/** `filling` is its planned query, if it has one. */
export function planTable({ name, postgres }: DynamicTableDefinition, filling: Relation | null): DynamicTable {
  if (!filling) return { kind: 'table', name, postgres, input: null, chains: [] };
  const { fields, branches } = filling;
  const field = fields.length === 1 ? fields[0] : fields.find((one) => sameName(one.name, postgres?.column ?? 'value'));
  if (!field) throw new Refusal('The query of a dynamic table gives one column.', 'Select only the value to add.');
  if (!isText(field.type))
    throw new Refusal(`A dynamic table holds text, not ${typeSql(field.type)}.`, 'Cast the column to STRING.');
  const value = quoteName(field.name);
  const select = `SELECT ${value} AS value, ${POSITION.block} FROM ${quoteName(filling.name)} WHERE ${value} IS NOT NULL`;
  const chains = [...new Set(branches.map(({ chain }) => chain))];
  return { kind: 'table', name, postgres, input: blockQuery(filling, select), chains };
}

/** The tables that a parsed query checks, each with the place of its name. */
export function checksIn(node: unknown): { table: string; at: Located }[] {
  if (typeof node !== 'object' || node === null) return [];
  const inner = Object.values(node).flatMap(checksIn);
  if (!('function_name' in node) || !sameName(String(node.function_name), CHECK)) return inner;
  const [first] = argumentsOf(node as Call);
  if (first?.class === 'CONSTANT') return [{ table: first.literal.text, at: first }, ...inner];
  throw new Refusal(
    `${CHECK} takes the name of a dynamic table, in quotes.`,
    `Write ${CHECK}('name', value).`,
    node as Call,
  );
}

/** Each chain is read on its own, so what one adds to a table comes neither before nor after another's rows. */
export function requireSameChain(table: DynamicTable, { branches }: Relation, at: Located): void {
  if (!table.input || branches.some(({ chain }) => table.chains.includes(chain))) return;
  throw new Refusal(
    `The table ${table.name} is filled from ${table.chains.join(' and ')}, and cannot be checked on another chain.`,
    'Fill it from the chain whose rows are checked.',
    at,
  );
}
