// Each example runs as it is shipped, on anvil. A stand-in at each of its addresses emits the real contract's events.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { concat, numberToHex, toEventSelector } from 'viem';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startAnvil } from '../../demo/anvil.js';
import { ROOT } from '../docs/pages.ts';
import { withAnvil } from '../support/anvil.ts';
import { eventually } from '../support/eventually.ts';
import { query, startPostgres } from '../support/postgres.ts';
import { workspace } from '../support/program.ts';
import { needs } from '../support/skip.ts';

const USDC = '0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48';
const BASE_USDC = '0x833589fcd6edb6e08f4c7c32d4f71b54bda02913';
const WETH = '0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2';
const FACTORY = '0x5c69bee701ef814a2b6a3edd4b1652cb9cc5aa6f';
const [NOBODY, ADA, BOB, POOL, OTHER] = ['00', 'aa', 'bb', 'cc', 'dd'].map((byte) => `0x${byte.repeat(20)}`);

const pathOf = (name) => join(ROOT, 'examples', `${name}.yaml`);
const log = (address, signature, indexed, data) => ({
  address,
  topics: [toEventSelector(signature), ...indexed],
  data,
});
const transfer = (token, from, to, amount) => log(token, 'Transfer(address,address,uint256)', [from, to], [amount]);

/** A contract that logs its input: so many topics, and then the data. */
function emitterOf(topics) {
  const push = (byte) => `60${byte.toString(16).padStart(2, '0')}`;
  const loads = Array.from({ length: topics }, (_, index) => `${push(32 * index)}35`).reverse();
  return `0x365f5f37${loads.join('')}${push(32 * topics)}3603${push(32 * topics)}a${topics}`;
}

async function chainOf(chainId) {
  const { url, call, stop } = await startAnvil({ chainId });
  onTestFinished(stop);
  const [from] = await call('eth_accounts');
  async function mine(...logs) {
    for (const { address, topics, data } of logs) {
      await call('anvil_setCode', address, emitterOf(topics.length));
      const input = concat([...topics, ...data].map((word) => numberToHex(BigInt(word), { size: 32 })));
      await call('eth_sendTransaction', { from, to: address, gas: '0x20000', data: input });
    }
    await call('evm_mine');
  }
  async function replaceLastBlock(...logs) {
    await call('anvil_rollback', 1);
    await mine(...logs);
  }
  await mine();
  return { url, mine, replaceLastBlock };
}

