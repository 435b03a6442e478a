// Changes many files as one. New contents are staged where no reader looks; creating the next numbered record
// commits them; and whoever comes upon that record carries out its moves, which can be repeated.
import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { allFinished } from '../../base/changes.ts';
import { critical, type MirrorError, transient } from '../../base/errors.ts';
import type { FileStore } from '../../storage/stores/file-store.ts';
import { checkFormat, type PositionRow } from '../common/position.ts';

/** Query engines skip names that start with an underscore. */
export const JOURNAL = '_chainmirror/';
const RECORD = /\/(\d+)\.commit$/;
const AT_ONCE = 8;

export interface Standing extends PositionRow {
  pipeline: string;
  sink: string;
  /** The format and the partition columns, in words. */
  layout: string;
}

export interface Commit extends Standing {
  serial: number;
  /** The last commit that did more than add the pipeline's next files. */
  revised: number;
  /** Carried out in this order, so that no row is ever there twice. */
  removals: string[];
  replacements: Move[];
  additions: Move[];
}

type Move = [staged: string, name: string];

/** A local file, and the name that it is to have. */
export interface Draft {
  path: string;
  name: string;
}

export interface Change {
  removals: string[];
  replacements: Draft[];
  additions: Draft[];
}

export const NO_CHANGE: Change = { removals: [], replacements: [], additions: [] };

const numbered = (serial: number, ending: string): string => `${JOURNAL}${String(serial).padStart(12, '0')}${ending}`;

const newestIn = (names: readonly string[]): number =>
  names.reduce((newest, name) => Math.max(newest, Number(RECORD.exec(name)?.[1] ?? 0)), 0);

const inParallel = <T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> => {
  const inTurn = pLimit(AT_ONCE);
  return allFinished(items.map((item) => inTurn(work, item)));
};

export const changedMeanwhile = ({ place }: FileStore): MirrorError =>
  transient(`The files in ${place} were changed meanwhile.`);

function parseCommit(text: string, path: string): Commit {
  try {
    const commit = JSON.parse(text) as Commit;
    if (Number.isInteger(commit.format)) return commit;
  } catch {}
  throw critical(`The record ${path} is damaged.`, { hint: `Delete ${JOURNAL}, and all rows are written again.` });
}

/** The newest commit, and whether all its files are in place. */
export async function readJournal(store: FileStore): Promise<{ last: Commit | null; isFinished: boolean }> {
  const names = await store.list(JOURNAL);
  const serial = newestIn(names);
  if (serial === 0) return { last: null, isFinished: true };
  const name = numbered(serial, '.commit');
  const text = await store.read(name);
  if (text === null) throw changedMeanwhile(store);
  const last = parseCommit(text, `${name} of ${store.place}`);
  checkFormat(last);
  const present = new Set(names);
  return { last, isFinished: ![...last.replacements, ...last.additions].some(([staged]) => present.has(staged)) };
}

export async function finish(store: FileStore, { removals, replacements, additions }: Commit): Promise<void> {
  await inParallel(removals, (name) => store.remove(name));
  for (const moves of [replacements, additions]) await inParallel(moves, (move) => store.move(...move));
}

/** Makes a change on top of `last`, which must be finished. Null if someone else has committed since. */
export async function commit(
  store: FileStore,
  last: Commit | null,
  standing: Standing,
  change: Change,
  isRepair = false,
): Promise<Commit | null> {
  const serial = (last?.serial ?? 0) + 1;
  const stage = async ({ path, name }: Draft): Promise<Move> => {
    const staged = numbered(serial, `-${randomUUID()}.tmp`);
    await store.upload(path, staged);
    return [staged, name];
  };
  const [replacements, additions] = [
    await inParallel(change.replacements, stage),
    await inParallel(change.additions, stage),
  ];
  const { removals } = change;
  const revised = isRepair || removals.length + replacements.length > 0 ? serial : (last?.revised ?? 0);
  const next: Commit = { ...standing, serial, revised, removals, replacements, additions };

  // Old records are removed, so a free number alone does not show that `last` is the newest.
  const before = await store.list(JOURNAL);
  if (newestIn(before) !== serial - 1) return null;
  if (!(await store.create(numbered(serial, '.commit'), JSON.stringify(next)))) return null;
  if (newestIn(await store.list(JOURNAL)) !== serial) return null;
  await finish(store, next);

  const moved = new Set([...replacements, ...additions].map(([staged]) => staged));
  const spent = before.filter((name) => Number.parseInt(name.slice(JOURNAL.length), 10) <= serial && !moved.has(name));
  await inParallel(spent, (name) => store.remove(name));
  return next;
}
