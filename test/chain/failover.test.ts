import { describe, expect, test, vi } from 'vitest';
import { fetchHeader, fetchHeaders } from '../../src/chain/headers.ts';
import { Heads } from '../../src/chain/heads.ts';
import { fetchBodies } from '../../src/chain/whole-blocks.ts';
import { Shortfall } from '../../src/pipeline/past/rollback.ts';
import { ModelChain } from '../support/model-chain.ts';
import { behind, eachCall, refusing } from '../support/node-faults.ts';
import { callsTo, nodeOf } from './rig.ts';

const chain = new ModelChain(7, 'failover').mine(100);
const [A, B, C] = ['a', 'b', 'c'].map((host) => `http://${host}.invalid`);
const outage = () => ({ status: 502, body: '<html>' });

/** Makes one call, and answers which endpoint served it. */
const served = (node, errand) =>
  node.using(async (endpoint) => (await fetchHeader(endpoint, 1)) && endpoint.label, errand);

describe('failover', () => {
  test('work moves on without an error, and returns when a probe finds the first endpoint well', async () => {
    const first = { tamper: outage };
    const { node, clock } = nodeOf(chain, [first, {}]);
    expect([await served(node), await served(node), first.sent.length]).toEqual([B, B, 1]);
    first.tamper = undefined;
    clock.time += 60_000;
    await vi.waitFor(async () => expect(await served(node)).toBe(A));
  });

  test('an endpoint that answers, and is behind, does not return', async () => {
    const first = { tamper: behind(() => 50) };
    const { node, clock } = nodeOf(chain, [first, {}]);
    const heads = new Heads(node, clock);
    await heads.fresh();
    node.tryAnother();
    expect((await heads.fresh()).head.number).toBe(99);
    clock.time += 60_000;
    await served(node);
    await vi.waitFor(() => expect(node.endpoints[0].health.out.cause).toMatch('at block 50, and another at 99'));
    expect(await served(node)).toBe(B);
  });

  test('when all fail, each goes on being tried', async () => {
    const endpoints = [{ tamper: outage }, { tamper: () => ({ drop: true }) }];
    const { node } = nodeOf(chain, endpoints);
    for (const mended of endpoints) {
      for (let tries = 0; tries < 5; tries++) await expect(served(node)).rejects.toThrow();
      mended.tamper = undefined;
      await served(node);
      mended.tamper = outage;
    }
  });

  test('an endpoint that never answers does not hold up the start', async () => {
    const { node } = nodeOf(chain, [{ tamper: () => new Promise(() => undefined) }, {}]);
    expect([await node.identify(), await served(node)]).toEqual([7, B]);
  });

  test.each([
    [403, 'Monthly capacity limit exceeded'],
    [200, 'You are out of credits'],
    [402, 'Bitte zahlen'],
  ])('a spent quota (HTTP %i, %s) is left alone for long, and called a matter of the plan', async (status, words) => {
    const spent = { tamper: refusing({ status, error: [-32600, words] }) };
    const { node, clock } = nodeOf(chain, [spent, {}]);
    for (let minutes = 0; minutes < 10; minutes++, clock.time += 60_000) expect(await served(node)).toBe(B);
    expect(spent.sent).toHaveLength(1);
    await expect(served(nodeOf(chain, [spent]).node)).rejects.toMatchObject({
      patient: true,
      hint: expect.stringMatching('plan'),
    });
  });

  test('a conflicting hash counts for nothing once the endpoint serves another chain', async () => {
    const endpoint = {};
    const { node } = nodeOf(chain, [endpoint]);
    const link = { number: 5, hash: chain.blocks[5].hash };
    expect(await node.areCanonical([link])).toEqual([true]);
    const other = new ModelChain(8, 'other').mine(10);
    endpoint.tamper = (request) => ({ json: other.answer(request) });
    await expect(node.areCanonical([link])).rejects.toThrow('serves chain id 8');
  });

  test('a method that was lacking is asked for again later', async () => {
    const lacking = eachCall(({ method }) =>
      method === 'eth_getBlockReceipts' ? { error: [-32001, 'rpc method is not whitelisted'] } : undefined,
    );
    const endpoint = { tamper: lacking };
    const { node, clock } = nodeOf(chain, [endpoint]);
    const { number } = chain.transfers()[0].block;
    const asked = [];
    for (const minutes of [0, 1, 10]) {
      clock.time += minutes * 60_000;
      await node.using(async (one) => fetchBodies(one, chain.id, await fetchHeaders(one, [number])));
      asked.push(callsTo(endpoint, 'eth_getBlockReceipts').length);
    }
    expect(asked).toEqual([1, 1, 2]);
  });
});

