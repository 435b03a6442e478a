import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withAnvil } from '../support/anvil.ts';
import { inBothModes } from '../support/cluster.ts';
import { startMailpit, withMailpit } from '../support/mailpit.ts';
import { realPostgres } from '../support/postgres.ts';
import { logsPipeline, useScenes } from '../support/scene.ts';
import { hangWrites, startServer, startWebhook } from '../support/server.ts';
import { needs, referenceDir } from '../support/skip.ts';

/** The files that Goldsky's page on operating pipelines shows, in its order. */
function filesOfThePage() {
  const page = readFileSync(join(referenceDir, 'spec', 'operating-pipelines.txt'), 'utf8');
  return [...page.matchAll(/^[\w-]+\.yaml\n(name: .*?\n)\n/gms)].map(([, text]) => text);
}

inBothModes({ ...withAnvil, ...realPostgres }, 'operating pipelines', (enter) => {
  const newPlainScene = useScenes();

  async function newScene() {
    const scene = await newPlainScene();
    await enter(scene.space);
    return scene;
  }

  /** A scene with a server, whose pipeline `logs` has reached the head. */
  async function live(settings) {
    const scene = await newScene();
    const [server] = await Promise.all([startServer(scene.space, settings), scene.chain.mine(20)]);
    const caughtUp = async () => {
      await scene.matchesChain(server.running);
      await server.acknowledges('logs', await scene.chain.height());
    };
    await server.apply(logsPipeline(), '--wait');
    await caughtUp();
    const reasons = async () => (await server.get('pipelines/logs/snapshots')).map(({ reason }) => reason);
    return { ...scene, server, caughtUp, reasons };
  }

  needs({ CHAINMIRROR_REFERENCE_DIR: referenceDir }).test("Goldsky's own files, unchanged", async () => {
    const [good, bad, again, inactive, active, described] = filesOfThePage();
    const [name, badName] = ['base-logs-pipeline', 'bad-base-logs-pipeline'];
    const { chain, space, database, matchesChain } = await newScene();
    const [server] = await Promise.all([startServer(space), chain.mine(20)]);
    const { ok, apply, refused, reaches } = server;
    const { port, pathname } = new URL(database.url);
    const secret = (user, password) =>
      JSON.stringify({
        type: 'jdbc',
        protocol: 'postgresql',
        host: '127.0.0.1',
        port: Number(port),
        databaseName: pathname.slice(1),
        user,
        password,
      });
    await ok('secret', 'create', '--name', 'GOLDSKY_SECRET', '--value', secret('postgres', 'postgres'));
    expect(await apply(good)).toContain(`pipeline monitor ${name}`);
    await reaches(name, 'ACTIVE', 'RUNNING');
    await matchesChain(server.running, 'base_logs');
    expect(await ok('pipeline', 'list')).toMatch(/base-logs-pipeline\W+1\W+ACTIVE\W+RUNNING\W+s\b/);
    expect(await ok('pipeline', 'monitor', name, '--max-refreshes', 1)).toMatch(
      /Timestamp +Status +Total records received +Total records written .*Errors\n.* RUNNING .*\[\]/,
    );
    expect(await apply(again)).toContain('unchanged');

    expect(await refused('pipeline', 'apply', space.write(bad))).toContain('no secret named BAD_SECRET');
    await database.query("CREATE ROLE guesser LOGIN PASSWORD 'right'");
    await ok('secret', 'create', '--name', 'BAD_SECRET', '--value', secret('guesser', 'wrong'));
    await apply(bad);
    await reaches(badName, 'INACTIVE', 'TERMINATED');
    expect(await ok('pipeline', 'monitor', badName)).toMatch(/TERMINATED.*password/);

    await apply(inactive);
    await reaches(name, 'INACTIVE', 'TERMINATED');
    await chain.mine(3);
    await apply(active);
    await matchesChain(server.running, 'base_logs');
    expect(await apply(described)).toContain('restarted');
    await chain.mine(3);
    await matchesChain(server.running, 'base_logs');
    expect(await server.view(name)).toMatchObject({ version: 1, description: 'a new description for my pipeline' });

    await ok('pipeline', 'delete', name);
    expect((await server.get('pipelines')).map((one) => one.name)).toEqual([badName]);
    await matchesChain(server.running, 'base_logs');
  });

  test('pause takes a snapshot and stop takes none; neither repeats or loses a row', async () => {
    const { chain, server, caughtUp, reasons, logsIn } = await live();
    for (const [halt, status] of [
      ['pause', 'PAUSED'],
      ['stop', 'INACTIVE'],
    ]) {
      await server.ok('pipeline', halt, 'logs');
      expect(await server.view('logs')).toMatchObject({ status, execution_status: 'TERMINATED' });
      expect(await reasons()).toEqual(['pause']);
      const before = await logsIn('logs');
      await chain.mine(5);
      expect(await logsIn('logs')).toEqual(before);
      await server.ok('pipeline', 'start', 'logs');
      await caughtUp();
      const added = (await chain.logs()).length - before.length;
      await server.until(async () => expect((await server.view('logs')).records_written).toBe(added));
    }
    await server.apply({ name: 'logs', status: 'PAUSED' });
    expect(await reasons()).toEqual(['pause', 'pause']);
    await server.ok('pipeline', 'restart', 'logs', '--wait');
    await server.set({ snapshot_every: '1s' });
    await server.until(async () => expect(await reasons()).toContain('interval'));
  });

  test('going back to a snapshot sends what follows it again, also after a reorg', async () => {
    const { chain, database, server, caughtUp } = await live();
    const { id, blocks } = await server.json('pipeline', 'snapshots', 'create', 'logs');
    expect(blocks).toEqual([{ sink: 'database', chain: 'base', block: 21 }]);
    await chain.mine(10);
    await caughtUp();
    const spoil = (after) => database.query("UPDATE logs SET data = 'spoilt' WHERE block_number > $1", [after]);

    await spoil(21);
    await server.apply({ name: 'logs', restart: true, use_latest_snapshot: true, save_progress: false });
    await caughtUp();
    await server.ok('pipeline', 'stop', 'logs');
    await spoil(21);
    await chain.reorg(14, 15);
    await server.ok('pipeline', 'start', 'logs', '--from-snapshot', id);
    await caughtUp();
    await spoil(0);
    await server.ok('pipeline', 'restart', 'logs', '--from-snapshot', 'none');
    await caughtUp();
    expect(await server.refused('pipeline', 'restart', 'logs', '--from-snapshot', 99)).toContain('no snapshot 99');
  });

  test('an unhealthy pipeline pauses with no snapshot, and can go back to the last one', async () => {
    const { chain, postgres, server, caughtUp, reasons } = await live();
    await server.ok('pipeline', 'snapshots', 'create', 'logs');
    const atSnapshot = (await chain.logs()).length;
    await chain.mine(5);
    await caughtUp();
    await postgres.stop();
    await chain.mine(2);
    await server.reaches('logs', 'ACTIVE', 'FAILING');
    expect(await server.refused('pipeline', 'snapshots', 'create', 'logs')).toContain('not healthy');
    expect(await server.ok('pipeline', 'pause', 'logs')).toContain('no snapshot is taken');
    await server.reaches('logs', 'PAUSED', 'TERMINATED');
    expect(await reasons()).toEqual(['request']);
    await postgres.start();
    expect(await server.ok('pipeline', 'start', 'logs', '--from-snapshot', 'last')).toContain('base block 21');
    await caughtUp();
    const since = (await chain.logs()).length - atSnapshot;
    await server.until(async () => expect((await server.view('logs')).records_written).toBeGreaterThanOrEqual(since));
  });

  needs(withMailpit).test('an outage is FAILING, a long one ends it, and each alert is sent once', async () => {
    const [mailpit, webhook] = await Promise.all([startMailpit(), startWebhook()]);
    const scene = await live({ alert_after: '1s', restart_after: '2s', smtp_url: mailpit.url });
    const { chain, postgres, space, server, caughtUp, reasons } = scene;
    for (const address of ['ops@example.com', webhook.url]) await server.ok('alerts', 'add', address);
    const told = [];
    async function alerted(subject, by = server) {
      told.push(subject);
      const each = told.map((text) => expect.stringContaining(text));
      await by.until(async () => {
        expect((await mailpit.mails()).map((mail) => mail.subject)).toEqual(each);
        expect(webhook.posts).toEqual(each.map((text) => ({ text })));
      });
    }
    await server.ok('alerts', 'test');
    await alerted('trial');

    await postgres.stop();
    await chain.mine(2);
    await alerted('is failing');
    expect(await server.view('logs')).toMatchObject({ status: 'ACTIVE', execution_status: 'FAILING' });
    await postgres.start();
    await alerted('has recovered');
    await caughtUp();

    await postgres.stop();
    await chain.mine(2);
    await alerted('is failing');
    await server.set({ retry_for: '2s' });
    await alerted('terminated');
    await server.reaches('logs', 'INACTIVE', 'TERMINATED');
    expect(await reasons()).toEqual(['termination']);
    expect((await mailpit.mails()).at(-1)).toMatchObject({
      to: 'ops@example.com',
      text: expect.stringMatching(/Sink database.*chainmirror pipeline start logs/s),
    });

    await server.ok('server', 'stop');
    await postgres.start();
    const next = await startServer(space);
    await next.ok('pipeline', 'start', 'logs');
    await alerted('has recovered', next);
    await scene.matchesChain(next.running);
  });

  test('a wrong password, or a row policy, ends it at once with an alert; a mended secret reaches it', async () => {
    const [{ chain, space, database, matchesChain }, webhook] = await Promise.all([newScene(), startWebhook()]);
    delete space.env.CHAINMIRROR_SECRET_DATABASE;
    const [server] = await Promise.all([startServer(space), chain.mine(5)]);
    await database.query(`CREATE ROLE writer LOGIN PASSWORD 'right'; GRANT ALL ON SCHEMA public TO writer;
      GRANT ALL ON DATABASE ${new URL(database.url).pathname.slice(1)} TO writer`);
    const urlWith = (password) => Object.assign(new URL(database.url), { username: 'writer', password }).href;
    await server.ok('alerts', 'add', webhook.url);
    await server.ok('secret', 'create', 'DATABASE', '--value', urlWith('wrong'));
    expect(await server.refused('pipeline', 'apply', space.write(logsPipeline()), '--wait')).toMatch(
      /INACTIVE and TERMINATED.*password/,
    );
    await server.until(() => expect(webhook.posts).toEqual([{ text: expect.stringMatching(/terminated.*password/s) }]));
    await server.ok('secret', 'update', 'DATABASE', '--value', urlWith('right'));
    await server.ok('pipeline', 'start', 'logs', '--wait');
    await matchesChain(server.running);

    await database.query('ALTER TABLE logs ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY');
    await chain.mine(2);
    await server.reaches('logs', 'INACTIVE', 'TERMINATED');
    await server.until(() => expect(webhook.posts.at(-1).text).toMatch(/terminated.*(policy|row.level)/s));
  });

  test('a failed write is retried for its own sink, while another goes on', async () => {
    const { chain, postgres, space, server, caughtUp } = await live();
    const pipeline = logsPipeline();
    pipeline.sinks.file = { type: 'sqlite', from: 'logs', path: 'out.db' };
    await server.apply(pipeline, '--wait');
    await caughtUp();
    await postgres.stop();
    await chain.mine(2);
    await server.reaches('logs', 'ACTIVE', 'FAILING');
    const { length } = await chain.logs();
    await server.until(() => expect(space.sqlite('SELECT id FROM file')).toHaveLength(length));
    await postgres.start();
    await caughtUp();
    await server.reaches('logs', 'ACTIVE', 'RUNNING');
  });

  test('a chain that stands still is FAILING until it moves', async () => {
    const { chain, server, caughtUp } = await live();
    await server.set({ stall_after: '2s' });
    await server.reaches('logs', 'ACTIVE', 'FAILING');
    expect((await server.view('logs')).errors[0].message).toContain('no new block');
    await chain.mine(1);
    await server.reaches('logs', 'ACTIVE', 'RUNNING');
    await caughtUp();
  });

  test('a request in flight refuses others, can be watched and cancelled; a hung sink holds up no delete', async () => {
    const scene = await live();
    const { space, server, caughtUp, reasons } = scene;
    const release = await hangWrites(server, scene, 'logs');
    const pausing = space.start('pipeline', 'pause', 'logs');
    await server.until(async () => expect((await server.view('logs')).request).toMatchObject({ kind: 'pause' }));
    const [refusal, watched] = await Promise.all([
      server.refused('pipeline', 'delete', 'logs'),
      server.ok('pipeline', 'monitor', 'logs', '--update-request', '--max-refreshes', 1),
    ]);
    await server.ok('pipeline', 'cancel-update', 'logs');
    expect(refusal).toMatch(/in flight.*pipeline monitor logs --update-request.*pipeline cancel-update logs/s);
    expect(watched).toMatch(/pause: .* \d+%/);
    expect(await pausing.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('cancelled') });
    await release();
    await server.reaches('logs', 'ACTIVE', 'RUNNING');
    await caughtUp();
    expect(await reasons()).toEqual([]);
    expect(await server.refused('pipeline', 'cancel-update', 'logs')).toContain('no request in flight');

    const rows = await scene.logsIn('logs');
    const releaseAgain = await hangWrites(server, scene, 'logs');
    await server.ok('pipeline', 'delete', 'logs');
    await releaseAgain();
    expect(await server.get('pipelines')).toEqual([]);
    expect(await scene.logsIn('logs')).toEqual(expect.arrayContaining(rows));
  });
});
