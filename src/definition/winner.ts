import { critical } from '../base/errors.ts';
import type { Winner } from './definition.ts';
import { shown } from './redact.ts';
import { parseName } from './values.ts';

/** Only one column's order picks the same winner however the rows arrive, and so can be undone in a reorg. */
export function parseUpdateWhere(conditions: Record<string, string>): Winner | null {
  const [first, second] = Object.entries(conditions);
  if (!first) return null;
  if (second) {
    throw critical('several columns are not supported: the winner would depend on rows that a reorg takes back', {
      hint: 'Keep one column. To rank by several, make one number of them in SQL.',
    });
  }
  const [column, comparison] = [parseName(first[0]), first[1].trim()];
  if (!/^[<>]=?$/.test(comparison)) {
    throw critical(`the comparison ${shown(comparison)} is not supported, as it puts rows in no order`, {
      hint: 'Write ">", ">=", "<" or "<=", in quotes.',
    });
  }
  return {
    by: { column, wins: comparison.startsWith('>') ? 'highest' : 'lowest', key: 'update_where' },
    tie: comparison.endsWith('=') ? 'last' : 'first',
  };
}
