import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { withCluster } from '../support/cluster.ts';
import { withMinio } from '../support/minio.ts';
import { ModelChain, RpcError } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { sinksOf, tableSink } from '../support/served.ts';
import { needs } from '../support/skip.ts';
import { LONG, useClusterScenes, valuesOf } from './rig.ts';

const NAMES = ['one', 'other'];
/** A step reads at most 50 such ranges, so each stretch holds the end of one. */
const [RANGE_MAX, STRETCH_BLOCKS] = [3, 160];

/** A long chain whose node gives its logs a stretch at a time, so that a backfill is under way at each fault. */
async function gatedChain(stretches) {
  const chain = new ModelChain(10, 'history').mine(stretches * STRETCH_BLOCKS);
  const gate = { block: 0 };
  const { eth_getLogs } = chain.methods;
  chain.methods.eth_getLogs = (filter) => {
    if (Number(filter.toBlock) - Number(filter.fromBlock) < RANGE_MAX) return eth_getLogs(filter);
    throw new RpcError(-32602, `the block range is limited to ${RANGE_MAX} blocks`);
  };
  onTestFinished(() => Object.assign(gate, { block: chain.head }));
  const url = await serveChain(chain, async (request, honest) => {
    const json = honest();
    const isEarly = ({ method, params }) => method === 'eth_getLogs' && Number(params[0].toBlock) > gate.block;
    while (![json].flat().some(({ error }) => error) && [request].flat().some(isEarly)) await sleep(50);
    return { json };
  });
  return { chain, gate, url };
}

/** For each of two chains, every transfer and each recipient's latest. Base is live while Optimism is backfilled. */
function bothChains(name) {
  const definition = { name, apiVersion: 3, status: 'PAUSED', sources: {}, transforms: {}, sinks: {} };
  for (const chain of ['base', 'optimism']) {
    definition.sources[chain] = { type: 'dataset', dataset_name: `${chain}.erc20_transfers`, version: '1.0.0' };
    for (const [table, key] of Object.entries({ every: 'id', latest: 'recipient' })) {
      definition.transforms[`${table}_of_${chain}`] = { sql: `SELECT ${key}, amount FROM ${chain}`, primary_key: key };
      definition.sinks[`${chain}_${table}`] = tableSink(`${table}_of_${chain}`, `${name}_${chain}_${table}`);
    }
  }
  return definition;
}

/** Mines and forks a chain for as long as `work` takes. */
async function amidReorgs(chain, work) {
  const { random } = chain;
  const timer = setInterval(() => (random.chance(0.5) ? chain.reorg(random.int(1, 6)) : chain.mine(1)), 800);
  await work().finally(() => clearInterval(timer));
}

needs({ ...withCluster, ...withMinio }).describe('a server and three workers', () => {
  const newScene = useClusterScenes({ lake: 's3' });

  test('keep every sink equal to the chain through each fault, in a backfill and amid reorgs', LONG, async () => {
    const history = await gatedChain(6);
    const scene = await newScene('faults', { CHAINMIRROR_RPC_OPTIMISM: history.url });
    const { chain, sinks, temporal, catalog } = scene;
    const [server, ...workers] = await Promise.all([
      scene.startServer(),
      ...['a', 'b', 'c'].map((name) => scene.startWorker(name)),
    ]);
    const eachComesTo = async (check) => {
      for (const name of NAMES) await server.until(() => check(name));
    };
    const blockOf = async (name, wanted) => (await server.view(name)).chains.find((one) => one.chain === wanted).block;
    const pass = (wanted, block) =>
      eachComesTo(async (name) => expect(await blockOf(name, wanted)).toBeGreaterThan(block));
    const leave = (worker) =>
      eachComesTo(async (name) => expect([null, worker?.name]).not.toContain((await server.view(name)).worker));
    /** Of those that run a pipeline, so one that also follows a chain if there is one. */
    async function busiest() {
      await leave();
      const running = (await server.get('workers')).filter(({ used_gib }) => used_gib > 0);
      const [{ name }] = running.toSorted((a, b) => b.duties.length - a.duties.length);
      return workers.find((worker) => worker.name === name);
    }
    async function through(fault) {
      const before = history.gate.block;
      history.gate.block += STRETCH_BLOCKS;
      await amidReorgs(chain, fault);
      await pass('optimism', before);
      await eachComesTo((name) => sinks.expectChain(`${name}_base`));
      expect(await blockOf('one', 'optimism')).toBeLessThan(history.chain.head);
    }

    // Paused at first, since an estimate would wait for logs from all over the chain.
    for (const name of NAMES) await server.apply(bothChains(name));
    await through(async () => {
      for (const name of NAMES) await server.request(`/api/v1/pipelines/${name}/resume`, { method: 'PUT', body: {} });
    });

    const killed = await busiest();
    await through(async () => {
      await killed.running.stop('SIGKILL');
      await leave(killed);
    });

    const frozen = await busiest();
    await through(async () => {
      const logged = frozen.running.stderr.length;
      frozen.freeze();
      await leave(frozen);
      await pass('base', chain.head);
      frozen.thaw();
      await server.until(() => expect(frozen.running.stderr.slice(logged)).toContain('Left pipeline'));
    });

    await through(async () => {
      await temporal.stop();
      await pass('base', chain.head + 1);
      await temporal.start();
    });

    await through(async () => {
      const logged = server.running.stderr.length;
      await catalog.stop();
      await server.until(() => expect(server.running.stderr.slice(logged)).toContain('no longer leads'));
      await catalog.start();
    });

    // That pipelines still move shows that the workers have found Temporal and the catalog again.
    const leaving = await busiest();
    history.gate.block = history.chain.head;
    expect((await leaving.running.stop()).code).toBe(0);
    await leave(leaving);
    chain.reorg(10);
    await eachComesTo((name) => sinksOf(history.chain, scene.url).expectChain(`${name}_optimism`));
    await eachComesTo((name) => sinks.expectChain(`${name}_base`));
    for (const name of NAMES) await server.reaches(name, 'ACTIVE', 'RUNNING');

    const histories = await temporal.histories();

    const stays = histories.filter(([first]) => valuesOf(first, 'workflowType')[0].name === 'keep');
    expect(stays.length).toBeGreaterThan(2 * NAMES.length);
    for (const events of stays) expect(valuesOf(events, 'activityTaskScheduledEventAttributes').length).toBeLessThan(3);
    const text = JSON.stringify(histories);
    expect(text).toContain('.pipeline.other.');
    expect(text).not.toMatch(/0x[\da-f]{8}|postgres:|catalog|127\.0\.0\.1/);
    expect(text).toContain('activity Heartbeat timeout');
  });
});
