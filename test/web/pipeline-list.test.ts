import { expect, test } from 'vitest';
import { chromium, useBrowser } from '../support/browser.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { startServer } from '../support/server.ts';
import { needs } from '../support/skip.ts';

const pipeline = (name, status = 'ACTIVE', sink = { type: 'blackhole' }) => ({
  name,
  status,
  sources: { transfers: { dataset_name: 'base.erc20_transfers' } },
  sinks: { out: { from: 'transfers', ...sink } },
});

async function serve(definitions, tamper) {
  const chain = new ModelChain(8453, 'listed').mine(20);
  const space = workspace({ CHAINMIRROR_RPC_BASE: await serveChain(chain, tamper) });
  const server = await startServer(space);
  const post = async (path, body) => {
    const reply = await server.request(`/api/v1/${path}`, { method: 'POST', body });
    expect(reply.status, await reply.clone().text()).toBe(200);
    return reply.json();
  };
  for (const definition of definitions) await post('pipelines', { definition });
  return { chain, space, server, post };
}

const focused = (page) => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);

needs({ chromium }).describe('the list of pipelines, and the shell around it', () => {
  const open = useBrowser();

  test('puts what needs attention first, follows a backfill, and filters', async () => {
    let gate = null;
    const { chain, space, server, post } = await serve(
      [pipeline('a-paused', 'PAUSED'), pipeline('b-live')],
      async (request, honest) => {
        if (/getLogs|Receipt/.test(JSON.stringify(request))) await gate;
        return { json: honest() };
      },
    );
    const page = await open(server);
    const table = page.getByRole('table', { name: 'Pipelines' });
    const lists = (...names) =>
      server.until(async () => expect(await table.getByRole('link').allTextContents()).toEqual(names));
    await table.getByRole('row', { name: /b-live.*Active Running At the head/ }).waitFor();
    await lists('b-live', 'a-paused');

    const notADatabase = { type: 'sqlite', path: space.write('plain text, and long enough to be read as a header') };
    await post('pipelines', { definition: pipeline('c-broken', 'ACTIVE', notADatabase) });
    await table.getByRole('row', { name: /c-broken.*not a .*database.*Inactive Terminated/ }).waitFor();
    await lists('c-broken', 'b-live', 'a-paused');
    await page.getByRole('radio', { name: 'Attention' }).check();
    await lists('c-broken');
    await page.getByRole('radio', { name: 'All' }).check();
    await page.getByRole('searchbox').fill(' LIVE');
    await lists('b-live');

    await server.ok('pipeline', 'stop', 'b-live');
    let release = null;
    gate = new Promise((resolve) => {
      release = resolve;
    });
    chain.mine(180);
    await server.request('/api/v1/pipelines/b-live/resume', { method: 'PUT', body: {} });
    await table.getByText('10%').waitFor();
    await table.getByRole('link').click();
    await page.getByText('block 19 of 199').waitFor();
    release();
    await page.getByText('At block 199 of base').waitFor();
    await page.getByRole('progressbar').waitFor({ state: 'detached' });
  });

  test('works by keyboard alone, and keeps the theme that was chosen', async () => {
    const { server } = await serve([pipeline('keyed')]);
    const page = await open(server, '/', { colorScheme: 'light' });
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    async function tabTo(name, key = 'Tab') {
      for (let presses = 0; presses < 20 && (await focused(page)) !== name; presses++) await press(key);
      expect(await focused(page)).toBe(name);
    }
    await page.getByRole('link', { name: 'keyed' }).waitFor();
    await press('Tab');
    expect(await focused(page)).toBe('Skip to the page');
    await press('Enter', 'Tab');
    expect(await focused(page)).toBe('New pipeline');
    await tabTo('keyed');
    await press('Enter');
    await page.getByRole('tablist').waitFor();
    await tabTo('Overview');
    await press('ArrowRight', 'ArrowRight');
    await page.getByRole('tabpanel', { name: 'Logs' }).waitFor();
    expect(page.url()).toMatch(/\/pipelines\/keyed\/logs$/);

    await tabTo('More actions', 'Shift+Tab');
    await press('Enter');
    await server.until(async () => expect(await focused(page)).toBe('Stop'));
    await press('End', 'Enter');
    await page.getByRole('dialog', { name: 'Delete keyed' }).waitFor();
    await press('k', 'Enter', 'Escape');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await server.until(async () => expect(await focused(page)).toBe('More actions'));
    await tabTo('Pause', 'Shift+Tab');
    await press('Space');
    await server.reaches('keyed', 'PAUSED', 'TERMINATED');
    await server.until(async () => expect(await focused(page)).toBe('Start'));

    const ground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await ground();
    await page.getByRole('radio', { name: 'system' }).press('ArrowLeft');
    const dark = await ground();
    expect(dark).not.toBe(light);
    await page.reload();
    await page.getByRole('tablist').waitFor();
    expect(await ground()).toBe(dark);
  });

  test('fits a phone, offers a reader no action, and says when the server is away', async () => {
    const name = 'a-name-that-is-as-long-as-any-name-can-ever-be-49';
    const { space, server, post } = await serve([pipeline(name)]);
    const { token } = await post('tokens', { name: 'viewer', read_only: true });
    const page = await open(server, '/', { as: token, viewport: { width: 360, height: 740 } });
    async function fits(place) {
      await page.getByRole('status', { name: 'Loading' }).first().waitFor({ state: 'detached' });
      expect(await page.evaluate(() => document.documentElement.scrollWidth), place).toBeLessThanOrEqual(360);
    }
    await page.getByRole('link', { name }).waitFor();
    await fits('the list');
    await page.getByRole('link', { name }).click();
    await page.getByText('Running', { exact: true }).waitFor();
    await page.getByRole('button', { name: 'Pause', disabled: true }).waitFor();
    await page.getByRole('link', { name: /^out/ }).waitFor();
    expect(await page.locator('.graph').evaluate((graph) => graph.scrollWidth - graph.clientWidth)).toBe(0);
    for (const tab of await page.getByRole('tab').all()) {
      await tab.click();
      await fits(await tab.textContent());
    }

    await page.getByRole('link', { name: 'Open in builder' }).click();
    await page.getByRole('link', { name: 'Read its YAML' }).click();
    await page.getByText('base.erc20_transfers').waitFor();
    expect((await server.request('/api/v1/drafts/key', { method: 'POST', body: {}, as: token })).status).toBe(403);

    await server.ok('server', 'stop');
    const banner = page.getByText('The server does not answer.');
    await banner.waitFor();
    expect(await page.getByRole('heading', { name }).isVisible()).toBe(true);
    space.start('server', 'start', '--foreground', '--port', new URL(server.url).port);
    await banner.waitFor({ state: 'detached' });
    await page.getByRole('link', { name: 'Pipelines' }).click();
    await page.getByRole('row', { name: 'Running' }).waitFor();
  });
});
