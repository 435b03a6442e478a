import { join } from 'node:path';
import { keccak256, stringToHex } from 'viem/utils';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startAnvil } from '../../demo/anvil.js';
import { withAnvil } from '../support/anvil.ts';
import { headerHash, listRoot, quantity } from '../support/consensus.ts';
import { eventually } from '../support/eventually.ts';
import { ModelChain, TOKENS } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { eachCall } from '../support/node-faults.ts';
import { workspace } from '../support/program.ts';
import { needs } from '../support/skip.ts';

const [CUSTOM, ETHEREUM, POLYGON, ZKSYNC, HYPEREVM, SEI, MONAD, KAIA] = [7, 1, 137, 324, 999, 1329, 143, 8217];
const FULL = { CHAINMIRROR_VERIFY: 'full' };
const ZEROS = `0x${'0'.repeat(64)}`;
const RARE = `0x${'9'.repeat(40)}`;

const hex = (number) => `0x${number.toString(16)}`;
const newChain = (id = CUSTOM) => new ModelChain(id, 'proof');
const logsOf = (chain, blocks) =>
  chain.logs(blocks).map(({ block, logIndex, data }) => ({ id: `log_${block.hash}_${logIndex}`, data }));
const byId = (rows) => rows.toSorted((a, b) => (a.id < b.id ? -1 : 1));
/** The first block from a height on with logs in its first two transactions. */
const busyBlock = (chain, from = 20) =>
  chain.blocks.slice(from).find(({ transactions }) => transactions[0]?.logs[0] && transactions[1]?.logs[0]);

/** Changes the results of one method for some blocks, every time or only at first. */
const onBlocks = (method, isAffected, change, times = Number.POSITIVE_INFINITY) =>
  eachCall((call, resultOf) =>
    call.method === method && isAffected(Number(call.params[0])) && times-- > 0
      ? { result: change(resultOf()) }
      : undefined,
  );
const onReceipts = (block, ...rest) => onBlocks('eth_getBlockReceipts', (number) => number === block.number, ...rest);
const eachLog = (change) => (receipts) => receipts.map((receipt) => ({ ...receipt, logs: receipt.logs.map(change) }));
const otherData = eachLog((log) => ({ ...log, data: `${log.data}00` }));

/** One home, in which each run is a new pipeline into a table of its own. */
async function setUp(chain, tampers = [undefined], variables = {}) {
  const urls = await Promise.all(tampers.map((tamper) => serveChain(chain, tamper)));
  const space = workspace({ CHAINMIRROR_RPC_MODEL: urls.join(), ...variables });
  let name = '';
  function start(dataset, options = {}) {
    name += 'p';
    const sources = { rows: { type: 'dataset', dataset_name: `model.${dataset}`, end_block: chain.head, ...options } };
    const sinks = { out: { type: 'sqlite', from: 'rows', path: 'out.db', table: name } };
    return space.start('run', space.write({ name, apiVersion: 3, sources, sinks }));
  }
  const rows = (columns = 'id, data') => space.sqlite(`SELECT ${columns} FROM ${name} ORDER BY id`);
  async function run(dataset = 'logs', options = {}) {
    const { code, stderr } = await start(dataset, options).ended;
    expect(code, stderr).toBe(0);
    return stderr;
  }
  /** Runs until a block has been refused twice, and requires that none of its rows got out. */
  async function expectRefusal(block, said, options = {}) {
    const running = start('logs', options);
    const before = chain.count('eth_getBlockReceipts');
    await eventually(running, () =>
      expect(running.stderr).toMatch(new RegExp(`block ${block.number} at ${urls[0]}: ${said}`)),
    );
    const refused = chain.count('eth_getBlockReceipts');
    await eventually(running, () =>
      expect(chain.count('eth_getBlockReceipts')).toBeGreaterThan(Math.max(before, refused)),
    );
    expect((await running.stop()).stderr).not.toMatch(/\n\s+at /);
    const hasTable = space.sqlite(`SELECT 1 FROM sqlite_master WHERE name = '${name}'`).length > 0;
    expect(hasTable ? rows().filter(({ id }) => id.includes(block.hash)) : []).toEqual([]);
  }
  const levels = () =>
    space
      .sqlite('SELECT DISTINCT level FROM segments ORDER BY 1', join('home', 'catalog.db'))
      .map(({ level }) => level);
  return { space, start, run, rows, expectRefusal, levels };
}

