import { describe, expect, test } from 'vitest';
import { fetchHeaders } from '../../src/chain/headers.ts';
import { ModelChain } from '../support/model-chain.ts';
import {
  behind,
  losing,
  NODE_FAULTS,
  oneIn,
  onLogs,
  pruned,
  rangeCap,
  refusing,
  SILENT_LOSSES,
} from '../support/node-faults.ts';
import { callsTo, nodeOf, rigOf } from './rig.ts';

const chain = new ModelChain(7, 'field').mine(300);
const long = new ModelChain(7, 'long').mine(3000);
const widthsAsked = (endpoint) =>
  callsTo(endpoint, 'eth_getLogs').map(({ params: [asked] }) => Number(asked.toBlock) - Number(asked.fromBlock) + 1);

test.each(Object.keys(NODE_FAULTS))('every log arrives though %s', async (name) => {
  const fault = NODE_FAULTS[name](chain);
  let struck = 0;
  const tamper = (request, honest) => {
    const reply = fault(request, honest);
    struck += JSON.stringify(reply) === JSON.stringify({ json: honest() }) ? 0 : 1;
    return reply;
  };
  const { expectWhole, local } = await rigOf(chain, [{ tamper }]);
  await expectWhole();
  for (let polls = 0; polls < 3; polls++) await local.state('fresh').catch(() => undefined);
  await expectWhole(chain.head - 31, chain.head - 1);
  expect(struck).toBeGreaterThan(0);
});

test('under a range cap, heights without a block are passed over', async () => {
  const gapped = Object.assign(new ModelChain(7, 'gaps').mine(1), { nullRounds: 0.3 }).mine(300);
  const { expectWhole, node } = await rigOf(Object.assign(gapped, { nullRounds: 0 }).mine(40), [
    { options: 'max-blocks=10' },
  ]);
  await expectWhole();
  expect(node.current.health.distrusted).toBeNull();
});

describe('what limits cost', () => {
  test('a plan that allows 10 blocks a query takes few calls beside those queries', async () => {
    const endpoint = { tamper: NODE_FAULTS['a range cap with a hex hint, under HTTP 400']() };
    const { expectWhole, failures } = await rigOf(long, [endpoint]);
    await expectWhole(0, 899);
    endpoint.sent = [];
    await expectWhole(900, 2899);
    expect([failures, Math.max(...widthsAsked(endpoint))]).toEqual([[], 10]);
    expect(endpoint.sent.length).toBeLessThan(1.5 * 200);
  });

  test.each([
    ['keeps batches for a witness', 10, 2],
    ['is met even where it allows no batch', 1, 1],
  ])('a steady rate limit %s', async (_name, rate, batch) => {
    const capped = NODE_FAULTS['a range cap with a hex hint, under HTTP 400']();
    const endpoint = {};
    const { expectWhole, clock, node } = await rigOf(chain, [endpoint]);
    let [allowed, at] = [rate, clock.time];
    endpoint.tamper = (request, honest) => {
      [allowed, at] = [Math.min(rate, allowed + ((clock.time - at) * rate) / 1000), clock.time];
      if (allowed < [request].flat().length) return { status: 429, body: '' };
      allowed -= [request].flat().length;
      return capped(request, honest);
    };
    await expectWhole();
    expect(node.current.gate.batchCalls).toBeGreaterThanOrEqual(batch);
  });

  test("no query is wider than the operator's ceiling", async () => {
    const endpoint = { options: 'max-blocks=7' };
    await (await rigOf(chain, [endpoint])).expectWhole();
    expect(Math.max(...widthsAsked(endpoint))).toBe(7);
  });

  test('queries grow again once what was refused has passed', async () => {
    const narrow = rangeCap(4, () => ({ error: [-32602, 'Log response size exceeded'] }));
    const endpoint = { tamper: narrow };
    const { expectWhole } = await rigOf(long, [endpoint]);
    await expectWhole(0, 99);
    endpoint.tamper = undefined;
    for (let from = 100; from < 2900; from += 100) await expectWhole(from, from + 99);
    expect(Math.max(...widthsAsked(endpoint).slice(-10))).toBe(100);
  });

  test('throttling leaves the range alone', async () => {
    const { expectWhole, node } = await rigOf(chain, [{ tamper: NODE_FAULTS['a throughput limit under HTTP 429']() }]);
    await expectWhole();
    expect(node.current.logLimits.blocks).toBe(Number.POSITIVE_INFINITY);
  });

  test('a long list of addresses is split, and the range left alone', async () => {
    const { expectWhole, node } = await rigOf(chain, [{ tamper: NODE_FAULTS['a cap on addresses']() }]);
    await expectWhole();
    expect(node.current.logLimits).toMatchObject({ entries: 2, blocks: Number.POSITIVE_INFINITY });
  });

  test.each([
    ['Retry-After', { status: 429, headers: { 'retry-after': '20' }, error: [429, 'busy'] }],
    ["the error's data", { error: [-32005, 'request rate limited', { rate: { backoff_seconds: 20 } }] }],
    ["the error's words", { error: [-1, 'Too many requests, try again in 20s'] }],
  ])('the wait that %s asks for is kept', async (_name, refusal) => {
    const endpoint = { tamper: oneIn(2, refusing(refusal)) };
    await nodeOf(chain, [endpoint]).node.using((one) => fetchHeaders(one, [1]));
    const [first, second] = callsTo(endpoint, 'eth_getBlockByNumber');
    expect(second.at - first.at).toBe(20_000);
  });

  test('of a batch, only the throttled calls are sent again', async () => {
    const endpoint = {};
    const { node } = nodeOf(chain, [endpoint]);
    await node.identify();
    endpoint.tamper = (request, honest) => {
      endpoint.tamper = undefined;
      return { json: [{ id: 1, error: { code: 429, message: 'busy' } }, ...honest(request.slice(1))] };
    };
    await node.using((one) => fetchHeaders(one, [1, 2, 3]));
    expect(callsTo(endpoint, 'eth_getBlockByNumber').map(({ params }) => Number(params[0]))).toEqual([1, 2, 3, 1]);
  });
});

