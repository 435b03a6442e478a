import { DatabaseSync } from '@photostructure/sqlite';
import { Kysely, type SqliteDatabase, SqliteDialect } from 'kysely';
import { critical, MirrorError, messageOf } from '../base/errors.ts';
import { migrate } from './migrations.ts';
import type { Catalog, Tables } from './schema.ts';

/** How long to wait for another process's write. */
const BUSY_TIMEOUT_MS = 60_000;

function connect(path: string): SqliteDatabase {
  const database = new DatabaseSync(path, { timeout: BUSY_TIMEOUT_MS });
  database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL');
  return {
    close: () => database.close(),
    prepare(sql) {
      // A transaction that began as a reader could not wait for another process's write.
      const statement = database.prepare(sql === 'begin' ? 'begin immediate' : sql);
      return {
        reader: statement.columns().length > 0,
        all: (parameters) => statement.all(...parameters),
        run: (parameters) => statement.run(...parameters),
        iterate: (parameters) => statement.iterate(...parameters),
      };
    },
  };
}

export async function openCatalog(path: string): Promise<Catalog> {
  const catalog = new Kysely<Tables>({ dialect: new SqliteDialect({ database: async () => connect(path) }) });
  try {
    await migrate(catalog);
    return catalog;
  } catch (error) {
    await catalog.destroy();
    if (error instanceof MirrorError) throw error;
    throw critical(`Cannot open the catalog ${path}: ${messageOf(error)}`, {
      hint: 'Check the disk and the permissions. With a new home folder, a pipeline goes on from the position in its sink.',
    });
  }
}
