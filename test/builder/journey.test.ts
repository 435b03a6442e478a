import { expect, test } from 'vitest';
import { maskedUrl } from '../../src/control/secrets/masked-urls.ts';
import { withAnvil } from '../support/anvil.ts';
import { chromium, useBrowser } from '../support/browser.ts';
import { realPostgres } from '../support/postgres.ts';
import { workspace } from '../support/program.ts';
import { useScenes } from '../support/scene.ts';
import { startServer, startWebhook } from '../support/server.ts';
import { needs } from '../support/skip.ts';

const input = (name, type, indexed) => ({ name, type, indexed });
const ABI = JSON.stringify([
  {
    type: 'event',
    name: 'Approval',
    inputs: [input('owner', 'address', true), input('spender', 'address', true), input('value', 'uint256', false)],
  },
  {
    type: 'event',
    name: 'Transfer',
    inputs: [input('from', 'address', true), input('to', 'address', true), input('value', 'uint256', false)],
  },
  { type: 'function', name: 'decimals', inputs: [], outputs: [{ name: '', type: 'uint8' }] },
]);

/** Typing over coloured text has Chromium try a style attribute of its own, which the security policy reports. */
async function retype(editor, text) {
  await editor.press('ControlOrMeta+a');
  await editor.press('Delete');
  await editor.page().keyboard.insertText(text);
}

/** A page, by the words that a user sees. With CHAINMIRROR_SCREENSHOTS, `look` saves a picture in that folder. */
function asUser(page) {
  const role = (kind, name, within = page) => within.getByRole(kind, { name, exact: typeof name === 'string' });
  const dialog = () => page.getByRole('dialog').last();
  const folder = process.env.CHAINMIRROR_SCREENSHOTS;
  return {
    role,
    dialog,
    press: (name, within) => role('button', name, within).click(),
    field: (label, within = page) => within.getByLabel(label, { exact: true }),
    sees: (text, within = page) => within.getByText(text).first().waitFor(),
    view: (name) => role('radio', name).check({ force: true }),
    isValid: () => page.locator('[aria-busy=false]', { hasText: 'Valid' }).waitFor(),
    look: (name) => folder && page.screenshot({ path: `${folder}/${name}.png`, animations: 'disabled' }),
  };
}

