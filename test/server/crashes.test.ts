import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { query, realPostgres } from '../support/postgres.ts';
import { isGone, twoSinks, useServers } from '../support/served.ts';
import { needs } from '../support/skip.ts';

const withNewSink = (name) => {
  const file = twoSinks(name);
  return { ...file, sinks: { ...file.sinks, added: { type: 'blackhole', from: 'each' } } };
};

/** Each pipeline is named after its operation: what is sent, how it then stands, and the snapshots that it adds. */
const OPERATIONS = {
  update: [(server, name) => server.apply(withNewSink(name)), { status: 'ACTIVE', version: 2 }, ['update']],
  pause: [(server, name) => server.call('pausePipeline', { name }), { status: 'PAUSED' }, ['pause']],
  stop: [(server, name) => server.call('stopPipeline', { name }), { status: 'INACTIVE' }, []],
  start: [(server, name) => server.call('resumePipeline', { name }), { status: 'ACTIVE' }, []],
  restart: [
    (server, name) => server.call('restartPipeline', { name, from_snapshot: 'last' }),
    { status: 'ACTIVE' },
    [],
  ],
  resize: [(server, name) => server.apply({ name, resource_size: 'm' }), { resource_size: 'm' }, ['update']],
  snapshot: [(server, name) => server.call('createSnapshot', { name }), { status: 'ACTIVE' }, ['request']],
  delete: [(server, name) => server.call('deletePipeline', { name })],
  create: [(server, name) => server.apply(twoSinks(name)), { status: 'ACTIVE', version: 1 }, []],
};
const NAMES = Object.keys(OPERATIONS);
const EXISTING = NAMES.filter((name) => name !== 'create');
const HALTING = ['update', 'pause', 'stop', 'restart', 'resize', 'delete'];

needs(realPostgres).describe('kill -9 of the server', () => {
  const newServer = useServers();

  test.for(['at once', 'in flight'])('%s loses no accepted command and no row', async (when) => {
    const { chain, server, sinks, url } = await newServer(when);
    for (const name of EXISTING) await server.apply(twoSinks(name));
    await server.mirrors(...EXISTING);
    await server.call('createSnapshot', { name: 'restart' });
    await server.call('stopPipeline', { name: 'start' });
    await server.reaches('start', { status: 'INACTIVE' });
    chain.reorg(8, 30);
    await server.mirrors(...HALTING);

    // A restore opens a new epoch. Its line in the log may die with the server, so that is no evidence.
    const epochOf = async (name) =>
      Number((await query(url, `SELECT min(epoch) FROM chainmirror.positions WHERE pipeline = '${name}'`))[0].min);
    const epochs = { restart: await epochOf('restart'), snapshot: await epochOf('snapshot') };

    async function crash() {
      const processes = (await server.call('listPipelines')).flatMap(({ process_id }) => process_id ?? []);
      expect(processes).not.toEqual([]);
      expect((await server.running.stop('SIGKILL')).code).toBeNull();
      await expect.poll(() => processes.filter((pid) => !isGone(pid)), { timeout: 30_000 }).toEqual([]);
      chain.reorg(45);
    }

    const release = when === 'in flight' ? await server.hang(...HALTING) : null;
    chain.mine(10);
    const receipts = await Promise.all(NAMES.map((name) => OPERATIONS[name][0](server, name)));
    if (release) for (const name of HALTING) expect((await server.view(name)).request, name).not.toBeNull();
    await crash();
    await server.start();
    // The second crash falls into the recovery from the first.
    await sleep(release ? 1500 : 0);
    await crash();
    await release?.();
    await server.start();

    const left = NAMES.filter((name) => name !== 'delete');
    expect((await server.call('listPipelines')).map(({ name }) => name)).toEqual(left.toSorted());
    for (const name of left) {
      const [, expected, snapshots] = OPERATIONS[name];
      const { request } = receipts[NAMES.indexOf(name)];
      const settled = request && { last_request: { id: request, cancelled: false } };
      expect(await server.view(name)).toMatchObject({ ...expected, ...settled, request: null });
      const reasons = (await server.call('listSnapshots', { name })).map(({ reason }) => reason);
      expect(reasons, name).toEqual(name === 'restart' ? ['request'] : snapshots);
    }
    await expect(sinks.expectChain('pause')).rejects.toThrow();

    for (const name of ['pause', 'stop']) await server.call('resumePipeline', { name });
    expect(await query(url, 'SELECT id FROM delete_every')).not.toEqual([]);
    await query(url, 'DROP TABLE delete_every, delete_latest');
    await server.apply(twoSinks('delete'));
    await server.mirrors(...NAMES);
    expect(await epochOf('restart')).toBeGreaterThan(epochs.restart);
    expect(await epochOf('snapshot')).toBe(epochs.snapshot);
    chain.reorg(50);
    await server.mirrors(...NAMES);
  });
});
