import type { Catalog } from '../../catalog/schema.ts';
import type { Lake } from '../lake.ts';
import { fingerprintOf } from './fingerprint.ts';
import { amend, awaitsSecondReading, beginGrace, type Stored, selectStored, toStored } from './records.ts';
import type { Workshop } from './workshop.ts';

/** A segment that was served more lately than this counts as being read. */
const UNREAD_MS = 30_000;
const CANDIDATES_MAX = 5000;
/** Where a later reading differs from an evicted one, a part's blocks are what has to be proven. */
const FINGERPRINT_PARTS = 128;

/** The size of the files that the lake serves, over all chains. */
export async function bytesHeld(catalog: Catalog): Promise<number> {
  const { bytes } = await catalog
    .selectFrom('segments')
    .select(({ fn }) => fn.sum<number | null>('bytes').as('bytes'))
    .where('absence', 'is', null)
    .whereRef('to_block', '>=', 'from_block')
    .executeTakeFirstOrThrow();
  return bytes ?? 0;
}

async function candidatesOf(lake: Lake): Promise<{ lake: Lake; segment: Stored }[]> {
  const final = (await lake.recall())?.final ?? -1;
  const pages = (await lake.collections()).map(async (collection) => {
    const rows = await lake
      .standing(collection.id)
      .where('absence', 'is', null)
      .where('file', 'is not', null)
      .where((is) => is.or([is('to_block', '<=', final), is('level', '=', 'checked')]))
      .where('read_at', '<', lake.clock.now() - UNREAD_MS)
      .orderBy('read_at')
      .limit(CANDIDATES_MAX)
      .execute();
    return rows.map((row) => toStored(collection, row));
  });
  return (await Promise.all(pages)).flat().map((segment) => ({ lake, segment }));
}

async function evictOne(lake: Lake, { lendEngine }: Workshop, segment: Stored): Promise<void> {
  const width = Math.ceil((segment.to - segment.from + 1) / FINGERPRINT_PARTS);
  // A proven segment is never compared with another reading.
  const fingerprint =
    segment.level !== 'proven' && (await lake.isIntact(segment))
      ? JSON.stringify(await fingerprintOf(await lendEngine(), selectStored(lake, [segment]), { ...segment, width }))
      : null;
  await beginGrace(lake, segment);
  await amend(lake.catalog, segment, { absence: 'evicted', fingerprint });
}

/** Stops serving so many bytes of final segments, as far as nobody is reading them, and answers how many it was. */
export async function evict(lakes: readonly Lake[], workshop: Workshop, bytesWanted: number): Promise<number> {
  const candidates = (await Promise.all(lakes.map(candidatesOf))).flat();
  // Those that may yet be repaired go last, as their files let a pipeline retract just the rows that were wrong.
  const mayChange = ({ segment }: { segment: Stored }): number => Number(awaitsSecondReading(segment));
  candidates.sort((a, b) => mayChange(a) - mayChange(b) || a.segment.readAt - b.segment.readAt);
  let bytes = 0;
  for (const { lake, segment } of candidates) {
    if (bytes >= bytesWanted || workshop.signal.aborted) break;
    await evictOne(lake, workshop, segment);
    bytes += segment.bytes;
  }
  return bytes;
}
