import { expect, test } from 'vitest';
import { chromium, useBrowser } from '../support/browser.ts';
import { withCluster } from '../support/cluster.ts';
import { query } from '../support/postgres.ts';
import { twoSinks } from '../support/served.ts';
import { needs } from '../support/skip.ts';
import { LONG, useClusterScenes, valuesOf } from './rig.ts';

needs({ ...withCluster, chromium }).describe('pipelines on workers', () => {
  const [newScene, open] = [useClusterScenes(), useBrowser()];

  test('wait for room and say so, are shown with their worker, and move when it drains', LONG, async () => {
    const { chain, sinks, url, ...cluster } = await newScene('placement');
    const server = await cluster.startServer();
    const failsWith = (name, message, hint) =>
      server.until(async () =>
        expect(await server.view(name)).toMatchObject({
          execution_status: 'FAILING',
          worker: null,
          errors: [{ message: expect.stringMatching(message), hint: expect.stringContaining(hint) }],
        }),
      );
    async function runsOn(name, worker) {
      await server.until(async () =>
        expect(await server.view(name)).toMatchObject({ execution_status: 'RUNNING', worker }),
      );
      await server.until(() => sinks.expectChain(name));
    }

    await server.apply({ ...twoSinks('large'), resource_size: 'l' });
    await failsWith('large', /No worker is running/, 'chainmirror worker');
    const page = await open(server, '/workers');
    await page.getByText('No worker is running').waitFor();
    const small = await cluster.startWorker('small', '--capacity', '2');
    await failsWith('large', /needs 4 GiB.* free is 2 GiB/, '--capacity 4');
    await server.apply(twoSinks('usual'));
    await runsOn('usual', 'small');
    const big = await cluster.startWorker('big', '--capacity', '5GiB');
    await runsOn('large', 'big');

    const printed = (pattern, ...words) => server.until(async () => expect(await server.ok(...words)).toMatch(pattern));
    await Promise.all([
      printed(/Worker\n.*\nlarge .* big\nusual .* small\n/, 'pipeline', 'list'),
      printed(/^# Running on worker small\n/, 'pipeline', 'get', 'usual'),
      printed(/leads the cluster.*\nbig +ready +4 of 5 .*large.*\nsmall +ready +1 of 2 .*usual/s, 'server', 'status'),
    ]);
    expect(await server.json('worker', 'list')).toMatchObject([
      { name: 'big', used_gib: 4, capacity_gib: 5 },
      { name: 'small', duties: expect.arrayContaining([{ kind: 'pipeline', name: 'usual', gib: 1 }]) },
    ]);
    await page.getByRole('navigation').getByRole('link', { name: 'Workers' }).waitFor();
    await page
      .getByRole('row', { name: /small.*Ready.*1 of 2 GiB/ })
      .getByRole('link', { name: 'usual' })
      .waitFor();
    await page.close();

    await server.until(async () => expect((await server.get('pipelines/usual/inspect')).rows).not.toEqual([]));
    await query(url, 'DELETE FROM usual_every WHERE id = (SELECT min(id) FROM usual_every)');
    await server.ok('pipeline', 'audit', 'usual', '--repair');
    await sinks.expectChain('usual');

    const { process_id } = await server.view('usual');
    process.kill(process_id, 'SIGKILL');
    chain.reorg(5, 15);
    await runsOn('usual', expect.any(String));
    expect((await server.view('usual')).process_id).not.toBe(process_id);
    expect(await server.ok('pipeline', 'logs', 'usual')).toContain('Its process ended with SIGKILL');

    // A catalog that has lost its last commits names a run that no worker knows.
    const forgetting = "UPDATE chainmirror_catalog.duties SET id = 'earlier' WHERE name = 'large'";
    await query(cluster.env.CHAINMIRROR_CATALOG, forgetting);
    await server.until(() => expect(big.running.stderr).toContain('Left pipeline large'));

    expect((await small.running.stop()).code).toBe(0);
    chain.reorg(7);
    for (const name of ['usual', 'large']) await runsOn(name, 'big');
    expect((await server.get('workers')).map(({ name }) => name)).toEqual(['big']);

    // A halt does not wait for a worker that is cut off, and that worker adds nothing once it is back.
    big.freeze();
    await Promise.all([server.ok('pipeline', 'pause', 'usual'), failsWith('large', /No worker/, 'chainmirror worker')]);
    const paused = await query(url, 'SELECT * FROM usual_every ORDER BY id');
    chain.reorg(9, 20);
    big.thaw();
    await runsOn('large', 'big');
    await server.until(() => expect(big.running.stderr).toContain('Left pipeline usual'));
    expect(await query(url, 'SELECT * FROM usual_every ORDER BY id')).toEqual(paused);
    await server.ok('pipeline', 'start', 'usual');
    await runsOn('usual', 'big');

    // Each try to place the large one has failed with an error, of which Temporal has only the kind.
    const failures = valuesOf(await cluster.temporal.histories(), 'lastFailure').filter(
      ({ source }) => source === 'TypeScriptSDK',
    );
    expect(new Set(failures.map(({ message, stackTrace = '' }) => message + stackTrace))).toEqual(
      new Set(['transient']),
    );
  });
});
