// The audit's view of a destination that has no SQL: its rows are copied once, and the engine answers for it.

import { readParquet, writeParquet } from '../../engine/parquet.ts';
import type { SinkContext } from '../sink.ts';
import { hashOf, inBuckets, notBlockNumbers, selectDigests } from './reading.ts';
import { type Digest, type Scope, TAG, type TableView } from './table-reader.ts';

export interface Copying extends Pick<TableView, 'name' | 'position' | 'isCreated' | 'otherWriters'> {
  /** For each of the context's columns, SQL over our row `b` for exactly the text that its copy would have. */
  guesses: string[];
  /** Gives an unused path for a temporary file, which must last as long as the view is used. */
  draft(): string;
  /** Called at most once. Answers a query for `texts`, a VARCHAR[] of the context's columns, and `locator`. */
  copy(): Promise<string>;
}

export type CopiedView = TableView & {
  /** A query for the copy's `texts`, `locator`, `shown`, and the hashes `key` and `row`. */
  held(): Promise<string>;
};

export function copiedView({ engine, columns, key }: SinkContext, { copy, draft, ...facts }: Copying): CopiedView {
  const names = columns.map(({ name }) => name);
  const ofKey = (texts: readonly string[]): string[] => texts.filter((_, at) => key.includes(names[at] as string));
  const hashes = (texts: readonly string[]): string => `${hashOf(ofKey(texts))} AS key, ${hashOf(texts)} AS row`;
  const theirs = names.map((_, at) => `texts[${at + 1}]`);
  const blockIn = (column: string): string => `TRY_CAST(${theirs[names.indexOf(column)]} AS BIGINT)`;
  const within = (scope: Scope): string =>
    scope ? `coalesce(${blockIn(scope.column)} BETWEEN ${scope.from} AND ${scope.to}, false)` : 'true';
  const ours = (query: string): string =>
    `SELECT b.${TAG} AS tag, [${facts.guesses.join(', ')}]::VARCHAR[] AS texts, ${hashes(facts.guesses)} FROM (${query}) b`;

  async function make(): Promise<string> {
    const [path, shown] = [draft(), `to_json([${ofKey(theirs).join(', ')}])::VARCHAR AS shown`];
    await writeParquet(engine, `SELECT texts, locator, ${shown}, ${hashes(theirs)} FROM (${await copy()})`, path);
    return `SELECT * FROM ${readParquet([path])}`;
  }
  let made: Promise<string> | undefined;
  const held = (): Promise<string> => (made ??= make());

  /** `select` gives one struct a row. */
  async function* pages<Row>(select: (copied: string) => string): AsyncGenerator<Row[]> {
    for await (const page of engine.stream(select(await held()))) yield page.map(([row]) => row as Row);
  }

  return {
    ...facts,
    columns: names,
    isIndexed: true,
    held,
    async blocks(column, atMost = Number.MAX_SAFE_INTEGER) {
      const [found] = await engine.all<{ lowest: number | null; highest: number; malformed: boolean }>(
        `SELECT min(block) FILTER (block <= ${atMost})::DOUBLE AS lowest, max(block) FILTER (block <= ${atMost})::DOUBLE AS highest,
          bool_or(block IS NULL AND text <> '') AS malformed
        FROM (SELECT ${blockIn(column)} AS block, ${theirs[names.indexOf(column)]} AS text FROM (${await held()}))`,
      );
      if (found?.malformed) throw notBlockNumbers(facts.name, column);
      return found && found.lowest !== null ? { lowest: found.lowest, highest: found.highest } : null;
    },
    digests: async (scope, digits) =>
      engine.all<Digest>(selectDigests(`SELECT * FROM (${await held()}) WHERE ${within(scope)}`, digits)),
    rowsIn: (scope, buckets) =>
      pages(
        (copied) => `SELECT {key: key, row: h.row, shown: shown, locator: locator} FROM (${copied}) h
          WHERE ${within(scope)} AND ${inBuckets(buckets)}`,
      ),
    probe: (query, scope) =>
      pages(
        (copied) => `SELECT {tag: tag, key: key, row: o.row, held: held, inScope: coalesce(inside, false)}
          FROM (${ours(query)}) o LEFT JOIN (
            SELECT key, min(h.row) AS held, bool_or(${within(scope)}) AS inside FROM (${copied}) h GROUP BY key
          ) USING (key)`,
      ),
    pairs: (query) =>
      pages(
        (copied) => `SELECT {tag: tag, ours: o.texts, theirs: coalesce(h.texts, [])}
          FROM (${ours(query)}) o LEFT JOIN (${copied}) h USING (key)`,
      ),
  };
}
