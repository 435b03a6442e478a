import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';

const SQLITE_BUSY = 5;
const MARK_WAIT_MS = 10_000;

/**
 * Takes a lock that the system frees however the process ends, and answers how to release it; null if it is held.
 * Node has no file locks of its own, and SQLite has them on every platform.
 */
export function tryLock(path: string, mode: 'IMMEDIATE' | 'EXCLUSIVE' = 'IMMEDIATE'): (() => void) | null {
  mkdirSync(dirname(path), { recursive: true });
  const database = new DatabaseSync(path);
  try {
    // Without a journal it needs no room on the disk.
    database.exec(`PRAGMA journal_mode = MEMORY; BEGIN ${mode}`);
    return () => database.close();
  } catch (error) {
    database.close();
    if ((error as { errcode?: number }).errcode === SQLITE_BUSY) return null;
    throw error;
  }
}

/** Marks a path as in use until the answer is called or the process ends. Any number of processes can at once. */
export function markInUse(path: string): () => void {
  mkdirSync(dirname(path), { recursive: true });
  const database = new DatabaseSync(path, { timeout: MARK_WAIT_MS });
  database.exec('BEGIN; SELECT count(*) FROM sqlite_schema');
  return () => database.close();
}

export function isInUse(path: string): boolean {
  const unlock = tryLock(path, 'EXCLUSIVE');
  unlock?.();
  return !unlock;
}
