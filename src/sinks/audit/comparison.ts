// Compares our rows with a table's in at most two scans of it. The first has the database sum its rows' hashes by
// bucket. Only where our sums differ does the second bring back hashes of single rows, which the engine matches.
import { appendFile, writeFile } from 'node:fs/promises';
import { allFinished } from '../../base/changes.ts';
import { clamp, sumOf } from '../../base/lists.ts';
import type { Engine } from '../../engine/engine.ts';
import { readParquet, writeParquet } from '../../engine/parquet.ts';
import { quoteText } from '../../engine/quote.ts';
import { lineOf, WEIGHT_DIGITS } from './reading.ts';
import { type Digest, type Repair, type Scope, TAG, type TableView } from './table-reader.ts';

const ROWS_A_BUCKET = 16;
const BUCKET_DIGITS_MAX = 4;

export interface Question {
  engine: Engine;
  /** Gives an unused path for a temporary file, which must last as long as the answer is used. */
  draft(): string;
  view: TableView;
  key: readonly string[];
  /** A query for our rows, one for each key, with their `POSITION`. It is run several times. */
  ours: string;
  /** SQL that says which of our rows belong in the scope. The others count only where the scope has their key. */
  belongs: string;
  scope: Scope;
  /** Otherwise the rows that only the table has are just counted. */
  findsExtras: boolean;
  /** Keys that are none of ours, under which the table may still have a row: the text of each of `key`. */
  excused: readonly string[][];
}

/** `moved` is a row that the table has outside the scope. */
type Verdict = 'missing' | 'changed' | 'moved';

export interface Comparison extends Record<Verdict | 'same' | 'extra', number> {
  /** A query for our rows that the table has wrong or lacks, with `VERDICT`, `SEEN` and a unique `TAG`. */
  faulty: string | null;
  /** A query for the `HeldRow`s that only the table has. */
  extras: string | null;
}

export const VERDICT = '_cm_verdict';
/** The hash of the table's row with that key, or NULL. */
const SEEN = '_cm_seen';

const BELONGS = '_cm_belongs';

/** Runs a query into a file, and answers a query for that. */
export async function keep({ engine, draft }: Pick<Question, 'engine' | 'draft'>, query: string): Promise<string> {
  const path = draft();
  await writeParquet(engine, query, path);
  return `SELECT * FROM ${readParquet([path])}`;
}

async function spool(path: string, pages: AsyncIterable<object[]> | never[], columns: string): Promise<string> {
  await writeFile(path, '');
  for await (const page of pages) await appendFile(path, page.map((row) => `${JSON.stringify(row)}\n`).join(''));
  return `SELECT * FROM read_json(${quoteText(path)},
    format = 'newline_delimited', columns = {key: 'VARCHAR', row: 'VARCHAR', ${columns}}, hive_partitioning = false)`;
}

function guessedBucket({ view, key }: Question, digits: number): string {
  const texts = view.guesses.filter((_, at) => key.includes(view.columns[at] as string));
  return `left(md5(${lineOf(texts, 'strlen')}), ${digits})`;
}

function ourDigests(question: Question, digits: number): Promise<Digest[]> {
  const { engine, view, ours, belongs } = question;
  const weight = `('0x' || left(md5(${lineOf(view.guesses, 'strlen')}), ${WEIGHT_DIGITS}))::BIGINT`;
  return engine.all<Digest>(`SELECT ${guessedBucket(question, digits)} AS bucket, count(*)::DOUBLE AS rows,
    sum(${weight})::VARCHAR AS sum FROM (${ours}) b WHERE ${belongs} GROUP BY 1`);
}