/** Requires that all logs arrive, and answers what the run said and the levels in the lake. */
async function expectWhole(chain, ...rest) {
  const { run, rows, levels } = await setUp(chain, ...rest);
  const stderr = await run();
  expect(rows()).toEqual(byId(logsOf(chain)));
  return { stderr, levels: levels() };
}

describe('a wrong reply is fetched again', () => {
  test('whichever check it fails (rows 20, 21 and 27)', async () => {
    const chain = newChain().mine(150);
    const faults = [
      ['eth_getBlockReceipts', otherData],
      ['eth_getBlockReceipts', (receipts) => receipts.map((one) => ({ ...one, logs: one.logs.slice(1) }))],
      ['eth_getBlockReceipts', eachLog((log) => ({ ...log, logIndex: hex(Number(log.logIndex) + 1) }))],
      ['eth_getBlockReceipts', eachLog((log) => ({ ...log, transactionHash: ZEROS }))],
      ['eth_getBlockReceipts', eachLog((log) => ({ ...log, blockHash: ZEROS }))],
      ['eth_getBlockReceipts', (receipts) => [...receipts, { ...receipts[0], transactionHash: ZEROS }]],
      ['eth_getBlockReceipts', () => []],
      ['eth_getBlockReceipts', () => null],
      ['eth_getBlockByNumber', () => null],
      ['eth_getBlockByNumber', (block) => ({ ...block, timestamp: '0x1' })],
      ['eth_getBlockByNumber', (block) => ({ ...block, logsBloom: `0x${'0'.repeat(512)}`, transactions: [] })],
    ];
    // Each meets one fetch of the same block, so that no other fault can hide it.
    const { number } = busyBlock(chain);
    const tamper = eachCall(({ method, params }, resultOf) =>
      method === faults[0]?.[0] && Number(params[0]) === number ? { result: faults.shift()[1](resultOf()) } : undefined,
    );
    // With many endpoints the next try comes at once.
    const { levels } = await expectWhole(chain, [tamper, tamper, tamper, tamper]);
    expect([faults, levels]).toEqual([[], ['proven']]);
  });

  test('from another endpoint, even if the first spoils every block of a chain that is new', async () => {
    const spoilsAll = onBlocks(
      'eth_getBlockReceipts',
      () => true,
      eachLog((log) => ({ ...log, data: '0x00' })),
    );
    expect((await expectWhole(newChain().mine(100), [spoilsAll, undefined])).levels).toEqual(['proven']);
  });

  test('and if that never helps, the block, check and endpoint are named (row 37)', async () => {
    const chain = newChain().mine(100);
    const block = busyBlock(chain);
    const { expectRefusal } = await setUp(chain, [onReceipts(block, otherData)]);
    await expectRefusal(block, 'the check "receipts root" fails', { start_at: block.number, end_block: block.number });
  });

  test('also where blocks are so large that other threads examine them', async () => {
    const chain = newChain().mine(400);
    const block = busyBlock(chain, 150);
    const padding = 'x'.repeat(40_000);
    let times = 2;
    const tamper = eachCall(({ method, params }, resultOf) => {
      if (method !== 'eth_getBlockReceipts') return undefined;
      const receipts = resultOf().map((receipt) => ({ ...receipt, padding }));
      return { result: Number(params[0]) === block.number && times-- > 0 ? otherData(receipts) : receipts };
    });
    const { run, rows, levels } = await setUp(chain, [tamper]);
    await run('receipt_transactions');
    expect(rows('hash')).toHaveLength(chain.blocks.flatMap(({ transactions }) => transactions).length);
    await run();
    expect([rows(), levels(), times < 0]).toEqual([byId(logsOf(chain)), ['proven'], true]);
  });

  test('with receipts that come one by one, too (row 24)', async () => {
    const chain = newChain().mine(100);
    delete chain.methods.eth_getBlockReceipts;
    let times = 2;
    const tamper = eachCall(({ params }, resultOf) =>
      params[0] === busyBlock(chain).transactions[0].hash && times-- > 0
        ? { result: times ? null : otherData([resultOf()])[0] }
        : undefined,
    );
    expect((await expectWhole(chain, [tamper])).levels).toEqual(['proven']);
    expect(times).toBeLessThan(0);
  });

  test('a chain that has been proven stays so after a restart, until the user says otherwise', async () => {
    const chain = newChain().mine(100);
    const spoilsLater = onBlocks('eth_getBlockReceipts', () => chain.head > 100, otherData);
    const { space, run, expectRefusal, levels } = await setUp(chain, [spoilsLater]);
    await run();
    const block = busyBlock(chain.mine(100), 150);
    const range = { start_at: block.number, end_block: block.number };
    await expectRefusal(block, 'the check "receipts root" fails', range);
    space.env.CHAINMIRROR_VERIFY = 'linked';
    expect(await run('logs', range)).toMatch(/because verify is set to linked. Such blocks are not proven/);
    expect(levels()).toEqual(['linked', 'proven']);
  });

  test('a new type that only a receipt claims is no excuse', async () => {
    const chain = newChain(ETHEREUM).mine(100);
    const block = busyBlock(chain);
    const tamper = onReceipts(block, (receipts) => otherData(receipts).map((one) => ({ ...one, type: '0x55' })));
    await (await setUp(chain, [tamper])).expectRefusal(block, 'the check "receipts root" fails');
  });
});

