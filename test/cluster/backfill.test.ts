import { readdirSync, rmSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { useClusters, withCluster } from '../support/cluster.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { resultCap } from '../support/node-faults.ts';
import { query } from '../support/postgres.ts';
import { workspace } from '../support/program.ts';
import { tableSink, twoSinks } from '../support/served.ts';
import { startWebhook } from '../support/server.ts';
import { needs } from '../support/skip.ts';

const NAMES = ['a', 'b', 'c'];
/** Beyond the middle of the chain, which `apply` reads for its estimate. */
const HELD_FROM = 270;

/** A node whose cap makes many ranges. While `isHolding`, it keeps back the logs of all but the first blocks. */
async function holdingNode(chain) {
  const capped = resultCap(40, () => ({ error: [-32005, 'query returned more than 40 results'] }));
  const node = { isHolding: true, held: [] };
  node.release = () => {
    node.isHolding = false;
    for (const letGo of node.held) letGo();
  };
  onTestFinished(node.release);
  node.url = await serveChain(chain, async (request, honest) => {
    const isLate = ({ method, params }) => method === 'eth_getLogs' && Number(params[0].fromBlock) >= HELD_FROM;
    if (node.isHolding && [request].flat().some(isLate)) await new Promise((letGo) => node.held.push(letGo));
    return capped(request, honest);
  });
  return node;
}

needs(withCluster).describe('a backfill on three workers', () => {
  const newCluster = useClusters();

  /** Answers once each worker, which takes one range at a time, holds a range. Only the server is told of the node. */
  async function heldBackfill(seed) {
    const chain = new ModelChain(8453, seed).mine(500);
    const [cluster, node] = await Promise.all([newCluster(), holdingNode(chain)]);
    const url = await cluster.catalog.createDatabase();
    const [server, ...workers] = await Promise.all([
      cluster.startServer({}, cluster.machine({ CHAINMIRROR_RPC_BASE: `${node.url}/the-key` })),
      ...NAMES.map((name) => cluster.startWorker(name, '--concurrency', 1)),
    ]);
    await server.ok('secret', 'create', '--name', 'DB', '--value', url);
    await server.apply(twoSinks('first'));
    await server.until(() => expect(node.held.length).toBeGreaterThanOrEqual(workers.length));
    const inCatalog = (sql) => query(cluster.env.CHAINMIRROR_CATALOG, `SET search_path = chainmirror_catalog; ${sql}`);
    const read = async (table, key) =>
      Object.fromEntries((await query(url, `SELECT * FROM ${table}`)).map((row) => [row[key], row.amount]));
    const wanted = (key) => Object.fromEntries(chain.transfers().map((row) => [row[key], row.amount]));
    return {
      ...{ chain, cluster, node, server, workers, url, inCatalog },
      async workerOf(kind) {
        const [{ name }] = await inCatalog(
          `SELECT workers.name FROM duties JOIN workers ON worker = workers.id WHERE kind = '${kind}'`,
        );
        return workers.find((worker) => worker.name === name);
      },
      mirrors: (name) =>
        server.until(async () => {
          expect(await read(`${name}_every`, 'id')).toEqual(wanted('id'));
          expect(await read(`${name}_latest`, 'recipient')).toEqual(wanted('recipient'));
        }),
      async expectEachBlockOnce() {
        const overlaps = `SELECT a.from_block FROM segments a JOIN segments b USING (collection)
          WHERE a.id < b.id AND a.from_block <= b.to_block AND b.from_block <= a.to_block`;
        expect(await inCatalog(overlaps)).toEqual([]);
      },
    };
  }

  test('is fetched once and transformed side by side, and its chain then serves as on one machine', async () => {
    const { chain, cluster, node, server, workers, url, mirrors, expectEachBlockOnce } = await heldBackfill('ordinary');
    node.release();
    await mirrors('first');
    await expectEachBlockOnce();
    // Each has fetched, and has run the pipeline's SQL, which is what makes that folder on its machine.
    for (const { space } of workers) expect(readdirSync(`${space.home}/cache/pipelines`)).toEqual(['first']);

    const histories = await cluster.temporal.histories();
    const ranges = histories.filter(
      ([first]) => first.workflowExecutionStartedEventAttributes.workflowType.name === 'range',
    );
    expect(ranges.length).toBeGreaterThan(workers.length);
    expect(Math.max(...ranges.map(({ length }) => length))).toBeLessThan(40);
    expect(JSON.stringify(ranges)).toContain('"base"');
    expect(JSON.stringify(histories)).not.toMatch(/the-key|0x[0-9a-f]{40}/);

    // A pipeline on another worker takes its history from the lake, and the two share each new block.
    const [queries, receipts] = [chain.count('eth_getLogs'), chain.calls.length];
    await server.apply(twoSinks('second'));
    await mirrors('second');
    chain.mine(10);
    for (const name of ['first', 'second']) await mirrors(name);
    const asked = chain.calls
      .slice(receipts)
      .flatMap(({ method, params }) => (method === 'eth_getBlockReceipts' ? params[0] : []));
    expect([chain.count('eth_getLogs'), asked.length]).toEqual([queries, new Set(asked).size]);
    expect(asked).not.toEqual([]);

    // Rows on which the SQL fails, there and then in the step, are set aside, and no others with them.
    const { block } = chain.transfers().find((row) => row.block.number > HELD_FROM);
    const sql = `SELECT id, CAST(CASE WHEN block_number = ${block.number} THEN id ELSE '1' END AS INT) AS n FROM transfers`;
    await server.apply({ ...twoSinks('failing', sql), sinks: { every: tableSink('each', 'failing') } });
    const sound = chain.transfers().filter((row) => row.block.number !== block.number).length;
    await server.until(async () => expect(await query(url, 'SELECT id FROM failing')).toHaveLength(sound));
    await server.until(async () =>
      expect(await server.view('failing')).toMatchObject({ records_set_aside: chain.transfers().length - sound }),
    );

    expect(await server.json('dataset', 'check', 'base')).toMatchObject({ status: 'clean' });
    const [{ endpoints }] = await server.json('chain', 'list');
    expect(endpoints).toMatchObject([{ health: 'well', limits: { results: 40 } }]);
    expect(endpoints[0].calls.by_purpose.check).toBeGreaterThan(0);
    await server.until(async () =>
      expect(await (await server.request('/metrics')).text()).toMatch(
        /rpc_calls_total\{chain="base".*eth_getLogs"\} [1-9]/,
      ),
    );
  });

  test("goes on when a range's worker freezes and the follower's is killed, and the late one publishes nothing", async () => {
    const { chain, node, server, workers, workerOf, mirrors, expectEachBlockOnce } = await heldBackfill('lost');
    const follower = await workerOf('chain');
    const frozen = workers.find((worker) => worker !== follower);
    frozen.freeze();
    node.release();
    await mirrors('first');
    frozen.thaw();
    await follower.running.stop('SIGKILL');
    await chain.reorg(3, 6);
    await mirrors('first');
    expect(await workerOf('chain')).not.toBe(follower);
    await expectEachBlockOnce();
    expect(await server.json('dataset', 'check', 'base')).toMatchObject({ status: 'clean' });
  });

  test("keeps under an endpoint's ceilings as a whole, and goes on with another, though two workers have lost a folder", async () => {
    const [chain, cluster] = [new ModelChain(8453, 'ceilings').mine(500), await newCluster()];
    const capped = resultCap(40, () => ({ error: [-32005, 'query returned more than 40 results'] }));
    const arrivals = [];
    const counting = await serveChain(chain, (request, honest) => {
      arrivals.push(...[request].flat().map(() => performance.now()));
      return capped(request, honest);
    });
    const [server, ...workers] = await Promise.all([
      cluster.startServer(),
      ...NAMES.map((name) => cluster.startWorker(name)),
    ]);
    const url = await cluster.catalog.createDatabase();
    await server.ok('secret', 'create', '--name', 'DB', '--value', url);
    const webhook = await startWebhook();
    await server.ok('alerts', 'add', webhook.url);
    await server.ok('chain', 'add', 'base', '--rpc', `${counting}#per-second=25&per-day=100`);
    arrivals.length = 0;
    const startedAt = performance.now();
    await server.apply({ ...twoSinks('capped'), sinks: { every: tableSink('each', 'every') } });
    await server.until(async () =>
      expect(JSON.stringify(await server.view('capped'))).toMatch(/100 calls a day.*followed by worker [abc]/),
    );

    expect(arrivals.length).toBeLessThan(100);
    // A slow machine can only make a call come later.
    expect(arrivals.filter((at, index) => at - startedAt < 1000 * Math.floor(index / 25))).toEqual([]);
    await server.until(async () => {
      const [{ endpoints }] = await server.json('chain', 'list');
      expect(endpoints[0].calls.day).toBe(arrivals.length + 1);
    });
    await server.until(() => expect(JSON.stringify(webhook.posts)).toContain('of its 100 calls a day'));

    // From here on the others fail at every range, by a fault of their own machines.
    for (const { running, space } of workers)
      if (!running.stderr.includes('Took chain')) rmSync(`${space.home}/worker`, { recursive: true });
    await server.ok('chain', 'update', 'base', '--rpc', await serveChain(chain));
    await server.until(async () =>
      expect(await query(url, 'SELECT id FROM every')).toHaveLength(chain.transfers().length),
    );

    await Promise.all(workers.map(({ running }) => running.stop()));
    expect((await server.space.run('dataset', 'check', 'base')).stdout).toContain('No worker is running');
  });
});

test.each(['0', '2.5'])('a concurrency of %s is refused by name', async (typed) => {
  const { code, stderr } = await workspace({ CHAINMIRROR_CONCURRENCY: typed }).run(
    'server',
    'start',
    '--foreground',
    '--port',
    '0',
  );
  expect([code, stderr]).toEqual([1, expect.stringContaining('CHAINMIRROR_CONCURRENCY is not a whole number')]);
});