describe('roles', () => {
  test('history goes to the archive, and the head to the endpoint meant for it', async () => {
    const { node } = nodeOf(chain, [{}, { options: 'role=head' }, { options: 'role=archive' }]);
    expect([await served(node, { purpose: 'backfill' }), await served(node, { purpose: 'head' })]).toEqual([C, B]);
  });

  test('the archive stands in for the head, and never the reverse', async () => {
    const [head, archive] = [{ options: 'role=head', tamper: outage }, { options: 'role=archive' }];
    const { node } = nodeOf(chain, [head, archive]);
    expect(await served(node, { purpose: 'head' })).toBe(B);
    [head.tamper, archive.tamper] = [undefined, outage];
    await expect(served(node, { purpose: 'backfill' })).rejects.toThrow(B);
  });

  test('a second reading goes to another endpoint where one can serve', async () => {
    const other = {};
    const { node } = nodeOf(chain, [{}, other]);
    expect(await served(node, { purpose: 'check', avoid: A })).toBe(B);
    other.tamper = outage;
    expect(await served(node, { purpose: 'check', avoid: A })).toBe(A);
  });
});

describe('ceilings', () => {
  test('no second holds more calls than allowed, in batches or alone', async () => {
    const endpoint = { options: 'per-second=7' };
    const { node } = nodeOf(chain, [endpoint]);
    const numbers = (length) => Array.from({ length }, (_, number) => number);
    await node.identify();
    await Promise.all([30, 1, 5, 3, 1, 12].map((length) => node.using((one) => fetchHeaders(one, numbers(length)))));
    const inASecond = endpoint.sent.map(({ at }) =>
      endpoint.sent.filter((call) => call.at >= at && call.at < at + 1000),
    );
    expect([endpoint.sent.length, Math.max(...inASecond.map((calls) => calls.length))]).toEqual([53, 7]);
  });

  test.each([
    ['day', 1],
    ['month', 17],
  ])('at the ceiling for a %s work moves on, then waits for the next', async (period, days) => {
    const endpoints = [{ options: `per-${period}=3` }, { options: `per-${period}=2` }];
    const { node, clock } = nodeOf(chain, endpoints);
    expect([await served(node), await served(node), await served(node)]).toEqual([A, A, B]);
    clock.time += days * 86_400_000 - 1;
    await expect(served(node)).rejects.toMatchObject({
      patient: true,
      message: expect.stringMatching(`3 calls a ${period}`),
    });
    expect(endpoints.map(({ sent }) => sent.length)).toEqual([3, 2]);
    clock.time += 1;
    expect(await served(node)).toBe(A);
  });
});

describe('a head below our position', () => {
  async function observed(heads) {
    const { node, clock } = nodeOf(
      chain,
      heads.map((head) => ({ tamper: head === null ? outage : behind(() => head) })),
    );
    const [following, warnings, causes] = [new Heads(node, clock), [], []];
    const shortfall = new Shortfall('model', (_level, message) => warnings.push(message));
    for (let polls = 0; polls < 20; polls++, clock.time += 3000) {
      const { head } = await following.fresh();
      shortfall.observe({ head, highest: node.highest }, 90, clock.time);
      causes.push(shortfall.trouble?.cause);
      // Each of two pipelines says so.
      if (head.number < 90) for (const _ of [1, 2]) node.tryAnother();
    }
    return { warnings, causes };
  }

  test('is no rollback while one endpoint has our block', async () => {
    const { warnings, causes } = await observed([50, 60, 99]);
    expect([warnings, causes.at(-1)]).toEqual([[], undefined]);
  });

  test('is a suspected one when all that answer stay there, and the command is offered once', async () => {
    const { warnings, causes } = await observed([50, null, 60]);
    expect(causes[0]).toBe('The endpoint of model is at block 50, behind our block 90.');
    expect(warnings).toEqual([expect.stringMatching(/^Suspected rollback of model.*\n.*--retract-to model:60/)]);
  });
});
