import * as z from 'zod';
import { missing } from '../../control/declined.ts';
import type { Store } from '../../control/store.ts';
import { askForReplay, countAside, listAside } from '../../pipeline/set-aside/set-aside.ts';
import { pipelinesWithVersions } from '../../pipeline/versions.ts';
import { name, operation, time, toTime, whole } from '../operation.ts';

const LISTED = { usual: 100, max: 1000 };

const rowView = z.object({
  sink: z.string(),
  chain: z.string(),
  block: z.number(),
  stage: z
    .enum(['transform', 'total', 'sink'])
    .describe("What failed: a transform on a source's row, a group's total, or the sink."),
  cause: z.string(),
  row: z.string().describe('As JSON, cut short if it is long.'),
  awaits_replay: z.boolean(),
  created_at: time,
});

async function requirePipeline({ catalog }: Store, wanted: string): Promise<void> {
  const names = await pipelinesWithVersions(catalog);
  if (!names.includes(wanted)) throw missing('pipeline', wanted, names, 'pipeline list');
}

export const SET_ASIDE_OPERATIONS = {
  listSetAside: operation(
    'List the rows that a pipeline has set aside, oldest first',
    { name, limit: whole.max(LISTED.max).default(LISTED.usual), offset: whole.default(0) },
    z.object({ total: z.number(), rows: z.array(rowView) }),
    async ({ name, ...page }, { store }) => {
      await requirePipeline(store, name);
      const rows = await listAside(store.catalog, name, page);
      return {
        total: await countAside(store.catalog, name),
        rows: rows.map(({ sink, chain, block, stage, cause, row, replay, created_at }) => {
          return { sink, chain, block, stage, cause, row, awaits_replay: replay === 1, created_at: toTime(created_at) };
        }),
      };
    },
  ),
  replaySetAside: operation(
    'Have a pipeline send the rows that it has set aside again, now or when it next runs',
    { name },
    z.object({ name: z.string(), rows: z.number() }),
    async ({ name }, { store }) => {
      await requirePipeline(store, name);
      return { name, rows: await askForReplay(store.catalog, name) };
    },
  ),
};
