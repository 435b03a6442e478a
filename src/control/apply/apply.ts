import { isDeepStrictEqual } from 'node:util';
import { textOf } from '../../base/text.ts';
import { DefinitionError } from '../../definition/problem.ts';
import type { Order } from '../../pipeline/start/order.ts';
import { identityOfGraph } from '../../pipeline/versions.ts';
import { withAbis } from '../abis/abis.ts';
import { Declined } from '../declined.ts';
import { type SnapshotReason, type Status, unborn } from '../lifecycle/lifecycle.ts';
import { commitChange, type Kept, waitingOrder } from '../lifecycle/pipelines.ts';
import { type Control, chooseRestore, orderTime, type Receipt, requireIdle, submit } from '../lifecycle/requests.ts';
import { listSnapshots } from '../lifecycle/snapshots.ts';
import { checkedPlan } from '../planning.ts';
import { readSecret, secretUses } from '../secrets/secrets.ts';
import { keepVariables, keptVariables, takeVariables } from '../secrets/variables.ts';
import { describeChanges } from './differences.ts';
import { type Estimate, questionAbout } from './estimate.ts';
import { questionAboutHistory } from './history-question.ts';
import { requireSharedSinks } from './local-sinks.ts';
import { fieldsOf, isPartial, type Merged, mergeFile } from './merge.ts';
import { chooseStarts, estimate, type Starting } from './starting.ts';

export interface Application {
  /** The file's data, whole or partial. */
  definition: unknown;
  /** What relative paths in it are taken from. */
  cwd?: string | undefined;
  /** Those that the file names, from the environment of the user's command. */
  variables?: Record<string, string> | undefined;
  status?: Status | undefined;
  from_snapshot?: string | undefined;
  start_at?: string | undefined;
  adopt?: boolean | undefined;
  dry_run?: boolean | undefined;
  force?: boolean | undefined;
  /** How its user starts over, or at the latest block, if not with flags. */
  ways?: { rebuild: string; startLatest: string };
}

export interface Applied extends Receipt {
  outcome: 'created' | 'updated' | 'unchanged' | 'dry run' | 'needs confirmation';
  estimates: Estimate[];
  /** What has to be agreed to, with `force`. */
  question: string | null;
}

async function requireSecrets({ store }: Control, { definition }: Merged): Promise<void> {
  for (const use of secretUses(definition)) {
    await readSecret(store, use).catch((error: unknown) => {
      throw error instanceof Declined
        ? new DefinitionError([{ path: use.path, message: error.message, hint: error.hint }])
        : error;
    });
  }
}

function merge(
  { supervisor }: Control,
  { definition: file, cwd }: Application,
): { kept: Kept | undefined; merged: Merged } {
  const fields = fieldsOf(file);
  const name = textOf(fields?.name);
  const kept = supervisor.find(name.toLowerCase());
  // Without a graph, a new name is more likely a slip than a new pipeline.
  if (!kept && name !== '' && fields?.sources == null && fields?.sinks == null) supervisor.get(name);
  const merged = mergeFile(file, kept?.data, cwd ?? process.cwd());
  if (!kept && merged.asks.updateOnly) supervisor.get(name);
  if (kept) requireIdle(kept);
  return { kept, merged };
}

/** The flag always counts. The file's keys count only when the pipeline starts anyway, so that applying it twice is harmless. */
async function snapshotChoice(
  control: Control,
  kept: Kept | undefined,
  flag: string | undefined,
  fromFile: string | null,
  starts: boolean,
): Promise<string | null> {
  if (!kept) return null;
  if (flag !== undefined || !starts) return flag ?? null;
  const hasNone = fromFile === 'last' && (await listSnapshots(control.store.catalog, kept.name)).length === 0;
  return hasNone ? null : fromFile;
}

/** The starts to order, if any. A flag given twice orders nothing; a start_at that changes in the file ends a flag's hold. */
function newStarts(
  kept: Kept | undefined,
  waiting: Order | null,
  { definition }: Merged,
  chosen: Order['starts'],
): Order['starts'] {
  const earlier = kept?.order?.starts;
  const hasMoved = ({ source }: { source: string }): boolean => {
    const [was, is] = [kept?.definition, definition].map((one) => one?.sources.find(({ name }) => name === source));
    return !isDeepStrictEqual(was?.startAt, is?.startAt);
  };
  if (earlier?.some(hasMoved)) return chosen ?? waiting?.starts?.filter((start) => !hasMoved(start)) ?? [];
  return isDeepStrictEqual(chosen, earlier) ? undefined : chosen;
}

/** `start` asks nothing, so a dear backfill is agreed to now also for a pipeline at rest, if its chains can be asked yet. */
const costsOf = (starting: Starting, order: Partial<Order>, status: Status): Promise<Estimate[] | string> =>
  status === 'ACTIVE' ? estimate(starting, order) : estimate(starting, order, true).catch(() => []);

