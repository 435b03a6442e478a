import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import type { Compilable } from 'kysely';
import type { ClusterSettings } from '../base/cluster-settings.ts';
import { identifyCluster } from '../catalog/cluster-id.ts';
import { Pool } from '../catalog/postgres/pool.ts';
import { reachCatalog } from '../catalog/postgres/server.ts';
import { joinStorage } from '../control/home/cluster-storage.ts';
import type { Store } from '../control/store.ts';
import { Bus } from './bus.ts';
import { openClient, type TemporalAccess, temporalAccess } from './temporal.ts';

/** A server or a worker, as a part of its cluster. */
export interface Member {
  /** Of this process alone, and its address on the bus. */
  id: string;
  store: Store;
  access: TemporalAccess;
  temporal: Client;
  bus: Bus;
  /** Runs one statement on the catalog. It takes no turn, so it neither waits for a frozen process nor holds up others. */
  atOnce<Row extends object>(query: Compilable<Row>): Promise<Row[]>;
  /** The name of a task queue or of a workflow, apart from those of other clusters in the namespace. */
  queue(name: string): string;
  /** This process's own log. */
  report(message: string): void;
  close(): Promise<void>;
}

/** The queue of workflows, and of short activities that any worker can do. */
export const COMMON_QUEUE = 'common';

const ANSWER_MS = 4000;

export async function join(store: Store, report: Member['report']): Promise<Member> {
  const { catalog: url, key } = store.home.cluster as ClusterSettings;
  const [id, access] = [randomUUID(), temporalAccess(store.env)];
  const [temporal, cluster, connection] = await Promise.all([
    openClient(access, id),
    identifyCluster(store.catalog),
    reachCatalog(url),
    joinStorage(store.home, report),
  ]);
  const [bus, pool] = [await Bus.open({ connection, key, address: id }), new Pool(connection, 2)];
  return {
    id,
    store,
    access,
    temporal,
    bus,
    report,
    // Temporal's HTTP API finds no workflow whose id has a slash.
    queue: (name) => `chainmirror.${cluster.id.slice(0, 8)}.${name.replaceAll('/', '.')}`,
    async atOnce<Row extends object>(query: Compilable<Row>) {
      const { sql, parameters } = query.compile();
      return (await pool.query<Row>(sql, parameters, ANSWER_MS)).rows;
    },
    close: async () => void (await Promise.all([temporal.connection.close(), bus.close(), pool.close()])),
  };
}
