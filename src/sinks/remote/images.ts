// An image is a row that was in the table before the pipeline first wrote its key. It comes back when that key is
// retracted, and it stays where the sink's rule for conflicts ranks it above our row.
import type { Winner } from '../../definition/definition.ts';
import type { ColumnType } from '../../engine/columns.ts';
import { quoteText } from '../../engine/quote.ts';
import type { Batch, SinkContext } from '../sink.ts';
import {
  hashIn,
  heldUnder,
  type Pages,
  pagesOf,
  type RemoteTable,
  type Spool,
  type Text,
  type Texts,
  textColumn,
  where,
} from './texts.ts';

/** One sink's images, each as JSON under the hash of its key. */
export interface ImageStore {
  save(images: [key: string, image: string][]): Promise<void>;
  load(keys: string[]): Pages;
  forget(keys: string[]): Promise<void>;
}

interface Image {
  values: Record<string, Text>;
  overwritten: string[];
}

export interface Imaging {
  context: SinkContext;
  table: RemoteTable;
  store: ImageStore;
  spool: Spool;
  winner: Winner | null;
  batch: Pick<Batch, 'columns' | 'repeat'>;
  /** The batch's rows. */
  ours: Texts;
  /** A write leaves none of a row's other columns as they were. */
  replacesRows: boolean;
}

const FRACTION_DIGITS_MAX = 100;

function keyHash({ context, table, batch }: Imaging, texts: Pick<Texts, 'names'>): string {
  const key = context.key.toSorted().flatMap((name) => batch.columns.filter((column) => column.name === name));
  return hashIn(texts, table.fieldsOf(key));
}

export async function saveImages(imaging: Imaging): Promise<void> {
  const { context, table, store, spool, batch, ours } = imaging;
  if (batch.repeat) return;
  const names = table.writable;
  const held = await spool(names, heldUnder(context, table, where(ours, "op = 'i'"), names));
  if (!held) return;
  const query = `SELECT ${keyHash(imaging, held)}, * EXCLUDE (op) FROM (${held.query})`;
  for await (const page of pagesOf(context.engine, query)) {
    await store.save(
      page.map(([key, ...texts]) => {
        const values = Object.fromEntries(names.map((name, at) => [name, texts[at] ?? null]));
        return [key as string, JSON.stringify({ values, overwritten: ours.names } satisfies Image)];
      }),
    );
  }
}

function ranked(text: string, { kind }: ColumnType, sample: string): string {
  if (kind === 'float' || kind === 'double') return `try_cast(${text} AS ${kind})`;
  if (kind === 'time') return `try_cast(${text} AS TIME)`;
  // A date, a timestamp, or seconds that the table holds as one.
  const digits = `split_part(${text}, '.', 1) || rpad(split_part(${text}, '.', 2), ${FRACTION_DIGITS_MAX}, '0')`;
  return `CASE WHEN regexp_matches(${sample}, '[0-9]-') THEN epoch_us(try_cast(${text} AS TIMESTAMP))::BIGNUM
    ELSE try_cast(${digits} AS BIGNUM) END`;
}

/** True of our row `o` if the image whose ranking value is `theirs` keeps its place. A NULL loses to any value. */
function losesTo(theirs: string, { winner, batch, ours }: Imaging, ranking: string | undefined): string {
  const type = batch.columns.find(({ name }) => name === ranking)?.type;
  if (!winner?.by || !ranking || !type) return `${winner?.tie === 'first'}`;
  const own = `o.${textColumn(ours, ranking)}`;
  const isLast = winner.tie === 'last';
  const operator = `${winner.by.wins === 'highest' ? '>' : '<'}${isLast ? '=' : ''}`;
  const beatsNull = `${theirs} IS NULL${isLast ? '' : ` AND ${own} IS NOT NULL`}`;
  return `NOT coalesce(${ranked(own, type, own)} ${operator} ${ranked(theirs, type, own)}, ${beatsNull})`;
}

/** The rows to write in place of the batch's, or null if no image has a part in it. */
export async function yieldToImages(imaging: Imaging): Promise<Texts[] | null> {
  const { context, table, store, spool, winner, ours, replacesRows } = imaging;
  const ranking = ours.names.find((name) => name.toLowerCase() === winner?.by?.column.toLowerCase());
  const hashed = `SELECT *, ${keyHash(imaging, ours)} AS hash FROM (${ours.query})`;
  const shapes = new Set<string>();
  async function* images(): Pages {
    for await (const keys of pagesOf(
      context.engine,
      `SELECT hash FROM (${hashed}) ${winner ? '' : "WHERE op = 'd'"}`,
    )) {
      for await (const page of store.load(keys.flat() as string[])) {
        yield page.map(([key = null, json]) => {
          const { values, overwritten }: Image = JSON.parse(json as string);
          const isOurs = (name: string): boolean => ours.names.includes(name) || overwritten.includes(name);
          const shape = JSON.stringify(table.writable.filter((name) => replacesRows || isOurs(name)));
          shapes.add(shape);
          return [
            key,
            shape,
            ...table.writable.map((name) => (Object.hasOwn(values, name) ? (values[name] ?? null) : null)),
          ];
        });
      }
    }
  }
  const found = await spool(['', '', ...table.writable], images());
  if (!found) return null;
  const loses = losesTo(`d.${textColumn(found, ranking ?? '')}`, imaging, ranking);
  const yielded = `SELECT d.* FROM (${found.query}) d JOIN (${hashed}) o ON o.hash = d.c0 WHERE o.op = 'd' OR ${loses}`;
  const rest = `SELECT * EXCLUDE (hash) FROM (${hashed}) WHERE hash NOT IN (SELECT c0 FROM (${yielded}))`;
  const restored = [...shapes].map((shape): Texts => {
    const names: string[] = JSON.parse(shape);
    const values = names.map((name, at) => `${textColumn(found, name)} AS c${at}`);
    return { names, query: `SELECT op, ${values.join(', ')} FROM (${yielded}) WHERE c1 = ${quoteText(shape)}` };
  });
  return [{ names: ours.names, query: rest }, ...restored];
}

/** Those of the keys that the batch retracts. */
export async function forgetImages(imaging: Imaging): Promise<void> {
  const { context, store, ours } = imaging;
  const query = `SELECT ${keyHash(imaging, ours)} FROM (${ours.query}) WHERE op = 'd'`;
  for await (const keys of pagesOf(context.engine, query)) await store.forget(keys.flat() as string[]);
}
