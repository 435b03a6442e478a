import { expect, test } from 'vitest';
import { chromium, press, sees, useBrowser } from '../support/browser.ts';
import { longChain } from '../support/long-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { startServer } from '../support/server.ts';
import { needs } from '../support/skip.ts';

/** Only a remote endpoint is asked about, so the node on loopback goes by a name, which the program never looks up. */
const RESOLVER = `import dns from 'node:dns';
  const { lookup } = dns;
  dns.lookup = (host, ...rest) => lookup(host === 'node.invalid' ? '127.0.0.1' : host, ...rest);`;

const DRAFT = `name: costly
sources:
  blocks: { dataset_name: base.raw_blocks }
sinks:
  out: { type: blackhole, from: blocks }
`;

needs({ chromium }).describe('the dialog that deploys a costly backfill', () => {
  const open = useBrowser();

  test('starts nothing until its question is agreed to, or the backfill is left out', async () => {
    const space = workspace({
      CHAINMIRROR_RPC_BASE: (await serveChain(longChain(1_200_000))).replace('127.0.0.1', 'node.invalid'),
      // These blocks' hashes are made up, and cannot be proven.
      CHAINMIRROR_VERIFY: 'linked',
      NODE_OPTIONS: `--import data:text/javascript,${encodeURIComponent(RESOLVER)}`,
    });
    const server = await startServer(space);
    const page = await open(server, '/builder');
    const dialog = page.getByRole('dialog');
    const consent = dialog.getByRole('checkbox', { name: 'I understand' });
    const deployIs = (disabled) => dialog.getByRole('button', { name: 'Deploy', disabled }).waitFor();
    const isAsked = async () => {
      await sees(page, 'Valid');
      await press(page, 'Deploy');
      await sees(dialog, /The backfill takes about 1,\d{3},\d{3} calls to a remote endpoint/);
      await sees(dialog, 'a backfill of 1,200,000 blocks');
      await deployIs(true);
    };
    await page.getByRole('radio', { name: 'YAML' }).check();
    await page.getByRole('textbox', { name: 'YAML text' }).press('ControlOrMeta+a');
    await page.keyboard.insertText(DRAFT);

    await isAsked();
    await consent.check();
    await deployIs(false);
    await consent.uncheck();
    await deployIs(true);
    await dialog.getByLabel('Start at').selectOption('latest');
    await deployIs(false);
    expect(await consent.count()).toBe(0);
    await press(dialog, 'Cancel');
    expect(await server.get('pipelines')).toEqual([]);

    // Each estimate leaves some blocks in the lake, and so changes the question. A new page has no earlier one to show.
    await page.reload();
    await isAsked();
    await consent.check();
    await press(dialog, 'Deploy');
    await page.waitForURL('**/pipelines/costly');
    await server.until(async () =>
      expect(await server.view('costly')).toMatchObject({ status: 'ACTIVE', chains: [{ first: 0 }] }),
    );
  });
});
