import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { chromium, press, sees, useBrowser } from '../support/browser.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { startServer } from '../support/server.ts';
import { needs } from '../support/skip.ts';

needs({ chromium }).describe('chains and data quality', () => {
  const open = useBrowser();

  test('a chain is added, its lake is shown and queried, and a damaged file is repaired', async () => {
    const [chain, space] = [new ModelChain(8453, 'page').mine(300), workspace()];
    const server = await startServer(space);
    const page = await open(server, '/chains');
    await sees(page, 'No chains yet');
    await press(page, 'Add a chain');
    await page.getByLabel('Name').fill('ethereum');
    await page.getByRole('textbox', { name: 'Endpoints' }).fill(`${await serveChain(chain)}/?key=hush`);
    await press(page, 'Add chain');
    await sees(page.getByRole('alert'), '8453');
    await page.getByLabel('Name').fill('Base');
    await press(page, 'Add chain');
    await sees(page, 'Nothing of this chain yet');

    await server.apply({
      name: 'filler',
      sources: { transfers: { type: 'dataset', dataset_name: 'base.erc20_transfers' } },
      sinks: { nowhere: { type: 'blackhole', from: 'transfers' } },
    });
    await server.acknowledges('filler', chain.head);
    for (const text of [/^299$/, /blocks behind the head/, 'eth_getLogs', /blocks checked/, /blocks proven/])
      await sees(page, text);
    expect(await page.content()).not.toContain('hush');

    await server.ok('pipeline', 'pause', 'filler');
    const lake = join(space.home, 'lake');
    for (const file of readdirSync(lake, { recursive: true }).filter((path) => /logs.*parquet$/.test(path)))
      writeFileSync(join(lake, file), 'damaged');
    await press(page, 'Run a check');
    await press(page, 'Start');
    await press(page.getByRole('row', { name: /Repaired.*On request/i }), 'Details');
    await sees(page.getByRole('dialog'), 'checksums, in logs');
    await page.keyboard.press('Escape');

    await page.getByRole('link', { name: 'SQL console' }).click();
    const editor = page.getByRole('textbox', { name: 'Query' });
    await editor.fill('SELECT * FROM base.log');
    await press(page, 'Run');
    await sees(page, 'Did you mean base.logs?');
    await editor.fill("SELECT count(*) AS n, '<img src=x>' AS n FROM base.erc20_transfers");
    await editor.press('Control+Enter');
    await page.getByRole('row', { name: `${chain.transfers().length} <img src=x>` }).waitFor();
  });
});
