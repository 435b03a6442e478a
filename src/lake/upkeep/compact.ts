import type { Updateable } from 'kysely';
import { withDrafts } from '../../base/files.ts';
import { sumOf } from '../../base/lists.ts';
import type { Tables } from '../../catalog/schema.ts';
import type { Link } from '../../chain/headers.ts';
import { writeParquet } from '../../engine/parquet.ts';
import { withLossesFound } from '../checks/checksums.ts';
import type { Collection, Lake } from '../lake.ts';
import { hashAt } from '../segment.ts';
import { amend, awaitsSecondReading, beginGrace, type Stored, selectStored, toStored } from './records.ts';
import type { Workshop } from './workshop.ts';

/** A segment is read, and repaired, whole. One that is past half of any of these is left as it is. */
const JOINED_MAX = { weight: 40_000, bytes: 32e6, blocks: 10_000, segments: 500 };
const SEGMENTS_MIN = 8;
/** A segment so many times the size of those after it waits for more, so that no row is written again and again. */
const OUTWEIGHS = 2;

/** Segments of one fork with no gap between them. `end` is the one that reaches furthest. */
interface Run {
  segments: Stored[];
  end: Stored;
}

function continues({ segments, end }: Run, next: Stored): boolean {
  const all = [...segments, next];
  const edge = Math.min(end.to, next.to);
  const hash = hashAt(next.links, edge);
  // A doubt goes by endpoint. And of two readings of one block that may differ, neither can be dropped unseen.
  const isAlike =
    next.level === end.level &&
    (next.level !== 'checked' || (next.endpoint === end.endpoint && next.confirmed === end.confirmed)) &&
    (!awaitsSecondReading(next) || next.from === end.to + 1);
  return (
    isAlike &&
    hash !== undefined &&
    hash === hashAt(end.links, edge) &&
    all.length <= JOINED_MAX.segments &&
    next.to - (all[0] as Stored).from < JOINED_MAX.blocks &&
    sumOf(all, ({ weight }) => weight) <= JOINED_MAX.weight &&
    sumOf(all, ({ bytes }) => bytes) <= JOINED_MAX.bytes
  );
}

/** Which of a collection's small segments to join. */
export function planCompaction(small: readonly Stored[]): Stored[][] {
  const runs: Run[] = [];
  for (const next of small.toSorted((a, b) => a.from - b.from || b.to - a.to)) {
    const run = runs.at(-1);
    if (!run || !continues(run, next)) runs.push({ segments: [next], end: next });
    else [run.segments, run.end] = [[...run.segments, next], next.to > run.end.to ? next : run.end];
  }
  const weigh = (segments: readonly Stored[]): number => sumOf(segments, ({ weight }) => weight + 1);
  return runs.flatMap(({ segments }, place) => {
    // Only the last run has more to wait for. The others have met a gap, another level or a limit.
    if (place < runs.length - 1) return segments.length > 1 ? [segments] : [];
    const first = segments.findIndex((one, index) => weigh([one]) <= OUTWEIGHS * weigh(segments.slice(index + 1)));
    return first >= 0 && segments.length - first >= SEGMENTS_MIN ? [segments.slice(first)] : [];
  });
}

function spanOf(run: readonly Stored[]): { to: number; links: Link[] } {
  const last = run.reduce((highest, one) => (one.to > highest.to ? one : highest));
  return { to: last.to, links: [run[0]?.links[0], last.links.at(-1)] as Link[] };
}

/** What another process may change while segments are being joined. */
const stateOf = (segments: readonly Stored[]): string =>
  String(segments.map((one) => [one.id, one.to, one.file, one.level, one.confirmed, one.absence]).sort());

/** Puts one record in the place of a run's, unless any of them has changed. */
async function merge(lake: Lake, segments: readonly Stored[], content: Updateable<Tables['segments']>): Promise<void> {
  const first = segments[0] as Stored;
  const { to, links } = spanOf(segments);
  const span = { to_block: to, fetched_to: to, links: JSON.stringify(links) };
  const confirmed = Number(segments.every((one) => one.confirmed));
  await lake.catalog.transaction().execute(async (db) => {
    const ids = segments.map(({ id }) => id);
    const now = await db.selectFrom('segments').selectAll().where('id', 'in', ids).execute();
    if (stateOf(now.map((row) => toStored(first.collection, row))) !== stateOf(segments)) return;
    const read_at = Math.max(...segments.map(({ readAt }) => readAt));
    await amend(db, first, { ...content, ...span, confirmed, read_at });
    await db.deleteFrom('segments').where('id', 'in', ids.slice(1)).execute();
  });
}

async function joinFiles(lake: Lake, { lendEngine, scratch }: Workshop, segments: readonly Stored[]): Promise<void> {
  // A new file would give damaged rows a sound digest.
  if ((await withLossesFound(lake, segments)).some(({ absence }) => absence)) return;
  const first = segments[0] as Stored;
  const content = await withDrafts(scratch, async (draft) => {
    const path = draft();
    const rows = await writeParquet(await lendEngine(), selectStored(lake, segments), path);
    return { ...(await lake.store({ ...first, ...spanOf(segments), need: first.collection, rows, path })), rows };
  });
  for (const segment of segments) await beginGrace(lake, segment);
  await merge(lake, segments, { ...content, weight: sumOf(segments, ({ weight }) => weight) });
}

/** Under a low cap, segments from the head are evicted before they settle. */
async function joinEvicted(lake: Lake, small: readonly Stored[]): Promise<void> {
  const fileless = small.filter(({ level, absence, file }) => level !== 'checked' && (absence === 'evicted' || !file));
  const weightless = fileless.map((segment) => ({ ...segment, weight: 0, bytes: 0 }));
  for (const run of planCompaction(weightless).filter((one) => one.some(({ absence }) => absence))) {
    const ids = new Set(run.map(({ id }) => id));
    const rows = sumOf(fileless, (one) => (ids.has(one.id) ? one.rows : 0));
    // No name would say that it had no rows, and that of a part might be taken for the whole.
    await merge(lake, run, { file: 'evicted', digest: null, fingerprint: null, absence: 'evicted', rows });
  }
}

async function smallSegments(lake: Lake, collection: Collection): Promise<Stored[]> {
  const rows = await lake
    .standing(collection.id)
    .where('to_block', '<=', (await lake.recall())?.settled ?? -1)
    .where((is) => is(is('to_block', '-', is.ref('from_block')), '<', JOINED_MAX.blocks / 2))
    .where((is) =>
      is.or([
        is('absence', '=', 'evicted').and('level', '!=', 'checked'),
        is('absence', 'is', null)
          .and('weight', '<', JOINED_MAX.weight / 2)
          .and('bytes', '<', JOINED_MAX.bytes / 2),
      ]),
    )
    .execute();
  return rows.map((row) => toStored(collection, row));
}

/** Joins small settled segments, as following the head leaves one for each block and table. `until` is a time. */
export async function compact(lake: Lake, workshop: Workshop, until: number): Promise<void> {
  for (const collection of await lake.collections()) {
    await joinEvicted(lake, await smallSegments(lake, collection));
    const held = (await smallSegments(lake, collection)).filter(({ absence }) => !absence);
    for (const segments of planCompaction(held)) {
      if (lake.clock.now() > until) return;
      await workshop.paced(() => joinFiles(lake, workshop, segments));
    }
  }
}