function wrap(object, name, change) {
  const honest = object[name].bind(object);
  object[name] = (...given) => change(honest(...given), ...given);
}

describe('a chain with rules of its own runs, and says so', () => {
  test('with a header field that is not known; its receipts are still held to their root', async () => {
    const chain = newChain();
    wrap(chain, 'seal', ({ header, ...block }) => ({
      ...block,
      header: { ...header, extDataHash: ZEROS },
      hash: headerHash(header, [ZEROS]),
    }));
    const tamper = onReceipts(busyBlock(chain.mine(100)), otherData, 2);
    const { stderr, levels } = await expectWhole(chain, [tamper], FULL);
    expect(stderr).toMatch(/"header hash", because the rule for field extDataHash is not known/);
    expect(levels).toEqual(['linked']);
  });

  test('with another receipts root, which is learned once', async () => {
    const chain = newChain();
    wrap(chain, 'headerOf', (header) => ({ ...header, receiptsRoot: listRoot([]) }));
    const { run, rows } = await setUp(chain.mine(100));
    expect(await run()).toMatch(/"receipts root", because the chain follows other rules/);
    expect(rows()).toEqual(byId(logsOf(chain)));
    chain.mine(50).calls = [];
    expect(await run()).toMatch(/not proven/);
    expect(chain.calls.filter(({ params }) => params[1] === true)).toEqual([]);
  });

  test("also to a later pipeline, which the lake serves, and in the chain's listing", async () => {
    const chain = newChain();
    wrap(chain, 'headerOf', (header) => ({ ...header, receiptsRoot: listRoot([]) }));
    const { space, run } = await setUp(chain.mine(60), undefined, FULL);
    await run();
    chain.calls = [];
    expect(await run()).toMatch(/WARN.*not proven/);
    expect(chain.count('eth_getBlockReceipts')).toBe(0);
    expect((await space.run('chain', 'list')).stdout).toMatch(/Waived checks of model: receipts root\n/);
  });

  test("with a type that has the number of another chain's, as Scroll's messages from L1 have", async () => {
    const chain = newChain();
    wrap(chain, 'headerOf', (header, block) => {
      if (block.number < 40 || block.transactions.length === 0) return header;
      block.transactions[0].fields.type = '0x7e';
      return { ...ModelChain.prototype.headerOf.call(chain, block), transactionsRoot: ZEROS };
    });
    const { run, rows, levels } = await setUp(chain.mine(60));
    await run('receipt_transactions', { end_block: 39 });
    expect(await run('receipt_transactions')).toMatch(/"transactions root", because the rule for type 0x7e is not/);
    expect([rows('hash').length, levels()]).toEqual([
      chain.blocks.flatMap((one) => one.transactions).length,
      ['proven'],
    ]);
  });

  test('with a new type whose gas is counted otherwise, on a chain that is known', async () => {
    const chain = newChain(POLYGON);
    wrap(chain, 'headerOf', (header, block) => {
      if (block.number < 40 || block.transactions.length === 0) return header;
      block.transactions[0].fields.type = '0x7f';
      return ModelChain.prototype.headerOf.call(chain, block);
    });
    wrap(chain.methods, 'eth_getBlockReceipts', (receipts) =>
      receipts.map((one) => (one.type === '0x7f' ? { ...one, gasUsed: '0x0' } : one)),
    );
    const { run } = await setUp(chain.mine(60));
    expect(await run('receipt_transactions')).toMatch(/"transaction fields", because the rule for type 0x7f is not/);
  });

  test("with roots that are Ethereum's only for the simplest blocks, as Kaia's are", async () => {
    const chain = newChain(KAIA);
    wrap(chain, 'headerOf', (header, { transactions }) =>
      transactions.length > 1 ? { ...header, receiptsRoot: ZEROS, transactionsRoot: ZEROS } : header,
    );
    const { run } = await setUp(chain.mine(60));
    expect(await run('receipt_transactions')).toMatch(/not proven/);
  });

  test('with a type of transaction that is not known, in some blocks', async () => {
    const chain = newChain();
    wrap(chain, 'headerOf', (header, { number, transactions }) => {
      if (number < 60 || transactions.length === 0) return header;
      transactions[0].fields.type = '0x71';
      return { ...header, receiptsRoot: ZEROS, transactionsRoot: ZEROS };
    });
    const { run, rows, levels } = await setUp(chain.mine(100));
    await run('receipt_transactions', { end_block: 59 });
    expect(await run('receipt_transactions')).toMatch(/"receipts root", because the rule for type 0x71 is not known/);
    expect(rows('hash').map(({ hash }) => hash)).toEqual(
      chain.blocks.flatMap(({ transactions }) => transactions.map(({ hash }) => hash)).sort(),
    );
    expect(levels()).toEqual(['linked', 'proven']);
  });

  test('with few of the usual fields, and a chain id over 2^31 (row 39)', async () => {
    const chain = newChain(2 ** 40).mine(100);
    wrap(chain.methods, 'eth_getBlockByNumber', ({ number, hash, parentHash, timestamp, transactions }) => ({
      ...{ number, hash, parentHash, timestamp },
      transactions: transactions.map((sent) => (sent.hash ? { ...sent, to: undefined } : sent)),
    }));
    const { run, rows } = await setUp(Object.assign(chain, { logTimestamps: false }));
    expect(await run('receipt_transactions')).toMatch(/not proven/);
    expect(rows('DISTINCT to_address, receipt_effective_gas_price AS price')).toEqual([
      { to_address: null, price: null },
    ]);
    await run();
    expect(rows()).toEqual(byId(logsOf(chain)));
  });

  test('with log indexes that restart, where no two logs merge (row 34)', async () => {
    const chain = Object.assign(newChain(), { restartsLogIndex: true }).mine(100);
    const { run, rows, levels } = await setUp(chain);
    expect(await run()).toMatch(/fails the check "log indexes"/);
    expect([rows().length, levels()]).toEqual([chain.logs().length, ['proven']]);
  });

  test('with gaps in its indexes, which its exception allows (row 35)', async () => {
    const chain = newChain(SEI).mine(100);
    const block = busyBlock(chain);
    const shifted = eachLog((log) => ({ ...log, transactionIndex: '0x1b', logIndex: hex(Number(log.logIndex) + 9) }));
    const { space, run, rows } = await setUp(chain, [onReceipts(block, shifted)]);
    expect(await run('receipt_transactions', { start_at: 10 })).not.toMatch(/WARN/);
    expect(await space.run('dataset', 'check', 'model')).toMatchObject({ code: 0 });
    await run('logs', { start_at: block.number, end_block: block.number });
    expect(rows('transaction_hash').sort((a, b) => (a.transaction_hash < b.transaction_hash ? -1 : 1))).toEqual(
      chain
        .logs([block])
        .map(({ transactionHash }) => transactionHash)
        .sort()
        .map((hash) => ({ transaction_hash: hash })),
    );
  });
});

