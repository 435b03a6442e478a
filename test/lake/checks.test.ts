import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { openCatalog } from '../../src/catalog/catalog.ts';
import { tryLock } from '../../src/catalog/file-lock.ts';
import { lakesOf } from '../../src/lake/lake.ts';
import { eventually } from '../support/eventually.ts';
import { ModelChain, RpcError } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { startServer, startWebhook } from '../support/server.ts';
import { forgetful, isLog, mirrored, withOmission } from './mirrored.ts';

const chainOf = (seed, blocks = 300) => forgetful(new ModelChain(7, seed).mine(blocks));
const transferIds = (chain) =>
  chain
    .transfers()
    .map(({ id }) => id)
    .sort();
const placesOf = ({ faults }) => faults.map(({ check, from_block, repaired }) => [check, from_block, repaired]);

test('a log that a node left out of final history is found, and after the repair the sink has it', async () => {
  const chain = chainOf('omission');
  const home = await withOmission(chain, await serveChain(chain));
  const { number } = home.victim.block;

  const found = await home.space.run('dataset', 'check', 'MODEL');
  expect(found.code).toBe(1);
  expect(found.stdout).toContain(`Fault (second reading), logs of block ${number} from http://127.0.0.1`);
  expect(found.stdout).toContain('chainmirror dataset check model --repair');
  expect(home.repairs()).toEqual([]);

  const repaired = await home.check('--repair');
  expect(repaired).toMatchObject({ code: 0, status: 'repaired', segments_read_again: 1 });
  expect(home.repairs()).toEqual([[number, number]]);
  expect(await home.check()).toMatchObject({ code: 0, status: 'clean', segments_read_again: 0 });
  expect(await home.mirror('erc20_transfers', undefined, 'later')).toEqual(transferIds(chain));
  expect(await home.mirror('erc20_transfers')).toEqual(transferIds(chain));

  const listed = await home.space.run('dataset', 'checks', 'model', '--output', 'json');
  expect(JSON.parse(listed.stdout).map(({ status }) => status)).toEqual(['clean', 'repaired', 'faults remain']);
});

test('a log that the node leaves out every time is found by --deep, which records the proof', async () => {
  const chain = chainOf('deep');
  const home = await withOmission(chain, await serveChain(chain));
  chain.omits = isLog(home.victim);
  const { number } = home.victim.block;
  expect(placesOf(await home.check('--deep'))).toEqual([['proof', number, false]]);
  expect(await home.check('--deep', '--repair')).toMatchObject({ code: 0, faults_repaired: 1 });
  expect(home.repairs()).toEqual([[number, number]]);
  expect(home.catalog('SELECT DISTINCT level FROM segments')).toEqual([{ level: 'proven' }]);
  expect(await home.check('--deep')).toMatchObject({ status: 'clean', segments_read_again: 0 });
});

test('the second reading is from another endpoint, and where that one is wrong, receipts say so', async () => {
  const [chain, twin] = [chainOf('twins'), chainOf('twins')];
  const [first, second] = [await serveChain(chain), await serveChain(twin)];
  const home = mirrored(chain, first);
  await home.mirror('erc20_transfers');
  home.space.env.CHAINMIRROR_RPC_MODEL = `${first},${second}`;
  twin.omits = isLog(chain.transfers()[100]);
  chain.calls = [];
  expect(await home.check('--repair')).toMatchObject({ code: 0, status: 'clean' });
  expect(twin.count('eth_getLogs')).toBeGreaterThan(0);
  expect(home.repairs()).toEqual([]);
  expect(await home.mirror('erc20_transfers', undefined, 'later')).toEqual(transferIds(chain));
});

