// A cluster's storage, as the catalog knows it.

import { readdir } from 'node:fs/promises';
import { join, relative, sep } from 'node:path';
import pLimit from 'p-limit';
import { isTransient, withHint } from '../../base/errors.ts';
import { identifyCluster } from '../../catalog/cluster-id.ts';
import type { Catalog } from '../../catalog/schema.ts';
import type { Home } from '../../storage/home.ts';
import type { SharedStorage } from '../../storage/shared/storage.ts';

const COPIES_AT_ONCE = 16;

/** The first process to come marks the storage as this catalog's. Two catalogs would sweep away each other's files. */
export async function claimStorage(catalog: Catalog, storage: SharedStorage): Promise<void> {
  const { id, marked } = await identifyCluster(catalog);
  await storage.claim(id, marked === 0);
  if (marked === 0) await catalog.updateTable('cluster').set({ marked: 1 }).execute();
}

/** Fails at the start if the storage refuses, or is another cluster's. An outage is only told of, as it may pass. */
export async function joinStorage({ files }: Home, report: (message: string) => void): Promise<void> {
  await files.storage?.ready().catch((error: unknown) => {
    if (!isTransient(error)) throw error;
    report(withHint(error));
  });
}

/** Copies an embedded home's segments, outbox files and answers to a cluster, under their names. Answers how many. */
export async function copyFilesIn(from: Home, to: Home): Promise<number> {
  const storage = to.files.storage as SharedStorage;
  const paths: string[] = [];
  for (const folder of [from.lake, join(from.root, 'pipelines')]) {
    const names = await readdir(folder, { recursive: true }).catch((error: NodeJS.ErrnoException) =>
      error.code === 'ENOENT' ? [] : Promise.reject(error),
    );
    for (const name of names) if (name.endsWith('.parquet')) paths.push(join(folder, name));
  }
  await pLimit(COPIES_AT_ONCE).map(paths, (path) =>
    storage.upload(path, relative(from.root, path).replaceAll(sep, '/')),
  );
  return paths.length;
}
