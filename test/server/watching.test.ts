import { describe, expect, test } from 'vitest';
import { sumOf } from '../../src/base/lists.ts';
import { bottleneckOf } from '../../src/control/watching/graph.ts';
import { openEngine } from '../../src/engine/engine.ts';
import { NO_PROGRESS } from '../../src/pipeline/progress.ts';
import { viewOf } from '../../src/server/operations/pipeline-view.ts';
import { namesRead } from '../../src/transforms/syntax/names-read.ts';
import { twoSinks, useServers } from '../support/served.ts';

test('a query reads its tables and dynamic tables, and not its own WITH names', async () => {
  const engine = await openEngine({ folders: [] });
  const sql = `WITH Logs AS (SELECT * FROM logs), blocks AS (SELECT * FROM Other)
    SELECT 'FROM text' FROM logs JOIN blocks USING (id) WHERE dynamic_table_check('pools', address)`;
  expect((await namesRead(engine, sql)).sort()).toEqual(['logs', 'other', 'pools']);
  engine.close();
});

test('a rate of less than a row a second is not rounded to none', () => {
  const samples = [0, 8].map((rows) => ({ at: rows * 2500, progress: { ...NO_PROGRESS, rows } }));
  const supervisor = { samplesOf: () => samples, setAside: { countOf: () => 0 }, hosts: { processOf: () => null } };
  const kept = { definition: {}, lifecycle: { runner: 'up' }, created_at: 0, updated_at: 0 };
  expect(viewOf(supervisor, kept).rows_per_second).toBe(0.4);
});

test('the bottleneck is what most reports wait for, and a pipeline that rests has none', () => {
  const found = (...waits) =>
    bottleneckOf(
      { sinks: [{ name: 'db', from: 'decoded' }] },
      waits.flat().map((waiting, index) => ({ at: index * 1000, progress: { readings: { waiting } } })),
    );
  const [fetching, querying] = [
    { for: 'fetch', node: 'logs' },
    { for: 'sql', node: 'db' },
  ];
  expect(found(Array(3).fill(fetching), Array(7).fill(querying))).toEqual({
    node: 'decoded',
    is_sink: false,
    reason: 'The pipeline spent 70% of the last 9 s running the SQL that ends here.',
  });
  expect(found(Array(6).fill(fetching), Array(4).fill(null))).toBeNull();
  expect(found([fetching])).toBeNull();
});

describe('watching a pipeline', () => {
  const setUp = useServers();

  test('its rates, history and versions are those of what it did', async () => {
    const { chain, server, space } = await setUp(7);
    const definition = twoSinks('seen');
    definition.transforms.none = { sql: "SELECT * FROM transfers WHERE id = ''", primary_key: 'id' };
    definition.transforms.slow = { type: 'throttle', from: 'each', min_batch_interval: '1ms' };
    definition.transforms.after = { sql: 'SELECT * FROM none', primary_key: 'id' };
    definition.sinks.every.from = 'slow';
    definition.sinks.nothing = { type: 'blackhole', from: 'after' };
    const applied = await space.run('pipeline', 'apply', space.write(definition));
    expect(applied.stdout, applied.stderr).toContain(`${server.url}/pipelines/seen`);
    await server.mirrors('seen');
    await server.reaches('seen', { chains: [{ first: 0, percent: 100 }], lagging: false });

    await server.until(async () => {
      chain.mine(1);
      const { edges } = await server.call('pipelineGraph', { name: 'seen' });
      const rates = Object.fromEntries(edges.map((edge) => [`${edge.from} ${edge.to}`, edge.rows_per_second]));
      expect(Object.keys(rates)).toHaveLength(8);
      expect(rates['each slow']).toBe(rates['transfers each']);
      for (const edge of ['transfers each', 'slow every']) expect(rates[edge]).toBeGreaterThan(0);
      expect(rates).toMatchObject({ 'none after': 0, 'after nothing': 0 });
    });

    await server.reaches('seen', { chains: [{ block: chain.head }] });
    chain.reorg(3, 4);
    await server.mirrors('seen');
    await server.until(async () => {
      const { rows_per_second, reorgs } = await server.call('pipelineHistory', { name: 'seen' });
      expect(sumOf(reorgs, ({ count }) => count)).toBeGreaterThan(0);
      expect(Math.round(10 * sumOf(rows_per_second, Number))).toBeGreaterThanOrEqual(chain.transfers().length);
    });
    expect(await server.call('listSparklines')).toMatchObject([{ name: 'seen' }]);

    definition.transforms.slow.min_batch_interval = '1h';
    await server.apply(definition);
    await server.reaches('seen', { version: 2, request: null });
    expect(await server.call('listVersions', { name: 'seen' })).toMatchObject([{ version: 2 }, { version: 1 }]);
    await server.until(async () => {
      chain.mine(1);
      expect((await server.call('pipelineGraph', { name: 'seen' })).bottleneck.node).toBe('slow');
    });

    await server.apply(twoSinks('hung'));
    await server.mirrors('hung');
    const release = await server.hang('hung');
    await server.until(async () =>
      expect((await server.call('pipelineGraph', { name: 'hung' })).bottleneck.node).toBe('every'),
    );
    await release();

    for (const name of ['seen', 'hung']) await server.call('deletePipeline', { name });
    await server.until(async () => expect(await server.call('listPipelines')).toEqual([]));
    expect(await server.call('listSparklines')).toEqual([]);
  });
});