describe('logs that no root covers are kept where the chain is known to have them', () => {
  const stateSync = ({ number, hash }) =>
    keccak256(`${stringToHex('matic-bor-receipt-')}${number.toString(16).padStart(16, '0')}${hash.slice(2)}`);

  test.each([
    ['state sync, listed with its receipt (row 33)', POLYGON, stateSync, { listed: true, hasReceipt: true }],
    ['state sync, listed without (row 33)', POLYGON, stateSync, { listed: true }],
    ['a log with no transaction (row 36)', ZKSYNC, () => ZEROS, {}],
    ['a hidden transaction (row 37)', HYPEREVM, ({ hash }) => keccak256(hash), { hasReceipt: true }],
  ])('%s', async (_name, id, hashIn, { listed, hasReceipt }) => {
    const chain = newChain(id).mine(120);
    const blocks = [chain.blocks[16], chain.blocks[32], chain.blocks[112]];
    const placeIn = (block) => ({
      blockHash: block.hash,
      blockNumber: hex(block.number),
      blockTimestamp: hex(block.timestamp),
      transactionHash: hashIn(block),
      transactionIndex: hex(block.transactions.length),
    });
    const logIn = (block) => ({ ...placeIn(block), address: RARE, topics: [], data: '0x', logIndex: '0x63' });
    const at = (tag) => blocks.filter(({ number }) => number === Number(tag));
    wrap(chain.methods, 'eth_getLogs', (logs, { blockHash, fromBlock, toBlock, address = [RARE] }) => {
      const isAsked = ({ hash, number }) => hash === blockHash || (number >= fromBlock && number <= toBlock);
      return [...logs, ...(address.includes(RARE) ? blocks.filter(isAsked).map(logIn) : [])];
    });
    wrap(chain.methods, 'eth_getBlockByNumber', (block, tag) => ({
      ...block,
      transactions: [...block.transactions, ...(listed ? at(tag).map(hashIn) : [])],
    }));
    wrap(chain.methods, 'eth_getBlockReceipts', (receipts, tag) => [
      ...receipts,
      ...at(tag).map((block) => (hasReceipt ? { ...placeIn(block), logs: [logIn(block)] } : null)),
    ]);
    const wanted = blocks.map((block) => ({
      id: `log_${block.hash}_99`,
      transaction_hash: id === ZKSYNC ? null : hashIn(block),
    }));
    // The same rows come by range as from whole blocks.
    for (const variables of [{}, FULL]) {
      const { run, rows } = await setUp(chain, undefined, variables);
      expect(await run('logs', { filter: `address = '${RARE}'` })).not.toMatch(/WARN/);
      expect(rows('id, transaction_hash')).toEqual(byId(wanted));
    }
  });
});

