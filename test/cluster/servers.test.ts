import { expect, onTestFinished, test } from 'vitest';
import { withCluster } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { sinksOf, twoSinks } from '../support/served.ts';
import { startWebhook } from '../support/server.ts';
import { needs } from '../support/skip.ts';
import { LONG, useClusterScenes } from './rig.ts';

const roleOf = async (server) => (await server.get('server')).cluster.role;
const becomes = (server, role) => server.until(async () => expect(await roleOf(server)).toBe(role));

needs(withCluster).describe('two servers', () => {
  const newScene = useClusterScenes();

  test(
    'one leads, the other passes calls on and takes over; pipelines go on, and each alert is sent once',
    LONG,
    async () => {
      const [{ chain, sinks, ...cluster }, webhook] = await Promise.all([newScene('servers'), startWebhook()]);
      const [one, other, worker] = await Promise.all([
        cluster.startServer(),
        cluster.startServer({ alert_after: '1s' }),
        cluster.startWorker('only'),
      ]);
      const [first, second] = await one.until(async () => {
        const roles = await Promise.all([one, other].map(roleOf));
        expect(roles.toSorted()).toEqual(['leader', 'standby']);
        return roles[0] === 'leader' ? [one, other] : [other, one];
      });
      const mirrors = () => eventually(worker.running, () => sinks.expectChain('both'));
      const told = [];
      async function alerted(subject) {
        told.push({ text: expect.stringContaining(subject) });
        await eventually(worker.running, () => expect(webhook.posts).toEqual(told));
      }

      await second.ok('alerts', 'add', webhook.url);
      await second.apply(twoSinks('both'), '--wait');
      await mirrors();
      expect(await second.refused('pipeline', 'pause', 'bot')).toContain('Did you mean both?');
      expect((await second.request('/api/v1/pipelines/bot')).status).toBe(404);
      expect(await (await second.request('/metrics')).text()).toContain('pipeline="both"');
      expect(await second.ok('server', 'status')).toContain('stands by');
      await second.apply({ ...twoSinks('huge'), resource_size: 'mem.xxl' });
      await alerted('huge is failing');
      await second.until(async () => expect(await second.get('alerts')).toMatchObject([{ delivery: 'sent' }]));

      // The first stands still for longer than its lease, and comes back believing that a snapshot is due.
      await first.set({ snapshot_every: '2s' });
      process.kill(first.running.pid, 'SIGSTOP');
      onTestFinished(() => first.running.stop('SIGKILL'));
      chain.reorg(6);
      await mirrors();
      await becomes(second, 'leader');
      await second.set({ snapshot_every: '1d' });
      await second.ok('pipeline', 'stop', 'huge');
      const snapshots = await second.get('pipelines/both/snapshots');
      process.kill(first.running.pid, 'SIGCONT');
      await first.until(() => expect(first.running.stderr).toContain('no longer leads'));
      await becomes(first, 'standby');
      expect(await first.get('pipelines/both/snapshots')).toEqual(snapshots);

      // A request that was in flight when its server died is carried out by the next.
      await first.reaches('both', 'ACTIVE', 'RUNNING');
      expect(worker.running.stderr.match(/Took pipeline both/g)).toHaveLength(1);
      await sinks.hang(worker.running, ['both']).then(async (release) => {
        expect((await first.request('/api/v1/pipelines/both/pause', { method: 'PUT', body: {} })).status).toBe(200);
        await second.running.stop('SIGKILL');
        await release();
      });
      await first.reaches('both', 'PAUSED', 'TERMINATED');
      expect(await first.view('huge')).toMatchObject({ status: 'INACTIVE' });
      await first.ok('pipeline', 'start', 'both', '--wait');

      await first.ok('server', 'stop');
      chain.reorg(12);
      await mirrors();
      expect(webhook.posts.filter(({ text }) => text.includes('huge'))).toEqual(told);

      // A secret that has changed while no server ran reaches the pipeline with the next one.
      const elsewhere = await cluster.newDatabase();
      const third = await cluster.startServer({}, { CHAINMIRROR_SECRET_DB: elsewhere });
      await third.until(() => sinksOf(chain, elsewhere).expectChain('both'));
    },
  );
});
