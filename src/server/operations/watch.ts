import * as z from 'zod';
import { graphOf } from '../../control/watching/graph.ts';
import { readRecentSeries, readSeries } from '../../control/watching/metrics-history.ts';
import { name, named, operation, serverOf, time, toTime } from '../operation.ts';

const RANGE_SECONDS = { '15m': 900, '1h': 3600, '6h': 6 * 3600, '24h': 86_400, '7d': 7 * 86_400 };
const SPARKLINE_SECONDS = 300;

const points = z.array(z.number().nullable()).describe('Oldest first; null where it was not running.');

/** What the dashboard draws. */
export const WATCH_OPERATIONS = {
  pipelineHistory: operation(
    "Read a pipeline's rate, lag and reorgs over time",
    { name, range: z.enum(Object.keys(RANGE_SECONDS) as (keyof typeof RANGE_SECONDS)[]).default('1h') },
    z.object({
      step_seconds: z.number(),
      at: z.array(z.number()).describe('When each step began, in epoch seconds.'),
      rows_per_second: points,
      lag_blocks: points,
      reorgs: z.array(z.object({ at: z.number(), count: z.number() })),
    }),
    (input, context) => {
      const kept = serverOf(context).supervisor.get(input.name);
      return readSeries(context.store.catalog, kept.name, RANGE_SECONDS[input.range], Date.now());
    },
  ),

  listSparklines: operation(
    'Read the last five minutes of each pipeline that has run in them',
    {},
    z.array(named.extend({ rows_per_second: points })),
    async (_, { store }) =>
      [...(await readRecentSeries(store.catalog, SPARKLINE_SECONDS, Date.now()))].map(
        ([name, { rows_per_second }]) => ({
          name,
          rows_per_second,
        }),
      ),
  ),

  pipelineGraph: operation(
    "Read a pipeline's nodes, the rates between them, and what holds it back",
    { name },
    z.object({
      nodes: z.array(
        named.extend({
          kind: z.enum(['source', 'transform', 'sink']),
          type: z.string(),
          detail: z.string().nullable().describe('Its dataset, table, topic or index.'),
        }),
      ),
      edges: z.array(
        z.object({
          from: z.string(),
          to: z.string(),
          to_sink: z.boolean().describe('A sink may have the name of a source or a transform.'),
          rows_per_second: z.number().nullable().describe('Null where it has not been measured.'),
        }),
      ),
      bottleneck: z
        .object({ node: z.string(), is_sink: z.boolean(), reason: z.string() })
        .nullable()
        .describe('Null while it keeps up.'),
    }),
    (input, context) => graphOf(serverOf(context), serverOf(context).supervisor.get(input.name)),
  ),

  listVersions: operation(
    "List a pipeline's applied versions, newest first",
    { name },
    z.array(z.object({ version: z.number(), created_at: time })),
    async (input, context) => {
      const versions = await context.store.catalog
        .selectFrom('versions')
        .select(['version', 'created_at'])
        .where('pipeline', '=', serverOf(context).supervisor.get(input.name).name)
        .where('data', 'is not', null)
        .orderBy('version', 'desc')
        .execute();
      return versions.map(({ version, created_at }) => ({ version, created_at: toTime(created_at) }));
    },
  ),
};
