import type { Catalog } from '../../catalog/schema.ts';
import { parseCheckpoint } from '../../pipeline/checkpoint.ts';
import type { Order } from '../../pipeline/start/order.ts';
import { readVersion } from '../../pipeline/versions.ts';
import type { SnapshotReason } from './lifecycle.ts';

export interface Snapshot {
  id: number;
  version: number;
  reason: string;
  created_at: number;
  blocks: NonNullable<Order['restore']>;
}

/** So many of each reason are kept, so that frequent ones never push out the rare. */
const KEPT_A_REASON = 20;

/** The block of each chain that each sink of a version has acknowledged. */
export async function acknowledgedBlocks(db: Catalog, pipeline: string, version: number): Promise<Snapshot['blocks']> {
  const sinks = (await readVersion(db, pipeline, version)).sinks.map(({ name }) => name);
  const lanes = await db
    .selectFrom('lanes')
    .select(['sink', 'acked_checkpoint'])
    .where('pipeline', '=', pipeline)
    .where('sink', 'in', sinks)
    .orderBy('sink')
    .execute();
  return lanes.flatMap(({ sink, acked_checkpoint }) =>
    acked_checkpoint
      ? parseCheckpoint(acked_checkpoint).tracks.map(({ chain, position }) => ({ sink, chain, block: position.number }))
      : [],
  );
}

/** Those blocks are all that a snapshot needs, as the outbox's record can make every row and all state before them again. */
export async function takeSnapshot(
  db: Catalog,
  pipeline: string,
  version: number,
  reason: SnapshotReason,
  now: number,
): Promise<number> {
  const blocks = await acknowledgedBlocks(db, pipeline, version);
  const values = { pipeline, version, reason, blocks: JSON.stringify(blocks), created_at: now };
  const { id } = await db.insertInto('snapshots').values(values).returning('id').executeTakeFirstOrThrow();
  const alike = (await listSnapshots(db, pipeline)).filter((snapshot) => snapshot.reason === reason);
  for (const old of alike.slice(KEPT_A_REASON)) await db.deleteFrom('snapshots').where('id', '=', old.id).execute();
  return id;
}

/** Newest first. */
export async function listSnapshots(db: Catalog, pipeline: string): Promise<Snapshot[]> {
  const rows = await db
    .selectFrom('snapshots')
    .select(['id', 'version', 'reason', 'created_at', 'blocks'])
    .where('pipeline', '=', pipeline)
    .orderBy('id', 'desc')
    .execute();
  return rows.map((row) => ({ ...row, blocks: JSON.parse(row.blocks) as Snapshot['blocks'] }));
}
