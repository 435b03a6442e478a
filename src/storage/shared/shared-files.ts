import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { publishFile } from '../../base/files.ts';
import { chunked } from '../../base/lists.ts';
import type { SharedStorage } from './storage.ts';

/**
 * The Parquet files that the catalog names: segments, outbox files and stored answers. Each is known by its path on
 * this machine, and never changes. A failure of the storage is always thrown, and never answered as a missing file.
 */
export interface SharedFiles {
  /** Where a cluster keeps them; null where the home folder has the only copy. */
  readonly storage: SharedStorage | null;
  /** How much of them this machine may hold. */
  readonly bytesMax: number;
  /**
   * Takes over a finished file for good, and answers its path, which begins with `stem`. Only then may the catalog
   * name it. A SHA-256 that is given becomes part of the name.
   */
  publish(draft: string, stem: string, digest?: string): Promise<string>;
  /** Whether the lasting copy is there, whatever this machine has. */
  has(path: string): Promise<boolean>;
  /** Makes a file readable at its path; false if it has gone. With `anew`, from the lasting copy. */
  pull(path: string, age?: 'anew'): Promise<boolean>;
  /** Pulls the files that a query names, and keeps them until the release. An engine does so for each of its queries. */
  hold(sql: string): Promise<Hold>;
  remove(paths: readonly string[]): Promise<void>;
}

export interface Hold {
  release(): void;
  /** Throws the query's error, or what lies behind it. */
  explain(error: unknown): never;
}

/** How many of a digest's characters a name has. */
export const DIGEST_CHARS = 16;
const REMOVALS_AT_ONCE = 64;

export const NO_HOLD: Hold = {
  release: () => undefined,
  explain(error) {
    throw error;
  },
};

/** Files that stay where they are written. */
export const localFiles: SharedFiles = {
  storage: null,
  bytesMax: Number.POSITIVE_INFINITY,
  async publish(draft, stem, digest) {
    const path = `${stem}${digest ? `-${digest.slice(0, DIGEST_CHARS)}` : ''}.parquet`;
    await publishFile(draft, path);
    return path;
  },
  has: async (path) => existsSync(path),
  pull: async (path) => existsSync(path),
  hold: async () => NO_HOLD,
  async remove(paths) {
    for (const group of chunked(paths, REMOVALS_AT_ONCE))
      await Promise.all(group.map((path) => rm(path, { force: true })));
  },
};

/** Whether all of them are readable now. */
export const pullAll = async (files: SharedFiles, paths: readonly string[]): Promise<boolean> =>
  (await Promise.all(paths.map((path) => files.pull(path)))).every(Boolean);
