import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { eventually } from './eventually.ts';
import { BUCKET, startMinio } from './minio.ts';
import { realPostgres, startPostgres } from './postgres.ts';
import { workspace } from './program.ts';
import { startServer } from './server.ts';
import { needs } from './skip.ts';
import { startTemporal, withTemporal } from './temporal.ts';

/** For `needs`. With `lake: 's3'`, add `withMinio`. */
export const withCluster = { ...withTemporal, ...realPostgres };

const childrenOf = (pid) =>
  spawnSync('ps', ['-o', 'pid=', '--ppid', `${pid}`])
    .stdout.toString()
    .split(/\s+/)
    .filter(Boolean)
    .map(Number);

/** The built program's worker in a workspace, with which it ends. */
export async function startWorker(space, name, ...flags) {
  const running = space.start('worker', '--name', name, '--capacity', '16', ...flags.map(String));
  await eventually(running, () => expect(running.stderr).toContain('has joined'));
  let frozen = [];
  function signal(pids, which) {
    for (const pid of pids) spawnSync('kill', [`-${which}`, `${pid}`]);
  }
  // A frozen child would not notice that its parent has gone.
  onTestFinished(() => signal(frozen, 'CONT'));
  return {
    name,
    space,
    running,
    /** Stops it, and the processes of its pipelines, as if its machine were cut off. */
    freeze() {
      signal([running.pid], 'STOP');
      frozen = [...childrenOf(running.pid), running.pid];
      signal(frozen, 'STOP');
    },
    thaw: () => signal(frozen.splice(0), 'CONT'),
  };
}

/**
 * Keeps Temporal, a Postgres for catalogs and, if asked, MinIO for one `describe`. Answers a function that gives a test
 * an empty cluster. Each of its servers and workers has a home of its own, and the `variables`.
 */
export function useClusters({ lake = 'folder' } = {}) {
  let [temporal, catalog, minio] = [];
  let clusters = 0;
  beforeAll(async () => {
    [temporal, catalog, minio] = await Promise.all([
      startTemporal(),
      startPostgres({ settings: { max_connections: '300' } }),
      lake === 's3' ? startMinio() : null,
    ]);
  });
  afterAll(() => Promise.all([temporal, catalog, minio].map((service) => service?.close())));

  return async (variables = {}) => {
    // A test that failed may have left them stopped.
    await Promise.all([temporal.start(), catalog.start()]);
    const storage = minio
      ? {
          CHAINMIRROR_LAKE: `s3://${BUCKET}/cluster-${++clusters}`,
          AWS_ENDPOINT_URL: minio.access.endpoint,
          AWS_ACCESS_KEY_ID: minio.access.accessKeyId,
          AWS_SECRET_ACCESS_KEY: minio.access.secretAccessKey,
        }
      : { CHAINMIRROR_LAKE: join(workspace().folder, 'shared') };
    const env = {
      CHAINMIRROR_CATALOG: await catalog.createDatabase(),
      CHAINMIRROR_TEMPORAL: temporal.address,
      CHAINMIRROR_KEY: 'the key of a cluster that lasts for one test',
      ...storage,
      ...variables,
    };
    const machine = (own = {}) => workspace({ ...env, ...own });
    return {
      ...{ env, temporal, catalog, minio, machine },
      startWorker: (name, ...flags) => startWorker(machine(), name, ...flags),
      async startServer(settings, space = machine()) {
        return { space, ...(await startServer(space, settings)) };
      },
    };
  };
}

/**
 * Declares one set of tests for both modes. `body` is given a function that makes a workspace part of a new cluster with
 * one worker, or in the embedded mode does nothing. The worker gets the workspace's chains, and none of its secrets.
 */
export function inBothModes(things, title, body) {
  needs(things).describe(title, () => body(async () => undefined));
  needs({ ...things, ...withCluster }).describe(`${title}, in a cluster`, () => {
    const newCluster = useClusters();
    body(async (space) => {
      const chains = Object.entries(space.env).filter(([name]) => name.startsWith('CHAINMIRROR_RPC_'));
      const cluster = await newCluster(Object.fromEntries(chains));
      Object.assign(space.env, cluster.env);
      await cluster.startWorker('only');
    });
  });
}
