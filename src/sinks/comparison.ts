// What the table readers share: one query that pairs our rows with a table's, and its result in words.
import { critical, type MirrorError } from '../base/errors.ts';
import type { Comparison } from './table-reader.ts';

const SHOWN_CHARACTERS = 100;
const SHOWN_BEFORE_DIFFERENCE = 20;

/** A pair's verdict is one of these, or else the index of the first column that differs. */
const SAME = -1;
const ONLY_OURS = -2;
const ONLY_THEIRS = -3;

export interface Compared {
  name: string;
  isKey: boolean;
  /** SQL over the two sides' rows. Both are in the column's own type. */
  ours: string;
  theirs: string;
}

export interface Pairing<Column extends Compared> {
  columns: readonly Column[];
  /** What follows FROM to give each side's rows. */
  ours: string;
  theirs: string;
  differ(ours: string, theirs: string, column: Column): string;
  /** The text of a JSON array that holds each value's text. */
  show(values: string[]): string;
}

export interface Tally {
  verdict: number;
  total: number | string;
  /** One pair's key, and then both values of the column that differs. */
  shown: string | null;
}

/** Gives a `Tally` for each verdict. It reads the table once, as the block column often has no index. */
export function tallySql<Column extends Compared>({ columns, differ, show, ...sides }: Pairing<Column>): string {
  const side = (which: 'ours' | 'theirs'): string =>
    `(SELECT 1 AS here, ${columns.map((column, at) => `${column[which]} AS c${at}`).join(', ')} FROM ${sides[which]})`;
  const key = columns.flatMap(({ isKey }, at) => (isKey ? [`c${at}`] : []));
  const keyOf = (alias: string): string[] => key.map((name) => `${alias}.${name}`);
  const cases = [
    { when: 't.here IS NULL', verdict: ONLY_OURS, values: keyOf('o') },
    { when: 'o.here IS NULL', verdict: ONLY_THEIRS, values: keyOf('t') },
    ...columns.flatMap((column, at) => {
      const [ours, theirs] = [`o.c${at}`, `t.c${at}`];
      const values = [...keyOf('t'), ours, theirs];
      return column.isKey ? [] : [{ when: differ(ours, theirs, column), verdict: at, values }];
    }),
  ];
  return `SELECT CASE ${cases.map(({ when, verdict }) => `WHEN ${when} THEN ${verdict}`).join(' ')} ELSE ${SAME} END AS verdict,
      count(*) AS total, min(CASE ${cases.map(({ when, values }) => `WHEN ${when} THEN ${show(values)}`).join(' ')} END) AS shown
    FROM ${side('theirs')} t FULL JOIN ${side('ours')} o ON ${key.map((name) => `o.${name} = t.${name}`).join(' AND ')}
    GROUP BY 1 ORDER BY 1`;
}

function abridge(value: string | null | undefined, from = 0): string {
  if (value === null || value === undefined) return 'NULL';
  const start = value.length > SHOWN_CHARACTERS ? from : 0;
  const end = start + SHOWN_CHARACTERS;
  return JSON.stringify(`${start > 0 ? '…' : ''}${value.slice(start, end)}${end < value.length ? '…' : ''}`);
}

/** Where to start showing two long values, so that their difference is in view. */
function nearDifference(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  return Math.max(0, at - SHOWN_BEFORE_DIFFERENCE);
}

function describe({ verdict, shown }: Tally, columns: readonly Compared[]): string {
  const values: (string | null)[] = JSON.parse(shown as string);
  const names = columns.filter(({ isKey }) => isKey).map(({ name }) => name);
  const key = names.map((name, at) => `${name} = ${abridge(values[at])}`).join(', ');
  if (verdict === ONLY_OURS) return `the table lacks the row with ${key}`;
  if (verdict === ONLY_THEIRS) return `only the table has the row with ${key}`;
  const [ours, theirs] = values.slice(names.length);
  const from = nearDifference(ours ?? '', theirs ?? '');
  const both = `${abridge(theirs, from)} in the table and ${abridge(ours, from)} in the pipeline`;
  return `in the row with ${key}, ${columns[verdict]?.name} is ${both}`;
}

export function summarize(tallies: readonly Tally[], columns: readonly Compared[]): Comparison {
  const having = (wanted: number): Tally[] => tallies.filter(({ verdict }) => verdict === wanted);
  const count = (some: readonly Tally[]): number => some.reduce((sum, { total }) => sum + Number(total), 0);
  const changed = tallies.filter(({ verdict }) => verdict >= 0);
  const [example] = [...changed, ...having(ONLY_THEIRS), ...having(ONLY_OURS)];
  return {
    same: count(having(SAME)),
    onlyOurs: count(having(ONLY_OURS)),
    onlyTheirs: count(having(ONLY_THEIRS)),
    changed: count(changed),
    example: example ? describe(example, columns) : null,
  };
}

/** Answers with the block column, once it and the key's columns are all found. */
export function requireColumns<Held>(
  table: string,
  { key, blockColumn }: { key: readonly string[]; blockColumn: string },
  find: (name: string) => Held | undefined,
): Held {
  const lacking = key.find((name) => !find(name));
  if (lacking !== undefined) {
    throw critical(`The table ${table} lacks the key column ${lacking}, so its rows cannot be matched.`, {
      hint: "Set primary_key to the table's key, and select those columns under the table's names.",
    });
  }
  const block = find(blockColumn);
  if (block) return block;
  throw critical(`The table ${table} lacks the column ${blockColumn}, so its rows' blocks are unknown.`, {
    hint: 'Select the block number under the name that the table has for it, or choose a block with --start-at.',
  });
}

export const notBlockNumbers = (table: string, column: string, cause?: unknown): MirrorError =>
  critical(`The column ${column} of ${table} holds a value that is not a block number in decimal digits.`, {
    hint: 'Correct the value, or choose a block with --start-at.',
    cause,
  });

export const noTable = (table: string): MirrorError =>
  critical(`There is no table ${table} to compare with.`, { hint: "Check the sink's table name." });
