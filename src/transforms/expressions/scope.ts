import { Refusal } from '../refusal.ts';
import { operator, text } from '../syntax/build.ts';
import type * as tree from '../syntax/tree.ts';
import { partOf } from './parts.ts';
import { isBoolean, isNull, typeSql } from './types.ts';
import type { Binder, Value } from './value.ts';

/** What an expression can reach. Each method throws a `Refusal` for what it does not allow. */
export interface Scope {
  binder: Binder;
  column(node: tree.ColumnRef): Value | Promise<Value>;
  subquery(node: tree.Subquery): Promise<Value>;
  /** Answers with the scope of its arguments, for a call that is more than a function of them; otherwise null. */
  admit(name: string, node: tree.Call): Promise<Scope | null>;
  /** Answers for a call that an earlier step of the query computes. */
  computed?(name: string, node: tree.Call): Promise<Value> | undefined;
}

/** Follows a path through structs. */
export async function fieldOf(struct: Value, members: readonly string[], binder: Binder): Promise<Value> {
  let value = struct;
  for (const member of members) {
    const extract = ([node]: tree.Expression[]) => operator('STRUCT_EXTRACT', node as tree.Expression, text(member));
    value = (await partOf(value, member.toLowerCase())) ?? {
      ...(await binder.apply([value], extract)),
      hex: value.hex,
    };
  }
  return value;
}

export function checkCondition(value: Value, at: tree.Located): Value {
  if (isBoolean(value.type) || isNull(value.type)) return value;
  throw new Refusal(`A condition must be true or false, not ${typeSql(value.type)}.`, 'Compare it with a value.', at);
}
