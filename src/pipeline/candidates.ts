/** The slot of the one row that a key keeps for all of a chain's settled blocks. */
export const SETTLED_SLOT = -1;

/** A row that is, or after a reorg may become, the latest of its key. */
export interface Candidate {
  key: string;
  chain: string;
  slot: number;
  block: number;
  /** Sorts as chain order does. */
  rank: string;
  /** A JSON object of each column's text. */
  row: string;
}

export interface Change {
  op: 'i' | 'u' | 'd';
  row: string;
}

export function latestByKey<Ranked extends Pick<Candidate, 'key' | 'rank'>>(
  candidates: readonly Ranked[],
): Map<string, Ranked> {
  const latest = new Map<string, Ranked>();
  for (const candidate of candidates) {
    if (candidate.rank >= (latest.get(candidate.key)?.rank ?? '')) latest.set(candidate.key, candidate);
  }
  return latest;
}

/** What a sink must hear when rows arrive. A row that is earlier than its key's latest changes nothing. */
export function changesOnArrival(
  held: readonly Pick<Candidate, 'key' | 'rank'>[],
  arriving: readonly Candidate[],
): Change[] {
  const before = latestByKey(held);
  return [...latestByKey(arriving).values()].flatMap(({ key, rank, row }): Change[] => {
    const previous = before.get(key);
    if (!previous) return [{ op: 'i', row }];
    return rank >= previous.rank ? [{ op: 'u', row }] : [];
  });
}

/** What a sink must hear when some of the held rows go: the earlier row of a key, or a delete if it has none. */
export function changesOnRemoval(held: readonly Candidate[], goes: (candidate: Candidate) => boolean): Change[] {
  const after = latestByKey(held.filter((candidate) => !goes(candidate)));
  return [...latestByKey(held).values()].filter(goes).map((lost): Change => {
    const earlier = after.get(lost.key);
    return earlier ? { op: 'u', row: earlier.row } : { op: 'd', row: lost.row };
  });
}
