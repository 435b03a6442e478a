import { encodeAbiParameters, toEventSelector } from 'viem';
import { expect, test } from 'vitest';
import { withAnvil } from '../support/anvil.ts';
import { chromium, press, sees, useBrowser } from '../support/browser.ts';
import { query, realPostgres } from '../support/postgres.ts';
import { logsPipeline, useScenes } from '../support/scene.ts';
import { twoSinks, useServers } from '../support/served.ts';
import { startServer } from '../support/server.ts';
import { needs } from '../support/skip.ts';

const button = (scope, name) => scope.getByRole('button', { name, exact: true });
const openTab = (page, name) => page.getByRole('tab', { name }).click();
const hasStatus = (page, status) => page.getByTitle('Execution status').getByText(status).waitFor();

async function choose(page, item) {
  await press(page, 'More actions');
  await page.getByRole('menuitem', { name: item }).click();
  return page.getByRole('dialog');
}

/** Mines a block with the event `Said(string)`, from a contract that logs whatever it is sent. */
async function say({ call, token }, text) {
  const to = `0x${'5a'.repeat(20)}`;
  await call('anvil_setCode', to, `0x365f5f377f${toEventSelector('Said(string)').slice(2)}365fa1`);
  const data = encodeAbiParameters([{ type: 'string' }], [text]);
  await call('eth_sendTransaction', { from: token.holders[0], to, data, gas: '0x20000' });
  await call('evm_mine');
}

needs({ chromium, ...withAnvil, ...realPostgres }).describe("a pipeline's page", () => {
  const [open, newScene] = [useBrowser(), useScenes()];

  test('pauses it, restores a snapshot, and tells why a broken secret ended it', async () => {
    const { chain, space, database, logsIn, matchesChain } = await newScene();
    delete space.env.CHAINMIRROR_SECRET_DATABASE;
    const [server] = await Promise.all([startServer(space), chain.mine(20)]);
    const setSecret = (method, path, body) => server.request(`/api/v1/secrets${path}`, { method, body });
    await setSecret('POST', '', { name: 'DATABASE', value: database.url });
    await server.apply(logsPipeline());
    await server.acknowledges('logs', 21);
    const page = await open(server);
    await page.getByRole('link', { name: 'logs' }).click();
    await sees(page, 'At block 21 of base');

    await press(page, 'Pause');
    await sees(page, 'Paused');
    await hasStatus(page, 'Terminated');
    const atPause = await logsIn('logs');
    await chain.mine(5);
    expect(await logsIn('logs')).toEqual(atPause);
    await press(page, 'Start');
    await server.acknowledges('logs', 26);

    await database.query("UPDATE logs SET data = 'spoilt' WHERE block_number > 21");
    await openTab(page, 'Snapshots');
    await page.getByRole('row', { name: 'At a pause' }).getByRole('button').click();
    await sees(page.getByRole('dialog'), 'goes back to base block 21');
    await press(page.getByRole('dialog'), 'Restore');
    await matchesChain(server.running);

    await database.query("CREATE ROLE guesser LOGIN PASSWORD 'right'");
    const wrong = Object.assign(new URL(database.url), { username: 'guesser', password: 'a-wrong-guess' }).href;
    await setSecret('PUT', '/DATABASE', { value: wrong });
    const cause = 'password authentication failed for user "guesser"';
    await hasStatus(page, 'Terminated');
    await sees(page.getByRole('alert'), cause);
    await sees(page.getByRole('alert'), 'Check the user, password and database in the secret.');
    expect(await page.getByRole('alert').getByRole('link', { name: 'Secrets' }).count()).toBe(1);
    await page.getByRole('alert').getByRole('link', { name: 'Logs' }).click();
    await sees(page.getByRole('list', { name: 'Log lines' }), cause);
    expect(await page.content()).not.toContain('a-wrong-guess');

    await setSecret('PUT', '/DATABASE', { value: database.url });
    await press(page, 'Start');
    await chain.mine(2);
    await matchesChain(server.running);
    await page.getByRole('alert').waitFor({ state: 'detached' });
  });

  test('shows markup from the chain as text, in live rows and rows set aside, which it replays', async () => {
    const { chain, space, database } = await newScene();
    const server = await startServer(space);
    const markup = '<img src=x id=made onerror=alert(1)><b>';
    await database.query("CREATE TABLE said (id text PRIMARY KEY, words text CONSTRAINT plain CHECK (words !~ '<'))");
    await server.apply({
      name: 'said',
      description: markup,
      sources: { events: { dataset_name: 'base.raw_logs', event: 'Said(string words)' } },
      transforms: { spoken: { type: 'sql', sql: 'SELECT id, words FROM events', primary_key: 'id' } },
      sinks: { out: { type: 'postgres', from: 'spoken', secret_name: 'DATABASE', schema: 'public', table: 'said' } },
    });
    const page = await open(server, '/pipelines/said');
    async function isTextIn(scope) {
      await sees(scope, markup);
      expect(await page.locator('#made').count()).toBe(0);
    }
    await hasStatus(page, 'Running');
    await isTextIn(page.getByRole('main'));
    await page.getByRole('region', { name: 'Graph' }).getByRole('link', { name: 'events' }).click();
    await sees(page, 'Waiting for rows');
    await say(chain, markup);
    await isTextIn(page.getByRole('table', { name: 'Rows at events' }));
    await press(page, 'Show the whole row');
    await isTextIn(page.getByRole('dialog'));
    await page.keyboard.press('Escape');

    await openTab(page, 'Logs');
    await isTextIn(page.getByRole('tabpanel'));
    await openTab(page, 'Set aside 1');
    await isTextIn(page.getByRole('table', { name: 'Rows set aside' }));
    await database.query('ALTER TABLE said DROP CONSTRAINT plain');
    await press(page, 'Replay all');
    await sees(page, 'No row is set aside');
    await server.until(async () => expect(await database.query('SELECT words FROM said')).toEqual([{ words: markup }]));
  });
});

