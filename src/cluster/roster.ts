// The cluster's workers and their duties, as the catalog has them.
import { randomUUID } from 'node:crypto';
import { type Selectable, sql } from 'kysely';
import { sumOf } from '../base/lists.ts';
import type { Catalog, Tables } from '../catalog/schema.ts';
import type { Exit } from '../control/lifecycle/lifecycle.ts';
import { COMMON_QUEUE, type Member } from './member.ts';

/** A long job that is kept on one worker at a time. */
export type Duty = Omit<Selectable<Tables['duties']>, 'exit'> & { exit: Exit | null };

export type Worker = Selectable<Tables['workers']> & { silentMs: number };

export interface Roster {
  workers: Worker[];
  duties: Duty[];
}

/** A worker that has not reported for this long is given nothing, and loses what Temporal finds it has dropped. */
export const SILENT_MS = 4000;
/** After this long, its pipelines no longer count as running, and a halt no longer waits for it. */
export const LOST_MS = 10_000;
const CALL_MS_MAX = 5000;

/** The machines' own clocks need not agree. */
export const CATALOG_NOW = sql<number>`(extract(epoch from clock_timestamp()) * 1000)::bigint`;

const toDuty = (row: Selectable<Tables['duties']>): Duty => ({ ...row, exit: JSON.parse(row.exit ?? 'null') });

/** As of one moment. */
export async function readRoster({ store, atOnce }: Member): Promise<Roster> {
  const workers = sql<Worker[]>`(SELECT coalesce(json_agg(one ORDER BY name), '[]')
    FROM (SELECT *, ${CATALOG_NOW} - seen_at AS "silentMs" FROM workers) AS one)`;
  const duties = sql<
    Selectable<Tables['duties']>[]
  >`(SELECT coalesce(json_agg(duties ORDER BY name), '[]') FROM duties)`;
  const [row] = await atOnce(store.catalog.selectNoFrom([workers.as('workers'), duties.as('duties')]));
  return { workers: row?.workers ?? [], duties: row?.duties.map(toDuty) ?? [] };
}

export const isOver = ({ exit }: Duty): boolean => exit?.kind === 'delivered' || exit?.kind === 'critical';

export const usedBytes = ({ duties }: Roster, worker: Worker): number =>
  sumOf(duties, (duty) => (duty.worker === worker.id ? duty.bytes : 0));

export const isOpen = ({ silentMs, draining }: Worker): boolean => silentMs < SILENT_MS && !draining;

/** The workers that could take a duty, the one that would then be least full first. */
export function withRoomFor(roster: Roster, duty: Duty): Worker[] {
  const fullness = (worker: Worker): number =>
    (usedBytes(roster, worker) + (duty.worker === worker.id ? 0 : duty.bytes)) / worker.capacity;
  // A duty that claims nothing, as a chain's follower, goes where there are fewest of its kind.
  const peers = (worker: Worker): number =>
    sumOf(roster.duties, (one) => Number(duty.bytes === 0 && one.kind === duty.kind && one.worker === worker.id));
  return roster.workers
    .filter((worker) => isOpen(worker) && fullness(worker) <= 1)
    .sort((a, b) => peers(a) - peers(b) || fullness(a) - fullness(b));
}

/** A duty stays where it is, unless that worker is gone, is leaving, or does not hear Temporal. */
export function chooseWorker(roster: Roster, duty: Duty, failedOn: readonly string[]): Worker | undefined {
  const holder = roster.workers.find(({ id }) => id === duty.worker);
  if (holder && duty.running && holder.silentMs < SILENT_MS) return holder;
  const able = withRoomFor(roster, duty);
  const untried = able.filter(({ id }) => !failedOn.includes(id));
  const [longestAgo] = able.toSorted((a, b) => failedOn.indexOf(a.id) - failedOn.indexOf(b.id));
  return untried.find((worker) => worker === holder) ?? untried[0] ?? longestAgo;
}

/** Records a duty, unless there is one of its kind and name, and answers the one that there is. */
export async function addDuty(db: Catalog, wanted: Pick<Duty, 'kind' | 'name' | 'bytes'>): Promise<Duty> {
  const row = await db
    .insertInto('duties')
    .values({ ...wanted, id: randomUUID(), running: 0, halted: 0 })
    .onConflict((conflict) => conflict.columns(['kind', 'name']).doUpdateSet({ bytes: wanted.bytes }))
    .returningAll()
    .executeTakeFirstOrThrow();
  return toDuty(row);
}

/** Has Temporal keep a duty on some worker. It does no harm to ask again. */
export async function startKeeping({ temporal, queue }: Member, { id, kind, name }: Duty): Promise<void> {
  await temporal.withDeadline(Date.now() + CALL_MS_MAX, () =>
    temporal.workflow.start('keep', {
      args: [id, []],
      workflowId: queue(`${kind}/${name}/${id}`),
      workflowIdConflictPolicy: 'USE_EXISTING',
      taskQueue: queue(COMMON_QUEUE),
      workflowTaskTimeout: '2s',
    }),
  );
}

export async function ensureDuty(member: Member, wanted: Pick<Duty, 'kind' | 'name' | 'bytes'>): Promise<Duty> {
  const duty = await addDuty(member.store.catalog, wanted);
  await startKeeping(member, duty);
  return duty;
}
