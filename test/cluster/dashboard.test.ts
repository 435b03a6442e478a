import { expect, test } from 'vitest';
import { callAt } from '../../src/cli/client.ts';
import { useClusters, withCluster } from '../support/cluster.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { needs } from '../support/skip.ts';

needs(withCluster).describe("a cluster's dashboard", () => {
  const newCluster = useClusters();

  test("a link from one server signs in at another, which shows the workers' pipelines and the lake", async () => {
    const chain = new ModelChain(8453, 'two servers').mine(60);
    const cluster = await newCluster({ CHAINMIRROR_RPC_BASE: await serveChain(chain) });
    const [leader] = await Promise.all([cluster.startServer(), cluster.startWorker('only')]);
    const standby = await cluster.startServer();
    const { code } = await callAt(leader, 'createSignInCode', {});
    const { session } = await callAt({ url: standby.url, token: code }, 'signIn', {});
    await expect(callAt({ url: leader.url, token: code }, 'signIn', {})).rejects.toThrow('does not know');
    const call = (name, input = {}) => callAt({ url: standby.url, token: session }, name, input);

    const definition = {
      name: 'seen',
      sources: { transfers: { type: 'dataset', dataset_name: 'base.erc20_transfers' } },
      transforms: { ids: { sql: 'SELECT id FROM transfers', primary_key: 'id' } },
      sinks: { nowhere: { type: 'blackhole', from: 'ids' } },
    };
    await call('applyPipeline', { definition });
    await leader.acknowledges('seen', chain.head);
    const counted = await call('queryLake', { sql: 'SELECT count(*) FROM base.erc20_transfers' });
    expect(counted.rows).toEqual([[`${chain.transfers().length}`]]);
    expect(await call('lakeContents')).toContainEqual(expect.objectContaining({ chain: 'base', table: 'logs' }));
    expect((await call('lakeTables')).map(({ name }) => name)).toContain('base.erc20_transfers');
    await leader.until(async () => {
      chain.mine(1);
      const { edges } = await call('pipelineGraph', { name: 'seen' });
      expect(edges.map((edge) => edge.rows_per_second > 0)).toEqual([true, true]);
      expect(await call('listChains')).toMatchObject([{ head: expect.any(Number), pipelines: ['seen'] }]);
    });

    await call('signOut');
    await expect(callAt({ url: leader.url, token: session }, 'getSession', {})).rejects.toThrow('does not know');
  });
});
