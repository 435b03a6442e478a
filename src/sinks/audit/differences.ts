// The first few rows that a comparison found, as data and in words.
import { CHAIN_ORDER, POSITION } from '../../engine/columns.ts';
import { type Comparison, keep, type Question, VERDICT } from './comparison.ts';
import { type Pair, TAG } from './table-reader.ts';

const SHOWN_CHARACTERS = 100;
const SHOWN_BEFORE_DIFFERENCE = 20;

type Text = string | null;

export interface Difference {
  kind: 'missing' | 'changed' | 'extra';
  key: Record<string, Text>;
  /** The block that made the pipeline's row. */
  block: number | null;
  /** Of a changed row. Long values are cut to where they differ. */
  columns: { name: string; table: Text; pipeline: Text }[];
}

function abridge(value: Text, other: Text = null): Text {
  if (value === null || value.length <= SHOWN_CHARACTERS) return value;
  let at = 0;
  while (at < value.length && value[at] === other?.[at]) at++;
  const start = Math.max(0, at - SHOWN_BEFORE_DIFFERENCE);
  const end = start + SHOWN_CHARACTERS;
  return `${start > 0 ? '…' : ''}${value.slice(start, end)}${end < value.length ? '…' : ''}`;
}

const keyIn = (names: readonly string[], values: readonly Text[], key: readonly string[]): Difference['key'] =>
  Object.fromEntries(key.map((name) => [name, values[names.indexOf(name)] ?? null]));

const columnsIn = (names: readonly string[], { ours, theirs }: Pair): Difference['columns'] =>
  names.flatMap((name, at) => {
    const [table = null, pipeline = null] = [theirs[at], ours[at]];
    return table === pipeline ? [] : { name, table: abridge(table, pipeline), pipeline: abridge(pipeline, table) };
  });

async function listOurs(question: Question, kind: Difference['kind'], query: string): Promise<Difference[]> {
  const { engine, view, key } = question;
  const rows = await keep(question, query);
  const places = await engine.all<{ tag: string; block: number }>(
    `SELECT ${TAG} AS tag, ${POSITION.block}::DOUBLE AS block FROM (${rows})`,
  );
  const found = new Map<string, Omit<Difference, 'block'>>();
  for await (const pairs of view.pairs(rows)) {
    for (const pair of pairs) {
      const columns = kind === 'changed' ? columnsIn(view.columns, pair) : [];
      found.set(pair.tag, { kind, key: keyIn(view.columns, pair.ours, key), columns });
    }
  }
  return places.map(({ tag, block }) => ({ ...(found.get(tag) as Difference), block }));
}

/** Up to `limit` rows of each kind: changed, then missing, then extra. */
export async function listDifferences(question: Question, found: Comparison, limit: number): Promise<Difference[]> {
  const { engine, view, key } = question;
  const first = (test: string): string =>
    `SELECT * FROM (${found.faulty}) WHERE ${VERDICT} ${test} ORDER BY ${CHAIN_ORDER.join(', ')} LIMIT ${limit}`;
  const changed = found.changed + found.moved > 0 ? await listOurs(question, 'changed', first("<> 'missing'")) : [];
  const missing = found.missing > 0 ? await listOurs(question, 'missing', first("= 'missing'")) : [];
  const extras = found.extras
    ? await engine.all<{ shown: string }>(`SELECT shown FROM (${found.extras}) ORDER BY shown LIMIT ${limit}`)
    : [];
  const names = view.columns.filter((name) => key.includes(name));
  const extra = extras.map(
    ({ shown }): Difference => ({ kind: 'extra', key: keyIn(names, JSON.parse(shown), key), block: null, columns: [] }),
  );
  return [...changed, ...missing, ...extra];
}
