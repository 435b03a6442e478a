// Which version of a pipeline made a sink's rows of which blocks, from which sources.
import type { Catalog } from '../../catalog/schema.ts';
import type { Selection } from '../../pipeline/checkpoint.ts';

/** Blocks that were read in one go. Where passes overlap, the later one's rows were written last. */
export interface Pass {
  chain: string;
  /** Null for the definition that is being audited. */
  version: number | null;
  sources: string[];
  from: number;
  to: number;
}

export type SourceBlocks = Pick<Selection, 'source' | 'chain' | 'from' | 'to'>;

const ENTRIES_A_PAGE = 5000;

/** From the outbox's record, up to the entry that the sink holds. */
export async function recordedPasses(catalog: Catalog, lane: number, lastEntry: number): Promise<Pass[]> {
  const passes: (Pass & { version: number })[] = [];
  for (let after = Number.MIN_SAFE_INTEGER; ; ) {
    const entries = await catalog
      .selectFrom('entries')
      .select(['entry', 'chain', 'version', 'sources', 'from_block as from', 'standing_to as to'])
      .where('lane', '=', lane)
      .where((is) => is.between('entry', after + 1, lastEntry))
      .whereRef('standing_to', '>=', 'from_block')
      .orderBy('entry')
      .limit(ENTRIES_A_PAGE)
      .execute();
    if (entries.length === 0) return passes.sort((a, b) => a.version - b.version);
    for (const { entry, ...pass } of entries) {
      after = entry;
      const sources = JSON.parse(pass.sources) as string[];
      const last = passes.findLast(({ chain }) => chain === pass.chain);
      const goesOn = last?.version === pass.version && last.to + 1 === pass.from && `${last.sources}` === `${sources}`;
      if (goesOn) last.to = pass.to;
      else passes.push({ ...pass, sources });
    }
  }
}

/** What one run of the audited definition would read of a chain, up to a block. */
export function plannedPasses(selections: readonly SourceBlocks[], chain: string, last: number): Pass[] {
  const own = selections.filter((selection) => selection.chain === chain);
  const edges = [...new Set([last + 1, ...own.flatMap(({ from, to }) => [from, (to ?? last) + 1])])]
    .filter((edge) => edge <= last + 1)
    .sort((a, b) => a - b);
  return edges.slice(1).map((next, at) => {
    const from = edges[at] as number;
    const reading = own.filter((selection) => selection.from <= from && from <= (selection.to ?? from));
    return { chain, version: null, sources: reading.map(({ source }) => source), from, to: next - 1 };
  });
}

export const overlap = (a: Pass, b: Pass): boolean => a.chain === b.chain && a.from <= b.to && b.from <= a.to;

export const clipped = (passes: readonly Pass[], from: number, to: number): Pass[] =>
  passes
    .map((pass) => ({ ...pass, from: Math.max(from, pass.from), to: Math.min(to, pass.to) }))
    .filter((pass) => pass.from <= pass.to);

export const spanOf = (passes: readonly Pass[]): { from: number; to: number } => ({
  from: passes.reduce((lowest, { from }) => Math.min(lowest, from), Number.MAX_SAFE_INTEGER),
  to: passes.reduce((highest, { to }) => Math.max(highest, to), -1),
});
