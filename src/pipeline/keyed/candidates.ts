import { POSITION } from '../../engine/columns.ts';

/** The slot of the one row that a key keeps for all of a chain's settled blocks. */
export const SETTLED_SLOT = -1;

/** SQL for the slot of a row. */
export const slotAbove = (settled: number): string =>
  `CASE WHEN ${POSITION.block} > ${settled} THEN ${POSITION.block} ELSE ${SETTLED_SLOT} END`;

/** A row that is, or after a reorg may become, the latest of its key. */
export interface Candidate {
  key: string;
  chain: string;
  slot: number;
  block: number;
  /** Highest for the row that wins: by default, the last in chain order. */
  rank: string;
  /** A JSON object of each column's text. */
  row: string;
}

export interface Change {
  op: 'i' | 'u' | 'd';
  row: string;
}

/** Of two at one place in the chain, the later in the list wins. */
export function latestByKey(candidates: readonly Candidate[]): Map<string, Candidate> {
  const latest = new Map<string, Candidate>();
  for (const candidate of candidates) {
    if (candidate.rank >= (latest.get(candidate.key)?.rank ?? '')) latest.set(candidate.key, candidate);
  }
  return latest;
}

/** What a sink must hear when the candidates of some keys change. */
export function changesBetween(held: readonly Candidate[], now: readonly Candidate[]): Change[] {
  const [before, after] = [latestByKey(held), latestByKey(now)];
  const gone = [...before.values()].filter(({ key }) => !after.has(key));
  const changed = [...after.values()].filter((latest) => latest !== before.get(latest.key));
  return [
    ...gone.map(({ row }): Change => ({ op: 'd', row })),
    ...changed.map(({ key, row }): Change => ({ op: before.has(key) ? 'u' : 'i', row })),
  ];
}

/** The same when candidates only arrive. Of those that are held, each key's best rank is then all that matters. */
export const changesAbove = (ranks: ReadonlyMap<string, string>, arriving: readonly Candidate[]): Change[] =>
  [...latestByKey(arriving).values()]
    .filter(({ key, rank }) => rank >= (ranks.get(key) ?? ''))
    .map(({ key, row }) => ({ op: ranks.has(key) ? 'u' : 'i', row }));

/** The keys that lose their settled row and get no other. Their earlier rows were let go, and must be found again. */
export function keysToLookUp(going: readonly Candidate[], arriving: readonly Candidate[]): string[] {
  const settledKeys = (candidates: readonly Candidate[]): string[] =>
    candidates.filter(({ slot }) => slot === SETTLED_SLOT).map(({ key }) => key);
  const replaced = new Set(settledKeys(arriving));
  return settledKeys(going).filter((key) => !replaced.has(key));
}
