// A data file that is already in the store: read back, and written again without some of its rows.
import { rm } from 'node:fs/promises';
import { critical, messageOf } from '../../base/errors.ts';
import type { Column } from '../../engine/columns.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';
import type { FileStore } from '../../storage/stores/file-store.ts';
import { hashOf } from '../audit/reading.ts';
import type { SinkContext } from '../sink.ts';
import { copyOptions, type DataFile, type Layout, ourText, partitionsOf, readerOf, textOf } from './encoding.ts';
import type { Change } from './journal.ts';

export interface Workplace {
  context: SinkContext;
  layout: Layout;
  store: FileStore;
  draft(): string;
}

export interface HeldFile {
  name: string;
  /** For a FROM clause. It names the row `t`. */
  rows: string;
  /** SQL over `t` for the text of each of the context's columns, and for the hash of its key. */
  texts: string[];
  key: string;
}

const keyColumns = ({ columns, key }: SinkContext): Column[] => columns.filter(({ name }) => key.includes(name));

/** SQL for the hash of the key of our row `b`. */
export const ourKey = ({ context, layout }: Workplace): string =>
  hashOf(keyColumns(context).map((column) => ourText(column, layout)));

/** Lends out a local copy of a file. One that has gone has no rows, and is passed over. */
export async function withHeld(
  { context, layout, store, draft }: Workplace,
  { name, folder }: DataFile,
  work: (held: HeldFile) => Promise<void>,
): Promise<void> {
  const path = draft();
  if (!(await store.download(name, path))) return;
  const rows = `${await readerOf(path, layout)} t`;
  const described = await context.engine.describe(`SELECT * FROM ${rows}`).catch((cause: unknown) => {
    const hint = 'Delete it, then run: chainmirror pipeline audit --repair';
    throw critical(`The file ${name} in ${store.place} cannot be read: ${messageOf(cause).split('\n')[0]}`, { hint });
  });
  const partitions = partitionsOf(folder);
  const textIn = (column: Column): string | null => {
    const [partition, value] = [partitions.get(column.name), `t.${quoteName(column.name)}`];
    if (partition === null) return 'NULL::VARCHAR';
    if (partition !== undefined) return `url_decode(${quoteText(encodeURIComponent(partition))})`;
    if (!described.some((held) => held.name === column.name)) return null;
    return layout.format === 'csv' ? value : textOf(value, column.type);
  };
  const keyTexts = keyColumns(context).map((column) => {
    const text = textIn(column);
    if (text !== null) return text;
    throw critical(`The file ${name} lacks the key column ${column.name}, so its rows cannot be matched.`, {
      hint: `Empty ${store.place}, or give the sink another folder. It is then filled from the start.`,
    });
  });
  const texts = context.columns.map((column) => textIn(column) ?? 'NULL::VARCHAR');
  await work({ name, rows, texts, key: hashOf(keyTexts) });
  await rm(path);
}

/** Adds to a change what takes the rows with some keys out of a file. `keys` is a query for their hashes. */
export async function takeOut(
  { context: { engine }, layout, draft }: Workplace,
  { name, rows, key }: HeldFile,
  keys: string,
  change: Change,
): Promise<void> {
  const [counts] = await engine.all<{ leaving: bigint; total: bigint }>(
    `SELECT count(*) FILTER (leaves) AS leaving, count(*) AS total FROM (SELECT ${key} IN (${keys}) AS leaves FROM ${rows})`,
  );
  if (!counts?.leaving) return;
  if (counts.leaving === counts.total) {
    change.removals.push(name);
    return;
  }
  const path = draft();
  await engine.run(
    `COPY (SELECT * FROM ${rows} WHERE ${key} NOT IN (${keys})) TO ${quoteText(path)} (${copyOptions(layout)})`,
  );
  change.replacements.push({ path, name });
}
