import * as z from 'zod';
import type { Kept } from '../../control/lifecycle/pipelines.ts';
import type { Supervisor } from '../../control/lifecycle/supervisor.ts';
import { withoutCredentials } from '../../control/secrets/masking.ts';
import { NO_PROGRESS, type Sample } from '../../pipeline/progress.ts';
import { time, toTime } from '../operation.ts';

export const statusSchema = z.enum(['ACTIVE', 'INACTIVE', 'PAUSED']);

export const pipelineView = z.object({
  name: z.string(),
  version: z.number(),
  status: statusSchema,
  execution_status: z.enum(['STARTING', 'RUNNING', 'FAILING', 'TERMINATED']),
  resource_size: z.string().nullable(),
  description: z.string().nullable(),
  created_at: time,
  updated_at: time,
  completed: z.boolean().describe('Every source had an end, and all was delivered.'),
  backfilling: z.boolean().describe('It is running, and has not caught up yet.'),
  lagging: z.boolean().describe('It had caught up, and has fallen behind.'),
  records_received: z.number().describe('Since it last started, as are the other counts.'),
  records_written: z.number(),
  records_set_aside: z.number().describe('Waiting to be replayed, whenever they were set aside.'),
  rows_per_second: z.number(),
  chains: z.array(
    z.object({
      chain: z.string(),
      first: z.number().describe('The block at which it starts.'),
      percent: z.number().nullable().describe('Of the blocks from the first to the target.'),
      block: z.number().describe('The last block that every sink has.'),
      target: z.number().nullable(),
      lag_blocks: z.number().nullable(),
      seconds_left: z.number().nullable(),
    }),
  ),
  waiting_on: z.string().nullable(),
  errors: z.array(z.object({ message: z.string(), hint: z.string().nullable(), since: time })),
  request: z
    .object({ id: z.string(), kind: z.string(), accepted_at: time, percent: z.number(), doing: z.string() })
    .nullable()
    .describe('The request in flight.'),
  last_request: z.object({ id: z.string(), cancelled: z.boolean() }).nullable(),
  process_id: z.number().nullable(),
  worker: z.string().nullable().describe('In a cluster, the worker that runs it.'),
});

export type PipelineView = z.output<typeof pipelineView>;

function waitingOn({ lifecycle }: Kept, { troubles, chains, pending }: Sample['progress']): string | null {
  if (lifecycle.execution === 'TERMINATED') return null;
  if (troubles[0]) return troubles[0].cause;
  if (chains.length === 0) return 'connections';
  if (pending > 1) return 'a sink';
  return chains.every(({ delivered, target }) => target !== null && delivered >= target)
    ? 'the next block'
    : 'the endpoint';
}

/** Halting is all that takes time in a request, and that is the sinks' taking what is committed. */
function requestView({ lifecycle: { request } }: Kept, samples: readonly Sample[]): PipelineView['request'] {
  if (!request) return null;
  const left = samples.at(-1)?.progress.pending ?? 0;
  const most = Math.max(left, ...samples.filter(({ at }) => at >= request.at).map(({ progress }) => progress.pending));
  const doing =
    left > 0 ? `waiting for the sinks to take ${left} committed ${left === 1 ? 'entry' : 'entries'}` : 'halting';
  return {
    id: request.id,
    kind: request.kind,
    accepted_at: toTime(request.at),
    percent: Math.floor((100 * (most - left)) / (most + 1)),
    doing,
  };
}

/** A slow pipeline must not seem to stand still. */
const rateOf = (rows: number, seconds: number): number => Math.round((100 * rows) / seconds) / 100;

export function viewOf(supervisor: Supervisor, kept: Kept): PipelineView {
  const { name, version, definition, lifecycle } = kept;
  const { status, execution, failure, completed, settled } = lifecycle;
  const samples = supervisor.samplesOf(name);
  const [earlier, now] = [samples[0], samples.at(-1)];
  const progress = now?.progress ?? NO_PROGRESS;
  const seconds = earlier && now && lifecycle.runner === 'up' ? (now.at - earlier.at) / 1000 : 0;
  const chains = progress.chains.map(({ chain, first, delivered, target }) => {
    const lag = target === null ? null : Math.max(0, target - delivered);
    const moved = delivered - (earlier?.progress.chains.find((one) => one.chain === chain)?.delivered ?? delivered);
    return {
      chain,
      first,
      percent: lag === null ? null : Math.floor(100 - (100 * lag) / Math.max(1, lag, lag + delivered - first + 1)),
      block: delivered,
      target,
      lag_blocks: lag,
      seconds_left: lag === 0 ? 0 : lag && moved > 0 && seconds > 0 ? Math.ceil((lag * seconds) / moved) : null,
    };
  });
  return {
    name,
    version,
    status,
    execution_status: execution,
    resource_size: definition.resourceSize,
    description: withoutCredentials(definition.description),
    created_at: toTime(kept.created_at),
    updated_at: toTime(kept.updated_at),
    completed,
    backfilling: lifecycle.runner === 'up' && !lifecycle.wasLive,
    lagging: lifecycle.runner === 'up' && lifecycle.laggingSince !== null,
    records_received: progress.received,
    records_written: progress.rows + progress.deletes,
    records_set_aside: supervisor.setAside.countOf(name),
    rows_per_second: seconds > 0 ? rateOf(progress.rows - (earlier?.progress.rows ?? 0), seconds) : 0,
    chains,
    waiting_on: waitingOn(kept, progress),
    errors: failure ? [{ message: failure.cause, hint: failure.hint ?? null, since: toTime(failure.since) }] : [],
    request: requestView(kept, samples),
    last_request: settled,
    process_id: supervisor.hosts.processOf(name),
    worker: supervisor.hosts.workers?.nameOf(name) ?? null,
  };
}
