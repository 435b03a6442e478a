import { expect, test } from 'vitest';
import { chromium, press, sees, useBrowser } from '../support/browser.ts';
import { query, realPostgres } from '../support/postgres.ts';
import { twoSinks, useServers } from '../support/served.ts';
import { needs } from '../support/skip.ts';

needs({ chromium, ...realPostgres }).describe('a running pipeline, in the builder', () => {
  const [open, serve] = [useBrowser(), useServers()];

  test('is followed until it is edited, keeps its draft unreadable, and is deployed from a snapshot', async () => {
    const { chain, server, url } = await serve('changed');
    await server.apply(twoSinks('shop'));
    await server.reaches('shop', { execution_status: 'RUNNING', chains: [{ block: chain.head }] });
    await server.call('createSnapshot', { name: 'shop' });
    const before = chain.transfers().map(({ id }) => id);
    chain.mine(10);
    await server.mirrors('shop');

    const page = await open(server, '/builder/shop');
    const description = page.getByLabel('Description');
    const shows = (text) => server.until(async () => expect(await description.inputValue()).toBe(text));
    const changeElsewhere = async (text) => {
      await server.apply({ name: 'shop', description: text });
      await server.until(async () => expect((await server.view('shop')).description).toBe(text));
    };
    await sees(page, 'Valid');
    await changeElsewhere('first');
    // The page reads again whenever it comes back into view.
    await page.evaluate(() => dispatchEvent(new Event('visibilitychange')));
    await shows('first');

    await description.fill('typed-SECRET');
    const stored = await page.evaluate(() => localStorage['chainmirror.draft.shop']);
    expect(stored + Buffer.from(JSON.parse(stored).sealed, 'hex')).not.toContain('SECRET');
    await changeElsewhere('second');
    await page.reload();
    await sees(page, 'The pipeline has changed since this draft began.');
    await shows('typed-SECRET');
    await press(page, 'Open it as it is now');
    await shows('second');

    await press(page, 'transform each');
    await page.getByRole('textbox', { name: 'SQL' }).press('ControlOrMeta+End');
    await page.keyboard.insertText(' WHERE amount >= 0 ');
    await press(page, 'Deploy');
    const dialog = page.getByRole('dialog');
    await sees(dialog, 'To rebuild earlier rows too: go on from the beginning.');
    await dialog.getByRole('option', { name: /^Snapshot 1/ }).waitFor({ state: 'attached' });
    await dialog.getByLabel('Go on from').selectOption('1');
    await sees(dialog, 'It goes back to snapshot 1');
    await query(url, `UPDATE shop_every SET amount = 7 WHERE id NOT IN ('${before.join("', '")}')`);
    await press(dialog, 'Deploy');
    await page.waitForURL('**/pipelines/shop');
    await server.mirrors('shop');
    expect(await page.evaluate(() => localStorage['chainmirror.draft.shop'])).toBeUndefined();
  });
});
