import { argumentsOf, type Expression, isCallOf } from '../syntax/tree.ts';
import type { Origin } from './relation.ts';

/** Casts that leave the text of a whole number as it is. Text becomes a number only through a function. */
const FAITHFUL_CASTS = new Set(['VARCHAR', 'STRING', 'TEXT', 'INTEGER', 'BIGINT', 'BIGNUM']);

function concatenate(left: Origin, right: Origin): Origin {
  if (!left || 'leading' in left) return left;
  if ('column' in left) {
    const isClosed = right && 'constant' in right;
    return isClosed ? { ...left, suffix: left.suffix + right.constant } : { prefix: left.prefix, leading: left.column };
  }
  if (!right) return null;
  if ('constant' in right) return { constant: left.constant + right.constant };
  return { ...right, prefix: left.constant + right.prefix };
}

/** A dataset's text is lowercase already. */
function lower(origin: Origin): Origin {
  if (!origin) return null;
  const constants = 'constant' in origin ? origin.constant : origin.prefix + ('suffix' in origin ? origin.suffix : '');
  return /^[a-z0-9_:. -]*$/.test(constants) ? origin : null;
}

/** Where a rewritten expression's value comes from, in one branch. */
export function originOf(node: Expression, ofColumn: (name: string) => Origin): Origin {
  if (node.class === 'COLUMN_REF') return ofColumn(node.column_names[0] as string);
  if (node.class === 'CONSTANT') {
    const { kind, text } = node.literal;
    if (kind === 'INTEGER') return { constant: String(BigInt(text.replaceAll('_', ''))) };
    return kind === 'STRING' ? { constant: text } : null;
  }
  if (node.class === 'CAST') {
    const isFaithful = !node.try_cast && FAITHFUL_CASTS.has(node.type_expr.type_name.toUpperCase());
    return isFaithful ? originOf(node.child, ofColumn) : null;
  }
  if (!isCallOf(node, '||', 'concat', 'concat_ws', 'lower')) return null;
  const [first = null, ...rest] = argumentsOf(node).map((argument) => originOf(argument, ofColumn));
  if (node.function_name === 'lower') return lower(first);
  if (node.function_name !== 'concat_ws') return rest.reduce(concatenate, first);
  // A part that is NULL takes its separator with it, and only an id and a constant never are.
  const [head = null, ...others] = rest;
  const follow = (left: Origin, part: Origin) =>
    concatenate(left, part && 'constant' in part ? concatenate(first, part) : null);
  return head && 'column' in head && head.column.name === 'id' ? others.reduce(follow, head) : null;
}
