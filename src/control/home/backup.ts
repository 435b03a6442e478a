import { constants, existsSync, readdirSync, statSync } from 'node:fs';
import { cp, mkdir, mkdtemp, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, relative, resolve, sep } from 'node:path';
import { sql } from 'kysely';
import { critical } from '../../base/errors.ts';
import { openCatalog } from '../../catalog/catalog.ts';
import { markInUse } from '../../catalog/file-lock.ts';
import { requireUnmoved } from '../../catalog/moved.ts';
import { type Home, openHome } from '../../storage/home.ts';
import type { Store } from '../store.ts';
import { lockHome } from './home-locks.ts';

const MANIFEST = 'backup.json';
const FORMAT = 1;

/** Shares the disk's blocks where the file system can. A file that has gone meanwhile is left out. */
async function copy(from: string, to: string): Promise<boolean> {
  try {
    // One call for a whole folder would give up at the first file that has gone.
    if (statSync(from).isDirectory())
      for (const name of await readdir(from)) await copy(join(from, name), join(to, name));
    else await cp(from, to, { mode: constants.COPYFILE_FICLONE });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return false;
    throw error;
  }
}

/** An outbox file goes only after its entry was delivered, so one that has gone is recorded as delivered and settled. */
async function copyOutbox(from: Home, to: Home): Promise<void> {
  const catalog = await openCatalog(to.catalog);
  const entries = await catalog
    .selectFrom('entries')
    .innerJoin('lanes', 'lanes.id', 'entries.lane')
    .select(['pipeline', 'lane', 'entry', 'file', 'parcel'])
    .where('file', 'is not', null)
    .execute();
  for (const { pipeline, lane, entry, file, parcel } of entries) {
    const pathIn = (home: Home): string => join(home.pipeline(pipeline).outbox, file as string);
    if (await copy(pathIn(from), pathIn(to))) continue;
    const acked = { acked_entry: entry, acked_checkpoint: JSON.stringify(JSON.parse(parcel as string).checkpoint) };
    await catalog
      .updateTable('entries')
      .set({ file: null })
      .where((is) => is.and({ lane, entry }))
      .execute();
    await catalog.updateTable('lanes').set(acked).where('id', '=', lane).where('acked_entry', '<', entry).execute();
  }
  await catalog.destroy();
}

/** A file of answers goes only when a newer one has them too, so a second round finds what the first has lost. */
async function copyAnswers(catalog: Store['catalog'], from: Home, to: Home): Promise<void> {
  const tried = new Set<number>();
  for (let isWhole = false; !isWhole; ) {
    const named = await catalog.selectFrom('answer_files').selectAll().where('merged', '=', 0).execute();
    isWhole = true;
    for (const { id, pipeline, folder, file } of named.filter(({ id }) => !tried.has(id))) {
      const pathIn = (home: Home): string => join(home.pipeline(pipeline).answers, folder, file);
      tried.add(id);
      if (!(await copy(pathIn(from), pathIn(to)))) isWhole = false;
    }
    if (!isWhole) continue;
    const copied = await openCatalog(to.catalog);
    await copied.transaction().execute(async (db) => {
      await db.deleteFrom('answer_files').execute();
      for (const row of named) await db.insertInto('answer_files').values(row).execute();
    });
    await copied.destroy();
  }
}

/** Copies a home as it is at one moment, while its pipelines run. */
export async function backUp({ home, catalog }: Store, folder: string, withLake: boolean): Promise<string> {
  if (home.cluster) {
    throw critical("A cluster's state is in its catalog and its storage, and not in this home folder.", {
      hint: 'Back up the catalog with pg_dump, then copy CHAINMIRROR_LAKE, and keep CHAINMIRROR_KEY: see docs/clusters.md.',
    });
  }
  if (existsSync(folder) && (!statSync(folder).isDirectory() || readdirSync(folder).length > 0))
    throw critical(`${folder} is not an empty folder.`, { hint: 'Give a new folder for each backup.' });
  if (relative(home.root, resolve(folder)).split(sep)[0] !== '..')
    throw critical('A backup cannot go inside the home folder.', { hint: 'Give a folder elsewhere.' });
  const target = openHome({ CHAINMIRROR_HOME: folder });
  // The lake comes after the catalog and keeps its files meanwhile, so that it has every file that the catalog names.
  const unlock = markInUse(home.lakeReaders);
  try {
    await sql`VACUUM INTO ${target.catalog}`.execute(catalog);
    await copyOutbox(home, target);
    await copyAnswers(catalog, home, target);
    for (const part of ['key', 'token', ...(withLake ? (['lake'] as const) : [])] as const)
      await copy(home[part], target[part]);
  } finally {
    unlock();
  }
  await writeFile(
    join(target.root, MANIFEST),
    JSON.stringify({ format: FORMAT, created_at: new Date().toISOString() }),
  );
  return target.root;
}

async function checkBackup(folder: string): Promise<void> {
  const catalog = join(folder, 'catalog.db');
  const manifest = await readFile(join(folder, MANIFEST), 'utf8')
    .then(JSON.parse)
    .catch(() => null);
  if (!manifest || !existsSync(catalog))
    throw critical(`${folder} is not a finished backup.`, {
      hint: 'Give a folder that "chainmirror backup" has made.',
    });
  if (manifest.format > FORMAT)
    throw critical(`${folder} was made by a newer Chainmirror.`, { hint: 'Upgrade Chainmirror.' });
  // Opening refuses a newer or a broken catalog. It may also migrate, so it is given a copy.
  const trial = await mkdtemp(join(tmpdir(), 'chainmirror-restore-'));
  try {
    await copy(catalog, join(trial, 'catalog.db'));
    await (await openCatalog(join(trial, 'catalog.db'))).destroy();
  } finally {
    await rm(trial, { recursive: true });
  }
}

/** Puts a backup in place of a home's state. Answers where the state that was there has gone, if there was any. */
export async function restore(home: Home, folder: string, replace: boolean): Promise<string | null> {
  if (home.cluster) {
    throw critical('This command restores an embedded home, and a cluster is set.', {
      hint: "Restore a cluster's catalog with pg_restore: see docs/clusters.md. To bring in an embedded backup, restore it without the cluster's variables, and then run move-to-cluster.",
    });
  }
  requireUnmoved(home.root);
  await checkBackup(folder);
  const unlock = lockHome(home);
  try {
    const isUsed = existsSync(home.catalog);
    if (isUsed && !replace)
      throw critical(`${home.root} has a catalog already.`, {
        hint: 'Add --force to set it aside, or set CHAINMIRROR_HOME to a new folder.',
      });
    const aside = join(home.root, `replaced-${Date.now()}`);
    if (isUsed) await mkdir(aside);
    // Lake files are named by their content, so those that are there do no harm.
    const parts = ['catalog.db', 'catalog.db-wal', 'catalog.db-shm', 'key', 'token', 'pipelines'];
    for (const part of isUsed ? parts : [])
      if (existsSync(join(home.root, part))) await rename(join(home.root, part), join(aside, part));
    for (const part of ['lake', 'pipelines', 'key', 'token', 'catalog.db'])
      await copy(join(folder, part), join(home.root, part));
    return isUsed ? aside : null;
  } finally {
    unlock();
  }
}
