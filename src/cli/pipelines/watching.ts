import { setTimeout as sleep } from 'node:timers/promises';
import { critical } from '../../base/errors.ts';
import { count, duration } from '../../base/units.ts';
import type { PipelineView } from '../../server/operations/pipeline-view.ts';
import { call } from '../client.ts';
import { type Columns, cellsOf, type Printing, progressBar } from '../terminal/output.ts';
import { printable } from '../terminal/table.ts';
import { statusOf } from './changing.ts';

const FOLLOW_MS = 500;

const eachChain = (
  { chains }: PipelineView,
  cell: (chain: PipelineView['chains'][number]) => number | null,
  format = count,
): string => chains.map((chain) => (cell(chain) === null ? '?' : format(cell(chain) as number))).join(' / ');

export const RUNTIME_COLUMNS: Columns<PipelineView> = {
  'Total records received': (view) => count(view.records_received),
  'Total records written': (view) => count(view.records_written),
  'Set aside': (view) => count(view.records_set_aside),
  Block: (view) => eachChain(view, ({ block }) => Math.max(0, block)),
  Lag: (view) => eachChain(view, ({ lag_blocks }) => lag_blocks),
  'Rows/s': ({ rows_per_second: rate }) => (rate < 10 ? String(rate) : count(rate)),
  'Time left': (view) =>
    eachChain(
      view,
      ({ seconds_left }) => seconds_left,
      (seconds) => duration(seconds * 1000),
    ),
  'Waiting on': (view) => (view.errors.length > 0 ? '' : view.waiting_on),
  Errors: (view) => `[${view.errors.map(({ message, hint }) => [message, hint ?? []].flat().join(' ')).join(', ')}]`,
};

const MONITOR_COLUMNS: Columns<PipelineView> = {
  Timestamp: () => new Date().toTimeString().slice(0, 8),
  Status: (view) => view.execution_status,
  ...RUNTIME_COLUMNS,
};
const MONITOR_WIDTHS = [9, 10, 22, 21, 9, 11, 10, 7, 9, 14];

const monitorLine = (cells: readonly string[]): string =>
  cells.map((cell, index) => printable(cell).padEnd(MONITOR_WIDTHS[index] ?? 0)).join('  ');

export interface MonitorFlags extends Printing {
  maxRefreshes?: number;
  interval?: number;
}

/** A row every few seconds, and at once when the status changes. Ends when the pipeline does. */
export async function monitor(
  name: string,
  { output, maxRefreshes = Number.POSITIVE_INFINITY, interval = 10 }: MonitorFlags,
): Promise<void> {
  let last = { at: Number.NEGATIVE_INFINITY, status: '' };
  for (let rows = 0; ; await sleep(Math.min(FOLLOW_MS, interval * 1000))) {
    const view = await call('pipelineStatus', { name });
    if (view.execution_status === last.status && Date.now() - last.at < interval * 1000) continue;
    if (output === 'table' && rows === 0) console.log(monitorLine(Object.keys(MONITOR_COLUMNS)));
    console.log(
      output === 'table'
        ? monitorLine(cellsOf(MONITOR_COLUMNS, view))
        : JSON.stringify({ timestamp: new Date().toISOString(), ...view }),
    );
    last = { at: Date.now(), status: view.execution_status };
    if (++rows >= maxRefreshes || view.execution_status === 'TERMINATED') return;
  }
}

export async function monitorRequest(
  name: string,
  { output, maxRefreshes = Number.POSITIVE_INFINITY }: MonitorFlags,
): Promise<void> {
  let view: PipelineView | null = await call('pipelineStatus', { name });
  const id = view.request?.id;
  if (id && output === 'table') console.log(`To cancel it: chainmirror pipeline cancel-update ${name}`);
  for (let [rows, last] = [0, '']; id && view?.request?.id === id; view = await statusOf(name)) {
    const { kind, percent, doing } = view.request;

    const line =
      output === 'table' ? `${kind}: ${progressBar(percent)} ${percent}%, ${doing}` : JSON.stringify(view.request);
    if (line !== last) console.log(line);
    if (++rows >= maxRefreshes) return;
    last = line;
    await sleep(FOLLOW_MS);
  }
  const ending = view?.last_request?.cancelled ? 'The request was cancelled.' : 'The request is done.';
  console.log(output === 'table' ? (id ? ending : `Pipeline ${name} has no request in flight.`) : 'null');
}

export interface LogFlags extends Printing {
  follow?: boolean;
  tail?: number;
  since?: number;
  timestamps?: boolean;
}

export async function logs(name: string, { output, follow, tail, since, timestamps }: LogFlags): Promise<void> {
  let lines = await call('pipelineLogs', { name, tail, since });
  if (output !== 'table' && !follow) return console.log(JSON.stringify(lines, null, 2));
  let after = lines.at(-1)?.id ?? (await call('pipelineLogs', { name, tail: 1 }))[0]?.id;
  for (; ; lines = await call('pipelineLogs', { name, after })) {
    for (const line of lines) {
      console.log(
        output === 'table'
          ? `${timestamps ? `${line.at} ` : ''}${line.level.toUpperCase()} ${printable(line.message.replaceAll('\n', ' '))}`
          : JSON.stringify(line),
      );
    }
    if (!follow) return;
    after = lines.at(-1)?.id ?? after;
    await sleep(FOLLOW_MS);
  }
}

export interface InspectFlags {
  topologyNodeKeys?: string;
  bufferSize?: number;
  limit?: number;
}

/** Prints rows as they pass, one JSON object a line. While a backfill outruns it, they are a sample. */
export async function inspect(
  name: string,
  { topologyNodeKeys: nodes, bufferSize, limit = Number.POSITIVE_INFINITY }: InspectFlags,
): Promise<void> {
  let after: number | undefined;
  for (let left = limit; left > 0; await sleep(left > 0 ? FOLLOW_MS : 0)) {
    const { status } = await call('pipelineStatus', { name });
    if (status !== 'ACTIVE')
      throw critical(`Pipeline ${name} is ${status}, so no rows pass.`, {
        hint: `Start it: chainmirror pipeline start ${name}`,
      });
    const { cursor, rows } = await call('inspectPipeline', { name, nodes, after, limit: bufferSize });
    for (const row of rows.slice(0, left)) console.log(JSON.stringify(row));
    [after, left] = [cursor, left - rows.length];
  }
}
