import { hash, randomBytes, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, relative, sep } from 'node:path';
import pLimit from 'p-limit';
import { critical, type MirrorError, messageOf, transient } from '../../base/errors.ts';
import { keepTouching, Trimmer, touch } from './cache.ts';
import { DIGEST_CHARS, type Hold, localFiles, NO_HOLD, type SharedFiles } from './shared-files.ts';
import type { SharedStorage } from './storage.ts';

const PULLS_AT_ONCE = 16;
/** Few, so that no upload waits behind them. */
const REMOVALS_AT_ONCE = 4;
const CHECKED_MAX = 20_000;
const DIGEST_IN_NAME = new RegExp(`-([0-9a-f]{${DIGEST_CHARS}})\\.parquet$`);

const matches = async (path: string, name: string): Promise<boolean> =>
  hash('sha256', await readFile(path)).startsWith(DIGEST_IN_NAME.exec(name)?.[1] ?? '');

/** A cluster's files, through a folder on this machine that may lose any of them at any time. */
export class CachedFiles implements SharedFiles {
  readonly storage: SharedStorage;
  readonly bytesMax: number;
  readonly #folder: string;
  readonly #trimmer: Trimmer;
  readonly #inTurn = pLimit(PULLS_AT_ONCE);
  readonly #removing = pLimit(REMOVALS_AT_ONCE);
  readonly #pulling = new Map<string, Promise<boolean>>();
  /** Copies are not flushed to disk, so each process checks one before it first reads it. */
  readonly #checked = new Set<string>();

  constructor(storage: SharedStorage, folder: string, bytesMax: number) {
    this.storage = storage;
    this.bytesMax = bytesMax;
    this.#folder = folder;
    this.#trimmer = new Trimmer(folder, bytesMax);
  }

  /** No name is given twice, so neither a writer that has been fenced nor a late removal can touch a newer file. */
  async publish(draft: string, stem: string, digest?: string): Promise<string> {
    const known = digest ?? hash('sha256', await readFile(draft));
    const path = `${stem}-${randomBytes(6).toString('hex')}-${known.slice(0, DIGEST_CHARS)}.parquet`;
    await this.storage.upload(draft, this.#nameOf(path));
    await this.#keep(draft, path);
    return path;
  }

  has(path: string): Promise<boolean> {
    return this.storage.has(this.#nameOf(path));
  }

  pull(path: string, age?: 'anew'): Promise<boolean> {
    if (age) return this.#inTurn(() => this.#download(path));
    const pulling = this.#pulling.get(path) ?? this.#pull(path).finally(() => this.#pulling.delete(path));
    this.#pulling.set(path, pulling);
    return pulling;
  }

  async hold(sql: string): Promise<Hold> {
    const paths = this.#pathsIn(sql);
    if (paths.length === 0) return NO_HOLD;
    const release = keepTouching(paths);
    try {
      const pulled = await Promise.all(paths.map((path) => this.pull(path)));
      const explain = (cause: unknown): never => {
        const gone = paths.find((_, index) => !pulled[index]);
        if (gone) throw transient(`The file ${this.#nameOf(gone)} has gone from ${this.storage.place}.`, { cause });
        // By now another query may have pulled the file again.
        const said = messageOf(cause);
        const wasMissed = paths.some(
          (path) => !existsSync(path) || (said.startsWith('IO Error') && said.includes(path)),
        );
        throw wasMissed ? this.#emptied() : cause;
      };
      return { release, explain };
    } catch (error) {
      release();
      throw error;
    }
  }

  /** It does not wait for the storage: what is not removed there now is left to the sweep. */
  async remove(paths: readonly string[]): Promise<void> {
    void Promise.allSettled(paths.map((path) => this.#removing(() => this.storage.remove(this.#nameOf(path)))));
    await localFiles.remove(paths);
  }

  async #pull(path: string): Promise<boolean> {
    const isHere = await touch(path);
    if (isHere && this.#checked.has(path)) return true;
    return this.#inTurn(async () => {
      // Outbox files and answers that came from an embedded home have no digest to be checked by.
      if (!isHere || !DIGEST_IN_NAME.test(path) || !(await matches(path, path).catch(() => false)))
        return this.#download(path);
      this.#noteChecked(path);
      return true;
    });
  }

  /** A copy that is wrong twice is wrong in the storage, and not on the way. */
  async #download(path: string): Promise<boolean> {
    const [name, draft] = [this.#nameOf(path), join(this.#folder, randomUUID())];
    try {
      await mkdir(this.#folder, { recursive: true });
      for (let tries = 0; tries < 2; tries++) {
        // A folder answers the same whichever end of a copy is missing.
        if (!(await this.storage.download(name, draft))) {
          if (await this.storage.has(name)) throw this.#emptied();
          return false;
        }
        if (!(await matches(draft, name))) continue;
        await this.#keep(draft, path);
        return true;
      }
    } catch (error) {
      throw this.#explained(error);
    } finally {
      await rm(draft, { force: true });
    }
    if (!name.startsWith('lake/')) {
      throw critical(`The file ${name} in ${this.storage.place} is damaged.`, {
        hint: 'Put it back from a backup. Or delete it, and what it held is made again.',
      });
    }
    // The machine that serves the chain then finds it gone, and fetches its blocks again.
    await this.storage.remove(name);
    return false;
  }

  async #keep(draft: string, path: string): Promise<void> {
    try {
      const [{ size }] = await Promise.all([stat(draft), touch(draft), mkdir(dirname(path), { recursive: true })]);
      await rename(draft, path);
      this.#trimmer.added(size);
    } catch (error) {
      throw this.#explained(error);
    }
    this.#noteChecked(path);
  }

  #explained(error: unknown): unknown {
    return (error as NodeJS.ErrnoException).code === 'ENOENT' ? this.#emptied() : error;
  }

  #emptied(): MirrorError {
    return transient(`The cache ${this.#folder} was emptied while it was in use.`);
  }

  #noteChecked(path: string): void {
    if (this.#checked.size >= CHECKED_MAX) this.#checked.clear();
    this.#checked.add(path);
  }

  #nameOf(path: string): string {
    return relative(this.#folder, path).replaceAll(sep, '/');
  }

  /** A user's own text in a query may look like a path. It can lead to nothing but one of the cluster's files. */
  #pathsIn(sql: string): string[] {
    const [, ...rests] = sql.split(`'${this.#folder.replaceAll("'", "''")}${sep}`);
    const names = rests.flatMap((rest) => /^(?:lake|pipelines)(?:[\\/][\w-][\w.-]*)+\.parquet(?=')/.exec(rest) ?? []);
    return [...new Set(names)].map((name) => join(this.#folder, name));
  }
}
