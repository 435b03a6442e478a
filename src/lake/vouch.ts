import { transient } from '../base/errors.ts';
import type { Endpoint } from '../chain/endpoints/endpoint.ts';
import { type CanonicalCheck, findFork } from '../chain/fork.ts';
import { fetchHeaders, type Link, linkOf, parentOf } from '../chain/headers.ts';
import type { Lake } from './lake.ts';
import { describeRange } from './ranges.ts';
import { anchorOf, hashAt, mergeLinks, type Segment } from './segment.ts';

interface Vouching {
  lake: Lake;
  endpoint: Endpoint;
  areCanonical: CanonicalCheck;
  head: number;
}

/**
 * Shows that runs of segments are whole and lie on the canonical chain, and answers the links of their range.
 * Otherwise it stops serving those that are not, and fails, so that the range is planned again.
 */
export async function vouchFor(
  { lake, endpoint, areCanonical, head }: Vouching,
  runs: readonly Segment[][],
  from: number,
  to: number,
): Promise<Link[]> {
  const segments = runs.flat();
  const known = segments.flatMap(({ links }) => links);
  const lacking = [...new Set([hashAt(known, from - 1) ? [] : from, hashAt(known, to) ? [] : to].flat())];
  const ends = await fetchHeaders(endpoint, lacking);
  // Asked last, so that a reorg during any of the earlier calls shows.
  const canonical = await areCanonical([
    ...runs.map((run) => anchorOf(run.at(-1) as Segment, head)),
    ...ends.map(linkOf),
  ]);
  const intact = await Promise.all(segments.map((segment) => lake.canServe(segment)));
  const links = mergeLinks([...known, ...ends.flatMap((header) => [parentOf(header), linkOf(header)])]);
  if (links && [...canonical, ...intact].every(Boolean)) {
    await lake.noteRead(segments);
    return links.filter(({ number }) => number >= from - 1 && number <= to);
  }

  for (const [index, segment] of segments.entries()) {
    if (!intact[index]) await lake.lose(segment);
    const fork = await findFork(areCanonical, [segment.links], head);
    if (fork) await lake.cut(segment, fork.ancestor?.number);
  }
  throw transient(`The lake's copy of ${describeRange(from, to)} is out of date, and will be fetched again.`);
}
