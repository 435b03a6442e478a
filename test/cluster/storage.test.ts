// The built program with its catalog in Postgres and its files in MinIO. Each command has a new, empty home.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { DeleteObjectCommand, ListObjectsV2Command, PutObjectCommand } from '@aws-sdk/client-s3';
import { afterAll, beforeAll, expect } from 'vitest';
import { filesIn } from '../lake/mirrored.ts';
import { serveHandler } from '../stages/rig.ts';
import { eventually } from '../support/eventually.ts';
import { BUCKET as Bucket, MINIO_KEYS, startMinio, withMinio } from '../support/minio.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { query, realPostgres, startPostgres } from '../support/postgres.ts';
import { workspace } from '../support/program.ts';
import { commandsIn, startServer } from '../support/server.ts';
import { needs } from '../support/skip.ts';
import { startTcpProxy } from '../support/tcp-proxy.ts';

needs({ ...realPostgres, ...withMinio }).describe("a cluster's files in S3", () => {
  const { test } = needs({});
  let [postgres, minio] = [];
  beforeAll(async () => {
    [postgres, minio] = await Promise.all([startPostgres(), startMinio()]);
  });
  afterAll(() => Promise.all([postgres.close(), minio.close()]));

  async function cluster(prefix) {
    const chain = new ModelChain(7, prefix).mine(60);
    const proxy = await startTcpProxy(minio.port);
    const [catalog, database] = [await postgres.createDatabase(), await postgres.createDatabase()];
    const env = {
      ...{
        CHAINMIRROR_CATALOG: catalog,
        CHAINMIRROR_LAKE: `s3://${Bucket}/${prefix}`,
        CHAINMIRROR_SECRET_DB: database,
      },
      ...{
        CHAINMIRROR_TEMPORAL: `127.0.0.1:${proxy.port}`,
        CHAINMIRROR_KEY: 'the key of a cluster that lasts for one test',
      },
      ...{ AWS_ACCESS_KEY_ID: MINIO_KEYS.accessKeyId, AWS_SECRET_ACCESS_KEY: MINIO_KEYS.secretAccessKey },
      ...{ AWS_ENDPOINT_URL: `http://127.0.0.1:${proxy.port}`, CHAINMIRROR_RPC_MODEL: await serveChain(chain) },
    };
    const machine = (own = {}) => workspace({ ...env, ...own });
    const fileOf = (more = {}, transforms = undefined) => ({
      name: 'moving',
      sources: { transfers: { type: 'dataset', dataset_name: 'model.erc20_transfers', start_at: 'earliest', ...more } },
      ...(transforms && { transforms }),
      sinks: {
        out: {
          type: 'postgres',
          from: transforms ? 'tagged' : 'transfers',
          secret_name: 'DB',
          schema: 'public',
          table: 'out',
        },
      },
    });
    return {
      ...{ chain, proxy, catalog, machine, fileOf },
      anywhere: () => commandsIn(machine()),
      run: (file, space = machine()) => space.start('run', space.write(file)),
      rows: (columns = 'id') => query(database, `SELECT ${columns} FROM out ORDER BY id COLLATE "C"`),
      wanted: () =>
        chain
          .transfers()
          .map(({ id }) => id)
          .sort()
          .map((id) => ({ id })),
      async keys(folder) {
        const { Contents = [] } = await minio.client.send(
          new ListObjectsV2Command({ Bucket, Prefix: `${prefix}/${folder}` }),
        );
        return Contents.map(({ Key }) => Key);
      },
    };
  }

  const succeeds = async ({ ended }) =>
    expect(await ended).toEqual({ code: 0, stdout: '', stderr: expect.any(String) });

  test('a machine with nothing retracts what another sent, keeps its answers, and can query, audit and repair', async () => {
    const { chain, anywhere, fileOf, run, rows, wanted, keys, machine } = await cluster('moves');
    let tags = 0;
    const handler = await serveHandler((asked) => asked.map(({ id }) => ({ id, tag: `t${++tags}` })));
    const transforms = {
      slim: { type: 'sql', sql: 'SELECT id FROM transfers' },
      tagged: { type: 'handler', from: 'slim', url: handler.url, schema_override: { tag: 'STRING' } },
    };
    const file = () => fileOf({ end_block: chain.head }, transforms);
    await succeeds(run(file()));
    const before = await rows('id, tag');
    for (const folder of ['lake/', 'pipelines/moving/outbox/', 'pipelines/moving/answers/'])
      expect(await keys(folder)).not.toEqual([]);

    chain.reorg(10, 12);
    await succeeds(run(file()));
    expect(await rows()).toEqual(wanted());
    const kept = before.filter(({ id }) => wanted().some((row) => row.id === id));
    expect(kept.length).toBeLessThan(before.length);
    expect(await rows('id, tag')).toEqual(expect.arrayContaining(kept));

    const asked = handler.requests.length;
    await anywhere().ok('pipeline', 'audit', 'moving');
    expect(handler.requests).toHaveLength(asked);
    const listing = 'SELECT id FROM model.erc20_transfers ORDER BY id';
    expect(await anywhere().json('sql', listing)).toEqual(wanted());
    const small = commandsIn(machine({ CHAINMIRROR_CACHE_SIZE: '1kB' }));
    expect(await small.refused('sql', listing)).toContain('this machine keeps at most 1 kB');
    const reader = machine();
    const last = await commandsIn(reader).json('sql', `SELECT hash FROM model.blocks WHERE number = ${chain.head}`);
    expect(last).toEqual([{ hash: chain.blocks.at(-1).hash }]);
    expect(filesIn(reader.home)).toHaveLength(1);
    const previewing = machine();
    expect(await commandsIn(previewing).ok('pipeline', 'preview', previewing.write(file()))).toContain('tagged');

    // The machine that finds the damage has sound copies of its own.
    const checker = commandsIn(machine());
    expect(await checker.json('dataset', 'check', 'model')).toMatchObject({ status: 'clean' });
    const [[damaged], [deleted]] = [await keys('lake/model-7/logs/0/0-'), await keys('lake/model-7/blocks/')];
    await minio.client.send(new PutObjectCommand({ Bucket, Key: damaged, Body: 'PAR1' }));
    await minio.client.send(new DeleteObjectCommand({ Bucket, Key: deleted }));
    expect(await checker.json('dataset', 'check', 'model', '--repair')).toMatchObject({
      status: 'repaired',
      faults_repaired: 2,
    });
    expect(await anywhere().json('sql', listing)).toEqual(wanted());
  });

  test('one machine joins and evicts what others have fetched, and removes no file at its first look', async () => {
    const { chain, catalog, anywhere, fileOf, run, wanted, keys } = await cluster('tidies');
    for (const end_block of [9, chain.head]) await succeeds(run(fileOf({ end_block })));
    const [ids, before] = [wanted(), await keys('lake/')];
    const listed = () => anywhere().json('sql', 'SELECT id FROM model.erc20_transfers ORDER BY id');
    const checked = () => query(catalog, `SELECT file FROM chainmirror_catalog.segments WHERE level = 'checked'`);
    expect((await checked()).length).toBeGreaterThan(1);

    chain.mine(1200);
    await anywhere().ok('dataset', 'check', 'model');
    const joined = (await checked()).map(({ file }) => `tidies/lake/${file}`);
    expect(joined).toHaveLength(1);
    expect(await keys('lake/')).toEqual(expect.arrayContaining([...before, ...joined]));
    expect(await listed()).toEqual(ids);

    await anywhere().ok('settings', 'set', 'lake_size_max', '1kB');
    await query(catalog, 'UPDATE chainmirror_catalog.segments SET read_at = 0');
    await anywhere().ok('dataset', 'check', 'model');
    expect(await listed()).toEqual([]);
  });

  test('a sink on a path of one machine is refused at its place in the file', async () => {
    const { fileOf, machine } = await cluster('local');
    const space = machine();
    const server = await startServer(space);
    const sinks = { table: { type: 'sqlite', from: 'transfers', path: 'out.db' } };
    const said = await server.refused('pipeline', 'apply', space.write({ ...fileOf(), sinks }));
    expect(said).toMatch(/pipeline\.yaml:\d+:\d+: sinks\.table\.path: In a cluster a pipeline moves/);
    expect(await server.get('pipelines')).toEqual([]);
  });

  test('an outage is waited out and loses nothing; wrong keys, a wrong bucket and a wrong prefix are told', async () => {
    const { chain, proxy, catalog, anywhere, fileOf, run, rows, wanted, machine } = await cluster('outage');
    const space = machine();
    const running = run(fileOf(), space);
    await eventually(running, async () => expect(await rows()).toEqual(wanted()));
    proxy.down();
    chain.reorg(3, 8);
    await eventually(running, () => expect(running.stderr).toContain("The cluster's storage: Cannot"));
    expect(await anywhere().refused('sql', 'SELECT * FROM model.logs')).toContain('did not answer');
    await proxy.up();
    await eventually(running, async () => expect(await rows()).toEqual(wanted()));
    expect((await running.stop()).stderr).not.toContain('streaming request');
    expect(existsSync(join(space.home, 'lake'))).toBe(false);

    const refusal = (own) => commandsIn(machine(own)).refused('sql', 'SELECT * FROM model.logs');
    expect(await refusal({ CHAINMIRROR_LAKE: `s3://${Bucket}/elsewhere` })).toContain("not the cluster's storage");
    expect(await refusal({ CHAINMIRROR_LAKE: 's3://absent/outage' })).toContain('NoSuchBucket');
    chain.mine(5);
    const { code, stderr } = await run(fileOf(), machine({ AWS_SECRET_ACCESS_KEY: 'hunter2-hunter2' })).ended;
    expect([code, stderr]).toEqual([1, expect.stringMatching(/credentials were refused[\s\S]*AWS_SECRET_ACCESS_KEY/)]);
    expect(stderr).not.toContain('hunter2');
    expect(await commandsIn(machine({ AWS_ACCESS_KEY_ID: 'nobody' })).refused('worker')).toContain(
      'credentials were refused',
    );
    expect(await query(catalog, "SELECT id FROM chainmirror_catalog.segments WHERE absence = 'lost'")).toEqual([]);
  });
});