describe('blooms', () => {
  const hasLogs = ({ transactions }) => transactions.some(({ logs }) => logs.length > 0);
  const receiptsAsked = (chain) =>
    chain.calls.filter(({ method }) => method === 'eth_getBlockReceipts').map(({ params }) => Number(params[0]));

  test('a sound one spares the receipts of a block that cannot match', async () => {
    const chain = newChain(ETHEREUM).mine(100);
    const { run, rows, levels } = await setUp(chain, undefined, FULL);
    await run('logs', { filter: `address = '${RARE}'` });
    expect([rows(), levels(), chain.count('eth_getLogs')]).toEqual([[], ['proven'], 0]);
    expect(receiptsAsked(chain).filter((number) => hasLogs(chain.blocks[number]))).toEqual([]);
  });

  test.each([
    ['zeros, on some blocks (row 31)', CUSTOM, (bloom, number) => (number % 3 ? bloom : `0x${'0'.repeat(512)}`)],
    ['no digits (row 31)', CUSTOM, () => '0x'],
    [
      'stale, where that is known (row 31)',
      MONAD,
      (bloom, number) => (number < 50 ? bloom : `0x${'1'.padEnd(512, '0')}`),
    ],
    ['set, in a block without logs (row 32)', CUSTOM, () => `0x${'f'.repeat(512)}`],
  ])('no log is lost to one that is %s', async (_name, id, bloomOf) => {
    const chain = newChain(id);
    wrap(chain, 'headerOf', (header, { number }) => ({ ...header, logsBloom: bloomOf(header.logsBloom, number) }));
    const { run, rows } = await setUp(chain.mine(100), undefined, FULL);
    expect(await run('logs', { filter: `address = '${TOKENS[0]}'` })).not.toMatch(/WARN/);
    expect(rows()).toHaveLength(chain.logs().filter(({ address }) => address === TOKENS[0]).length);
  });
});

