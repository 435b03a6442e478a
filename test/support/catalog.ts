import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { afterAll } from 'vitest';
import { clientProgram, type Postgres, startPostgres } from './postgres.ts';

/** The URL of a new database. It is made without yielding, for the sake of constructors. */
export function newCatalog({ port }: Pick<Postgres, 'port'>): string {
  const name = `catalog_${randomUUID().slice(0, 8)}`;
  execFileSync(clientProgram('createdb'), ['-h', '127.0.0.1', '-p', `${port}`, '-U', 'postgres', name]);
  return `postgres://postgres:postgres@127.0.0.1:${port}/${name}`;
}

/** With `CHAINMIRROR_TEST_CATALOG=postgres`, simulations and workspaces keep their catalogs on this server. */
export const catalogServer = process.env.CHAINMIRROR_TEST_CATALOG === 'postgres' ? await startPostgres() : null;
if (catalogServer) afterAll(() => catalogServer.close());

/** For commands that need no Temporal, such as `run`. */
export const clusterVariables = (catalog: string, lake: string) => ({
  CHAINMIRROR_CATALOG: catalog,
  CHAINMIRROR_LAKE: lake,
  CHAINMIRROR_TEMPORAL: 'temporal.invalid:7233',
  CHAINMIRROR_KEY: 'a key for tests',
});
