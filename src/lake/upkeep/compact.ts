import { withDrafts } from '../../base/files.ts';
import { sumOf } from '../../base/lists.ts';
import type { Link } from '../../chain/headers.ts';
import { writeSegmentFile } from '../convert.ts';
import type { Lake } from '../lake.ts';
import { hashAt } from '../segment.ts';
import { amend, awaitsSecondReading, beginGrace, publish, type Stored, selectStored, toStored } from './records.ts';
import type { Workshop } from './workshop.ts';

/** A segment is read, and repaired, whole. One that is past half of any of these is left as it is. */
const JOINED_MAX = { rows: 40_000, bytes: 32e6, blocks: 10_000, segments: 500 };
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
    sumOf(all, ({ rows }) => rows) <= JOINED_MAX.rows &&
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
  const weigh = (segments: readonly Stored[]): number => sumOf(segments, ({ rows }) => rows + 1);
  return runs.flatMap(({ segments }) => {
    const first = segments.findIndex((one, index) => weigh([one]) <= OUTWEIGHS * weigh(segments.slice(index + 1)));
    return first >= 0 && segments.length - first >= SEGMENTS_MIN ? [segments.slice(first)] : [];
  });
}

/** What another process may change while segments are being joined. */
const stateOf = (segments: readonly Stored[]): string =>
  String(segments.map((one) => [one.id, one.to, one.file, one.level, one.confirmed, one.absence]).sort());

async function join(lake: Lake, { lendEngine, scratch }: Workshop, segments: readonly Stored[]): Promise<void> {
  // A new file would give damaged rows a sound digest.
  for (const segment of segments) if (!(await lake.isIntact(segment))) return lake.lose(segment);
  const first = segments[0] as Stored;
  const last = segments.reduce((highest, one) => (one.to > highest.to ? one : highest));
  const record = await withDrafts(scratch, async (draft) => {
    const path = draft();
    const rows = await writeSegmentFile(await lendEngine(), selectStored(lake, segments), path);
    const links = [first.links[0], last.links.at(-1)] as Link[];
    return publish(lake, { ...first, need: first.collection, to: last.to, links, rows, path });
  });
  for (const segment of segments) await beginGrace(lake, segment);
  const confirmed = Number(segments.every((one) => one.confirmed));
  await lake.catalog.transaction().execute(async (db) => {
    const ids = segments.map(({ id }) => id);
    const now = await db.selectFrom('segments').selectAll().where('id', 'in', ids).execute();
    if (stateOf(now.map((row) => toStored(first.collection, row))) !== stateOf(segments)) return;
    await amend(db, first, { ...record, confirmed, read_at: Math.max(...now.map(({ read_at }) => read_at)) });
    await db.deleteFrom('segments').where('id', 'in', ids.slice(1)).execute();
  });
}

/** Whether a segment of whole blocks is likely still to be joined to those that follow it. */
export const mayGrow = ({ level, to, rows }: Stored, settled: number): boolean =>
  level !== 'checked' && to > settled - JOINED_MAX.blocks && rows < JOINED_MAX.rows / 2;

/** Joins small settled segments, as following the head leaves one for each block and table. `until` is a time. */
export async function compact(lake: Lake, workshop: Workshop, until: number): Promise<void> {
  const settled = (await lake.recall())?.settled ?? -1;
  for (const collection of await lake.collections()) {
    const small = await lake
      .standing(collection.id)
      .where('absence', 'is', null)
      .where('to_block', '<=', settled)
      .where('rows', '<', JOINED_MAX.rows / 2)
      .where('bytes', '<', JOINED_MAX.bytes / 2)
      .where((is) => is(is('to_block', '-', is.ref('from_block')), '<', JOINED_MAX.blocks / 2))
      .execute();
    for (const segments of planCompaction(small.map((row) => toStored(collection, row)))) {
      if (lake.clock.now() > until) return;
      await workshop.paced(() => join(lake, workshop, segments));
    }
  }
}
