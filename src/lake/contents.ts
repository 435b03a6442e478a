import { type LogFilter, matchesAll } from '../chain/log-filter.ts';
import { quoteText } from '../engine/quote.ts';
import { type Collection, type Lake, selectPieces, toSegment } from './lake.ts';
import { type Range, unbroken } from './ranges.ts';
import { piecesOnce, type Segment } from './segment.ts';
import { selectNothing, type TableName } from './tables.ts';

export interface Holding extends Collection {
  segments: Segment[];
  /** The unbroken ranges of blocks that the segments cover. */
  ranges: Range[];
}

export async function holdingsOf(lake: Lake): Promise<Holding[]> {
  const holdings: Holding[] = [];
  for (const collection of await lake.collections()) {
    const segments = (await lake.standing(collection.id).where('absence', 'is', null).execute()).map(toSegment);
    if (segments.length > 0) holdings.push({ ...collection, segments, ranges: unbroken(segments) });
  }
  return holdings;
}

export function filterConditions({ addresses, topics }: LogFilter): string[] {
  const fields = [
    { column: 'address', allowed: addresses },
    // Any topics after the fourth follow it in its column.
    ...topics.map((allowed, position) => ({
      column: position === 3 ? 'left(topic3, 66)' : `topic${position}`,
      allowed,
    })),
  ];
  return fields.flatMap(({ column, allowed }) =>
    allowed ? `coalesce(${column} IN (${allowed.map(quoteText).join(', ')}), false)` : [],
  );
}

function holdsRow({ filter, ranges }: Holding): string {
  const inRanges = ranges.map(({ from, to }) => `block_number BETWEEN ${from} AND ${to}`).join(' OR ');
  return [`(${inRanges})`, ...filterConditions(filter)].join(' AND ');
}

/** A query for every row of a table that the lake holds, once, though filters and ranges overlap. */
export function selectHeld(folder: string, holdings: readonly Holding[], table: TableName): string {
  const own = holdings
    .filter((holding) => holding.table === table)
    .sort((a, b) => Number(matchesAll(b.filter)) - Number(matchesAll(a.filter)));
  const selects = own.map(({ segments }, index) => {
    const unseen = own.slice(0, index).map((earlier) => `NOT (${holdsRow(earlier)})`);
    return `SELECT * FROM (${selectPieces(folder, table, piecesOnce(segments))}) WHERE ${unseen.join(' AND ') || 'true'}`;
  });
  return selects.join(' UNION ALL ') || selectNothing(table);
}
