import type { Link } from './headers.ts';

/** For each link, whether the canonical chain holds it now. */
export type CanonicalCheck = (links: readonly Link[]) => Promise<boolean[]>;

/** Some known links are off the canonical chain. `ancestor` is the highest that is still on it, if any is. */
export interface Fork {
  ancestor: Link | null;
}

/**
 * Compares one history with the node's, and answers null if they do not conflict. `pages` holds the history's links,
 * newest page first. Links above the head are no evidence: a node that is behind has not reorganised.
 */
export async function findFork(
  areCanonical: CanonicalCheck,
  pages: AsyncIterable<readonly Link[]> | Iterable<readonly Link[]>,
  head: number,
): Promise<Fork | null> {
  let conflict = Number.POSITIVE_INFINITY;
  for await (const page of pages) {
    const links = page.filter(({ number }) => number <= head && number < conflict).sort((a, b) => b.number - a.number);
    // Most reorgs are shallow, so the search gallops down from the top before it bisects.
    let [lastOff, firstOn, stride] = [-1, links.length, 1];
    while (firstOn - lastOff > 1) {
      const probe = Math.min(lastOff + stride, Math.floor((lastOff + firstOn + 1) / 2), firstOn - 1);
      const link = links[probe] as Link;
      if ((await areCanonical([link]))[0]) firstOn = probe;
      else [lastOff, stride, conflict] = [probe, stride * 2, link.number];
    }
    const ancestor = links[firstOn];
    if (ancestor) return Number.isFinite(conflict) ? { ancestor } : null;
  }
  return Number.isFinite(conflict) ? { ancestor: null } : null;
}
