import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { systemClock } from '../base/clock.ts';
import { transient } from '../base/errors.ts';

const SQLITE_BUSY = 5;
const TRY_EVERY_MS = 100;
const TRIES_UNTOLD = 10;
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

/** Takes a lock once it is free. `onWait` is called if that takes a while. */
export async function waitForLock(path: string, signal: AbortSignal, onWait: () => void): Promise<() => void> {
  for (let tries = 1; !signal.aborted; tries++) {
    const unlock = tryLock(path);
    if (unlock) return unlock;
    if (tries === TRIES_UNTOLD) onWait();
    await systemClock.sleep(TRY_EVERY_MS, signal);
  }
  throw transient('Stopped.');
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