needs({ chromium, ...withAnvil, ...realPostgres }).describe('the builder, in a browser', () => {
  const [newScene, open] = [useScenes(), useBrowser()];

  test('makes a pipeline from an ABI, which is then paused, restored and broken', async () => {
    const { chain, database } = await newScene();
    await chain.mine(6);
    const server = await startServer(workspace());
    const page = await open(server, '/builder');
    const { role, dialog, press, field, sees, isValid, look } = asUser(page);
    const expected = async () =>
      (await chain.transfers()).map(({ id, recipient, amount }) => ({ id, recipient, amount }));
    const mirrors = () =>
      server.until(async () =>
        expect(new Set(await database.query('SELECT id, recipient, amount FROM payments'))).toEqual(
          new Set(await expected()),
        ),
      );

    // Until then the form is inert, for which `fill` does not wait.
    await sees('Start with a source');
    await field('Name').fill('token');
    await look('empty');
    await press('Paste an ABI');
    await press('New chain');
    await field('Name', dialog()).fill('base');
    await field('Endpoints').fill(chain.url);
    await press('Add chain');
    await field('Endpoints').waitFor({ state: 'detached' });
    await field('ABI', dialog()).fill(ABI.slice(0, -9));
    await sees('The ABI is not valid JSON');
    await field('ABI', dialog()).fill(ABI);
    await role('checkbox', /^Transfer/).check();
    await field('Contract addresses').fill(chain.token.address);
    await look('events');
    await press('Add source');
    await role('heading', 'Source').waitFor();
    await role('tab', 'Columns').click();
    await sees('log_index', role('list', 'Columns of transfer'));
    await sees('Needs a sink');
    await look('source');

    await press('Add a transform');
    await role('menuitem', 'SQL').click();
    const sql = role('textbox', 'SQL');
    await retype(sql, 'SELECT id, "to" AS recipient, vlue AS amount\nFROM transfer');
    await role('button', 'transform transfer_sql, 1 problem').waitFor();
    await sql.locator('.cm-lintRange-error', { hasText: 'vlue' }).waitFor();
    await role('tab', /^Problems/).click();
    await look('problem');
    await retype(sql, 'SELECT id, "to" AS recipient, ');
    await sql.pressSequentially('val');
    await role('option', /^value/).waitFor();
    await look('completion');
    await role('option', /^value/).click();
    await sql.pressSequentially(' AS amount FROM tr');
    await role('option', /^transfer\s*rows/).click();
    await sql.press('Control+Enter');
    const rows = await expected();
    await sees(`${rows.length} rows in blocks 0 to 7 of base`);
    for (const { amount } of rows) await sees(amount.slice(0, 20), role('table', 'Rows of transfer_sql'));
    await look('preview');

    await press('Add a sink');
    await look('sinks');
    await press('New secret');
    await field('Name', dialog()).fill('WAREHOUSE');
    await field('Value').fill(database.url);
    await press('Try it');
    await sees('It connects.');
    await press('Save secret');
    await field('Value').waitFor({ state: 'detached' });
    await press('Add sink');
    await field('Table').fill('payments');
    await press('Try the secret');
    await sees(/lets .* write to/, role('complementary', 'Inspector').getByRole('status'));
    await isValid();
    await look('sink');

    await page.reload();
    await role('button', 'sink transfer_sql_sink').waitFor();
    await press('Deploy');
    await role('list', 'What will happen').waitFor();
    await look('deploy');
    await press('Deploy', dialog());
    await page.waitForURL('**/pipelines/token');
    await mirrors();
    await server.acknowledges('token', await chain.height());
    await look('deployed');

    await press('Pause');
    await server.reaches('token', 'PAUSED', 'TERMINATED');
    await chain.mine(3);
    await press('Start');
    await mirrors();

    // Only a restore sends these rows again.
    await server.acknowledges('token', await chain.height());
    await database.query('DELETE FROM payments WHERE NOT id = ANY($1)', [rows.map(({ id }) => id)]);
    await role('tab', /^Snapshots/).click();
    await role('row', /At a pause/)
      .getByRole('button', { name: /^Restore/ })
      .click();
    await sees('base block 7', dialog());
    await press('Restore', dialog());
    await mirrors();
    await server.reaches('token', 'ACTIVE', 'RUNNING');

    await role('link', 'Settings').click();
    await press('More for WAREHOUSE');
    await role('menuitem', 'Replace the value').click();
    await field('Value').fill(database.url.replace('postgres:postgres@', 'writer:not-the-password@'));
    await press('Save secret');
    await field('Value').waitFor({ state: 'detached' });
    await page.goto('/pipelines/token');
    await sees('password authentication failed', page.getByRole('alert'));
    expect(await page.content()).not.toContain('not-the-password');
    await look('broken');

    await role('link', 'Builder').click();
    await sees('Start with a source');
  });

  test('edits a pipeline in both views, by keyboard and at phone width, and loses nothing', async () => {
    const { chain, space } = await newScene();
    await chain.mine(2);
    const [server, hook] = await Promise.all([startServer(space), startWebhook()]);
    const file = `# Tells the office of each transfer.
name: office
status: INACTIVE
sources:
  logs: # all of them
    dataset_name: base.erc20_transfers
transforms:
  slim:
    sql: SELECT id, amount FROM logs # narrow
sinks:
  hook:
    type: webhook
    from: slim
    url: ${hook.url}
    headers:
      Authorization: Bearer HIDDEN
`;
    await server.apply(file, '--force');
    const page = await open(server, '/builder/office', { colorScheme: 'dark' });
    const { role, dialog, press, field, sees, view, isValid, look } = asUser(page);
    const yaml = role('textbox', 'YAML text');
    const shows = (text) =>
      server.until(async () => expect((await yaml.locator('.cm-line').allTextContents()).join('\n')).toBe(text));
    const masked = file.replace('Bearer HIDDEN', '"***"').replace(hook.url, `"${maskedUrl(hook.url, true)}"`);
    const renamed = masked.replaceAll('logs', 'moves');

    await role('button', 'source logs').press('Enter');
    await role('heading', 'Source').waitFor();
    await field('Name').fill('moves');
    await field('Name').press('Enter');
    await role('button', 'source moves').press('Escape');
    await role('heading', 'Pipeline').waitFor();
    await view('YAML');
    await shows(renamed);
    await press('Undo');
    await shows(masked);
    await press('Redo');
    await shows(renamed);

    await retype(yaml, renamed.replace('from: slim', 'from: slin'));
    await yaml.locator('.cm-lintRange-error', { hasText: 'slin' }).waitFor();
    await role('tab', /^Problems/).click();
    await sees('Did you mean slim?');
    await look('yaml');
    const broken = renamed.replace('type: webhook', 'type: [webhook');
    await retype(yaml, broken);
    await view('Canvas');
    await sees('Nothing is lost.');
    await look('unreadable');
    await page.reload();
    await press('Show the line');
    await shows(broken);
    await retype(yaml, renamed);
    await isValid();

    await page.setViewportSize({ width: 390, height: 800 });
    await view('Canvas');
    await role('button', 'sink hook').click();
    await look('phone');
    await press('Add to Headers');
    await field('Name of Headers 2').fill('X-Office');
    await field('Value of Headers 2').fill('north');
    await isValid();
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
    await press('Deploy');
    await field('Status').selectOption('Running');
    await sees(/would be sent its whole history.*in the source's form/);
    expect(await role('button', 'Deploy', dialog()).isDisabled()).toBe(true);
    await look('question');
    await role('checkbox', /I understand/).check();
    await press('Deploy', dialog());
    await page.waitForURL('**/pipelines/office');
    await server.until(() =>
      expect(hook.requests[0].headers).toMatchObject({ authorization: 'Bearer HIDDEN', 'x-office': 'north' }),
    );
    expect((await server.get('pipelines/office/text')).text).toBe(
      `${renamed.replace('INACTIVE', 'ACTIVE')}      X-Office: "***"\n`,
    );
  });

  test('adds each type of transform, and keeps an edit that was made while the server was away', async () => {
    const { chain, space } = await newScene();
    await chain.mine(2);
    const server = await startServer(space);
    const page = await open(server, '/builder');
    const { role, press, field, sees, view, isValid, look } = asUser(page);
    const add = async (label) => {
      await role('button', 'source raw_blocks').click();
      await press('Add a transform');
      await role('menuitem', label).click();
      await role('heading', `${label} transform`).waitFor();
    };

    await press('Choose a dataset');
    await role('radio', 'raw_blocks').check();
    await sees('gas_used', role('list', 'Columns of raw_blocks'));
    await look('datasets');
    await press('Add source');
    await add('SQL');
    await add('Throttle');
    await sees("The SQL is now read as Turbo's.");
    await add('Dynamic table');
    await add('Handler');
    await field('URL').fill(`${server.url}/\${HOOK}`);
    await add('Script');
    await retype(
      role('textbox', 'Script'),
      'function invoke(data) { return { ...data, miner: "script " + data.number } }',
    );
    await role('textbox', 'Script').locator('.tok-keyword', { hasText: 'return' }).waitFor();
    await press('Run preview');
    await role('cell', 'script 3').waitFor();
    await look('script');

    await press('Add a sink');
    await role('radio', /^Postgres aggregate/).check();
    for (const name of ['raw_blocks_sql', 'raw_blocks_throttle', 'raw_blocks_handler'])
      await role('checkbox', name).uncheck();
    await press('Add sink');
    await press('Add to Aggregate');
    await field('Name of Aggregate 1').fill('blocks');
    await field('Function of Aggregate 1').selectOption('count');
    await role('button', 'sink raw_blocks_script_sink, 1 problem').waitFor();
    await look('aggregate');
    await press('Remove this sink');

    await role('button', 'source raw_blocks').click();
    await press('Add a sink');
    await role('radio', /^Print/).check();
    for (const name of ['raw_blocks_sql', 'raw_blocks_throttle', 'raw_blocks_handler', 'raw_blocks_script'])
      await role('checkbox', name).uncheck();
    await press('Add sink');
    await role('heading', 'Print sink').waitFor();
    await isValid();
    const handleOf = (name, side) => role('button', name).locator(`.react-flow__handle-${side}`);
    await handleOf('transform raw_blocks_script', 'right').dragTo(handleOf('sink raw_blocks_sink', 'left'));
    await field('Reads from')
      .locator('option:checked', { hasText: 'raw_blocks_script' })
      .waitFor({ state: 'attached' });
    await isValid();

    await page.route('**/api/v1/**', (route) => route.abort());
    await role('button', "Back to the pipeline's settings").click();
    await field('Variable HOOK').waitFor();
    await field('Description').fill('typed meanwhile');
    await page.locator('.disconnected').waitFor();
    await look('away');
    await page.unroute('**/api/v1/**');
    await view('YAML');
    await role('textbox', 'YAML text').press('ControlOrMeta+End');
    await sees('description: typed meanwhile');
  });
});
