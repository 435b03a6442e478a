import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { ModelChain, RpcError, TOKENS, TRANSFER } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { NODE_FAULTS } from '../support/node-faults.ts';
import { workspace } from '../support/program.ts';

const newChain = () => new ModelChain(7, 'providers').mine(400);

const pipelineFile = (dataset, more = {}) => ({
  name: 'providers',
  apiVersion: 3,
  sources: { rows: { type: 'dataset', dataset_name: `model.${dataset}`, end_block: 399, ...more } },
  sinks: { out: { type: 'sqlite', from: 'rows', path: 'out.db', table: 'rows' } },
});

/** Runs every transfer of the chain through the program, and requires that all arrive. */
async function expectWhole(chain, tamper, endpoints = (url) => url) {
  const space = workspace({ CHAINMIRROR_RPC_MODEL: endpoints(await serveChain(chain, tamper)) });
  const result = await space.run('run', space.write(pipelineFile('erc20_transfers')));
  expect(result.code, result.stderr).toBe(0);
  expect(space.sqlite('SELECT id, amount, block_timestamp FROM rows ORDER BY block_number, log_index')).toEqual(
    chain.transfers().map(({ id, amount, block }) => ({ id, amount, block_timestamp: block.timestamp })),
  );
  return result;
}

function wrap(chain, method, change) {
  const honest = chain.methods[method];
  chain.methods[method] = (...params) => change(() => honest(...params), ...params);
}

// Each of these also runs in process, with many more, in field-faults.test.ts.
test.each([
  'a range cap with a hex hint, under HTTP 400',
  'a range cap under HTTP 413',
  'a large batch drops the connection',
  'a throughput limit under HTTP 429',
  'logs are cut off in silence',
])('every transfer is written though %s', async (name) => {
  const chain = newChain();
  await expectWhole(chain, NODE_FAULTS[name](chain));
});

describe('odd answers to eth_getLogs', () => {
  test('an empty reply where logs are to be expected is asked for again', async () => {
    const chain = newChain();
    wrap(chain, 'eth_getLogs', (honest, { fromBlock }) =>
      fromBlock === '0x0' && chain.calls.filter(({ params }) => params[0]?.fromBlock === '0x0').length === 1
        ? []
        : honest(),
    );
    await expectWhole(chain);
  });

  test('a log that comes twice is written once', async () => {
    const chain = newChain();
    const twice = chain.transfers()[40];
    wrap(chain, 'eth_getLogs', (honest) =>
      honest().flatMap((log) => (log.blockHash === twice.block.hash ? [log, log] : [log])),
    );
    await expectWhole(chain);
  });
});

describe('the forms that replies take', () => {
  test.each([
    ['the id after the result, indented', ({ id, result }) => ({ body: JSON.stringify({ result, id }, null, 2) })],
    ['further members', (answer) => ({ json: { ...answer, served_by: ['a'] } })],
    [
      'objects inside a log',
      (answer) => ({ body: JSON.stringify(answer).replaceAll('"address"', '"extra":[{},{}],"address"') }),
    ],
    ['gzip', (answer) => ({ headers: { 'content-encoding': 'gzip' }, body: gzipSync(JSON.stringify(answer)) })],
    ['checksummed addresses', (answer) => ({ body: JSON.stringify(answer).replaceAll('a1a1', 'A1a1') })],
  ])('%s', async (_name, reshape) => {
    await expectWhole(newChain(), (request, honest) =>
      Array.isArray(request) ? { json: honest() } : reshape(honest()),
    );
  });

  test('logs without a timestamp get their block’s', async () => {
    await expectWhole(Object.assign(newChain(), { logTimestamps: false }));
  });

  test('without eth_getBlockReceipts and a finalized tag, receipts come one by one', async () => {
    const chain = newChain();
    delete chain.methods.eth_getBlockReceipts;
    wrap(chain, 'eth_getBlockByNumber', (honest, tag) => {
      if (tag === 'finalized') throw new RpcError(-32602, 'invalid block tag');
      return honest();
    });
    await expectWhole(chain);
  });

  test('where log indexes repeat in a block, no two logs merge and the others keep their ids', async () => {
    const chain = Object.assign(newChain(), { restartsLogIndex: true });
    const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(chain) });
    await space.run('run', space.write(pipelineFile('logs', { filter: `address = '${TOKENS[0]}'` })));
    const seen = new Map();
    const ids = chain.logs().map((log) => {
      const plain = `log_${log.block.hash}_${log.logIndex}`;
      seen.set(plain, (seen.get(plain) ?? -1) + 1);
      return { ...log, id: seen.get(plain) > 0 ? `${plain}_r${seen.get(plain)}` : plain };
    });
    const wanted = ids.filter(({ address }) => address === TOKENS[0]).map(({ id }) => id);
    expect(space.sqlite('SELECT id FROM rows ORDER BY id').map(({ id }) => id)).toEqual(wanted.sort());
  });
});

