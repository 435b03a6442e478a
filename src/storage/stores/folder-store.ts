import { randomUUID } from 'node:crypto';
import { copyFile, link, mkdir, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { critical, isDiskFull, messageOf, stopped, transient } from '../../base/errors.ts';
import { flush, flushFolderOf, publishFile } from '../../base/files.ts';
import type { FileStore } from './file-store.ts';

const LASTING = ['EACCES', 'EPERM', 'EROFS', 'ENOTDIR', 'EEXIST', 'EISDIR', 'ENAMETOOLONG', 'ENOTSUP', 'ELOOP'];

const codeOf = (error: unknown): string => (error as NodeJS.ErrnoException).code ?? '';

/** Turns one error into an answer. */
const on =
  <T>(code: string, answer: T) =>
  (error: unknown): T => {
    if (codeOf(error) === code) return answer;
    throw error;
  };

export function folderStore(place: string): FileStore {
  let closed = false;
  const at = (name: string): string => join(place, name);

  async function guarded<T>(work: () => Promise<T>): Promise<T> {
    if (closed) throw stopped();
    try {
      return await work();
    } catch (cause) {
      const message = `Cannot use the folder ${place}: ${messageOf(cause)}`;
      if (isDiskFull(cause)) throw transient(message, { hint: 'Free some space.', cause, patient: true });
      if (!LASTING.includes(codeOf(cause))) throw transient(message, { cause });
      throw critical(message, { hint: 'Give a folder that this user can write, on a disk with hard links.', cause });
    }
  }

  async function put(name: string, write: (path: string) => Promise<void>): Promise<void> {
    await mkdir(dirname(at(name)), { recursive: true });
    await write(at(name));
    await flush(at(name), 'r+');
  }

  return {
    place,
    list: (folder) =>
      guarded(async () => {
        const names = await readdir(at(folder), { recursive: true }).catch(on('ENOENT', []));
        return names.map((name) => folder + name.replaceAll(sep, '/'));
      }),
    has: (name) => guarded(() => stat(at(name)).then(() => true, on('ENOENT', false))),
    read: (name) => guarded(() => readFile(at(name), 'utf8').catch(on('ENOENT', null))),
    create: (name, text) =>
      guarded(async () => {
        const draft = `${name}-${randomUUID()}.tmp`;
        await put(draft, (path) => writeFile(path, text));
        // Unlike a rename, a link never takes the place of another file.
        const isMade = await link(at(draft), at(name)).then(() => true, on('EEXIST', false));
        await rm(at(draft), { force: true });
        await flushFolderOf(at(name));
        return isMade;
      }),
    upload: (path, name) =>
      guarded(async () => {
        await put(name, (target) => copyFile(path, target));
        await flushFolderOf(at(name));
      }),
    download: (name, path) => guarded(() => copyFile(at(name), path).then(() => true, on('ENOENT', false))),
    move: (from, to) => guarded(() => publishFile(at(from), at(to)).catch(on('ENOENT', undefined))),
    remove: (name) => guarded(() => rm(at(name), { force: true })),
    close() {
      closed = true;
    },
  };
}
