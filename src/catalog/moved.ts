// The mark that a home bears from the moment its move into a cluster begins, so that no pipeline runs in both.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { critical, type MirrorError } from '../base/errors.ts';

export interface Mark {
  /** Names a row of the cluster's `moves`. */
  id: string;
  /** The catalog's host, port and database. */
  to: string;
}

const markFile = (root: string): string => join(root, 'moved.json');

export const readMark = (root: string): Mark | null =>
  existsSync(markFile(root)) ? JSON.parse(readFileSync(markFile(root), 'utf8')) : null;

export function writeMark(root: string, mark: Mark): void {
  const draft = `${markFile(root)}.draft`;
  writeFileSync(draft, JSON.stringify({ format: 1, ...mark }), { flush: true });
  renameSync(draft, markFile(root));
}

export const hasMoved = (root: string, { to }: Mark): MirrorError =>
  critical(`The home folder ${root} has been handed over to the cluster whose catalog is at ${to}.`, {
    hint: `Set that cluster's four variables; if the move was cut off, run "chainmirror move-to-cluster" again. To go back, stop the cluster and delete ${markFile(root)}.`,
  });

export function requireUnmoved(root: string): void {
  const mark = readMark(root);
  if (mark) throw hasMoved(root, mark);
}
