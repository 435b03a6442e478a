import { afterAll, beforeAll } from 'vitest';
import { useClusters } from '../support/cluster.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { startPostgres } from '../support/postgres.ts';
import { sinksOf } from '../support/served.ts';

/** These tests are long stories, and a busy machine must not cut one short. */
export const LONG = { timeout: 480_000 };

/** As `useClusters`, and each cluster has the chain `base` and, as the secret DB, a database on a server of its own. */
export function useClusterScenes(options) {
  const newCluster = useClusters(options);
  let postgres = null;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres?.close());

  return async (seed, variables = {}) => {
    const [chain, url] = [new ModelChain(8453, seed).mine(60), await postgres.createDatabase()];
    const ofServers = { CHAINMIRROR_RPC_BASE: await serveChain(chain), CHAINMIRROR_SECRET_DB: url, ...variables };
    const cluster = await newCluster();
    const startServer = (settings, own) => cluster.startServer(settings, cluster.machine({ ...ofServers, ...own }));
    return { ...cluster, startServer, chain, url, newDatabase: postgres.createDatabase, sinks: sinksOf(chain, url) };
  };
}

/** Every value under a key of this name, at any depth. */
export const valuesOf = (data, wanted) =>
  Object.entries(data).flatMap(([key, value]) => [
    ...(key === wanted ? [value] : []),
    ...(value && typeof value === 'object' ? valuesOf(value, wanted) : []),
  ]);
