import { randomUUID } from 'node:crypto';
import type { Catalog, Tables } from './schema.ts';

/** The first process to ask draws the id. */
export async function identifyCluster(catalog: Catalog): Promise<Tables['cluster']> {
  const read = (db: Catalog) => db.selectFrom('cluster').selectAll().executeTakeFirst();
  const draw = (db: Catalog) =>
    db.insertInto('cluster').values({ id: randomUUID(), marked: 0 }).returningAll().executeTakeFirstOrThrow();
  return (await read(catalog)) ?? catalog.transaction().execute(async (db) => (await read(db)) ?? draw(db));
}
