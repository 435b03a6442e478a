import { groupBy, sumOf } from '../base/lists.ts';
import type { Collection, Lake } from './lake.ts';
import { type Range, unbroken } from './ranges.ts';
import type { Level } from './segment.ts';

export interface Stock extends Collection {
  rows: number;
  bytes: number;
  /** Ascending. */
  ranges: (Range & { level: Level })[];
}

/** What each collection holds, and how well each range is verified. It reads no links, which are most of a record. */
export async function inventoryOf(lake: Lake): Promise<Stock[]> {
  const stocks: Stock[] = [];
  for (const collection of await lake.collections()) {
    const segments = await lake
      .standing(collection.id)
      .where('absence', 'is', null)
      .clearSelect()
      .select(['from_block as from', 'to_block as to', 'level', 'rows', 'bytes'])
      .execute();
    const ranges = [...groupBy(segments, ({ level }) => level as Level)]
      .flatMap(([level, own]) => unbroken(own).map((range) => ({ ...range, level })))
      .sort((a, b) => a.from - b.from);
    const [rows, bytes] = [sumOf(segments, (one) => one.rows), sumOf(segments, (one) => one.bytes)];
    if (ranges.length > 0) stocks.push({ ...collection, rows, bytes, ranges });
  }
  return stocks;
}
