import { expect, test } from 'vitest';
import { tokenChain, withAnvil } from '../support/anvil.ts';
import { eventually } from '../support/eventually.ts';
import { workspace } from '../support/program.ts';
import { rpcProxy } from '../support/rpc-proxy.ts';
import { needs } from '../support/skip.ts';

const PIPELINE = {
  name: 'heads',
  apiVersion: 3,
  sources: { transfers: { type: 'dataset', dataset_name: 'base.erc20_transfers', version: '1.0.0' } },
  sinks: { file: { type: 'sqlite', from: 'transfers', path: 'out.db', table: 'transfers' } },
};

/** Makes each of the program's pauses last a day, so that it cannot poll. */
const NO_POLLING = `
  const timers = require('node:timers/promises');
  const { setTimeout } = timers;
  timers.setTimeout = (_, ...rest) => setTimeout(86_400_000, ...rest);
  require('node:module').syncBuiltinESMExports();`;

function follow(chain, endpoints, { polling }) {
  const space = workspace({ CHAINMIRROR_RPC_BASE: endpoints });
  if (!polling) space.env.NODE_OPTIONS = `--require ./${space.write(NO_POLLING, 'no-polling.cjs')}`;
  const running = space.start('run', space.write(PIPELINE));
  async function caughtUp() {
    const ids = (await chain.transfers()).map(({ id }) => ({ id }));
    const sql = 'SELECT id FROM transfers ORDER BY block_number, log_index';
    await eventually(running, () => expect(space.sqlite(sql)).toEqual(ids));
  }
  return {
    until: (check) => eventually(running, check),
    async keepsUp() {
      for (const change of [() => chain.mine(1), () => chain.mine(2), () => chain.reorg(2)]) {
        await change();
        await caughtUp();
      }
    },
  };
}

needs(withAnvil).describe('new heads', () => {
  test("arrive by a WebSocket at the node's HTTP address", async () => {
    const chain = await tokenChain();
    const proxy = await rpcProxy(chain.url, { sockets: true });
    const program = follow(chain, proxy.url, { polling: false });
    await program.until(() => expect(proxy.seen.subscriptions).toBe(1));
    await program.keepsUp();
  });

  test('arrive by a WebSocket at an address of its own', async () => {
    const chain = await tokenChain();
    const [http, socket] = [
      await rpcProxy(chain.url, { sockets: false }),
      await rpcProxy(chain.url, { sockets: true }),
    ];
    const program = follow(chain, `${http.url},${socket.url.replace('http', 'ws')}`, { polling: false });
    await program.until(() => expect(socket.seen.subscriptions).toBe(1));
    await program.keepsUp();
    expect(http.seen.refusedSockets).toBe(0);
  });

  test('arrive by polling where the node has no WebSocket', async () => {
    const chain = await tokenChain();
    const proxy = await rpcProxy(chain.url, { sockets: false });
    const program = follow(chain, proxy.url, { polling: true });
    await program.until(() => expect(proxy.seen.refusedSockets).toBe(1));
    await program.keepsUp();
  });

  test('arrive by polling once the WebSocket has been cut', async () => {
    const chain = await tokenChain();
    const proxy = await rpcProxy(chain.url, { sockets: true });
    const program = follow(chain, proxy.url, { polling: true });
    await program.until(() => expect(proxy.seen.subscriptions).toBe(1));
    await program.keepsUp();
    proxy.dropSockets();
    await program.keepsUp();
  });
});
