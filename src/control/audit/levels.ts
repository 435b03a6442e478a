import type { Catalog } from '../../catalog/schema.ts';
import { type Need, serves } from '../../lake/segment.ts';

/** The levels at which the lake's data for some blocks was verified. Of a block that it holds twice, both count. */
export async function levelsOf(
  catalog: Catalog,
  chain: { chain: string; chain_id: number },
  needs: readonly Need[],
  { from, to }: { from: number; to: number },
): Promise<string[]> {
  const collections = await catalog
    .selectFrom('collections')
    .selectAll()
    .where((is) => is.and(chain))
    .execute();
  const serving = collections.filter(({ table, filter }) =>
    needs.some((need) => serves({ table, filter: JSON.parse(filter) } as Need, need)),
  );
  const found = await catalog
    .selectFrom('segments')
    .select('level')
    .distinct()
    .where(
      'collection',
      'in',
      serving.map(({ id }) => id),
    )
    .where('to_block', '>=', from)
    .where('from_block', '<=', to)
    .whereRef('to_block', '>=', 'from_block')
    .execute();
  return found.map(({ level }) => level);
}
