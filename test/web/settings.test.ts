import { expect, test } from 'vitest';
import { chromium, press, sees, useBrowser } from '../support/browser.ts';
import { workspace } from '../support/program.ts';
import { twoSinks, useServers } from '../support/served.ts';
import { startServer, startWebhook } from '../support/server.ts';
import { needs } from '../support/skip.ts';

needs({ chromium }).describe('signing in, and settings', () => {
  const [open, newServer] = [useBrowser(), useServers()];

  test('a link signs in once, and a token made on the page lets another in until it is revoked', async () => {
    const server = await startServer(workspace());
    const { url: link } = await server.json('dashboard');
    const owner = await open(server, link, { as: null });
    await owner.getByRole('link', { name: 'Settings' }).click();
    await owner.goBack();
    expect(owner.url()).toBe(`${server.url}/`);
    expect(await owner.context().cookies()).toEqual([]);

    await owner.goto('/settings/tokens');
    await press(owner, 'New token');
    await owner.keyboard.type('guest');
    await owner.getByLabel('Read-only').check();
    await owner.keyboard.press('Enter');
    const token = await owner.getByText(/^cm_/).textContent();
    await press(owner, 'Done');

    const guest = await open(server, link.replace('/#', '/settings#'), { as: null });
    await sees(guest, 'That link has expired, or has been used.');
    await guest.getByLabel('Token').fill('wrong ✓');
    await press(guest, 'Sign in');
    await sees(guest, 'The server does not know this token.');
    await guest.getByLabel('Token').fill(` ${token} `);
    await press(guest, 'Sign in');
    await sees(guest, 'read-only token');
    expect(await guest.getByRole('button', { name: 'New secret' }).isDisabled()).toBe(true);
    expect(await guest.evaluate(() => JSON.stringify(localStorage))).not.toContain(token);

    await press(owner, 'Revoke guest');
    await press(owner, 'Revoke');
    await sees(guest, 'Sign in to Chainmirror');
    const session = await owner.evaluate(() => localStorage.session);
    await press(owner, 'Sign out');
    await sees(owner, 'Sign in to Chainmirror');
    expect((await server.request('/api/v1/pipelines', { as: session })).status).toBe(401);
  });

  test('a secret is tried before it is saved, and a trial alert reaches a member', async () => {
    const { server, url } = await newServer('settings');
    await server.apply({ ...twoSinks('user'), status: 'PAUSED' });
    const page = await open(server, '/settings');
    await press(page, 'New secret');
    await page.getByLabel('Name').fill('second');
    await page.getByLabel('Value').fill(url.replace(/\/\w+$/, '/absent'));
    await press(page, 'Try it');
    await sees(page.getByRole('alert'), 'absent');
    await page.getByLabel('Value').fill(url);
    await page.getByLabel('Description').fill('<b>bold</b>');
    await press(page, 'Try it');
    await sees(page, 'It connects.');
    expect(await server.call('listSecrets')).toHaveLength(1);
    await press(page, 'Save secret');
    await press(page.getByRole('row', { name: /SECOND.*<b>bold<\/b>/ }), 'Try');
    await sees(page.getByLabel('Messages'), /Postgres.* write/);
    expect(await server.call('revealSecret', { name: 'SECOND' })).toMatchObject({ value: url });

    await press(page, 'More for DB');
    await page.getByRole('menuitem', { name: 'Delete' }).click();
    await press(page, 'Delete');
    await sees(page, 'is in use by user');
    await page.keyboard.press('Escape');

    const webhook = await startWebhook('/hush');
    await page.getByRole('tab', { name: 'Notifications' }).click();
    await page.getByLabel('Mail address or webhook URL').fill(webhook.url);
    await press(page, 'Add');
    await press(page, 'Send a trial alert');
    await sees(page.getByRole('table', { name: 'Members' }), 'sent');
    expect(webhook.posts).toEqual([{ text: expect.stringContaining('A trial alert') }]);
    expect(await page.content()).not.toContain('hush');

    await page.getByLabel('alert_after').fill('soon');
    await press(page, 'Save');
    await sees(page, 'alert_after takes a time.');
    await page.getByLabel('alert_after').fill('90s');
    await press(page, 'Save');
    await sees(page, 'Saved alert_after.');
    expect(await server.call('listSettings')).toContainEqual(
      expect.objectContaining({ name: 'alert_after', value: '90s' }),
    );
  });
});
