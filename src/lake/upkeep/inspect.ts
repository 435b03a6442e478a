import { readRulebook } from '../../chain/proof/prover.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Finding } from '../checks/check.ts';
import { CHECKS } from '../checks/checks.ts';
import { withLossesFound } from '../checks/checksums.ts';
import type { Lake } from '../lake.ts';
import { selectNothing } from '../tables.ts';
import { type Stored, selectStored, toStored } from './records.ts';

/** A finding, and the name of the check that made it. */
export interface Found extends Finding {
  check: string;
}

const BATCH_MAX = { rows: 250_000, bytes: 64e6, segments: 200 };

/** Divides a collection's segments, which are in order, into batches of which no two segments share a block. */
export function batchesOf(segments: readonly Stored[]): Stored[][] {
  const batches: { segments: Stored[]; rows: number; bytes: number }[] = [];
  let open: typeof batches = [];
  for (const segment of segments) {
    const found = open.find((one) => (one.segments.at(-1) as Stored).to < segment.from);
    const batch = found ?? { segments: [], rows: 0, bytes: 0 };
    if (!found) for (const list of [batches, open]) list.push(batch);
    batch.segments.push(segment);
    batch.rows += segment.weight;
    batch.bytes += segment.bytes;
    open = open.filter(
      (one) => one.rows < BATCH_MAX.rows && one.bytes < BATCH_MAX.bytes && one.segments.length < BATCH_MAX.segments,
    );
  }
  return batches.map((batch) => batch.segments);
}

async function selectBlocks(lake: Lake, from: number, to: number): Promise<string> {
  const collection = (await lake.collections()).find(({ table }) => table === 'blocks');
  if (!collection) return selectNothing('blocks');
  const rows = await lake.standing(collection.id).where('to_block', '>=', from).where('from_block', '<=', to).execute();
  const segments = rows.map((row) => toStored(collection, row));
  const held = (await withLossesFound(lake, segments)).filter(({ absence }) => absence === null);
  return held.length > 0 ? selectStored(lake, held) : selectNothing('blocks');
}

/** Runs every check over a batch of segments whose files are intact. */
export async function inspect(lake: Lake, engine: Engine, segments: readonly Stored[]): Promise<Found[]> {
  const [first, last] = [segments[0], segments.at(-1)];
  if (!first || !last) return [];
  const blocks = (): Promise<string> => selectBlocks(lake, first.from, last.to);
  const chain = { chainId: lake.chain.chain_id, rules: await readRulebook(lake.catalog, lake.chain) };
  const batch = { ...chain, engine, need: first.collection, segments, rows: selectStored(lake, segments), blocks };
  const found: Found[][] = [];
  for (const { name, find } of CHECKS) found.push((await find(batch)).map((one) => ({ ...one, check: name })));
  return found.flat();
}
