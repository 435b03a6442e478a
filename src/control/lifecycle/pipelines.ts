import type { Catalog } from '../../catalog/schema.ts';
import type { Fields } from '../../definition/check-keys.ts';
import type { Definition } from '../../definition/definition.ts';
import { toDefinition } from '../../definition/to-definition.ts';
import { forgetPipeline } from '../../pipeline/outbox/outbox-rows.ts';
import type { Order } from '../../pipeline/start/order.ts';
import { recordVersion } from '../../pipeline/versions.ts';
import type { Lifecycle, Request } from './lifecycle.ts';

/** What a request stores when it takes effect. */
export interface Change {
  data?: Fields;
  order?: Order;
}

/** A pipeline as the catalog has it. */
export interface Kept {
  name: string;
  version: number;
  /** Its file's data. Paths in it are absolute. */
  data: Fields;
  definition: Definition;
  lifecycle: Lifecycle<Change>;
  order: Order | null;
  created_at: number;
  updated_at: number;
}

export interface LogLine {
  at: number;
  level: string;
  message: string;
}

export const LOG_LINES_KEPT = 1000;
const LOG_LINE_LENGTH_MAX = 4000;

export const definitionOf = (data: Fields): Definition => toDefinition(data, { cwd: '/' });

export async function loadPipelines(catalog: Catalog, only?: string): Promise<Kept[]> {
  const all = catalog.selectFrom('pipelines').selectAll();
  return (await (only ? all.where('name', '=', only) : all).execute()).map((row) => {
    const data = JSON.parse(row.data) as Fields;
    return {
      ...row,
      data,
      definition: definitionOf(data),
      lifecycle: JSON.parse(row.lifecycle),
      order: JSON.parse(row.order ?? 'null'),
    };
  });
}

export async function savePipeline(
  db: Catalog,
  { name, version, data, lifecycle, order, created_at, updated_at }: Kept,
): Promise<void> {
  const values = {
    version,
    data: JSON.stringify(data),
    lifecycle: JSON.stringify(lifecycle),
    order: JSON.stringify(order),
    updated_at,
  };
  await db
    .insertInto('pipelines')
    .values({ name, created_at, ...values })
    .onConflict((conflict) => conflict.column('name').doUpdateSet(values))
    .execute();
}

/** The pipeline's order, if no start has carried it out yet. */
export async function waitingOrder(db: Catalog, { name, order }: Kept): Promise<Order | null> {
  const done = await db.selectFrom('lanes').select('checkpoint').where('pipeline', '=', name).execute();
  const isWaiting = done.every(({ checkpoint }) => JSON.parse(checkpoint).orderedAt < (order?.at ?? 0));
  return isWaiting ? order : null;
}

/** Stores a change of data as a version, and answers the pipeline as it then is. */
export async function commitChange(
  db: Catalog,
  kept: Kept,
  { change }: Pick<Request<Change>, 'change'>,
  now: number,
): Promise<Kept> {
  const data = change.data ?? kept.data;
  const definition = definitionOf(data);
  const version = await recordVersion(db, definition, now);
  await db
    .updateTable('versions')
    .set({ data: JSON.stringify(data) })
    .where((is) => is.and({ pipeline: kept.name, version }))
    .execute();
  // It stays in force, for what the new one does not say.
  const order = change.order ? { ...(await waitingOrder(db, kept)), ...change.order } : kept.order;
  return { ...kept, data, definition, version, order, updated_at: now };
}

/** Removes all that the catalog has of a pipeline. Its sinks are not touched. */
export async function removePipeline(db: Catalog, name: string): Promise<void> {
  await forgetPipeline(db, name);
  for (const table of ['versions', 'snapshots', 'logs', 'metrics'] as const)
    await db.deleteFrom(table).where('pipeline', '=', name).execute();
  await db.deleteFrom('vault').where('kind', 'in', ['variables', 'text', 'run']).where('name', '=', name).execute();
  await db.deleteFrom('pipelines').where('name', '=', name).execute();
}

export async function appendLog(db: Catalog, pipeline: string, lines: readonly LogLine[]): Promise<void> {
  await db
    .insertInto('logs')
    .values(lines.map((line) => ({ ...line, pipeline, message: line.message.slice(0, LOG_LINE_LENGTH_MAX) })))
    .execute();
  const own = db.selectFrom('logs').select('id').where('pipeline', '=', pipeline);
  await db
    .deleteFrom('logs')
    .where('pipeline', '=', pipeline)
    .where('id', '<=', own.orderBy('id', 'desc').limit(1).offset(LOG_LINES_KEPT))
    .execute();
}
