import { readFile } from 'node:fs/promises';
import { expect, test, vi } from 'vitest';
import { Lake } from '../../src/lake/lake.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { mirrored } from './mirrored.ts';

vi.mock('node:fs/promises', { spy: true });

async function checkedHome() {
  const chain = new ModelChain(7, 'vouching').mine(150);
  const home = mirrored(chain, await serveChain(chain));
  await home.mirror('erc20_transfers', { end_block: 9 });
  return { chain, home };
}

test('a second reading during which an endpoint is doubted confirms nothing', async () => {
  const { chain, home } = await checkedHome();
  const honest = chain.methods.eth_getLogs;
  chain.methods.eth_getLogs = (filter) => {
    // As another process does, whose sample has failed.
    home.catalog(`UPDATE upkeep SET doubted_at = ${Date.now()}`);
    return honest(filter);
  };
  expect(await home.check()).toMatchObject({ code: 0, segments_read_again: 1 });
  expect(home.segmentAt('logs', 0).confirmed).toBe(0);
});

test('rows of which only the number is left are not proven by it, and are sent again', async () => {
  const { home } = await checkedHome();
  await home.doctor('logs', 0, `SELECT * REPLACE ('0x' AS data) FROM rows`);
  home.catalog(`UPDATE segments SET confirmed = 1, absence = 'evicted'`);
  expect(await home.check('--deep', '--repair')).toMatchObject({ code: 0, status: 'repaired' });
  expect([home.repairs(), home.segmentAt('logs', 0).level]).toEqual([[[0, 9]], 'proven']);
});

test('a file is not taken for damaged when the process has too many open', async () => {
  const lake = new Lake(null, { lake: '/nowhere', files: {} }, { name: 'model', id: 7 }, null);
  const segment = { file: '0-9.parquet', digest: '00' };
  vi.mocked(readFile).mockRejectedValueOnce(Object.assign(new Error('too many open files'), { code: 'EMFILE' }));
  await expect(lake.isIntact(segment)).rejects.toMatchObject({ kind: 'transient' });
  expect(await lake.isIntact(segment)).toBe(false);
});
