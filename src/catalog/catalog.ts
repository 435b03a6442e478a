import { DatabaseSync } from '@photostructure/sqlite';
import { type DatabaseConnection, type Driver, Kysely, type SqliteDatabase, SqliteDialect, SqliteDriver } from 'kysely';
import { critical, isDiskFull, MirrorError, messageOf } from '../base/errors.ts';
import { flush } from '../base/files.ts';
import type { Home } from '../storage/home.ts';
import { fileLocks, type State } from './locks.ts';
import { migrateWithin } from './migrations.ts';
import { requireUnmoved } from './moved.ts';
import type { Catalog, Tables } from './schema.ts';

/** How long to wait for another process's write. */
const BUSY_TIMEOUT_MS = 60_000;

function connect(path: string): SqliteDatabase {
  const database = new DatabaseSync(path, { timeout: BUSY_TIMEOUT_MS });
  database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL');
  // Many rows go in as the same long statement again and again.
  let last = { sql: '', statement: database.prepare('select 1') };
  return {
    close: () => database.close(),
    prepare(sql) {
      // SQLite rolls back by itself on a full disk, and a failure to do so again would hide that cause.
      if (sql === 'rollback' && !database.isTransaction) return this.prepare('select 1');
      // A transaction that began as a reader could not wait for another process's write.
      if (sql !== last.sql) last = { sql, statement: database.prepare(sql === 'begin' ? 'begin immediate' : sql) };
      const { statement } = last;
      return {
        reader: statement.columns().length > 0,
        all: (parameters) => statement.all(...parameters),
        run: (parameters) => statement.run(...parameters),
        // The binding's own iterator does not keep its statement alive across an await.
        iterate: (parameters) => statement.all(...parameters).values(),
      };
    },
  };
}

/**
 * A transaction outlasts a power cut, and a lone statement may not. SQLite would flush its log on the main thread,
 * which then feeds no socket, so that is done here instead.
 */
class FlushingDriver extends SqliteDriver {
  readonly #log: string;

  constructor(path: string) {
    super({ database: async () => connect(path) });
    this.#log = `${path}-wal`;
  }

  override async commitTransaction(connection: DatabaseConnection): Promise<void> {
    await super.commitTransaction(connection);
    await flush(this.#log, 'r+');
  }
}

export async function openCatalog(path: string): Promise<Catalog> {
  const dialect = Object.assign(new SqliteDialect({ database: async () => connect(path) }), {
    createDriver: (): Driver => new FlushingDriver(path),
  });
  const catalog = new Kysely<Tables>({ dialect });
  try {
    await catalog.transaction().execute(migrateWithin);
    return catalog;
  } catch (error) {
    await catalog.destroy();
    if (error instanceof MirrorError || isDiskFull(error)) throw error;
    throw critical(`Cannot open the catalog ${path}: ${messageOf(error)}`, {
      hint: 'Check the disk and the permissions. With a new home folder, a pipeline goes on from the position in its sink.',
    });
  }
}

/** The catalog and the locks of a home, or of its cluster. */
export async function openState({ cluster, root, catalog: path }: Home): Promise<State> {
  if (cluster) return (await import('./postgres/open.ts')).openPostgresState(cluster);
  requireUnmoved(root);
  const catalog = await openCatalog(path);
  return { catalog, locks: fileLocks(root, catalog) };
}
