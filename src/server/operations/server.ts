import * as z from 'zod';
import { CatalogLost } from '../../catalog/locks.ts';
import { type Context, operation, type Self, time, toTime } from '../operation.ts';

const workerView = z.object({
  name: z.string(),
  status: z.enum(['ready', 'draining', 'lost']),
  capacity_gib: z.number(),
  used_gib: z.number(),
  started_at: time,
  seen_at: time,
  duties: z.array(z.object({ kind: z.string(), name: z.string(), gib: z.number() })).describe('What it runs.'),
});

const selfOf = ({ self }: Context): Self => self as Self;

async function unlessLost<T>(reading: Promise<T>): Promise<T | null> {
  return reading.catch((error: unknown) => (error instanceof CatalogLost ? null : Promise.reject(error)));
}

/** Each server of a cluster answers these itself. */
export const SERVER_OPERATIONS = {
  serverStatus: operation(
    'Read how the server stands',
    {},
    z.object({
      url: z.string(),
      pid: z.number(),
      started_at: time,
      home: z.string(),
      pipelines: z.number().nullable().describe("Null, as are the workers, while a cluster's catalog is out of reach."),
      cluster: z.object({ role: z.enum(['leader', 'standby']), workers: z.array(workerView).nullable() }).nullable(),
    }),
    async (_, context) => {
      const { url, startedAt, cluster } = selfOf(context);
      const { home, catalog } = context.store;
      const workers = cluster ? await unlessLost(cluster.workers()) : [];
      return {
        url,
        pid: process.pid,
        started_at: toTime(startedAt),
        home: home.root,
        pipelines: workers && (await catalog.selectFrom('pipelines').select('name').execute()).length,
        cluster: cluster && { role: cluster.isLeading() ? ('leader' as const) : ('standby' as const), workers },
      };
    },
  ),

  stopServer: operation(
    "Exit. A lone server drains its pipelines, which come back at its next start; a cluster's go on",
    {},
    z.object({ pid: z.number() }),
    async (_, context) => {
      selfOf(context).stop();
      return { pid: process.pid };
    },
  ),

  listWorkers: operation(
    "List a cluster's workers, and what each runs",
    {},
    z.array(workerView),
    async (_, context) => selfOf(context).cluster?.workers() ?? [],
  ),
};
