import { rmSync } from 'node:fs';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { serveHandler } from '../stages/rig.ts';
import { useClusters, withCluster } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { query } from '../support/postgres.ts';
import { workspace } from '../support/program.ts';
import { sinksOf, twoSinks } from '../support/served.ts';
import { commandsIn, startServer } from '../support/server.ts';
import { needs } from '../support/skip.ts';

/** Starts a move, and kills it while it copies the catalog. */
async function cutOffMove(space, folder) {
  const catalog = space.env.CHAINMIRROR_CATALOG;
  const locker = new pg.Client(catalog);
  await locker.connect();
  onTestFinished(() => locker.end());
  await locker.query('BEGIN; LOCK chainmirror_catalog.versions IN EXCLUSIVE MODE');
  const moving = space.start('move-to-cluster', folder);
  await eventually(moving, async () =>
    expect(await query(catalog, 'SELECT FROM pg_locks WHERE NOT granted')).toHaveLength(1),
  );
  await moving.stop('SIGKILL');
  await locker.query('ROLLBACK');
}

needs(withCluster).describe('an embedded home', () => {
  const newCluster = useClusters();

  test('moves into a cluster, also after an interruption, and goes on there as it was', async () => {
    const chain = new ModelChain(8453, 1).mine(120);
    const variables = { CHAINMIRROR_RPC_BASE: await serveChain(chain) };
    const cluster = await newCluster(variables);
    const url = await cluster.catalog.createDatabase();
    const sinks = sinksOf(chain, url);
    const handler = await serveHandler((rows) => rows);
    const definition = twoSinks('pipe');
    definition.transforms.asked = { type: 'handler', from: 'each', primary_key: 'id', url: handler.url };
    definition.sinks.every.from = 'asked';

    const old = workspace(variables);
    const embedded = await startServer(old);
    await embedded.ok('secret', 'create', '--name', 'DB', '--value', url);
    await embedded.apply(definition, '--force');
    await embedded.acknowledges('pipe', chain.head);
    const sqlite = { out: { type: 'sqlite', from: 'transfers', path: 'out.db', table: 'out' } };
    await embedded.apply({ ...twoSinks('local'), status: 'PAUSED', transforms: {}, sinks: sqlite }, '--force');
    await embedded.ok('pipeline', 'snapshots', 'create', 'pipe');
    const snapshots = await embedded.get('pipelines', 'pipe', 'snapshots');
    const machine = cluster.machine();
    const there = commandsIn(machine);
    expect(await there.refused('move-to-cluster', old.home)).toMatch(/home folder is in use/);
    const release = await sinks.hang(embedded.running, ['pipe']);
    await embedded.running.stop('SIGKILL');
    await release();
    const epochs = () => query(url, 'SELECT sink, epoch FROM chainmirror.positions ORDER BY sink');
    const before = await epochs();

    const bucket = {
      CHAINMIRROR_LAKE: 's3://bucket/lake',
      AWS_ENDPOINT_URL: 'http://s3.invalid',
      AWS_ACCESS_KEY_ID: 'id',
      AWS_SECRET_ACCESS_KEY: 'key',
    };
    const unshared = await commandsIn(cluster.machine(bucket)).refused('move-to-cluster', old.home);
    expect(unshared).toMatch(/local cannot run in this cluster.*SQLite/);

    const here = commandsIn(old);
    await cutOffMove(machine, old.home);
    expect(await here.refused('run', old.write(definition))).toMatch(/handed over to the cluster.*\n.*move-to-cluster/);
    expect(await there.json('secret', 'list')).toEqual([]);
    const moved = { outcome: 'moved', pipelines: ['local', 'pipe'], secrets: 1, snapshots: snapshots.length };
    expect(await there.json('move-to-cluster', old.home)).toEqual(moved);
    expect(await there.json('move-to-cluster', old.home)).toEqual({ ...moved, outcome: 'moved already' });
    expect(await here.refused('server', 'start', '--foreground', '--port', '0')).toMatch(/handed over/);
    const elsewhere = commandsIn((await newCluster()).machine());
    expect(await elsewhere.refused('move-to-cluster', old.home)).toMatch(/handed over/);
    rmSync(old.home, { recursive: true });

    // Undoing it takes the old outbox and keyed state.
    chain.reorg(40, 45);
    const [server] = await Promise.all([cluster.startServer(), cluster.startWorker('only')]);
    await server.until(() => sinks.expectChain('pipe'));
    await server.acknowledges('pipe', chain.head);
    expect(await epochs()).toEqual(before);
    expect(await server.get('pipelines', 'pipe', 'snapshots')).toEqual(expect.arrayContaining(snapshots));
    // This home has no server, and finds the cluster's.
    expect(await there.json('pipeline', 'list')).toMatchObject([
      { name: 'local', status: 'PAUSED' },
      { name: 'pipe', status: 'ACTIVE' },
    ]);

    const asked = handler.requests.length;
    await query(url, 'DROP TABLE pipe_every');
    await there.ok('pipeline', 'restart', 'pipe', '--from-snapshot', 'last');
    await server.until(() => sinks.expectChain('pipe'));
    expect(handler.requests).toHaveLength(asked);
  });

  test('is left as it is if the cluster is in use, or a key is missing', async () => {
    const cluster = await newCluster();
    const old = workspace({ CHAINMIRROR_KEY: 'the old key' });
    const [here, there] = [commandsIn(old), commandsIn(cluster.machine())];
    const knowing = commandsIn(cluster.machine({ CHAINMIRROR_OLD_KEY: 'the old key' }));
    const create = ['secret', 'create', '--name', 'DB', '--value', 'postgres://me:secret@db.invalid/x'];
    expect(await there.refused('move-to-cluster', old.home)).toMatch(/has no catalog/);
    await here.ok(...create);
    expect(await there.refused('move-to-cluster', old.home)).toMatch(/another key.*\n.*CHAINMIRROR_OLD_KEY/);
    const server = await cluster.startServer({});
    await server.get('pipelines');
    expect(await knowing.refused('move-to-cluster', old.home)).toMatch(/a server is running/);
    await there.ok(...create);
    expect(await knowing.refused('move-to-cluster', old.home)).toMatch(/secrets or chains of its own/);
    expect(await here.json('secret', 'list')).toMatchObject([{ name: 'DB' }]);

    expect(await there.refused('backup', 'saved')).toMatch(/pg_dump/);
    expect(await there.refused('restore', 'saved')).toMatch(/pg_restore.*move-to-cluster/s);
  });
});