describe('a backend that is behind', () => {
  test('never passes off its missing blocks as empty, in a large reply or a small one', async () => {
    const lagging = behind(() => 2900);
    const tamper = (request, honest) =>
      JSON.stringify(request).includes('eth_getLogs') ? lagging(request, honest) : undefined;
    for (const from of [2500, 2890, 2950]) {
      const { read } = await rigOf(long, [{ tamper }]);
      await expect(read(from, 2960)).rejects.toThrow(/backend that answers lacks block 29\d\d/);
    }
  });
});

describe('pruned history', () => {
  const WAYS = [
    ['reported by its code', [4444, 'pruned history unavailable']],
    ['reported of receipts', [-32000, 'Receipt not available for From block']],
    ['reported of data', [-32000, 'data before txNum=5000 is not available']],
    ['reported in words that nobody knows', [-1, 'zu alt']],
    ['not reported', undefined],
  ];

  test.each(WAYS)('%s is read from the other endpoint', async (_name, error) => {
    await (await rigOf(chain, [{ tamper: pruned(150, error) }, {}])).expectWhole();
  });

  test.each(WAYS)('%s stops a lone endpoint at the block that is needed', async (_name, error) => {
    const { read } = await rigOf(chain, [{ tamper: pruned(150, error) }]);
    await expect(read(100, 260)).rejects.toThrow(/^block 10\d\b.* at http:\/\/a.invalid/);
  });

  test('such an endpoint is not asked again for old ranges, and keeps the head', async () => {
    const [recent, archive] = [{ tamper: pruned(150, WAYS[0][1]) }, {}];
    const { expectWhole } = await rigOf(chain, [recent, archive]);
    await expectWhole(0, 5);
    const asked = callsTo(recent, 'eth_getLogs').length;
    await expectWhole(6, 260);
    await expectWhole(290, 299);
    expect(callsTo(recent, 'eth_getLogs')).toHaveLength(asked);
    expect(archive.sent.filter(({ params }) => params[0] === 'latest' || Number(params[0]) >= 290)).toEqual([]);
  });

  test('a backend that gives nothing where the next gives logs is found out', async () => {
    const endpoint = {};
    const { expectWhole, node } = await rigOf(chain, [endpoint]);
    await expectWhole(0, 99);
    endpoint.tamper = onLogs(() => {
      endpoint.tamper = undefined;
      return { result: [] };
    });
    await expectWhole(100, 199);
    expect(node.current.health.distrusted.cause).toMatch(/no logs, and then some/);
  });
});

