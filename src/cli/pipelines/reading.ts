import { count } from '../../base/units.ts';
import type { PipelineView } from '../../server/operations/pipeline-view.ts';
import { call } from '../client.ts';
import { type Columns, cellsOf, type Printing, show, showTable, toYaml } from '../terminal/output.ts';
import { printable } from '../terminal/table.ts';
import { RUNTIME_COLUMNS } from './watching.ts';

const COLUMNS: Columns<PipelineView> = {
  Name: (view) => view.name,
  Version: (view) => view.version,
  Status: (view) => view.status,
  'Execution Status': (view) => view.execution_status + (view.completed ? ' (completed)' : ''),
  'Resource Size': (view) => view.resource_size,
};

const WORKER_COLUMN: Columns<PipelineView> = { Worker: (view) => view.worker };

const asYaml = (data: unknown) => async (): Promise<string[]> => [(await toYaml(data)).trimEnd()];

export async function list(
  flags: Printing & { outputVerbosity?: string; includeRuntimeDetails?: boolean },
): Promise<void> {
  const views = await call('listPipelines', {});
  if (flags.outputVerbosity === undefined || flags.outputVerbosity === 'summary') {
    const columns = {
      ...COLUMNS,
      ...(views.some(({ worker }) => worker) && WORKER_COLUMN),
      ...(flags.includeRuntimeDetails && RUNTIME_COLUMNS),
    };
    return showTable(flags, views, columns, 'There are no pipelines. Make one: chainmirror pipeline apply FILE');
  }
  const files = await Promise.all(
    views.map(async (view) => ({
      ...(flags.outputVerbosity === 'all' && view),
      ...(await call('getPipeline', { name: view.name })),
    })),
  );
  return show(flags, files, asYaml(files));
}

export async function get(name: string, flags: Printing & { version?: number; definition?: boolean }): Promise<void> {
  const file = await call('getPipeline', { name, version: flags.version });
  const data = flags.definition
    ? { apiVersion: file.apiVersion, sources: file.sources, transforms: file.transforms ?? {}, sinks: file.sinks }
    : file;
  const worker = flags.output === 'json' ? null : (await call('pipelineStatus', { name })).worker;
  // As a comment, so that what is printed can still be applied.
  if (worker) console.log(`# Running on worker ${worker}`);
  return show(flags, data, asYaml(data));
}

export async function exportFiles(name: string | undefined, flags: Printing): Promise<void> {
  const names = name ? [name] : (await call('listPipelines', {})).map((view) => view.name);
  const files = await Promise.all(names.map((one) => call('getPipeline', { name: one })));
  if (flags.output === 'json') return show(flags, name ? files[0] : files, () => []);
  process.stdout.write((await Promise.all(files.map(toYaml))).join('---\n'));
}

export async function info(name: string, flags: Printing & { version?: number }): Promise<void> {
  const [view, file] = await Promise.all([
    call('pipelineStatus', { name }),
    call('getPipeline', { name, version: flags.version }),
  ]);
  const namesIn = (section: string): string => Object.keys(file[section] ?? {}).join(', ');
  const columns: Columns<PipelineView> = {
    ...COLUMNS,
    ...WORKER_COLUMN,
    Version: () => Number(file.version),
    Description: () => view.description,
    Sources: () => namesIn('sources'),
    Transforms: () => namesIn('transforms'),
    Sinks: () => namesIn('sinks'),
    Updated: () => view.updated_at,
    'In flight': () => view.request?.kind,
    ...RUNTIME_COLUMNS,
  };
  const cells = cellsOf(columns, view);
  const lines = Object.keys(columns).flatMap((label, index) =>
    cells[index] ? `${label.padEnd(24)}${printable(cells[index])}` : [],
  );
  return show(flags, { ...view, version: file.version, definition: file }, () => lines);
}

export const describeBlocks = (blocks: readonly { chain: string; block: number }[]): string =>
  [...new Set(blocks.map(({ chain, block }) => `${chain} ${count(block)}`))].join(', ') || 'the start';

export async function snapshots(name: string, flags: Printing & { version?: number }): Promise<void> {
  const rows = await call('listSnapshots', { name, version: flags.version });
  const columns: Columns<(typeof rows)[number]> = {
    Id: (row) => row.id,
    'Created At': (row) => row.created_at,
    Reason: (row) => row.reason,
    Version: (row) => row.version,
    Block: (row) => describeBlocks(row.blocks),
  };
  return showTable(flags, rows, columns, `Pipeline ${name} has no snapshots.`);
}

export async function state(name: string, flags: Printing): Promise<void> {
  return showTable(
    flags,
    await call('pipelineState', { name }),
    { Sink: (row) => row.sink, Chain: (row) => row.chain, Block: (row) => row.block },
    'No sink has acknowledged anything yet.',
  );
}
