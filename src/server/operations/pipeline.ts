import * as z from 'zod';
import { withAbis } from '../../control/abis/abis.ts';
import { type Applied, apply } from '../../control/apply/apply.ts';
import { describeEstimate } from '../../control/apply/estimate.ts';
import { Declined } from '../../control/declined.ts';
import { keepText } from '../../control/drafts/kept-text.ts';
import { readDraft } from '../../control/drafts/reading.ts';
import { cancel, command, snapshotNow } from '../../control/lifecycle/requests.ts';
import { acknowledgedBlocks, listSnapshots, type Snapshot } from '../../control/lifecycle/snapshots.ts';
import { checkedPlan } from '../../control/planning.ts';
import { withoutCredentials } from '../../control/secrets/masking.ts';
import { toDefinition } from '../../definition/to-definition.ts';
import { type Context, name, operation, serverOf, text, time, toTime, whole } from '../operation.ts';
import { pipelineView, statusSchema, viewOf } from './pipeline-view.ts';

const fromSnapshot = text.optional().describe('new, last, none, or the id of a snapshot.');
const blocks = z.array(z.object({ sink: z.string(), chain: z.string(), block: z.number() }));
const receipt = z.object({
  name: z.string(),
  request: z.string().nullable().describe('The id of the accepted request; null if there was nothing to do.'),
  notes: z.array(z.string()),
});
const estimate = z.object({
  chain: z.string(),
  blocks: z.number(),
  blocks_to_fetch: z.number(),
  calls: z.number(),
  seconds: z.number(),
  disk_bytes: z.number(),
  calls_a_month: z.number(),
  remote: z.boolean(),
  text: z.string(),
});
export const applied = receipt.extend({
  outcome: z.enum(['created', 'updated', 'unchanged', 'dry run', 'needs confirmation']),
  estimates: z.array(estimate),
  question: z.string().nullable(),
});
export const toApplied = (result: Applied): z.output<typeof applied> => ({
  ...result,
  estimates: result.estimates.map((one) => ({ ...one, text: describeEstimate(one) })),
});
export const APPLY_OPTIONS = {
  status: statusSchema.optional(),
  from_snapshot: fromSnapshot,
  start_at: text.optional(),
  dry_run: z.boolean().optional(),
  force: z.boolean().optional().describe('Agrees to the question that would be asked.'),
};
const snapshot = z.object({ id: z.number(), created_at: time, reason: z.string(), version: z.number(), blocks });

const LOG_LINES_MAX = 1000;
const INSPECTED_ROWS_MAX = 10_000;

const toSnapshot = (one: Snapshot): z.output<typeof snapshot> => ({ ...one, created_at: toTime(one.created_at) });

const simply = (summary: string, kind: 'pause' | 'stop' | 'delete') =>
  operation(summary, { name }, receipt, (input, context) => command(serverOf(context), input.name, kind));

const starting = (summary: string, kind: 'start' | 'restart') =>
  operation(
    summary,
    {
      name,
      from_snapshot: fromSnapshot,
      retract_to: text.optional().describe('After a rollback: the last block that stands, as "base:1200".'),
    },
    receipt,
    (input, context) => command(serverOf(context), input.name, kind, input.from_snapshot, input.retract_to),
  );

async function dataOfVersion({ store }: Context, pipeline: string, version: number): Promise<Record<string, unknown>> {
  const row = await store.catalog
    .selectFrom('versions')
    .select('data')
    .where((is) => is.and({ pipeline, version }))
    .executeTakeFirst();
  if (row?.data) return JSON.parse(row.data) as Record<string, unknown>;
  throw new Declined(
    'missing',
    `Pipeline ${pipeline} has no applied version ${version}.`,
    `See its present one: chainmirror pipeline info ${pipeline}`,
  );
}

