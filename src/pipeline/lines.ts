// Takes many rows between DuckDB and JavaScript through a file. DuckDB's own way makes a buffer for every text.
import { appendFileSync, writeFileSync } from 'node:fs';
import { chunked } from '../base/lists.ts';
import type { Engine } from '../engine/engine.ts';
import { quoteText } from '../engine/quote.ts';
import { readWholeLines } from '../sinks/common/row-file.ts';

const BYTES_A_READ = 2 ** 16;
const LINES_A_WRITE = 100;
const BYTES_A_CHARACTER_MAX = 3;

/** A query's rows, each made of its values' texts. No value may be NULL or hold a tab or a line break, as JSON does not. */
export async function readRows<Row>(
  engine: Engine,
  query: string,
  path: string,
  rowOf: (texts: string[]) => Row,
): Promise<Row[]> {
  await engine.run(
    `COPY (${query}) TO ${quoteText(path)} (FORMAT csv, DELIMITER '\t', NEW_LINE '\\n', HEADER false, QUOTE '', ESCAPE '')`,
  );
  const rows: Row[] = [];
  for (const piece of readWholeLines(path, BYTES_A_READ))
    for (const line of piece.toString('utf8', 0, piece.length - 1).split('\n')) rows.push(rowOf(line.split('\t')));
  return rows;
}

/** A query for some items, in columns of these types. `jsonOf` gives each as one line of JSON. */
export function selectItems<Item>(
  path: string,
  columns: Record<string, string>,
  items: readonly Item[],
  jsonOf: (item: Item) => string,
): string {
  // DuckDB raises a small limit to its own least.
  let objectBytes = 0;
  // Synchronous, as a copy into the page cache costs less than a trip through the thread pool.
  writeFileSync(path, '');
  for (const group of chunked(items, LINES_A_WRITE)) {
    const lines = group.map(jsonOf);
    objectBytes = Math.max(objectBytes, ...lines.map(({ length }) => BYTES_A_CHARACTER_MAX * length));
    appendFileSync(path, `${lines.join('\n')}\n`);
  }
  const types = Object.entries(columns).map(([name, type]) => `${quoteText(name)}: '${type}'`);
  return `SELECT * FROM read_json(${quoteText(path)}, format = 'newline_delimited', columns = {${types.join(', ')}},
    maximum_object_size = ${objectBytes}, hive_partitioning = false)`;
}