describe('null rounds (row 38)', () => {
  const withNullRounds = () => Object.assign(newChain(), { nullRounds: 0.3 }).mine(120);

  test.each([
    ['an error', { error: [12, 'requested epoch was a null round'] }],
    ['null', { result: null }],
  ])('are passed over where the node answers %s, through a reorg and a check', async (_name, reply) => {
    const chain = withNullRounds();
    const tamper = eachCall(({ params }) => (chain.blocks[Number(params[0])]?.isNull ? reply : undefined));
    const { space, start, run, rows } = await setUp(chain, [tamper]);
    const first = chain.blocks.find(({ isNull }) => isNull).number;
    await run('blocks', { start_at: first, end_block: chain.blocks.findLast(({ isNull }) => isNull).number });
    const running = start('erc20_transfers', { end_block: undefined });
    for (const change of [() => chain, () => chain.mine(10), () => chain.reorg(40)]) {
      change();
      const wanted = byId(chain.transfers().map(({ id }) => ({ id })));
      await eventually(running, () => expect(rows('id')).toEqual(wanted));
    }
    await running.stop();
    await run('blocks');
    const real = chain.blocks.filter(({ isNull }) => !isNull);
    expect(rows('id')).toEqual(byId(real.map(({ hash }) => ({ id: `block_${hash}` }))));
    const { code, stdout, stderr } = await space.run('dataset', 'check', 'model');
    expect(code, stdout + stderr).toBe(0);
  });
});

describe('levels', () => {
  test('a header with the fields of Amsterdam is proven', async () => {
    const chain = newChain(ETHEREUM);
    const roots = { withdrawalsRoot: ZEROS, parentBeaconBlockRoot: ZEROS, requestsHash: ZEROS };
    wrap(chain, 'seal', ({ header, ...block }) => ({
      ...block,
      header: {
        ...header,
        ...roots,
        blobGasUsed: '0x0',
        excessBlobGas: '0x0',
        blockAccessListHash: ZEROS,
        slotNumber: '0x9',
      },
      hash: headerHash(header, [ZEROS, quantity(0), quantity(0), ZEROS, ZEROS, ZEROS, quantity(9)]),
    }));
    expect((await expectWhole(chain.mine(40))).levels).toEqual(['proven']);
  });

  test('with verify=full, checked data is fetched again and proven data is not', async () => {
    const chain = newChain().mine(200);
    const { space, run, rows, levels } = await setUp(chain);
    await run('erc20_transfers');
    expect(levels()).toEqual(['checked', 'proven']);
    Object.assign(space.env, FULL);
    for (const isHeld of [false, true]) {
      chain.calls = [];
      await run('erc20_transfers');
      expect(rows('id')).toEqual(byId(chain.transfers().map(({ id }) => ({ id }))));
      expect([chain.count('eth_getLogs'), chain.count('eth_getBlockReceipts') === 0]).toEqual([0, isHeld]);
    }
  });

  test('with a head interval, the head is read by range, and reorgs are still undone', async () => {
    const chain = newChain().mine(100);
    const { start, rows, levels } = await setUp(chain, undefined, { CHAINMIRROR_HEAD_INTERVAL_MODEL: '200ms' });
    const running = start('erc20_transfers', { end_block: undefined });
    for (const change of [() => chain, () => chain.mine(20), () => chain.reorg(12)]) {
      change();
      const wanted = byId(chain.transfers().map(({ id }) => ({ id })));
      await eventually(running, () => expect(rows('id')).toEqual(wanted));
      if (chain.head === 119) expect(levels()).toEqual(['checked']);
    }
  });
});

needs(withAnvil).describe('anvil', () => {
  test("is proven, also with a transaction that is sent in another's name", async () => {
    const anvil = await startAnvil({ chainId: 8453 });
    onTestFinished(anvil.stop);
    const [own] = await anvil.call('eth_accounts');
    await anvil.call('anvil_impersonateAccount', RARE);
    await anvil.call('anvil_setBalance', RARE, '0xffffffffffffffffff');
    for (const sent of [
      { from: own, to: RARE },
      { from: RARE, to: own },
      { from: RARE, data: '0x00', gasPrice: '0xffffffff' },
    ]) {
      await anvil.call('eth_sendTransaction', sent);
      await anvil.call('evm_mine');
    }
    const { run, rows, levels } = await setUp({ head: 3 }, [], { CHAINMIRROR_RPC_MODEL: anvil.url });
    expect(await run('receipt_transactions')).not.toMatch(/WARN/);
    expect([rows('hash').length, levels()]).toEqual([3, ['proven']]);
  });
});