needs({ chromium, ...realPostgres }).describe("a pipeline's page, on a model chain", () => {
  const [open, serve] = [useBrowser(), useServers()];

  test('draws rates, reorgs and the bottleneck, and cancels a request in flight', async () => {
    const { chain, server } = await serve('drawn');
    const definition = twoSinks('drawn');
    definition.sinks.transfers = { type: 'blackhole', from: 'transfers' };
    await server.apply(definition);
    const page = await open(server, '/pipelines/drawn');
    await server.mirrors('drawn');
    const graph = page.getByRole('region', { name: 'Graph' });
    await server.reaches('drawn', { chains: [{ block: chain.head }] });
    chain.reorg(3);
    await server.until(async () => {
      chain.mine(1);
      expect(await graph.getByText('each to every').locator('..').allTextContents()).toEqual([
        expect.stringMatching(/[1-9].*\/s$/),
      ]);
    });
    await server.mirrors('drawn');
    const namesakes = await graph
      .getByRole('link', { name: /^transfers/ })
      .evaluateAll((all) => all.map(({ style }) => style.cssText));
    expect(new Set(namesakes).size).toBe(2);

    const release = await server.hang('drawn');

    await sees(page.getByRole('region', { name: 'History' }), /\d+ reorg/);
    await page.getByRole('img', { name: 'Rows a second over time' }).locator('canvas').waitFor();

    // A request waits for a hung sink for some seconds only, so a click that comes too late gets another.
    await server.until(async () => {
      if (!(await server.view('drawn')).request) await server.call('restartPipeline', { name: 'drawn' });
      const notice = page
        .getByRole('status')
        .filter({ has: page.getByRole('progressbar'), hasText: 'in flight: restart' });
      await button(notice, 'Cancel request').click({ timeout: 5000 });
      await page.getByText('Cancelled. drawn stays as it was.').waitFor({ timeout: 5000 });
    });
    await server.reaches('drawn', { last_request: { cancelled: true } });
    await release();
    await server.mirrors('drawn');

    const throttled = twoSinks('drawn');
    throttled.transforms.slow = { type: 'throttle', from: 'each', min_batch_interval: '1h' };
    throttled.sinks.every.from = 'slow';
    await server.apply(throttled);
    await server.until(async () => {
      chain.mine(1);
      expect(await graph.getByRole('link', { name: 'Bottleneck' }).allTextContents()).toEqual([
        expect.stringMatching(/^slow/),
      ]);
    });
  });

  test('compares versions, audits and repairs, resizes, starts over, stops and deletes', async () => {
    const { server, url } = await serve('operated');
    await server.apply(twoSinks('kept'));
    await server.mirrors('kept');
    await server.apply(twoSinks('kept', 'SELECT id, amount, sender FROM transfers'));
    await server.mirrors('kept');
    const page = await open(server, '/pipelines/kept/versions');
    await sees(page.locator('.cm-deletedChunk'), 'SELECT id, amount FROM transfers');
    expect(await page.locator('.cm-changedLine').allTextContents()).toEqual([expect.stringContaining(', sender FROM')]);

    const spoil = () => query(url, 'UPDATE kept_every SET amount = 7 WHERE id = (SELECT min(id) FROM kept_every)');
    await spoil();
    await choose(page, 'Audit');
    await press(page, 'Run an audit');
    await sees(page.getByRole('region', { name: 'Sink every' }), 'amount is 7, and should be');
    await press(page, 'Repair…');
    await press(page.getByRole('dialog'), 'Repair');
    await sees(page.getByRole('region', { name: 'Sink every' }), 'Repaired');
    await server.mirrors('kept');

    const resize = await choose(page, 'Resize');
    await resize.getByLabel('Size', { exact: true }).selectOption('m: 2 threads, 2 GiB');
    await press(resize, 'Resize');
    await server.reaches('kept', { resource_size: 'm', request: null });

    await spoil();
    const restart = await choose(page, 'Restart');
    await restart.getByLabel('From the beginning').check();
    await press(restart, 'Start over');
    await server.mirrors('kept');

    await choose(page, 'Stop');
    await server.reaches('kept', { status: 'INACTIVE', request: null });
    const deletion = await choose(page, 'Delete');
    expect(await button(deletion, 'Delete').isDisabled()).toBe(true);
    await deletion.getByRole('textbox').fill('kept');
    await press(deletion, 'Delete');
    await sees(page, 'No pipelines yet');
    await page.goBack();
    await sees(page, 'No such pipeline');
  });
});