export const PIPELINE_OPERATIONS = {
  listPipelines: operation('List the pipelines', {}, z.array(pipelineView), async (_, context) => {
    const { supervisor } = serverOf(context);
    return supervisor.all().map((kept) => viewOf(supervisor, kept));
  }),

  applyPipeline: operation(
    'Create or update a pipeline, from a whole or a partial file',
    {
      definition: z.unknown().describe("The file's data."),
      cwd: text.optional().describe("What relative paths in it are taken from; by default the server's folder."),
      variables: z.record(text, text).optional().describe('The value of each variable that the file names.'),
      text: z.string().optional().describe('The file itself, which is kept for its comments.'),
      adopt: z.boolean().optional(),
      ...APPLY_OPTIONS,
    },
    applied,
    async (input, context) => {
      const result = await apply(serverOf(context), input);
      if (input.text) await keepText(context.store, result, readDraft(input.text));
      return toApplied(result);
    },
  ),

  validatePipeline: operation(
    'Check a whole file, with no network',
    { definition: z.unknown() },
    z.object({ name: z.string() }),
    async (input, context) => {
      const definition = toDefinition(input.definition, { cwd: process.cwd() });
      const { engine } = serverOf(context);
      await checkedPlan(await withAbis(definition, engine, {}), engine);
      return { name: definition.name };
    },
  ),

  getPipeline: operation(
    "Read a pipeline's file, as it can be applied",
    { name, version: whole.optional() },
    z.record(z.string(), z.unknown()),
    async (input, context) => {
      const kept = serverOf(context).supervisor.get(input.name);
      const version = input.version ?? kept.version;
      const data = version === kept.version ? kept.data : await dataOfVersion(context, kept.name, version);
      return withoutCredentials({ name: kept.name, version, status: kept.lifecycle.status, ...data });
    },
  ),

  pipelineStatus: operation('Read how a pipeline stands', { name }, pipelineView, async (input, context) => {
    const { supervisor } = serverOf(context);
    return viewOf(supervisor, supervisor.get(input.name));
  }),

  pipelineState: operation(
    'Read the block that each sink has acknowledged',
    { name },
    blocks,
    async (input, context) => {
      const kept = serverOf(context).supervisor.get(input.name);
      return acknowledgedBlocks(context.store.catalog, kept.name, kept.version);
    },
  ),

  pipelineLogs: operation(
    "Read a pipeline's last log lines, oldest first",
    {
      name,
      tail: whole.optional(),
      after: whole.optional().describe('Only lines with a higher id.'),
      since: whole.optional().describe('Only those of the last seconds.'),
    },
    z.array(z.object({ id: z.number(), at: time, level: z.string(), message: z.string() })),
    async (input, context) => {
      const lines = await context.store.catalog
        .selectFrom('logs')
        .select(['id', 'at', 'level', 'message'])
        .where('pipeline', '=', serverOf(context).supervisor.get(input.name).name)
        .where('id', '>', input.after ?? 0)
        .where('at', '>=', input.since === undefined ? 0 : Date.now() - input.since * 1000)
        .orderBy('id', 'desc')
        .limit(input.tail ?? LOG_LINES_MAX)
        .execute();
      return lines.reverse().map((line) => ({ ...line, at: toTime(line.at) }));
    },
  ),

  inspectPipeline: operation(
    'Read the rows that last passed some nodes',
    {
      name,
      nodes: text.optional().describe('Names with commas between them; by default the sinks.'),
      after: whole.optional().describe('The cursor of the last answer.'),
      limit: whole.max(INSPECTED_ROWS_MAX).optional(),
    },
    z.object({ cursor: z.number(), rows: z.array(z.object({ node: z.string(), row: z.unknown() })) }),
    (input, context) => {
      const { supervisor } = serverOf(context);
      return supervisor.hosts.inspect(
        supervisor.get(input.name).name,
        input.nodes?.split(',') ?? [],
        input.after ?? null,
        input.limit ?? 100,
      );
    },
  ),

  pausePipeline: simply('Take a snapshot, and pause', 'pause'),
  stopPipeline: simply('Stop, with no snapshot', 'stop'),
  deletePipeline: simply('Delete a pipeline, and leave its rows', 'delete'),
  resumePipeline: starting('Start, from the checkpoint or from a snapshot', 'start'),
  restartPipeline: starting('Halt and start again, from the checkpoint or from a snapshot', 'restart'),

  cancelUpdate: operation(
    'Cancel the request in flight',
    { name },
    z.object({ name: z.string() }),
    async (input, context) => {
      await cancel(serverOf(context), input.name);
      return input;
    },
  ),

  listSnapshots: operation(
    'List snapshots, newest first',
    { name, version: whole.optional() },
    z.array(snapshot),
    async (input, context) => {
      const all = await listSnapshots(context.store.catalog, serverOf(context).supervisor.get(input.name).name);
      return all.filter(({ version }) => version === (input.version ?? version)).map(toSnapshot);
    },
  ),

  createSnapshot: operation('Take a snapshot', { name }, snapshot, async (input, context) => {
    const id = await snapshotNow(serverOf(context), input.name);
    return toSnapshot(
      (await listSnapshots(context.store.catalog, input.name)).find((one) => one.id === id) as Snapshot,
    );
  }),
};
