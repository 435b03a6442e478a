import type { Engine } from '../../engine/engine.ts';
import { type Range, unbroken } from '../ranges.ts';

/** What the rows of a range come to, in parts of `width` blocks, whatever their order. Empty parts are left out. */
export interface Fingerprint extends Range {
  width: number;
  parts: Record<string, string>;
}

export async function fingerprintOf(
  engine: Engine,
  query: string,
  { from, to, width }: Omit<Fingerprint, 'parts'>,
): Promise<Fingerprint> {
  // DuckDB's own hash is faster, and may change with its version. A fingerprint is kept for longer than that.
  const rows = await engine.all<{ part: number; sum: string }>(`
    SELECT ((block_number::BIGINT - ${from}) // ${width})::INTEGER AS part,
      hex((sum(md5_number_lower(concat_ws('|', *COLUMNS(*)))) % ${2 ** 48})::BIGINT) AS sum
    FROM (SELECT COLUMNS(*)::VARCHAR FROM (${query})) GROUP BY part`);
  return { from, to, width, parts: Object.fromEntries(rows.map(({ part, sum }) => [part, sum])) };
}

/** The blocks in which a query's rows differ from those of a fingerprint, as narrowly as its parts can tell. */
export async function differences(engine: Engine, known: Fingerprint, query: string): Promise<Range[]> {
  const { from, to, width, parts } = await fingerprintOf(engine, query, known);
  const differing = Object.keys({ ...parts, ...known.parts }).filter((part) => parts[part] !== known.parts[part]);
  const starts = differing.map((part) => from + Number(part) * width);
  return unbroken(starts.map((start) => ({ from: start, to: Math.min(to, start + width - 1) })));
}