describe('samples', () => {
  const lossy = () => ({ tamper: losing((log) => log.logIndex === '0x0') });

  test('an endpoint that fails one is kept away from history while another can serve', async () => {
    const [first, second] = [lossy(), {}];
    const { expectWhole, node } = await rigOf(chain, [first, second]);
    await expectWhole(0, 40);
    const asked = callsTo(first, 'eth_getLogs').length;
    await expectWhole(41, 260);
    expect(callsTo(first, 'eth_getLogs')).toHaveLength(asked);
    expect(node.endpoints.map(({ health }) => health.distrusted !== null)).toEqual([true, false]);
  });

  test.each([
    ['loses logs', lossy().tamper],
    ['has an empty log index for old history', SILENT_LOSSES['the log index lacks old history'](chain)],
    ['alters logs', onLogs((_, honest) => ({ result: honest().map((log) => ({ ...log, data: '0x01' })) }))],
  ])('a lone endpoint that %s is read from receipts', async (_name, tamper) => {
    const { expectWhole, node } = await rigOf(chain, [{ tamper }]);
    await expectWhole();
    expect(node.current.health.distrusted).not.toBeNull();
  });

  test('they go on after the first has passed, and a failure has what was served read again', async () => {
    const endpoint = {};
    const { read, expectWhole, node, catalog } = await rigOf(long, [endpoint]);
    await expectWhole(0, 99);
    await catalog.updateTable('segments').set({ confirmed: 1 }).execute();
    endpoint.tamper = onLogs((_, honest) => ({ result: honest().map((log) => ({ ...log, data: '0x01' })) }));
    for (let from = 100; from < 440; from += 20) await read(from, from + 19);
    expect(node.current.health.distrusted).not.toBeNull();
    const served = await catalog.selectFrom('segments').select('confirmed').where('level', '=', 'checked').execute();
    expect(new Set(served.map(({ confirmed }) => confirmed))).toEqual(new Set([0]));
  });

  test('an honest endpoint passes, also where a system log is in no receipt', async () => {
    const tamper = onLogs((_, honest) => ({
      result: honest().flatMap((log, index, all) =>
        all[index + 1]?.blockHash === log.blockHash
          ? log
          : [log, { ...log, logIndex: '0xff', transactionHash: `0x${'0'.repeat(64)}` }],
      ),
    }));
    const { read, node } = await rigOf(chain, [{ tamper }]);
    expect((await read(0, 260)).some(([, index]) => index === 255)).toBe(true);
    expect(node.current.health.distrusted).toBeNull();
  });
});

test.each([
  ['address', undefined, 'logs.address is missing'],
  ['data', null, 'logs.data is missing'],
  ['logIndex', undefined, 'logs.log_index is missing'],
  ['blockHash', undefined, 'logs.block_hash is missing'],
  ['address', '0x12', 'logs.address is malformed'],
])('a log whose %s is %s is refused, by name', async (field, value, message) => {
  const tamper = onLogs((_, honest) => ({
    result: honest().map((log, index) => (index === 3 ? { ...log, [field]: value } : log)),
  }));
  await expect((await rigOf(chain, [{ tamper }])).expectWhole()).rejects.toThrow(message);
});

test('the small blocks around one that fails a check are surveyed in one request', async () => {
  const odd = new ModelChain(7, 'survey');
  odd.headerOf = (block) => ({
    ...ModelChain.prototype.headerOf.call(odd, block),
    receiptsRoot: `0x${'1'.repeat(64)}`,
  });
  const wholeBlocksAsked = [];
  const tamper = (request) =>
    void wholeBlocksAsked.push([request].flat().filter(({ params }) => params[1] === true).length);
  await (await rigOf(odd.mine(100), [{ tamper }])).expectWhole(0, 30);
  expect(wholeBlocksAsked.filter(Boolean)).toEqual([1, 8]);
});
