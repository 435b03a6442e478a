import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { emptyFolder } from '../../base/files.ts';
import { tryLock } from '../../catalog/file-lock.ts';
import type { Home } from '../../storage/home.ts';
import { alreadyAuditing } from './jobs.ts';

/** Gives an audit a folder of its own, beside the pipeline's, and removes what a killed one has left there. */
export async function inAuditFolder<T>(home: Home, name: string, work: (folder: string) => Promise<T>): Promise<T> {
  const folder = join(home.pipeline(name).root, 'audit');
  const unlock = tryLock(`${folder}.lock`);
  if (!unlock) throw alreadyAuditing(name);
  try {
    await emptyFolder(folder);
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true }).finally(unlock);
  }
}
