import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { systemClock } from '../base/clock.ts';
import { transient } from '../base/errors.ts';

const SQLITE_BUSY = 5;
const TRY_EVERY_MS = 100;
const TRIES_UNTOLD = 10;

/**
 * Takes a lock that the system frees however the process ends, and answers how to release it; null if it is held.
 * Node has no file locks of its own, and SQLite has them on every platform.
 */
export function tryLock(path: string): (() => void) | null {
  mkdirSync(dirname(path), { recursive: true });
  const database = new DatabaseSync(path);
  try {
    // Without a journal it needs no room on the disk.
    database.exec('PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE');
    return () => database.close();
  } catch (error) {
    database.close();
    if ((error as { errcode?: number }).errcode === SQLITE_BUSY) return null;
    throw error;
  }
}

/** Takes a lock once it is free. `onWait` is called if that takes a while. */
export async function waitForLock(path: string, signal?: AbortSignal, onWait?: () => void): Promise<() => void> {
  for (let tries = 1; !signal?.aborted; tries++) {
    const unlock = tryLock(path);
    if (unlock) return unlock;
    if (tries === TRIES_UNTOLD) onWait?.();
    await systemClock.sleep(TRY_EVERY_MS, signal);
  }
  throw transient('Stopped.');
}
