import { expect, test } from 'vitest';
import { CONSOLE_MAX } from '../../src/control/lake-sql/console.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { startServer } from '../support/server.ts';

const RUNAWAY = "SELECT levenshtein(repeat('a', 900000), repeat('b', 900000 + i::INT)) FROM range(9) t(i)";
const HOG = "SELECT max(reverse(repeat('a', 900000 + i::INT))) FROM range(5000) t(i)";

test('a query reads only the lake, within its limits, and harms nothing', async () => {
  const chain = new ModelChain(8453, 'console').mine(120);
  const server = await startServer(workspace({ CHAINMIRROR_RPC_BASE: await serveChain(chain) }));
  await server.apply({
    name: 'filler',
    sources: { transfers: { type: 'dataset', dataset_name: 'base.erc20_transfers' } },
    sinks: { nowhere: { type: 'blackhole', from: 'transfers' } },
  });
  await server.acknowledges('filler', chain.head);
  const reader = (await server.ok('token', 'create', 'reader', '--read-only')).trim();
  const ask = async (sql, seconds) =>
    (await server.request('/api/v1/lake/query', { method: 'POST', as: reader, body: { sql, seconds } })).json();
  const refusal = async (...given) => (await ask(...given)).error.message;

  const total = chain.transfers().reduce((sum, { amount }) => sum + BigInt(amount), 0n);
  expect((await ask('SELECT sum(amount), NULL FROM base.erc20_transfers')).rows).toEqual([[`${total}`, null]]);
  const endless = await ask("SELECT repeat('x', 20000 * (i = 0)::INT) FROM range(1000000000000) t(i)");
  expect([endless.rows.length, endless.truncated]).toEqual([CONSOLE_MAX.rows, true]);
  expect(endless.rows[0][0]).toHaveLength(CONSOLE_MAX.cellChars + 1);

  expect(await refusal(`SELECT * FROM read_text('${server.tokenFile}')`)).toContain('not allowed');
  expect(await refusal(RUNAWAY, 1)).toContain('ran for over');
  expect(await refusal(HOG)).toContain('memory');

  chain.mine(3);
  await server.acknowledges('filler', chain.head);
  const [{ blocks }] = (await server.get('lake')).filter(({ table }) => table === 'logs');
  expect(blocks.checked + blocks.proven).toBeGreaterThan(0);
});