/** Matches the rows of some buckets by the hashes that the database itself gives to both sides. */
async function narrow(question: Question, buckets: string[]): Promise<{ judged: string; unmatched: string }> {
  const { view, key, scope, draft } = question;
  const wanted = `SELECT unnest(string_split('${buckets.join()}', ','))`;
  const suspects = await keep(
    question,
    `SELECT *, ${question.belongs} AS ${BELONGS}, (row_number() OVER ())::VARCHAR AS ${TAG} FROM (${question.ours}) b
    WHERE ${guessedBucket(question, buckets[0]?.length ?? 0)} IN (${wanted})`,
  );
  const probes = await spool(draft(), view.probe(suspects, scope), "tag: 'VARCHAR', held: 'VARCHAR', inScope: 'BOOL'");
  const pages = question.findsExtras || !view.isIndexed ? view.rowsIn(scope, buckets) : [];
  const held = await spool(draft(), pages, "shown: 'VARCHAR', locator: 'VARCHAR'");
  // Without a unique index a key may be there twice. The better of the two is matched, and the other is extra.
  const matched = await keep(
    question,
    `SELECT h.*, CASE row_number() OVER (PARTITION BY key ORDER BY h.row = p.row DESC) WHEN 1 THEN p.tag END AS tag
    FROM (${held}) h LEFT JOIN (${probes}) p USING (key)`,
  );
  const judged = await keep(
    question,
    `SELECT s.* EXCLUDE (${BELONGS}), j.seen AS ${SEEN}, CASE WHEN j.seen IS NULL THEN 'missing'
      WHEN NOT j.inside THEN 'moved' WHEN j.seen = j.hash THEN 'same' ELSE 'changed' END AS ${VERDICT}
    FROM (${suspects}) s JOIN (
      SELECT tag, p.row AS hash, coalesce(m.row, p.held) AS seen, m.row IS NOT NULL OR p.inScope AS inside
      FROM (${probes}) p LEFT JOIN (${matched}) m USING (tag)
    ) j ON s.${TAG} = j.tag WHERE s.${BELONGS} OR j.inside`,
  );
  const names = view.columns.filter((name) => key.includes(name));
  const values = key.map((name) => `shown ->> ${names.indexOf(name)}`);
  const lists = question.excused.map((texts) => `[${texts.map(quoteText).join(', ')}]`);
  const isExcused = `[${values.join(', ')}] IN (SELECT unnest([${lists.join(', ')}]::VARCHAR[][]))`;
  return {
    judged,
    unmatched: `SELECT *, coalesce(${isExcused}, false) AS excused FROM (${matched}) WHERE tag IS NULL`,
  };
}

export async function compare(question: Question): Promise<Comparison> {
  const { engine, view, ours, belongs, scope } = question;
  const [counted] = await engine.all<{ rows: number }>(
    `SELECT count(*)::DOUBLE AS rows FROM (${ours}) WHERE ${belongs}`,
  );
  const digits = clamp(Math.ceil(Math.log2((counted?.rows ?? 0) / ROWS_A_BUCKET) / 4), 2, BUCKET_DIGITS_MAX);
  const [mine = [], theirs = []] = await allFinished([ourDigests(question, digits), view.digests(scope, digits)]);

  const textOf = ({ bucket, rows, sum }: Digest): string => `${bucket} ${rows} ${sum}`;
  const theirTexts = new Set(theirs.map(textOf));
  const agreed = mine.filter((digest) => theirTexts.has(textOf(digest)));
  const buckets = new Set([...mine, ...theirs].map(({ bucket }) => bucket));
  for (const { bucket } of agreed) buckets.delete(bucket);
  const rowsIn = (digests: Digest[]): number => sumOf(digests, ({ rows }) => rows);
  if (buckets.size === 0)
    return { same: rowsIn(agreed), missing: 0, changed: 0, moved: 0, extra: 0, faulty: null, extras: null };

  const { judged, unmatched } = await narrow(question, [...buckets]);
  const tallies = await engine.all<{ verdict: string; rows: number }>(
    `SELECT ${VERDICT} AS verdict, count(*)::DOUBLE AS rows FROM (${judged}) GROUP BY 1
    UNION ALL SELECT 'excused', count(*) FROM (${unmatched}) WHERE excused`,
  );
  const having = (wanted: string): number => tallies.find(({ verdict }) => verdict === wanted)?.rows ?? 0;
  const [same, changed] = [rowsIn(agreed) + having('same'), having('changed')];
  return {
    same,
    changed,
    missing: having('missing'),
    moved: having('moved'),
    extra: Math.max(0, rowsIn(theirs) - same - changed - having('excused')),
    faulty: `SELECT * FROM (${judged}) WHERE ${VERDICT} <> 'same'`,
    extras: question.findsExtras ? `SELECT * FROM (${unmatched}) WHERE NOT excused` : null,
  };
}

/** The changes that mend what was found: our faulty rows of which `writes` is true, and perhaps the extra ones. */
export function changesOf(
  engine: Engine,
  { faulty, extras }: Comparison,
  { writes, deletes }: { writes: string; deletes: boolean },
): Omit<Repair, 'fence'> {
  async function* removals(): Repair['removals'] {
    for await (const page of deletes ? engine.stream(`SELECT locator, row FROM (${extras})`) : [])
      yield page.map(([locator, row]) => ({ locator: locator as string, row: row as string }));
  }
  const rows = `SELECT * REPLACE (coalesce(${SEEN}, '') AS ${TAG}) FROM (${faulty}) WHERE ${writes}`;
  return { rows, removals: removals() };
}
