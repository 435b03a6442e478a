// Rows as text, on their way to a table or back from it.
import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import type { Column } from '../../engine/columns.ts';
import type { Engine } from '../../engine/engine.ts';
import { quoteText } from '../../engine/quote.ts';
import { hashOf } from '../audit/reading.ts';
import type { Scope } from '../audit/table-reader.ts';
import { removeRowFile } from '../common/row-file.ts';
import { OP, type SinkContext } from '../sink.ts';
import type { Field } from './fields.ts';

export type Text = string | null;
export type Pages = AsyncIterable<Text[][]>;

/** A query with the text columns `op`, `c0`, `c1` and so on, one for each of `names`. */
export interface Texts {
  names: string[];
  query: string;
}

/** A table that gives its rows as text, in the form in which it takes them. */
export interface RemoteTable {
  /** Quoted. */
  name: string;
  /** The columns that a row can be given. */
  writable: string[];
  /** For those of `columns` that it has. Throws if one does not fit. */
  fieldsOf(columns: readonly Column[]): Field[];
  /** Each of `keys` has the values of the context's key, in its order. */
  select(names: readonly string[], filter: { scope: Scope } | { keys: Text[][] }): Pages;
}

const KEYS_A_STATEMENT = 8000;
const DUCKDB_LINE_BYTES = 2 ** 24;

export const textColumn = ({ names }: Pick<Texts, 'names'>, name: string): string => `c${names.indexOf(name)}`;

export const where = ({ names, query }: Texts, condition: string): Texts => ({
  names,
  query: `SELECT * FROM (${query}) WHERE ${condition}`,
});

/** The plain text of some fields, in a row of `texts`. */
export const plainIn = (texts: Pick<Texts, 'names'>, fields: readonly Field[]): string[] =>
  fields.map(({ name, plain }) => plain(textColumn(texts, name)));

export const hashIn = (texts: Pick<Texts, 'names'>, fields: readonly Field[]): string => hashOf(plainIn(texts, fields));

/**
 * A batch's rows as text. A value that does not fit fails the query where `refuses` is true, and is NULL elsewhere.
 * A delete may be that of a row which was set aside, so it never fails.
 */
export function textsOf(query: string, fields: readonly Field[], refuses = `b.${OP} <> 'd'`): Texts {
  const values = fields.map(({ name, declared, sent, fits }, at) => {
    const refusal = quoteText(`column ${name} is ${declared}, which cannot hold this value exactly`);
    const judged = `CASE WHEN NOT (${fits}) THEN CASE WHEN ${refuses} THEN error(${refusal}) END ELSE ${sent} END`;
    return `${fits ? judged : sent} AS c${at}`;
  });
  return {
    names: fields.map(({ name }) => name),
    query: `SELECT b.${OP} AS op, ${values.join(', ')} FROM (${query}) b`,
  };
}

/** Leaves out the deletes of keys that the table could never hold. */
export const withKeys = (texts: Texts, key: readonly string[]): Texts =>
  where(texts, key.map((name) => `${textColumn(texts, name)} IS NOT NULL`).join(' AND '));

/** A query of text columns, in pages that one statement can name. */
export async function* pagesOf(engine: Engine, query: string): Pages {
  let page: Text[][] = [];
  // As JSON, because the engine's client drops a byte order mark from the start of a text.
  for await (const rows of engine.stream(`SELECT to_json([*COLUMNS(*)])::VARCHAR FROM (${query})`)) {
    for (const [json] of rows) page.push(JSON.parse(json as string));
    if (page.length < KEYS_A_STATEMENT) continue;
    yield page;
    page = [];
  }
  if (page.length > 0) yield page;
}

export function keysIn({ engine, key }: SinkContext, texts: Texts): Pages {
  const values = key.map((name) => textColumn(texts, name));
  return pagesOf(engine, `SELECT ${values.join(', ')} FROM (${withKeys(texts, key).query})`);
}

/** The table's rows under the keys of `texts`. */
export async function* heldUnder(context: SinkContext, table: RemoteTable, texts: Texts, names = texts.names): Pages {
  for await (const keys of keysIn(context, texts)) yield* table.select(names, { keys });
}

/** Makes pages a query, with `op` as `u`. Null if there are no rows. */
export type Spool = (names: readonly string[], pages: Pages) => Promise<Texts | null>;

/** What is spooled lasts as long as `work`. */
export async function spooling<T>({ scratch }: SinkContext, work: (spool: Spool) => Promise<T>): Promise<T> {
  const paths: string[] = [];
  const spool: Spool = async (names, pages) => {
    const path = join(scratch, `copy-${randomUUID()}.gz`);
    paths.push(path);
    let longest = 0;
    async function* lines(): AsyncGenerator<string> {
      for await (const page of pages) {
        const texts = page.map((v) => `${JSON.stringify({ v })}\n`);
        longest = texts.reduce((most, { length }) => Math.max(most, length), longest);
        if (texts.length > 0) yield texts.join('');
      }
    }
    await pipeline(lines, createGzip({ level: 1 }), createWriteStream(path));
    if (longest === 0) return null;
    const query = `SELECT 'u' AS op, ${names.map((_, at) => `v[${at + 1}] AS c${at}`).join(', ')}
      FROM read_json(${quoteText(path)}, format = 'newline_delimited', columns = {v: 'VARCHAR[]'},
        maximum_object_size = ${Math.max(DUCKDB_LINE_BYTES, 3 * longest)}, hive_partitioning = false)`;
    return { names: [...names], query };
  };
  try {
    return await work(spool);
  } finally {
    await Promise.all(paths.map(removeRowFile));
  }
}
