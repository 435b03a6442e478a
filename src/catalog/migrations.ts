import { critical } from '../base/errors.ts';
import { createFormat1 } from './format-1.ts';
import type { Catalog } from './schema.ts';
import { isPostgres, table } from './table-builder.ts';

/** Step n turns format n into format n + 1. A released step never changes. */
const MIGRATIONS = [createFormat1];

const CATALOG_FORMAT = MIGRATIONS.length;

/** Call it in a transaction, which keeps other processes waiting. */
export async function migrateWithin(db: Catalog): Promise<void> {
  await table(db, 'format', { version: 'integer' }).ifNotExists().execute();
  const found = (await db.selectFrom('format').select('version').executeTakeFirst())?.version ?? 0;
  if (found === CATALOG_FORMAT) return;
  if (found > CATALOG_FORMAT) {
    throw critical(`The catalog has format ${found}, and this program reads up to format ${CATALOG_FORMAT}.`, {
      hint: `Upgrade Chainmirror${isPostgres(db) ? ' on this machine' : ', or set CHAINMIRROR_HOME to another folder'}.`,
    });
  }
  for (const step of MIGRATIONS.slice(found)) await step(db);
  await db.deleteFrom('format').execute();
  await db.insertInto('format').values({ version: CATALOG_FORMAT }).execute();
}
