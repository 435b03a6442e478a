import { createHmac } from 'node:crypto';
import { sql } from 'kysely';
import type { ClusterSettings } from '../../base/cluster-settings.ts';
import { critical } from '../../base/errors.ts';
import type { State } from '../locks.ts';
import { migrateWithin } from '../migrations.ts';
import type { Catalog } from '../schema.ts';
import { catalogOn } from './driver.ts';
import { LEASES_TABLE, Leases } from './leases.ts';
import { Pool, SCHEMA } from './pool.ts';
import { reachCatalog } from './server.ts';
import { SHARED_TURN } from './turns.ts';

const CONNECTIONS = { work: 6, leases: 2 };

async function prepareSchema(db: Catalog): Promise<void> {
  const { schema, encoding } = await db
    .selectNoFrom([
      sql<string | null>`current_schema()`.as('schema'),
      sql<string>`getdatabaseencoding()`.as('encoding'),
    ])
    .executeTakeFirstOrThrow();
  if (!['UTF8', 'SQL_ASCII'].includes(encoding))
    throw critical(`The catalog's database has the encoding ${encoding}, which cannot hold all of a chain's text.`, {
      hint: "Give CHAINMIRROR_CATALOG a database that was created with ENCODING 'UTF8'.",
    });
  // IF NOT EXISTS would ask for the privilege to create, of a role that has been given its schema.
  if (!schema) await db.schema.createSchema(SCHEMA).execute();
}

/** The first process leaves a digest of its key, so that one with another key writes nothing. */
async function checkKey(db: Catalog, key: string): Promise<void> {
  const digest = createHmac('sha256', key).update('key check').digest('hex');
  const found = await db.selectFrom('cluster_key').select('key_check').executeTakeFirst();
  if (!found) await db.insertInto('cluster_key').values({ key_check: digest }).execute();
  else if (found.key_check !== digest)
    throw critical("CHAINMIRROR_KEY is not the key of this cluster's catalog.", {
      hint: 'Give every server and worker the key with which the cluster was first started.',
    });
}

export async function openPostgresState({ catalog: url, key }: ClusterSettings): Promise<State> {
  const config = await reachCatalog(url);
  const [work, own] = [new Pool(config, CONNECTIONS.work), new Pool(config, CONNECTIONS.leases)];
  const close = async (): Promise<void> => void (await Promise.all([work.close(), own.close()]));
  const catalog = catalogOn(work, [SHARED_TURN], undefined, close);
  try {
    await catalog.transaction().execute(async (db) => {
      await prepareSchema(db);
      await migrateWithin(db);
      await sql.raw(LEASES_TABLE).execute(db);
      await checkKey(db, key);
    });
    return { catalog, locks: new Leases(work, own) };
  } catch (error) {
    await catalog.destroy();
    throw error;
  }
}