test('each check finds its fault, and a repair retires just that block', async () => {
  const chain = chainOf('doctored', 200);
  const home = mirrored(chain, await serveChain(chain));
  await home.mirror('receipt_transactions');
  const clean = await home.check();
  expect(clean).toMatchObject({ code: 0, segments_read_again: 0 });
  expect(clean.dates).toEqual([{ date: '2023-11-14', lowest: 0, highest: 199, blocks: 200 }]);

  const busy = chain.blocks.filter((block) => block.number > 60 && chain.logs([block]).length > 2);
  const [a, b, c] = busy.map(({ number }) => number);
  await home.doctor('blocks', 20, 'FROM rows WHERE block_number <> 20');
  await home.doctor(
    'blocks',
    40,
    `SELECT * REPLACE (if(block_number = 40, block_hash, parent_hash) AS parent_hash) FROM rows`,
  );
  await home.doctor('transactions', a, `FROM rows WHERE block_number <> ${a}`);
  await home.doctor('logs', b, `FROM rows WHERE (block_number, log_index) <> (${b}, 0)`);
  await home.doctor(
    'logs',
    c,
    `SELECT * REPLACE (if((block_number, log_index) = (${c}, 1), 0, log_index) AS log_index) FROM rows`,
  );
  const expected = [
    ['missing blocks', 20],
    ['parent links', 21],
    ['parent links', 40],
    ['missing transactions', a],
    ['missing logs', b],
    ['missing logs', c],
  ];
  const found = await home.check();
  expect([found.code, placesOf(found).sort()]).toEqual([1, expected.map((place) => [...place, false]).sort()]);
  const repaired = await home.check('--repair');
  expect([repaired.code, placesOf(repaired).sort()]).toEqual([0, expected.map((place) => [...place, true]).sort()]);
  const blocks = home.repairs().flatMap(([from, to]) => (from === to ? [from] : [from, to]));
  expect(blocks).toEqual([20, 40, a, b, c]);
  expect(await home.check()).toMatchObject({ code: 0, status: 'clean' });
});

function withIndexGaps(chain) {
  const logs = chain.logs.bind(chain);
  chain.logs = (blocks) => logs(blocks).map((log) => ({ ...log, logIndex: log.logIndex + 2 * log.transactionIndex }));
}

test.each([
  ['indexes that restart in each transaction', 7, (chain) => Object.assign(chain, { restartsLogIndex: true })],
  ['gaps in the indexes of a chain that is known for them', 1329, withIndexGaps],
  ['gaps in the indexes of a chain whose rules were learned', 7, withIndexGaps],
  ['heights without a block', 314, (chain) => Object.assign(chain, { nullRounds: 0.2 })],
])('%s are no fault', async (_, id, change) => {
  const chain = new ModelChain(id, 'exceptions');
  change(chain);
  const home = mirrored(chain.mine(100), await serveChain(chain));
  await home.mirror('receipt_transactions');
  const report = await home.check();
  expect(report).toMatchObject({ code: 0, faults: [], segments_read_again: 0 });
  expect(report.rows).toBeGreaterThan(chain.logs().length);
});

test('a deleted or damaged file is fetched again, and no pipeline is troubled with it', async () => {
  const chain = chainOf('damage');
  const home = mirrored(chain, await serveChain(chain));
  await home.mirror('erc20_transfers');
  const [filtered, whole] = [home.segmentAt('logs', 150), home.segmentAt('blocks', 299)];
  rmSync(join(home.lake, whole.file));
  const bytes = readFileSync(join(home.lake, filtered.file));
  bytes[bytes.length >> 2] ^= 1;
  writeFileSync(join(home.lake, filtered.file), bytes);

  const places = [whole, filtered].map(({ from_block }) => ['checksums', from_block]);
  expect(placesOf(await home.check())).toEqual(places.map((place) => [...place, false]));
  expect(placesOf(await home.check('--repair'))).toEqual(places.map((place) => [...place, true]));
  expect(home.repairs()).toEqual([]);
  const { stdout } = await home.space.run('sql', 'SELECT id FROM model.erc20_transfers ORDER BY id', '-o', 'json');
  expect(JSON.parse(stdout).map(({ id }) => id)).toEqual(transferIds(chain));
});

test('an omission is still noticed after its file was deleted, and fetched again by another pipeline', async () => {
  const chain = chainOf('lost omission');
  const home = await withOmission(chain, await serveChain(chain));
  const { file, from_block, to_block } = home.segmentAt('logs', home.victim.block.number);
  rmSync(join(home.lake, file));
  expect(await home.mirror('erc20_transfers', undefined, 'later')).toEqual(transferIds(chain));
  expect(await home.check('--repair')).toMatchObject({ code: 0, faults_repaired: 1 });
  expect(home.repairs()).toEqual([[from_block, to_block]]);
  expect(await home.mirror('erc20_transfers')).toEqual(transferIds(chain));
});