/** Creates or updates a pipeline. What takes time is done before its turn, so that it holds up no other command. */
export async function apply(control: Control, application: Application): Promise<Applied> {
  const { store, chains, engine, supervisor } = control;
  const { kept, merged } = merge(control, application);
  const { definition: written, asks } = merged;
  const { name } = written;
  const held = await keptVariables(store, name);
  const hasGraph = !isPartial(fieldsOf(application.definition));
  // Earlier ones stay, for the version that goes on if this update is cancelled.
  const variables = { ...held, ...(hasGraph && takeVariables(written, application.variables ?? {})) };
  const hasNewValues = !isDeepStrictEqual(variables, held);
  const access = { cwd: application.cwd ?? process.cwd(), network: { variable: (key: string) => variables[key] } };
  const definition = hasGraph ? await withAbis(written, engine, access) : written;
  const { abis: _, ...rest } = merged.data;
  const data = Object.keys(definition.abis).length > 0 ? { ...rest, abis: definition.abis } : rest;
  const status = application.status ?? definition.status ?? kept?.lifecycle.status ?? 'ACTIVE';
  const isNewGraph = !kept || identityOfGraph(kept.definition) !== identityOfGraph(definition);
  const isNewStatus = status !== kept?.lifecycle.status;
  const plan = await checkedPlan(definition, engine);
  if (isNewGraph) await requireSecrets(control, merged);
  if (isNewGraph) await requireSharedSinks(store.home, definition);

  const starting = { store, chains, engine, definition, plan, variables, scratch: store.home.server.scratch };
  const choice = await snapshotChoice(
    control,
    kept,
    application.from_snapshot,
    asks.fromSnapshot,
    isNewGraph || asks.restart || (isNewStatus && status === 'ACTIVE'),
  );
  const { restore, notes: ofRestore } = await chooseRestore(control, name, choice ?? 'new');
  const { starts: chosen, notes: ofStarts } = await chooseStarts(starting, {
    startAt: application.start_at,
    adopt: application.adopt,
  });
  const waiting = kept ? await waitingOrder(store.catalog, kept) : null;
  const starts = newStarts(kept, waiting, merged, chosen);
  const order: Order | undefined =
    restore || starts ? { at: orderTime(kept), ...(restore && { restore }), ...(starts && { starts }) } : undefined;

  const runsAnew =
    isNewGraph ||
    isNewStatus ||
    order !== undefined ||
    asks.restart ||
    hasNewValues ||
    kept?.definition.resourceSize !== definition.resourceSize;
  const isNewWork = isNewGraph || order !== undefined || (isNewStatus && status === 'ACTIVE');
  const costs = isNewWork ? await costsOf(starting, { ...waiting, ...order }, status) : [];
  const estimates = typeof costs === 'string' ? [] : costs;
  const { rebuild = `chainmirror pipeline restart ${name} --from-snapshot none`, startLatest } = application.ways ?? {};
  const notes = [
    ...(kept ? describeChanges(kept.definition, definition, restore?.length === 0 ? null : rebuild) : []),
    ...(kept && isNewStatus ? [`The status goes from ${kept.lifecycle.status} to ${status}.`] : []),
    ...(kept && asks.restart && status === 'ACTIVE' ? ['It is restarted.'] : []),
    ...(kept && hasNewValues ? ['A variable has a new value.'] : []),
    ...ofRestore,
    ...ofStarts,
    ...(typeof costs === 'string' ? [`There is no estimate, as an endpoint is failing: ${costs}`] : []),
  ];
  const ofHistory = isNewGraph ? await questionAboutHistory(starting, { ...waiting, ...order }, startLatest) : null;
  const question = [ofHistory, questionAbout(estimates)].filter(Boolean).join(' ') || null;
  const answer = { name, request: null, notes, estimates, question };
  if (application.dry_run) return { ...answer, outcome: 'dry run' };
  if (!runsAnew && isDeepStrictEqual(data, kept?.data)) return { ...answer, outcome: 'unchanged' };
  if (answer.question && !application.force) return { ...answer, outcome: 'needs confirmation' };

  const isUpdate = (isNewGraph || kept?.lifecycle.status === 'ACTIVE') && status !== 'INACTIVE';
  const takesOne = kept && !restore && (asks.saveProgress ?? (isUpdate || choice === 'new'));
  const snapshot: SnapshotReason | null = takesOne ? (isNewStatus && status === 'PAUSED' ? 'pause' : 'update') : null;
  return supervisor.inTurn(async () => {
    const current = supervisor.find(name);
    if (current?.updated_at !== kept?.updated_at)
      throw new Declined(
        'conflict',
        `Pipeline ${name} was changed by another command meanwhile.`,
        'Apply the file again.',
      );
    const now = Date.now();
    if (current && !runsAnew) {
      requireIdle(current);
      const relabelled = await store.catalog
        .transaction()
        .execute((db) => commitChange(db, current, { change: { data } }, now));
      await supervisor.handle(relabelled, { kind: 'tick' });
      return { ...answer, outcome: 'updated' };
    }
    if (hasNewValues) await keepVariables(store, name, variables);
    const subject = current ?? {
      name,
      version: 0,
      data,
      definition,
      lifecycle: unborn(),
      order: null,
      created_at: now,
      updated_at: now,
    };
    const receipt = await submit(
      control,
      subject,
      { kind: 'apply', status, snapshot, change: { data, ...(order && { order }) } },
      notes,
    );
    return { ...answer, ...receipt, outcome: current ? 'updated' : 'created' };
  });
}
