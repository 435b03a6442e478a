import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { withAnvil } from '../support/anvil.ts';
import { realPostgres } from '../support/postgres.ts';
import { rpcProxy } from '../support/rpc-proxy.ts';
import { logsPipeline, useScenes } from '../support/scene.ts';
import { commandsIn, startServer } from '../support/server.ts';
import { needs } from '../support/skip.ts';

/** The logs pipeline, with SQL between its source and its sink. */
function through(sql) {
  const pipeline = { ...logsPipeline(), transforms: { shaped: { type: 'sql', sql, primary_key: 'id' } } };
  pipeline.sinks.database.from = 'shaped';
  return pipeline;
}

needs({ ...withAnvil, ...realPostgres }).describe('the commands of pipelines', () => {
  const newScene = useScenes();

  async function served() {
    const scene = await newScene();
    const [server] = await Promise.all([startServer(scene.space), scene.chain.mine(20)]);
    return { ...scene, server };
  }

  test('apply is idempotent and keeps versions, and what get and export print applies as it is', async () => {
    const { space, server } = await served();
    const { ok, apply, refused } = server;
    const first = { ...through('SELECT id, data FROM logs'), description: 'see https://me:hush@example.com/wiki' };
    expect(await apply(first, '--dry-run')).toMatch(/would create.*backfill of 22 blocks.*calls a month/s);
    expect(await server.get('pipelines')).toEqual([]);
    expect(await apply(first, '--wait')).toContain('Created pipeline logs, version 1');
    expect(await apply(first)).toContain('unchanged');

    const second = through("SELECT id, data FROM logs WHERE data <> 'ftp://a@b'");
    expect(await apply(second)).toMatch(/version 2.*present position.*--from-snapshot none/s);
    expect(await server.get('pipelines/logs/snapshots')).toMatchObject([{ reason: 'update', version: 1 }]);
    const [now, earlier, exported] = await Promise.all([
      ok('pipeline', 'get', 'logs'),
      ok('pipeline', 'get', 'logs', '--version', 1),
      ok('pipeline', 'export', '--all'),
    ]);
    expect(parse(earlier)).toMatchObject({ version: 1, transforms: first.transforms });
    expect(parseAllDocuments(exported).map((one) => one.toJS())).toEqual([parse(now)]);
    expect(now).not.toContain('hush');
    expect(await apply(now)).toContain('unchanged');
    expect(await refused('pipeline', 'get', 'logs', '--version', 7)).toContain('no applied version 7');
    expect(await refused('pipeline', 'apply', space.write({ name: 'lgos', status: 'PAUSED' }))).toContain(
      'no pipeline named lgos',
    );
    expect(await refused('pipeline', 'apply', space.write(through('SELECT id, nope FROM logs')))).toMatch(
      /pipeline\.yaml:\d+.*nope/s,
    );
  });

  test('a widened filter and a new sink backfill, and the other sinks repeat nothing', async () => {
    const { chain, database, server, logsIn, matchesChain } = await served();
    await server.apply(logsPipeline({ filter: 'log_index = 0' }));
    await server.acknowledges('logs', 21);
    expect(await logsIn('logs')).toEqual((await chain.logs()).filter(({ log_index }) => log_index === 0));
    const pipeline = logsPipeline();
    await server.apply(pipeline);
    await matchesChain(server.running);
    await server.acknowledges('logs', 21);

    await database.query("UPDATE logs SET data = 'marked'");
    pipeline.sinks.copy = { ...pipeline.sinks.database, table: 'copy' };
    expect(await server.apply(pipeline)).toContain('The sink copy is added');
    await matchesChain(server.running, 'copy');
    expect(await database.query('SELECT DISTINCT data FROM logs')).toEqual([{ data: 'marked' }]);
  });

  test('--start-at outlasts a later apply without it, and a start from nothing', async () => {
    const { chain, server, logsIn } = await served();
    const pipeline = logsPipeline({ start_at: 'earliest' });
    async function holdsFrom(block, table) {
      await chain.mine(1);
      await server.acknowledges('logs', await chain.height());
      const expected = (await chain.logs()).filter(({ block_number }) => block_number >= block);
      await server.until(async () => expect(await logsIn(table)).toEqual(expected));
    }
    await server.apply(pipeline, '--start-at', 15, '--status', 'inactive');
    expect(await server.apply(pipeline, '--status', 'active')).toContain('backfill of 7 blocks');
    await holdsFrom(15, 'logs');
    expect(await server.apply(pipeline)).toContain('unchanged');
    pipeline.sinks.copy = { ...pipeline.sinks.database, table: 'copy' };
    await server.apply(pipeline);
    await holdsFrom(15, 'copy');
    await server.ok('pipeline', 'restart', 'logs', '--from-snapshot', 'none');
    await holdsFrom(15, 'logs');
    await server.apply(pipeline, '--start-at', 5);
    await holdsFrom(5, 'logs');
    await server.apply(logsPipeline({ start_at: 3 }));
    await holdsFrom(3, 'logs');
    await server.apply(logsPipeline({ start_at: 3 }), '--start-at', 5, '--from-snapshot', 'none');
    await holdsFrom(5, 'logs');
    await server.apply(logsPipeline({ start_at: 1 }), '--start-at', 5);
    await holdsFrom(5, 'logs');
  });

  test('a pipeline that is deleted and applied again fills its table, but stops at rows orphaned meanwhile', async () => {
    const { chain, database, server, logsIn } = await served();
    async function fillsAndIsDeleted() {
      await server.acknowledges('logs', await chain.height());
      expect(await logsIn('logs')).toEqual(await chain.logs());
      await server.ok('pipeline', 'delete', 'logs');
    }
    await server.apply(logsPipeline());
    await fillsAndIsDeleted();
    await database.query('TRUNCATE logs');
    await server.apply(logsPipeline());
    await fillsAndIsDeleted();

    await chain.reorg(5);
    await server.apply(logsPipeline());
    await server.reaches('logs', 'INACTIVE', 'TERMINATED');
    const said = await server.ok('pipeline', 'logs', 'logs');
    expect(said).toMatch(
      /has replaced block \d+, and sink database holds rows up to it from the deleted pipeline logs/,
    );
    await database.query(`DELETE FROM logs WHERE block_number >= ${/rows from block (\d+) on/.exec(said)[1]}`);
    await server.ok('pipeline', 'start', 'logs', '--from-snapshot', 'none');
    await fillsAndIsDeleted();
  });

  test('--adopt goes on from a filled table, and refuses one that does not line up', async () => {
    const { chain, space, database, server, logsIn } = await served();
    const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'anvil_mine', params: [300, 60] });
    await fetch(chain.url, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
    await chain.mine(5);
    const upToHead = async (name) => ({ ...logsPipeline({ end_block: await chain.height() }), name });
    await server.ok('run', space.write(await upToHead('filler')));
    await database.query("UPDATE logs SET data = 'theirs'");
    const file = space.write(await upToHead('spoilt'));
    for (const command of [['run'], ['pipeline', 'apply']])
      expect(await server.refused(...command, file, '--adopt')).toMatch(/Cannot adopt sink database.*other values/s);
    expect(await server.get('pipelines')).toEqual([]);

    await server.ok('run', space.write(await upToHead('filler')), '--start-over');
    await database.query('DELETE FROM logs WHERE block_number < 5');
    const fromFive = async () => (await chain.logs()).filter(({ block_number }) => block_number >= 5);
    await chain.mine(3);
    await server.ok('run', space.write(await upToHead('once')), '--adopt');
    expect(await logsIn('logs')).toEqual(await fromFive());
    await chain.mine(3);
    expect(await server.apply(logsPipeline(), '--adopt')).toContain('starts at block 73');
    await server.acknowledges('logs', await chain.height());
    expect(await logsIn('logs')).toEqual(await fromFive());
  });

  test('a changed secret or endpoint reaches its pipeline, and neither is stored or shown', async () => {
    const { chain, postgres, space, database, matchesChain } = await newScene();
    const [KEY, PASSWORD] = ['k3y0f7h3pr0v1d3r', 'th3-pa55w0rd'];
    for (const name of ['CHAINMIRROR_SECRET_DATABASE', 'CHAINMIRROR_RPC_BASE']) delete space.env[name];
    const keyed = (url) => `${url.replace('//', `//user:${KEY}@`)}/v2/${KEY}`;
    const secret = (url) => Object.assign(new URL(url), { password: PASSWORD }).href;
    const [one, two] = [await rpcProxy(chain.url, { sockets: false }), await rpcProxy(chain.url, { sockets: false })];
    const alone = commandsIn(space);
    await chain.mine(5);
    expect(await alone.ok('chain', 'add', 'base', '--rpc', keyed(one.url))).toContain('8453');
    await alone.ok('secret', 'create', 'database', '--value', secret(await postgres.createDatabase()));
    await alone.ok('settings', 'set', 'smtp_url', `smtp://user:${PASSWORD}@127.0.0.1:1`);

    const server = await startServer(space);
    const { ok, refused } = server;
    await server.apply(logsPipeline(), '--wait');
    await server.acknowledges('logs', 6);
    expect(await refused('secret', 'delete', 'DATABASE')).toContain('in use by logs');
    expect(await refused('chain', 'remove', 'base')).toContain('in use by logs');
    expect(await refused('chain', 'add', 'ethereum', '--rpc', keyed(one.url))).toContain('8453');
    expect(await ok('secret', 'update', 'DATABASE', '--value', secret(database.url))).toContain('reaches logs');
    await chain.mine(1);
    await matchesChain(server.running);
    await ok('chain', 'update', 'base', '--rpc', keyed(two.url));
    await chain.mine(1);
    await matchesChain(server.running);
    const metrics = await (await server.request('/metrics')).text();
    expect(metrics).toContain(`chainmirror_rpc_calls_total{chain="base",endpoint="${two.url}"`);
    expect(metrics.match(/^nodejs_eventloop\w+/gm)).toEqual(['nodejs_eventloop_lag_seconds']);
    expect(metrics).toContain('chainmirror_pipeline_status{pipeline="logs",status="ACTIVE"');
    await Promise.all([
      ...['secret', 'chain', 'settings'].map((what) => ok(what, 'list')),
      ok('turbo', 'logs', 'logs'),
    ]);
    await ok('server', 'stop');

    const files = readdirSync(space.home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const stored = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1'));
    const all = [...stored, ...alone.printed, ...server.printed, server.running.stderr, metrics].join();
    for (const hidden of [KEY, PASSWORD]) expect(all.includes(hidden), hidden).toBe(false);
    expect(statSync(join(space.home, 'key')).mode & 0o777).toBe(0o600);
    expect(await alone.ok('secret', 'reveal', 'DATABASE')).toBe(`${secret(database.url)}\n`);
    expect(await alone.ok('secret', 'delete', 'DATABASE', '-f')).toContain('still name it: logs');
  });

  test("Goldsky's other commands and flags", async () => {
    const { chain, space, server } = await served();
    const { name, ...sections } = through('SELECT id, block_number FROM logs');
    const file = space.write({ name, ...sections });
    space.write(sections, 'sections.yaml');
    space.write({ name, status: 'PAUSED' }, 'partial.yaml');
    const run = (line) => server.ok(...line.split(' '));
    const prints = async ([line, pattern]) => expect(await run(line), line).toMatch(pattern);
    for (const step of [
      [
        'pipeline create logs --definition-path sections.yaml --resourceSize m --use-dedicated-ip --skip-transform-validation --description d --status ACTIVE --outputFormat json',
        /"resource_size": "m"/,
      ],
      ['pipeline update logs --resource-size l --save-progress true --use-latest-snapshot true', /m to l/],
      [`pipeline resize ${file} s`, /l to s/],
      [`turbo pause ${file}`, /turbo resume logs/],
      ['turbo resume logs', /Started/],
      ['turbo restart logs --clear-state', /starts over/],
      ['pipeline restart logs --from-snapshot last --disable-monitoring --wait', /goes back/],
    ])
      await prints(step);
    await server.acknowledges('logs', 21);
    await Promise.all(
      [
        [`pipeline apply ${file} --status Active --force --skip-validation`, /unchanged/],
        [`turbo apply -f ${file}`, /unchanged/],
        [`turbo validate -f ${file}`, /is valid/],
        ['pipeline validate --definition-path sections.yaml', /is valid/],
        ['pipeline validate partial.yaml', /is valid/],
        [`--color --experimental pipeline list --api-host ${server.url} --include-runtime-details`, /Lag/],
        ['pipeline list --output yaml --outputVerbosity usablewithapplycmd', /dataset_name: base.logs/],
        ['pipeline get logs --definition --pipelineConfigVersion v3', /^apiVersion: 3\nsources:/],
        ['pipeline get-definition logs', /^apiVersion: 3\nsources:/],
        ['pipeline info logs --version 1', /Sinks +database/],
        ['pipeline monitor logs --maxRefreshes 1 --version 1', /RUNNING/],
        ['pipeline snapshot list logs --version 1', /pause/],
        ['turbo state logs', /database\W+base\W+21/],
        ['turbo logs logs --tail 1 --since 600 --timestamps', /^\S+Z INFO .*\n$/],
        ['dataset list', /^ {2}raw_logs \(also logs\)$.* base, /ms],
        ['dataset list --output json', /"base.raw_logs"/],
        ['dataset get base.logs --version 1.0.0 --outputFormat json', /"block_hash"/],
      ].map(prints),
    );

    const following = space.start('turbo', 'logs', 'logs', '--follow');
    const inspecting = space.start('turbo', 'inspect', 'logs', '-p', '-n', 'logs,shaped', '-b', '10000');
    await chain.mine(1);
    const last = (await chain.logs()).at(-1);
    await server.until(() =>
      expect(inspecting.stdout.trim().split('\n').map(JSON.parse)).toEqual(
        expect.arrayContaining([
          { node: 'logs', row: last },
          { node: 'shaped', row: { id: last.id, block_number: 22 } },
        ]),
      ),
    );
    expect(await server.refused('pipeline', 'inspect', 'logs', '-n', 'shapd')).toContain('shaped');
    expect(await server.refused('pipeline', 'create', 'LOGS', '--definition-path', file)).toContain('exists already');
    await run('pipeline stop logs');
    await server.until(() => expect(following.stdout).toContain('INACTIVE, TERMINATED'));
    await prints(['turbo delete logs --force', /Deleted/]);
  });
});
