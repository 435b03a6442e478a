import { randomUUID } from 'node:crypto';
import { mkdir, open, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';

export async function flush(path: string, mode: 'r' | 'r+'): Promise<void> {
  const handle = await open(path, mode);
  await handle.sync().finally(() => handle.close());
}

/** Windows cannot flush a folder, and needs none flushed. */
export async function flushFolderOf(path: string): Promise<void> {
  if (process.platform !== 'win32') await flush(dirname(path), 'r');
}

/** Moves a finished file into place so that it outlasts a power cut. Only then may the catalog name it. */
export async function publishFile(draft: string, path: string): Promise<void> {
  await Promise.all([flush(draft, 'r+'), mkdir(dirname(path), { recursive: true })]);
  await rename(draft, path);
  await flushFolderOf(path);
}

/** Makes a folder, or removes all that is in it. */
export async function emptyFolder(folder: string): Promise<void> {
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });
}

/** Lends out unused paths in a folder, and removes whatever is left at them when the work ends. */
export async function withDrafts<T>(folder: string, work: (draft: () => string) => Promise<T>): Promise<T> {
  const paths: string[] = [];
  try {
    return await work(() => {
      const path = join(folder, randomUUID());
      paths.push(path);
      return path;
    });
  } finally {
    await Promise.all(paths.map((path) => rm(path, { force: true })));
  }
}

/** Lends out the same few temporary files again and again: writing over one costs a third of making one. */
export class Spool {
  readonly #folder: string;
  readonly #idle: string[] = [];

  constructor(folder: string) {
    this.#folder = folder;
  }

  async lend<T>(work: (path: string) => Promise<T>): Promise<T> {
    const path = this.#idle.pop() ?? join(this.#folder, randomUUID());
    return work(path).finally(() => this.#idle.push(path));
  }

  async clear(): Promise<void> {
    await Promise.all(this.#idle.splice(0).map((path) => rm(path, { force: true })));
  }
}
