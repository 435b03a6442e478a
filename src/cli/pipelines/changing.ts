import { setTimeout as sleep } from 'node:timers/promises';
import { critical } from '../../base/errors.ts';
import { textOf } from '../../base/text.ts';
import type { DefinitionDocument } from '../../definition/load.ts';
import { DefinitionError } from '../../definition/problem.ts';
import { variablesNamedIn } from '../../definition/variables.ts';
import type { PipelineView } from '../../server/operations/pipeline-view.ts';
import type { InputOf } from '../../server/operations.ts';
import { call, isMissing } from '../client.ts';
import { pageAddress } from '../commands/dashboard.ts';
import { type Printing, show, toYaml } from '../terminal/output.ts';
import { choose, isForced, orAsk, requireYes } from '../terminal/prompts.ts';

export interface ApplyFlags extends Printing {
  status?: 'ACTIVE' | 'INACTIVE' | 'PAUSED';
  fromSnapshot?: string | true;
  startAt?: string;
  adopt?: boolean;
  dryRun?: boolean;
  force?: boolean;
  wait?: boolean;
}

interface Receipt {
  name: string;
  request: string | null;
  notes: string[];
}

const POLL_MS = 25;
/** The request has to hold the file twice. */
const KEPT_TEXT_LENGTH_MAX = 2 ** 20;
/** `--wait` gives up on a pipeline that has been failing for this long. */
const FAILING_MS_MAX = 15_000;

export const namesFile = (typed: string): boolean => /\.(ya?ml|json)$/i.test(typed);

/** A pipeline's name, or the name in the file that is given in its place. */
export async function nameOf(typed: string): Promise<string> {
  if (!namesFile(typed)) return typed.toLowerCase();
  const { data } = await (await import('../../definition/load.ts')).readDocument(typed);
  const name = (data as { name?: unknown } | null)?.name;
  if (name === undefined || name === null)
    throw critical(`${typed} has no name.`, { hint: "Give the pipeline's name, or a file with a name key." });
  return textOf(name).toLowerCase();
}

/** `--from-snapshot` with no value has the user pick one. */
export function snapshotFlag(name: string, flag: string | true): Promise<string> {
  return orAsk(flag === true ? undefined : flag, 'The value of --from-snapshot', async () =>
    choose('Start from', [
      { value: 'new', label: 'where it is now' },
      ...(await call('listSnapshots', { name })).map(({ id, created_at, reason }) => ({
        value: String(id),
        label: `snapshot ${id}, ${created_at} (${reason})`,
      })),
      { value: 'none', label: 'the beginning' },
    ]),
  );
}

/** Null once the pipeline has been deleted. */
export const statusOf = (name: string): Promise<PipelineView | null> =>
  call('pipelineStatus', { name }).catch((error: unknown) => {
    if (isMissing(error)) return null;
    throw error;
  });

/** Waits until an accepted request has taken effect. */
async function settle({ name, request }: Receipt): Promise<PipelineView | null> {
  for (;;) {
    const view = await statusOf(name);
    if (view?.last_request?.id === request && view?.last_request.cancelled)
      throw critical('The request was cancelled, and nothing was changed.');
    if (!view?.request || view.request.id !== request) return view;
    await sleep(POLL_MS);
  }
}

/** Fails unless the pipeline reaches RUNNING, or delivers all that it has to. */
export async function untilRunning(name: string): Promise<PipelineView> {
  for (;;) {
    const view = await call('pipelineStatus', { name });
    const [error] = view.errors;
    if (view.execution_status === 'RUNNING' || view.completed) return view;
    if (view.status !== 'ACTIVE' || (error && Date.now() - Date.parse(error.since) > FAILING_MS_MAX)) {
      throw critical(
        `Pipeline ${name} is ${view.status} and ${view.execution_status}.${error ? ` ${error.message}` : ''}`,
        { hint: error?.hint ?? undefined },
      );
    }
    await sleep(2 * POLL_MS);
  }
}

/** Waits for a request, and says what came of it. */
export async function report(printing: Printing, receipt: Receipt, done: string): Promise<void> {
  const pipeline = await settle(receipt);
  await show(printing, { ...receipt, pipeline }, () => [...(receipt.request ? [done] : []), ...receipt.notes]);
}

export async function applyDocument({ data, text, explain }: DefinitionDocument, flags: ApplyFlags): Promise<string> {
  const named = variablesNamedIn(data);
  const input: InputOf<'applyPipeline'> = {
    definition: data,
    text: text && text.length <= KEPT_TEXT_LENGTH_MAX ? text : undefined,
    cwd: process.cwd(),
    variables: Object.fromEntries(Object.entries(process.env).filter(([name]) => named.includes(name))) as Record<
      string,
      string
    >,
    status: flags.status,
    from_snapshot:
      flags.fromSnapshot &&
      (await snapshotFlag(textOf((data as { name?: unknown } | null)?.name).toLowerCase(), flags.fromSnapshot)),
    start_at: flags.startAt,
    adopt: flags.adopt,
    dry_run: flags.dryRun,
  };
  const send = (force: boolean) =>
    call('applyPipeline', { ...input, force }).catch((error: unknown) => {
      throw error instanceof DefinitionError ? explain(error.problems) : error;
    });
  let applied = await send(isForced(flags.force));
  if (applied.outcome === 'needs confirmation') {
    console.error([...applied.notes, ...applied.estimates.map(({ text }) => text)].join('\n'));
    await requireYes(applied.question as string);
    applied = await send(true);
  }
  const { name, outcome, notes, estimates } = applied;
  const pipeline = await settle(applied);
  const heading = {
    'dry run': `This would ${pipeline ? 'update' : 'create'} pipeline ${name}. Nothing was changed.`,
    unchanged: `Pipeline ${name} is unchanged.`,
    created: `Created pipeline ${name}, version ${pipeline?.version}.`,
    updated: `Updated pipeline ${name}, version ${pipeline?.version}.`,
    'needs confirmation': '',
  }[outcome];
  const url = flags.dryRun ? null : pageAddress(name);
  const next = [
    ...(url && pipeline?.status === 'ACTIVE' ? [`Watch it: chainmirror pipeline monitor ${name}`] : []),
    ...(url ? [`In the dashboard: ${url} (to sign in: chainmirror dashboard ${name})`] : []),
  ];
  await show(flags, { ...applied, pipeline, url }, () => [
    heading,
    ...notes,
    ...estimates.map(({ text }) => text),
    ...next,
  ]);
  if (flags.wait && !flags.dryRun) await untilRunning(name);
  return name;
}

export async function applyFile(file: string, flags: ApplyFlags): Promise<string> {
  return applyDocument(await (await import('../../definition/load.ts')).readDocument(file), flags);
}

/** Applies data that the command line has made. */
export async function applyData(data: object, flags: ApplyFlags): Promise<string> {
  const { parseDocument } = await import('../../definition/load.ts');
  return applyDocument({ ...parseDocument(await toYaml(data), 'definition'), text: undefined }, flags);
}