async function serve(answer) {
  const server = createServer(async (request, response) =>
    response.end(JSON.stringify(answer(await text(request), request.headers))),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

needs(withAnvil).describe('the example', () => {
  let postgres = null;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres?.close());

  /** `fromStart` is for a file that starts at a block which anvil does not have. */
  async function start(name, { variables = {}, fromStart = false } = {}) {
    const [ethereum, base, database] = await Promise.all([chainOf(1), chainOf(8453), postgres.createDatabase()]);
    const space = workspace({
      CHAINMIRROR_RPC_ETHEREUM: ethereum.url,
      CHAINMIRROR_RPC_BASE: base.url,
      CHAINMIRROR_SECRET_DATABASE: database,
      ...variables,
    });
    const running = space.start('run', pathOf(name), ...(fromStart ? ['--start-at', 'earliest'] : []));
    const until = (check) => eventually(running, check);
    // Before that, "latest" could still come to mean a later block.
    await until(() =>
      expect(running.stderr).toMatch(/up to date|waiting for block 1 to be confirmed, the head is at 1;/),
    );
    const holds = (sql, rows, file) =>
      until(async () =>
        expect((file ? space.sqlite(sql, file) : await query(database, sql)).map(Object.values)).toEqual(rows),
      );
    return { ethereum, base, holds, until };
  }

  test("token-to-sqlite has one token's transfers", async () => {
    const { base, holds } = await start('token-to-sqlite');
    await base.mine(transfer(BASE_USDC, ADA, BOB, 5), transfer(OTHER, ADA, BOB, 6));
    await holds('SELECT sender, recipient, amount FROM transfers', [[ADA, BOB, '5']], 'usdc.db');
  });

  test('token-balances has each balance that is not zero, also after a reorg', async () => {
    const { base, holds } = await start('token-balances');
    const balances = 'SELECT holder, balance FROM balances ORDER BY 1';
    await base.mine(transfer(BASE_USDC, NOBODY, ADA, 10));
    await base.mine(transfer(BASE_USDC, ADA, BOB, 10));
    await holds(balances, [[BOB, '10']]);
    await base.replaceLastBlock(transfer(BASE_USDC, ADA, BOB, 3));
    await holds(balances, [
      [ADA, '7'],
      [BOB, '3'],
    ]);
  });

  test('latest-transfer-per-address brings the earlier row back in a reorg', async () => {
    const { base, holds } = await start('latest-transfer-per-address');
    await base.mine(transfer(BASE_USDC, ADA, BOB, 1));
    await base.mine(transfer(BASE_USDC, ADA, BOB, 2));
    await holds('SELECT recipient, amount FROM last_received', [[BOB, '2']]);
    await base.replaceLastBlock();
    await holds('SELECT recipient, amount FROM last_received', [[BOB, '1']]);
  });

  test('contract-events has a table for each event', async () => {
    const { ethereum, holds } = await start('contract-events');
    await ethereum.mine(
      log(WETH, 'Deposit(address,uint256)', [ADA], [2n ** 200n]),
      log(OTHER, 'Deposit(address,uint256)', [ADA], [1]),
      log(WETH, 'Withdrawal(address,uint256)', [BOB], [2]),
    );
    await holds('SELECT dst, wad FROM weth.deposits', [[ADA, `${2n ** 200n}`]]);
    await holds('SELECT src, wad FROM weth.withdrawals', [[BOB, '2']]);
  });

  test("logs-to-postgres has one contract's logs", async () => {
    const { ethereum, holds } = await start('logs-to-postgres', { fromStart: true });
    await ethereum.mine(transfer(OTHER, ADA, BOB, 1), log(WETH, 'Anything()', [], []));
    await holds('SELECT address, topics FROM weth_logs', [[WETH, toEventSelector('Anything()')]]);
  });

  test("pools-of-a-factory has the swaps of the factory's pools alone", async () => {
    const { ethereum, holds } = await start('pools-of-a-factory', { fromStart: true });
    const swap = (pool, amount) =>
      log(pool, 'Swap(address,uint256,uint256,uint256,uint256,address)', [ADA, BOB], [amount, 0, 0, 9]);
    const created = log(FACTORY, 'PairCreated(address,address,address,uint256)', [USDC, WETH], [POOL, 1]);
    await ethereum.mine(created, swap(POOL, 1), swap(OTHER, 2));
    await holds('SELECT address, amount0In, amount1Out FROM swaps', [[POOL, '1', '9']], 'swaps.db');
  });

  test("two-chains-one-table keeps one chain's rows through a reorg of the other", async () => {
    const { ethereum, base, holds } = await start('two-chains-one-table');
    const all = 'SELECT chain, amount FROM transfers_by_chain ORDER BY 1';
    await ethereum.mine(transfer(USDC, ADA, BOB, 1));
    await base.mine(transfer(BASE_USDC, ADA, BOB, 2));
    await holds(
      all,
      [
        ['base', '2'],
        ['ethereum', '1'],
      ],
      'usdc.db',
    );
    await base.replaceLastBlock();
    await holds(all, [['ethereum', '1']], 'usdc.db');
  });

  test('large-transfers-to-a-webhook posts, signed, what is large and confirmed', async () => {
    const HOOK_SECRET = `whsec_${randomBytes(32).toString('base64')}`;
    const posted = [];
    const HOOK_URL = await serve((body, headers) => posted.push(...new Webhook(HOOK_SECRET).verify(body, headers)));
    const { ethereum, until } = await start('large-transfers-to-a-webhook', { variables: { HOOK_URL, HOOK_SECRET } });
    await ethereum.mine(transfer(USDC, ADA, BOB, 3e12));
    await ethereum.replaceLastBlock(transfer(USDC, ADA, BOB, 1e12), transfer(USDC, ADA, BOB, 2e12));
    for (let block = 0; block < 12; block++) await ethereum.mine();
    const row = { id: expect.any(String), sender: ADA, recipient: BOB, amount: '2000000000000', _gs_op: 'i' };
    await until(() => expect(posted).toEqual([row]));
  });

  test("enrich-with-a-handler adds the service's price", async () => {
    const PRICES_URL = await serve((body) => JSON.parse(body).map(({ amount }) => ({ usd: (amount / 1e18) * 3250.1 })));
    const { ethereum, holds } = await start('enrich-with-a-handler', { variables: { PRICES_URL } });
    await ethereum.mine(transfer(WETH, ADA, BOB, 15n * 10n ** 17n));
    await holds('SELECT recipient, usd FROM transfers', [[BOB, '4875.15']], 'transfers.db');
  });
});

test.for([
  ['token-balances', "Mirror's"],
  ['pools-of-a-factory', "Turbo's"],
])('validate says that the SQL of the example %s is read as %s', async ([name, dialect]) => {
  const { stdout } = await workspace().run('pipeline', 'validate', pathOf(name));
  expect(stdout).toContain(`its SQL is read as ${dialect}`);
});
