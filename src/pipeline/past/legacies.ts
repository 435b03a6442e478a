// Rows that a deleted or renamed pipeline left in a table cannot be retracted, so their last block is watched.
import { critical } from '../../base/errors.ts';
import type { ChainService } from '../../lake/chain-service.ts';
import { type Legacy, trackOf } from '../checkpoint.ts';
import type { Cursor } from '../lane.ts';

/** Those whose last block the chain has replaced. One above `through` is not looked at. */
export async function orphanedAmong(
  service: ChainService,
  legacies: readonly Legacy[] | undefined,
  through: number,
): Promise<Legacy[]> {
  const due = legacies?.filter(({ tip }) => tip.number <= through) ?? [];
  if (due.length === 0) return [];
  const canonical = await service.areCanonical(due.map(({ tip }) => tip));
  return due.filter((_, index) => !canonical[index]);
}

export async function requireLegacies(
  service: ChainService,
  { sink, checkpoint }: Cursor,
  chain: string,
  through: number,
): Promise<void> {
  const orphaned = await orphanedAmong(service, trackOf(checkpoint, chain).legacies, through);
  const [lowest] = orphaned.toSorted((a, b) => a.from - b.from);
  if (!lowest) return;
  const { pipeline, isDeleted, from, tip } = lowest;
  const byHand = `that chain's rows from block ${from} on, and start over: run --start-over, or pipeline start --from-snapshot none. Or drop the table.`;
  throw critical(
    `Chain ${chain} has replaced block ${tip.number}, and sink ${sink} holds rows up to it from ${isDeleted ? 'the deleted ' : ''}pipeline ${pipeline}, which this one cannot retract.`,
    { hint: isDeleted ? `Delete ${byHand}` : `Run ${pipeline} until it has retracted them. Or delete ${byHand}` },
  );
}