describe('wrong answers are never written', () => {
  const lastWith = (chain) => chain.blocks.slice(0, -1).findLast((block) => block.transactions.length > 1).number;
  test.each([
    ['a missing receipt', 'eth_getBlockReceipts', (receipts) => receipts.slice(1)],
    ['null for receipts', 'eth_getBlockReceipts', () => null],
    [
      'receipts of another fork',
      'eth_getBlockReceipts',
      (receipts) => receipts.map((one) => ({ ...one, blockHash: TRANSFER })),
    ],
    ['null for a block', 'eth_getBlockByNumber', () => null],
    ['a block that does not link', 'eth_getBlockByNumber', (block) => ({ ...block, parentHash: TRANSFER })],
  ])('%s', async (_name, method, spoil) => {
    const chain = newChain();
    let spoiled = 0;
    wrap(chain, method, (honest, tag) =>
      Number(tag) === lastWith(chain) && spoiled++ < 2 ? spoil(honest()) : honest(),
    );
    await expectWhole(chain);
    expect(spoiled).toBeGreaterThan(1);
  });

  test.each([
    ['data that is not hex', (log) => ({ ...log, data: `${log.data.slice(0, -1)}z` })],
    ['a short topic', (log) => ({ ...log, topics: log.topics.map((topic, index) => topic.slice(0, 66 - index)) })],
    ['no log index', (log) => ({ ...log, logIndex: null })],
    ['a number that is no number', (log) => ({ ...log, blockNumber: 'soon' })],
    ['a log marked as removed', (log) => ({ ...log, removed: true, blockHash: TRANSFER })],
    ['a block outside the range', (log) => ({ ...log, blockNumber: '0xffff' })],
  ])('%s', async (_name, spoil) => {
    const chain = newChain();
    let spoiled = 0;
    wrap(chain, 'eth_getLogs', (honest) =>
      honest().map((log, index) => (index === 12 && spoiled++ < 2 ? spoil(log) : log)),
    );
    await expectWhole(chain);
    expect(spoiled).toBeGreaterThan(1);
  });
});

describe('endpoints', () => {
  test('when one fails, the next takes over', async () => {
    const chain = newChain();
    const broken = await serveChain(chain, (request, honest) =>
      request.method === 'eth_chainId' ? { json: honest() } : { status: 502, body: '<html>' },
    );
    await expectWhole(chain, undefined, (url) => `${broken}, ${url}`);
  });

  test('a key in the URL is sent, and never shown, even when the node repeats it', async () => {
    let refusals = 0;
    const { stderr } = await expectWhole(
      newChain(),
      (request, honest, { url, headers }) => {
        const signedIn =
          url === '/v2/pathsecret?key=querysecret' && headers.authorization === `Basic ${btoa('me:pass word')}`;
        const refuse = !signedIn || (request.method === 'eth_chainId' && refusals++ < 3);
        return refuse ? { status: 503, body: `no backend for ${url}` } : { json: honest() };
      },
      (url) => `${url.replace('//', '//me:pass%20word@')}/v2/pathsecret?key=querysecret`,
    );
    expect(stderr).toMatch(/Retrying chain model.*HTTP 503/);
    expect(stderr).not.toMatch(/secret|pass.*word/);
  });

  test('when the head of one stands still, the next has a turn', async () => {
    const stuck = await serveChain(new ModelChain(7, 'providers').mine(60));
    await expectWhole(newChain(), undefined, (url) => `${stuck},${url}`);
  });

  test('a key is not shown in any spelling that an error page gives it', async () => {
    let refusals = 0;
    const { stderr } = await expectWhole(
      newChain(),
      ({ method }, honest, { url, headers }) =>
        method === 'eth_chainId' && refusals++ < 3
          ? { status: 503, body: `${url} ${decodeURIComponent(url)} ${headers.authorization}` }
          : { json: honest() },
      (url) => `${url.replace('//', '//me:word@')}/in%2Dsecret?baresecret&key=a+plussecret`,
    );
    expect(stderr).toMatch(/HTTP 503/);
    expect(stderr).not.toMatch(new RegExp(`secret|${btoa('me:word')}`));
  });

  test('a key that never worked ends the run', async () => {
    const url = await serveChain(newChain(), () => ({ status: 401, body: 'who are you?' }));
    const space = workspace({ CHAINMIRROR_RPC_MODEL: url });
    const { code, stderr } = await space.run('run', space.write(pipelineFile('logs')));
    expect(code).toBe(1);
    expect(stderr).toMatch(/HTTP 401.*\nCheck the key/);
  });
});
