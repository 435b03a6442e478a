import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { tokenChain, withAnvil } from '../support/anvil.ts';
import { workspace } from '../support/program.ts';
import { needs } from '../support/skip.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const execute = promisify(execFile);

needs(withAnvil).test('the packed program runs outside the checkout, on its declared dependencies', async () => {
  const chain = await tokenChain();
  await chain.mine(5);
  const space = workspace({ CHAINMIRROR_RPC_BASE: chain.url });
  // The scripts would build again, under the feet of the other tests.
  const packed = await execute('npm', ['pack', '--ignore-scripts', '--pack-destination', space.folder], { cwd: ROOT });
  await execute('tar', ['-xzf', packed.stdout.trim().split('\n').at(-1)], { cwd: space.folder });

  const installed = join(space.folder, 'package');
  const { bin, dependencies } = JSON.parse(readFileSync(join(installed, 'package.json'), 'utf8'));
  for (const name of Object.keys(dependencies)) {
    const link = join(installed, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), link);
  }

  const file = space.write({
    name: 'packed',
    apiVersion: 3,
    sources: {
      logs: { type: 'dataset', dataset_name: 'base.logs', version: '1.0.0', end_block: await chain.height() },
    },
    sinks: { file: { type: 'sqlite', from: 'logs', path: 'out.db', table: 'logs' } },
  });
  await execute(join(installed, bin.chainmirror), ['run', file], { cwd: space.folder, env: space.env });
  expect(space.sqlite('SELECT * FROM logs ORDER BY block_number, log_index')).toEqual(await chain.logs());
  expect(readFileSync(join(installed, 'dist/web/index.html'), 'utf8')).toContain('/assets/');
  expect(readFileSync(join(installed, 'LICENSE'), 'utf8')).toContain('Apache License');
});

test('the lock file ties nobody to a registry', () => {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  expect(Object.keys(packages).filter((path) => packages[path].resolved)).toEqual([]);
});