test('without a node the files are still checked, and the check says that it could not finish', async () => {
  const chain = chainOf('down', 100);
  const home = mirrored(chain, await serveChain(chain));
  await home.mirror('erc20_transfers');
  chain.methods.eth_getBlockByNumber = () => {
    throw new RpcError(-32000, 'out of order');
  };
  const report = await home.check();
  expect(report).toMatchObject({ code: 1, status: 'unfinished', error: expect.stringContaining('out of order') });
  expect(report.rows).toBeGreaterThan(0);
  const unknown = await home.space.run('dataset', 'check', 'models');
  expect([unknown.code, unknown.stderr]).toEqual([1, expect.stringContaining('Did you mean model?')]);
});

test('a check waits for the one that is under way', async () => {
  const chain = chainOf('turns', 40);
  const home = mirrored(chain, await serveChain(chain));
  await home.mirror('blocks');
  const unlock = tryLock(join(home.space.home, 'upkeep', 'check.lock'));
  const running = home.space.start('dataset', 'check', 'model');
  await eventually(running, () => expect(running.stderr).toContain('Waiting for the check'));
  expect(home.catalog('SELECT * FROM checks')).toEqual([]);
  unlock();
  expect(await running.ended).toMatchObject({ code: 0 });
});

test('run checks when a day has passed since an earlier run, repairs, and sends an alert', async () => {
  const chain = chainOf('due');
  const [home, webhook] = [await withOmission(chain, await serveChain(chain)), await startWebhook()];
  await home.space.run('alerts', 'add', webhook.url);
  expect(home.catalog('SELECT * FROM checks')).toEqual([]);
  home.catalog('UPDATE upkeep SET checked_at = checked_at - 86400000');
  const running = home.space.start('run', home.space.write(home.pipelineOf('erc20_transfers', {})));
  await eventually(running, () => expect(webhook.posts[0].text).toContain('The check of model repaired 1 fault'));
  await eventually(running, () => expect(home.ids('erc20_transfers')).toEqual(transferIds(chain)));
  expect(await running.stop()).toMatchObject({ code: 0, stderr: expect.stringContaining('Repaired (second reading)') });
  expect(home.catalog('SELECT * FROM checks')).toHaveLength(1);
});

test('the server checks on demand, and at once when an endpoint is doubted', async () => {
  const chain = chainOf('doubt');
  const home = await withOmission(chain, await serveChain(chain));
  const server = await startServer(home.space);
  await server.apply(home.pipelineOf('erc20_transfers', {}));
  // The command has no endpoint of its own.
  home.space.env.CHAINMIRROR_RPC_MODEL = '';
  // As if the node had given the same wrong answer twice.
  home.catalog(`UPDATE segments SET confirmed = 1 WHERE level = 'checked'`);
  expect(await home.check()).toMatchObject({ code: 0, status: 'clean', automatic: false });

  const catalog = await openCatalog(join(home.space.home, 'catalog.db'));
  const [lake] = await lakesOf(catalog, home, systemClock);
  await lake.doubt(home.segmentAt('logs', home.victim.block.number).endpoint).finally(() => catalog.destroy());
  await server.until(async () => {
    const [last] = JSON.parse(await server.ok('dataset', 'checks', '--output', 'json'));
    expect(last).toMatchObject({ status: 'repaired', automatic: true });
  });
  await server.until(() => expect(home.ids('erc20_transfers')).toEqual(transferIds(chain)));
});

test('a bounded run exits while a check is waiting for the node, and the check stays due', async () => {
  const chain = chainOf('bounded', 100);
  let [isHolding, isCheckHeld] = [false, false];
  const url = await serveChain(chain, async (request, honest) => {
    const calls = [request].flat();
    if (isHolding && calls.some(({ method }) => method === 'eth_getLogs')) {
      isCheckHeld = true;
      await new Promise(() => {});
    }
    return { json: honest() };
  });
  const home = mirrored(chain, url);
  await home.mirror('erc20_transfers');
  home.catalog('UPDATE upkeep SET checked_at = 0');
  isHolding = true;
  const running = home.space.start(
    'run',
    home.space.write(home.pipelineOf('blocks', { start_at: 99, end_block: 100 })),
  );
  await eventually(running, () => expect(isCheckHeld).toBe(true));
  chain.mine();
  expect(await running.ended).toMatchObject({ code: 0, stderr: expect.not.stringContaining('WARN') });
  expect(home.catalog('SELECT checked_at, failed_at FROM upkeep')).toEqual([{ checked_at: 0, failed_at: null }]);
});
