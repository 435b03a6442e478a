import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createChain } from '../../bench/chain.mjs';
import { serve } from '../../bench/node.mjs';
import { ModelChain, RpcError } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { commandsIn, startServer, startWebhook } from '../support/server.ts';

const blocksOf = (chain, more = {}) => ({
  name: 'blocks',
  apiVersion: 3,
  sources: { rows: { type: 'dataset', dataset_name: `${chain}.blocks`, ...more } },
  sinks: { out: { type: 'sqlite', from: 'rows', path: 'out.db', table: 'rows' } },
});

const subjectsAt = ({ posts }) =>
  posts.map(({ text }) => /has recovered|is lagging|is failing|terminated/.exec(text)?.[0]);

test('a pipeline that falls behind the head is alerted on once, and again when it has caught up', async () => {
  const chain = new ModelChain(7, 'lag').mine(5);
  let isSlow = false;
  const url = await serveChain(chain, async (request, honest) => {
    while (isSlow && Array.isArray(request) && Number(request[0].params[0]) > 100) await sleep(20);
    return { json: honest() };
  });
  const [server, webhook] = [
    await startServer(workspace({ CHAINMIRROR_RPC_MODEL: url }), { alert_after: '500ms' }),
    await startWebhook(),
  ];
  await server.ok('alerts', 'add', webhook.url);
  await server.apply(blocksOf('model'), '--wait');
  await server.until(async () => expect((await server.view('blocks')).waiting_on).toBe('the next block'));
  isSlow = true;
  chain.mine(1000);
  await server.until(() => expect(subjectsAt(webhook)).toEqual(['is lagging']));
  isSlow = false;
  await server.until(() => expect(subjectsAt(webhook)).toEqual(['is lagging', 'has recovered']));
});

test('a spent quota shows as failing, and outlasts retry_for', async () => {
  const chain = new ModelChain(7, 'quota').mine(5);
  const honest = chain.methods.eth_getBlockByNumber;
  const server = await startServer(workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(chain) }), {
    retry_for: '300ms',
  });
  await server.apply(blocksOf('model'), '--wait');
  let refusals = 0;
  chain.methods.eth_getBlockByNumber = () => {
    refusals++;
    throw new RpcError(-32600, 'Monthly capacity limit exceeded');
  };
  await server.until(() => expect(refusals).toBeGreaterThan(6));
  expect(await server.view('blocks')).toMatchObject({
    status: 'ACTIVE',
    execution_status: 'FAILING',
    errors: [{ hint: expect.stringMatching(/quota/) }],
  });
  chain.methods.eth_getBlockByNumber = honest;
  await server.reaches('blocks', 'ACTIVE', 'RUNNING');
});

test('a backfill of over a million calls to a remote endpoint needs --force, under run and apply', async () => {
  const node = await serve(createChain(3_000_000, { isProvable: false }));
  // This spelling of the loopback address does not count as local.
  const space = workspace({ CHAINMIRROR_RPC_LONG: node.url.replace('127.0.0.1', '[::ffff:127.0.0.1]') });
  try {
    const file = space.write(blocksOf('long'));
    expect(await commandsIn(space).refused('run', file)).toMatch(/3,000,000 calls to a remote endpoint.*\n.*--force/);
    const server = await startServer(space);
    expect(await server.refused('pipeline', 'apply', file)).toMatch(/calls to a remote endpoint.*\n.*--force/);
    expect(await server.json('pipeline', 'list')).toEqual([]);
    await server.ok('pipeline', 'apply', file, '--force', '--wait');
  } finally {
    node.close();
  }
});
