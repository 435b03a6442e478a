// Rows that a deleted or renamed pipeline left in a table cannot be retracted, so their last block is watched.
import { critical } from '../../base/errors.ts';
import type { ChainService } from '../../lake/chain-service.ts';
import { type Legacy, trackOf } from '../checkpoint.ts';
import type { Lane } from '../lane.ts';
import type { Workbench } from '../workbench.ts';

function orphanedRows(chain: string, sinks: readonly string[], orphaned: readonly Legacy[]): Error {
  const { pipeline, isDeleted, from, tip } = orphaned.reduce((a, b) => (b.from < a.from ? b : a));
  const [holders, tables] =
    sinks.length > 1 ? [`sinks ${sinks.join(', ')} hold`, 'their tables'] : [`sink ${sinks[0]} holds`, 'the table'];
  const byHand = `that chain's rows from block ${from} on, and start over: run --start-over, or pipeline start --from-snapshot none. Or drop ${tables}.`;
  return critical(
    `Chain ${chain} has replaced block ${tip.number}, and ${holders} rows up to it from ${isDeleted ? 'the deleted ' : ''}pipeline ${pipeline}, which this one cannot retract.`,
    { hint: isDeleted ? `Delete ${byHand}` : `Run ${pipeline} until it has retracted them. Or delete ${byHand}` },
  );
}

/** Stops if the chain has replaced the last block of a legacy. One above `through` is not looked at. */
export async function requireLegacies(
  { chains, outbox, inTurn }: Workbench,
  lanes: readonly Lane[],
  chain: string,
  through: number,
): Promise<void> {
  const found = new Map<string, Legacy[]>();
  for (const lane of lanes) {
    const due = trackOf(lane.checkpoint, chain).legacies?.filter(({ tip }) => tip.number <= through) ?? [];
    if (due.length === 0) continue;
    const canonical = await (chains.get(chain) as ChainService).areCanonical(due.map(({ tip }) => tip));
    const orphaned = due.filter((_, index) => !canonical[index]);
    if (orphaned.length === 0) continue;
    found.set(lane.sink, orphaned);
    const reported = orphaned.map(({ tip }) => tip.hash);
    await inTurn(() => outbox.redefine(lane, { ...lane.checkpoint, reported }));
  }
  if (found.size > 0) throw orphanedRows(chain, [...found.keys()], [...found.values()].flat());
}
