// Moves an embedded home into a cluster: its files first, and then its catalog in one transaction.
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import type { ClusterSettings } from '../../base/cluster-settings.ts';
import { critical, type MirrorError } from '../../base/errors.ts';
import { parseServer } from '../../base/postgres-server.ts';
import { openCatalog } from '../../catalog/catalog.ts';
import { copyCatalog, isUnused } from '../../catalog/copy.ts';
import { LEADER, type Lock } from '../../catalog/locks.ts';
import { hasMoved, readMark, writeMark } from '../../catalog/moved.ts';
import type { Catalog } from '../../catalog/schema.ts';
import { DefinitionError } from '../../definition/problem.ts';
import { pipelinesWithVersions } from '../../pipeline/versions.ts';
import type { Home } from '../../storage/home.ts';
import { requireSharedSinks } from '../apply/local-sinks.ts';
import { loadPipelines } from '../lifecycle/pipelines.ts';
import type { Store } from '../store.ts';
import { seal, unseal } from '../vault.ts';
import { copyFilesIn } from './cluster-storage.ts';
import { lockHome } from './home-locks.ts';

export interface Move {
  outcome: 'moved' | 'moved already';
  pipelines: string[];
  secrets: number;
  snapshots: number;
}

type Sealed = { kind: string; name: string; sealed: string };

const inUse = (why: string, hint: string): MirrorError => critical(`The cluster is in use: ${why}.`, { hint });

async function requireUnused(db: Catalog): Promise<void> {
  if (!(await isUnused(db)))
    throw inUse(
      'its catalog has pipelines, secrets or chains of its own',
      'Give CHAINMIRROR_CATALOG a new database, and CHAINMIRROR_LAKE a new place.',
    );
}

/** The home's vault under the cluster's key. */
async function resealed(source: Catalog, from: Home, { home, env }: Store): Promise<Sealed[]> {
  const { key } = home.cluster as ClusterSettings;
  const keys = [existsSync(from.key) && readFileSync(from.key, 'utf8').trim(), key, env.CHAINMIRROR_OLD_KEY?.trim()];
  return (await source.selectFrom('vault').select(['kind', 'name', 'sealed']).execute()).map((item) => {
    const value = keys.map((old) => (old ? unseal(old, item, item.sealed) : null)).find((text) => text !== null);
    if (value !== undefined) return { ...item, sealed: seal(key, item, value) };
    throw critical(`The ${item.kind} ${item.name} was encrypted with another key.`, {
      hint: `Set CHAINMIRROR_OLD_KEY to what CHAINMIRROR_KEY was for this home, or bring back ${from.key}.`,
    });
  });
}

async function requireRunnable(source: Catalog, { home }: Store): Promise<void> {
  for (const { name, definition, lifecycle } of await loadPipelines(source)) {
    if (lifecycle.status === 'INACTIVE') continue;
    await requireSharedSinks(home, definition).catch((error: unknown) => {
      if (!(error instanceof DefinitionError)) throw error;
      throw critical(`Pipeline ${name} cannot run in this cluster. ${error.problems[0]?.message}`, {
        hint: `Give it another sink, or stop it first: chainmirror pipeline stop ${name}`,
      });
    });
  }
}

async function markAsMoving(db: Catalog, from: Home, { catalog }: ClusterSettings): Promise<string> {
  const [id, { host, port, database }] = [randomUUID(), parseServer(catalog)];
  await db.insertInto('moves').values({ id, done: 0 }).execute();
  writeMark(from.root, { id, to: `${host}:${port}/${database}` });
  return id;
}

/** A server would not see the new pipelines, and would sweep away files that the catalog does not name yet. */
async function excludeOthers({ locks }: Store, held: Lock[]): Promise<Catalog> {
  for (const name of [LEADER, 'upkeep/tidy']) {
    const lock = await locks.take(name, { ticket: await locks.assign(name) });
    if (!lock) throw inUse('a server is running', 'Stop its servers, and start them again after the move.');
    held.push(lock);
  }
  return (held[0] as Lock).catalog;
}

async function transfer(source: Catalog, from: Home, to: Store): Promise<Move['outcome']> {
  const mark = readMark(from.root);
  const begun =
    mark && (await to.catalog.selectFrom('moves').select('done').where('id', '=', mark.id).executeTakeFirst());
  if (mark && !begun) throw hasMoved(from.root, mark);
  if (begun?.done) return 'moved already';

  await requireUnused(to.catalog);
  await requireRunnable(source, to);
  const vault = await resealed(source, from, to);
  await to.home.files.storage?.ready();
  const held: Lock[] = [];
  try {
    const catalog = await excludeOthers(to, held);
    const id = mark?.id ?? (await markAsMoving(catalog, from, to.home.cluster as ClusterSettings));
    await copyFilesIn(from, to.home);
    await catalog.transaction().execute(async (db) => {
      await requireUnused(db);
      await copyCatalog(source, db);
      for (const { sealed, ...item } of vault)
        await db
          .updateTable('vault')
          .set({ sealed })
          .where((is) => is.and(item))
          .execute();
      await db.updateTable('moves').set({ done: 1 }).where('id', '=', id).execute();
    });
    return 'moved';
  } finally {
    await Promise.all(held.map((lock) => lock.release()));
  }
}

/** Safe to repeat. The home keeps all that it has. */
export async function moveHome(from: Home, to: Store): Promise<Move> {
  if (!existsSync(from.catalog))
    throw critical(`${from.root} has no catalog to move.`, {
      hint: 'Give the home folder that the embedded mode has used.',
    });
  const unlock = lockHome(from);
  const source = await openCatalog(from.catalog);
  try {
    const outcome = await transfer(source, from, to);
    const secrets = await source.selectFrom('vault').select('name').where('kind', '=', 'secret').execute();
    const snapshots = await source.selectFrom('snapshots').select('id').execute();
    return {
      outcome,
      pipelines: await pipelinesWithVersions(source),
      secrets: secrets.length,
      snapshots: snapshots.length,
    };
  } finally {
    await source.destroy();
    unlock();
  }
}
