// A join or a UNION ALL drops the parts of a decoded log, and pushdown cannot read the whole. It gets an outline instead.

import { partOf } from '../expressions/parts.ts';
import type { Value } from '../expressions/value.ts';
import { call } from '../syntax/build.ts';
import { argumentsOf, childrenOf, type Expression, isCallOf } from '../syntax/tree.ts';

/** Stands for a decoded log, and is never run. Its argument is the event's name, which is NULL just where the log is. */
export const DECODED = '_cm_decoded';

const NAME_FIELD = 'event_signature';

/** A column's expression, as pushdown should see it. */
export async function outlineOf(value: Value): Promise<Expression> {
  const name = await partOf(value, NAME_FIELD);
  return name ? call(DECODED, name.node) : value.node;
}

/** The name of the event, if that is what an expression takes from an outline. */
export function eventNameIn(node: Expression): Expression | undefined {
  const [whole, field] = node.type === 'STRUCT_EXTRACT' ? childrenOf(node) : [];
  const isName = field?.class === 'CONSTANT' && field.literal.text.toLowerCase() === NAME_FIELD;
  return isName && whole && isCallOf(whole, DECODED) ? argumentsOf(whole)[0] : undefined;
}
