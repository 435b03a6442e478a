import { groupBy } from '../base/lists.ts';
import { type CanonicalCheck, findFork } from '../chain/fork.ts';
import type { Link } from '../chain/headers.ts';
import type { ChainView } from '../chain/heads.ts';
import { atOdds } from './checks/parent-links.ts';
import { type Lake, toSegment } from './lake.ts';
import { hashAt, type Segment } from './segment.ts';

const reaching = async (lake: Lake, collection: number, block: number): Promise<Segment[]> =>
  (await lake.standing(collection).where('to_block', '>=', block).execute()).map(toSegment);

const ownLinks = (segments: readonly Segment[]): Link[] =>
  segments.flatMap(({ links, from }) => links.filter(({ number }) => number >= from));

/** A segment, and all those that lead up to it by their hashes. */
function lineOf(tip: Segment, all: readonly Segment[]): Segment[] {
  const ending = groupBy(all, ({ to, links }) => `${to} ${hashAt(links, to)}`);
  const line = new Set([tip]);
  for (const { from, links } of line)
    for (const earlier of ending.get(`${from - 1} ${hashAt(links, from - 1)}`) ?? []) line.add(earlier);
  return [...line];
}

/** Stops serving what a reorg has taken. Segments that end below `since` have been found to link up before. */
export async function cutOrphans(
  lake: Lake,
  areCanonical: CanonicalCheck,
  { head, settled }: ChainView,
  since: number,
): Promise<void> {
  for (const { id } of await lake.collections()) {
    async function* pages(): AsyncGenerator<Link[]> {
      for await (const page of lake.newestFirst(id)) yield ownLinks(page);
    }
    const fork = await findFork(areCanonical, pages(), head.number);
    // Where two processes have fetched a block, the search may have ended before it came to the second copy.
    const last = fork?.ancestor?.number ?? -1;
    for (const segment of fork ? await reaching(lake, id, last + 1) : []) await lake.cut(segment, last);

    // The block that shows a reorg is stored first, and hides the old fork from a search that begins at the top.
    const tips = atOdds(await reaching(lake, id, Math.max(since, settled)));
    const unsettled = tips.length > 0 ? await reaching(lake, id, settled) : [];
    for (const tip of tips) {
      const line = lineOf(tip, unsettled);
      const hidden = await findFork(areCanonical, [ownLinks(line)], head.number);
      const kept = hidden?.ancestor?.number ?? -1;
      for (const segment of hidden ? line.filter(({ to }) => to > kept) : []) await lake.cut(segment, kept);
    }
  }
}
