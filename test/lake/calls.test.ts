// What reading and checking cost in calls, where a node or a lake is not as usual.
import { EventEmitter, once } from 'node:events';
import { rmSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { Feed } from '../../src/lake/feed.ts';
import { FILTER, rigOf } from '../chain/rig.ts';
import { ModelChain, RpcError } from '../support/model-chain.ts';

/** A lake of twelve or more filtered segments, none of which has been read a second time. */
async function filled() {
  const chain = new ModelChain(7, 'calls').mine(280);
  const rig = await rigOf(chain, [{}]);
  for (let from = 0; from < 240; from += 20) await rig.expectWhole(from, from + 19);
  const unconfirmed = () =>
    rig.catalog.selectFrom('segments').selectAll().where('level', '=', 'checked').where('confirmed', '=', 0).execute();
  chain.calls = [];
  return { ...rig, chain, unconfirmed };
}

test('history that the node has since pruned keeps no later range from its second reading', async () => {
  const { chain, check, unconfirmed } = await filled();
  const honest = chain.methods.eth_getLogs;
  chain.methods.eth_getLogs = (filter) => {
    if (Number(filter.fromBlock) < 160) throw new RpcError(4444, 'pruned history unavailable');
    return honest(filter);
  };
  expect((await check()).error).toContain('pruned');
  expect(Math.max(...(await unconfirmed()).map((segment) => segment.to_block))).toBe(159);
});

test('where the only endpoint is distrusted, a check reads a short history from receipts, and not a long one', async () => {
  const { chain, node, check, unconfirmed } = await filled();
  await node.current.health.distrust('it failed a sample');
  expect((await check({ blocksFromReceipts: 239 })).error).toMatch(/is distrusted.*240 blocks.*--deep/s);
  expect(chain.count('eth_getBlockReceipts')).toBe(0);
  expect((await check({ blocksFromReceipts: 240 })).error).toBe(null);
  expect(await unconfirmed()).toEqual([]);
});

test('a check that comes due fetches a few deleted files again, and leaves an emptied lake to whoever needs it', async () => {
  const { chain, folders, check, expectWhole } = await filled();
  await check();
  rmSync(folders.lake, { recursive: true });
  expect((await check()).faults_repaired).toBeGreaterThan(10);

  rmSync(folders.lake, { recursive: true });
  chain.calls = [];
  const { faults, notes } = await check({ lostFiles: 10 });
  expect([faults, notes, chain.count('eth_getLogs')]).toEqual([[], [expect.stringContaining('files have gone')], 0]);
  await expectWhole(0, 239);
});

test("a rollup whose blocks have one user's transaction each is not asked for the receipts of them all", async () => {
  const chain = new ModelChain(7, 'quiet rollup');
  const seal = chain.seal.bind(chain);
  chain.seal = ({ transactions: [first, second], ...block }) => {
    const transactions = second ? [{ ...first, fields: { ...first.fields, type: '0x6a' }, logs: [] }, second] : [];
    return seal({ ...block, transactions });
  };
  await (await rigOf(chain.mine(400), [{}])).expectWhole();
  expect(chain.count('eth_getBlockReceipts')).toBeLessThan(
    new Set(chain.transfers().map(({ block }) => block)).size / 3,
  );
});

const NEEDS = [{ table: 'logs', filter: FILTER }];

test('a range that is refused for a stated number of logs is cut to fit at once', async () => {
  const chain = new ModelChain(7, 'stated cap').mine(1100);
  const { local } = await rigOf(chain, [{}]);
  await local.load(NEEDS, 0, 199, 1000);
  const honest = chain.methods.eth_getLogs;
  let refusals = 0;
  chain.methods.eth_getLogs = (filter) => {
    if (honest(filter).length <= 150) return honest(filter);
    refusals++;
    throw new RpcError(-32005, 'query returned more than 150 results');
  };
  expect((await local.load(NEEDS, 200, 1000, 10_000)).rows).toBeGreaterThan(75);
  expect(refusals).toBe(1);
});

test('the first range sizes the next as soon as it is counted, before its sample', async () => {
  const chain = new ModelChain(7, 'sounding').mine(1100);
  const [asked, answer] = [new EventEmitter(), new EventEmitter()];
  const tamper = (request, honest) => {
    if ([request].flat()[0].method !== 'eth_getBlockReceipts' || !asked.emit('receipts')) return undefined;
    return once(answer, 'receipts').then(() => ({ json: honest() }));
  };
  const { local } = await rigOf(chain, [{ tamper }]);
  const guessed = await local.plan(NEEDS, 0, 1000, 40_000);
  const [sampling, loading] = [once(asked, 'receipts'), local.load(NEEDS, 0, guessed.to, 40_000)];
  await sampling;
  const next = await local.plan(NEEDS, guessed.to + 1, 1000, 40_000);
  answer.emit('receipts');
  await loading;
  expect(next.to - guessed.to).toBeGreaterThan(4 * (guessed.to + 1));
});

/** A chain whose node never answers for logs from block 100 on, and has one such request under way. */
async function stuckAbove() {
  const asked = new EventEmitter();
  const isLate = ({ method, params }) => method === 'eth_getLogs' && Number(params[0].fromBlock) >= 100;
  const tamper = (request) => {
    if (![request].flat().some(isLate)) return undefined;
    asked.emit('logs');
    return once(asked, 'end').then(() => ({ drop: true }));
  };
  const { local } = await rigOf(new ModelChain(7, 'stuck').mine(1100), [{ tamper }]);
  onTestFinished(() => void asked.emit('end'));
  const held = once(asked, 'logs');
  local.load(NEEDS, 100, 199, 40_000).catch(() => undefined);
  await held;
  return local;
}

test('a range that was sent first and gets no answer holds up no plan once another is counted', async () => {
  const local = await stuckAbove();
  const planning = local.plan(NEEDS, 200, 1000, 40_000);
  await local.load(NEEDS, 0, 99, 40_000);
  expect((await planning).to).toBeGreaterThan(200 + 4 * 100);
});

test('a slice is handed out while a later one is still being planned', async () => {
  const slice = { from: 0, to: 9, links: [], pieces: [[]], rows: 1 };
  const plan = async (_, from) => (from === 0 ? { to: 9, rows: 1 } : new Promise(() => undefined));
  expect(await new Feed({ plan, load: async () => slice }, NEEDS, 1000).next(0, 99)).toBe(slice);
});
