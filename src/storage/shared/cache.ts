import { rmSync, statSync } from 'node:fs';
import { readdir, rmdir, stat, statfs, utimes } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { sumOf } from '../../base/lists.ts';

/** A file that was touched more lately than this is being read, by this process or another. */
const IN_USE_MS = 30_000;
/** Most files are read once, and each one that is kept makes trimming slower. */
const UNUSED_MS_MAX = 3_600_000;
const TRIM_EVERY_MS = 300_000;
/** The cache is looked at again once this share of its size has been added. */
const TRIM_EVERY_SHARE = 0.05;
const FREE_BYTES_MIN = 1e9;

/** Marks a file as in use for a while. False if it is not there. */
export function touch(path: string): Promise<boolean> {
  const now = new Date();
  return utimes(path, now, now).then(
    () => true,
    () => false,
  );
}

/** Keeps files marked as in use until the answer is called. */
export function keepTouching(paths: readonly string[]): () => void {
  const timer = setInterval(async () => {
    for (const path of paths) await touch(path);
  }, IN_USE_MS / 6).unref();
  return () => clearInterval(timer);
}

/** Removes the files that have been unused for longest. Answers false if those in use keep the folder too large. */
export async function trim(folder: string, bytesMax: number): Promise<boolean> {
  const files: { path: string; size: number; usedAt: number }[] = [];
  for (const name of await readdir(folder, { recursive: true })) {
    const path = join(folder, name);
    const found = await stat(path).catch(() => null);
    if (found?.isFile()) files.push({ path, size: found.size, usedAt: found.mtimeMs });
    // It fails, as it should, unless the folder is empty.
    else if (found && found.mtimeMs < Date.now() - UNUSED_MS_MAX) await rmdir(path).catch(() => undefined);
  }
  const { bavail, bsize } = await statfs(dirname(folder));
  let excess = Math.max(sumOf(files, ({ size }) => size) - bytesMax, FREE_BYTES_MIN - bavail * bsize);
  for (const { path, size, usedAt } of files.sort((a, b) => a.usedAt - b.usedAt)) {
    if (excess <= 0 && usedAt > Date.now() - UNUSED_MS_MAX) break;
    await setImmediate();
    // With no pause between the two, in which a reader could come.
    if ((statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0) > Date.now() - IN_USE_MS) continue;
    rmSync(path, { force: true });
    excess -= size;
  }
  return excess <= 0;
}

/** Trims a folder in the background. Every process that adds files to it has one. */
export class Trimmer {
  readonly #folder: string;
  readonly #bytesMax: number;
  #bytesAdded = 0;
  #trimmedAt = 0;
  #isBusy = false;

  constructor(folder: string, bytesMax: number) {
    this.#folder = folder;
    this.#bytesMax = bytesMax;
  }

  added(bytes: number): void {
    this.#bytesAdded += bytes;
    const isDue = this.#bytesAdded > this.#bytesMax * TRIM_EVERY_SHARE || Date.now() > this.#trimmedAt + TRIM_EVERY_MS;
    if (isDue && !this.#isBusy) void this.#trim();
  }

  async #trim(): Promise<void> {
    [this.#isBusy, this.#bytesAdded, this.#trimmedAt] = [true, 0, Date.now()];
    const fits = await trim(this.#folder, this.#bytesMax).catch(() => true);
    if (fits) this.#isBusy = false;
    else setTimeout(() => void this.#trim(), IN_USE_MS / 3).unref();
  }
}
