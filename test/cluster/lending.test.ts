import { afterAll, beforeAll, expect, test } from 'vitest';
import { Bus } from '../../src/cluster/bus.ts';
import { Borrower } from '../../src/cluster/chains/borrower.ts';
import { lend } from '../../src/cluster/chains/lending.ts';
import { callsTo, rigOf } from '../chain/rig.ts';
import { ModelChain } from '../support/model-chain.ts';
import { losing, NODE_FAULTS, rangeCap, refusing } from '../support/node-faults.ts';
import { realPostgres, startPostgres } from '../support/postgres.ts';
import { needs } from '../support/skip.ts';

const chain = new ModelChain(7, 'field').mine(300);

needs(realPostgres).describe('ranges on lent endpoints', () => {
  let [postgres, follower, worker] = [];
  beforeAll(async () => {
    postgres = await startPostgres();
    const connection = { connectionString: await postgres.createDatabase() };
    [follower, worker] = await Promise.all([0, 1].map(() => Bus.open({ connection, key: 'k' })));
  });
  afterAll(async () => {
    await Promise.all([follower?.close(), worker?.close()]);
    await postgres?.close();
  });

  /** Each range is fetched by a borrower that knows only what the bus has told it. */
  async function lentRig(endpoints) {
    const loans = [];
    const crewFor = (node, catalog) => {
      const connect = ({ label }) => node.endpoints.find((one) => one.label === label).transport;
      const borrower = new Borrower(worker, catalog, connect);
      const lent =
        (own, method) =>
        (asking, ...given) => {
          const use = (loan) => loans.push(loan) && borrower.use(loan, (copy) => own[method](copy, ...given));
          return worker.offer({ use }, (offer) => lend(follower, asking, follower.takeUp(offer).use));
        };
      return { width: 3, run: ({ work, own }) => work({ logs: lent(own, 'logs'), blocks: lent(own, 'blocks') }) };
    };
    return { ...(await rigOf(chain, endpoints, crewFor)), loans };
  }

  // Every third, as field-faults.test.ts has them all for the fetch itself.
  test.each(Object.keys(NODE_FAULTS).filter((_, index) => index % 3 === 0))(
    'every log arrives though %s',
    async (name) => {
      const { expectWhole, loans } = await lentRig([{ tamper: NODE_FAULTS[name](chain) }]);
      await expectWhole();
      expect(loans).not.toEqual([]);
    },
  );

  test('a cap that one borrower meets is known to those after it', async () => {
    const endpoint = { tamper: rangeCap(10, () => ({ error: [-32600, 'eth_getLogs is limited to a 10 range'] })) };
    const { expectWhole, node } = await lentRig([endpoint]);
    await expectWhole(0, 99);
    expect(node.current.logLimits.blocks).toBe(10);
    endpoint.sent.length = 0;
    await expectWhole(100);
    const widths = callsTo(endpoint, 'eth_getLogs').map(({ params: [asked] }) => asked.toBlock - asked.fromBlock + 1);
    expect(Math.max(...widths)).toBe(10);
  });

  test('every call is counted, and none passes the ceiling of a day', async () => {
    const endpoints = [{ options: 'per-day=25' }, {}];
    const { expectWhole, node } = await lentRig(endpoints);
    await expectWhole();
    expect(node.endpoints.map(({ meter }) => meter.spent('day'))).toEqual(endpoints.map(({ sent }) => sent.length));
    expect(endpoints[0].sent.length).toBeLessThanOrEqual(25);
    expect(callsTo(endpoints[1], 'eth_getLogs')).not.toEqual([]);
  });

  test("a borrower's failed sample has the endpoint distrusted for all", async () => {
    const { expectWhole, node, catalog } = await lentRig([{ tamper: losing(() => true) }, {}]);
    await expectWhole();
    expect(node.endpoints.map(({ health }) => health.distrusted?.cause)).toEqual([
      expect.stringContaining('eth_getLogs'),
      undefined,
    ]);
    expect(await catalog.selectFrom('upkeep').select('doubted_at').execute()).toEqual([
      { doubted_at: expect.any(Number) },
    ]);
  });

  test("a borrower's fault keeps its kind, its hint and its patience", async () => {
    const endpoint = {};
    const { read, local } = await lentRig([endpoint]);
    await local.state('fresh');
    const spent = refusing({ status: 429, error: [-32005, 'daily request count exceeded, request rate limited'] });
    endpoint.tamper = (request, honest) =>
      JSON.stringify(request).includes('eth_getLogs') ? spent(request, honest) : undefined;
    await expect(read(0, 99)).rejects.toMatchObject({ patient: true, hint: expect.stringContaining('rate limit') });
  });

  test('a loan that is over lets no request through', async () => {
    const endpoint = {};
    const { expectWhole, loans, node, catalog } = await lentRig([endpoint]);
    await expectWhole(0, 20);
    endpoint.sent.length = 0;
    const late = new Borrower(worker, catalog, () => node.current.transport);
    await expect(late.use(loans[0], (copy) => copy.endpoint.call('eth_chainId'))).rejects.toThrow('was lost');
    expect(endpoint.sent).toEqual([]);
  });
});
