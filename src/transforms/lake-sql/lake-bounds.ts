import type { Range } from '../../lake/ranges.ts';
import { BOUNDS } from '../pushdown/pushdown.ts';
import { sameName } from '../relations/relation.ts';
import type { Expression } from '../syntax/tree.ts';

/** For some of a table's columns, by name in lowercase, a range outside which a query needs no row. */
export type ColumnBounds = Record<string, Range>;

/** The names that a block's number goes by in the datasets. */
const COLUMNS = ['block_number', 'number'];

type Comparison = [subject: Expression, type: string | undefined, limit: Expression];

function comparisonsIn(node: Expression): Comparison[] {
  if (node.class === 'CONJUNCTION') return node.type === 'CONJUNCTION_AND' ? node.children.flatMap(comparisonsIn) : [];
  if (node.class === 'COMPARISON') {
    return [
      [node.left, node.type, node.right],
      [node.right, BOUNDS[node.type]?.mirror, node.left],
    ];
  }
  if (node.class !== 'BETWEEN' || node.type !== 'COMPARE_BETWEEN') return [];
  return [
    [node.input, 'COMPARE_GREATERTHANOREQUALTO', node.lower],
    [node.input, 'COMPARE_LESSTHANOREQUALTO', node.upper],
  ];
}

/** What a WHERE over one table, as it was written, says of block numbers. It may allow more than the WHERE does. */
export function boundsIn(where: Expression | null | undefined, alias: string): ColumnBounds {
  const bounds: ColumnBounds = {};
  for (const [subject, type = '', limit] of where ? comparisonsIn(where) : []) {
    if (subject.class !== 'COLUMN_REF' || limit.class !== 'CONSTANT' || limit.literal.kind !== 'INTEGER') continue;
    const [name = '', table = alias, ...more] = subject.column_names.toReversed();
    const [column, number] = [name.toLowerCase(), Number(limit.literal.text.replaceAll('_', ''))];
    if (!COLUMNS.includes(column) || !sameName(table, alias) || more.length > 0 || !Number.isSafeInteger(number))
      continue;
    const { from, to } = bounds[column] ?? { from: 0, to: Number.MAX_SAFE_INTEGER };
    bounds[column] = {
      from: BOUNDS[type]?.from ? Math.max(from, number) : from,
      to: BOUNDS[type]?.to ? Math.min(to, number) : to,
    };
  }
  return bounds;
}
