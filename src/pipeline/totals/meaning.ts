// Decides whether the totals that a sink holds are those that the present definition would have counted.
import { critical } from '../../base/errors.ts';
import { notOurTotals } from '../../sinks/sink.ts';
import type { Checkpoint, Selection, Wanted } from '../checkpoint.ts';

/** In a checkpoint, in place of an aggregate's identity: its totals are to be deleted and counted anew. */
export const STALE = 'stale';

/** Only the end may move, and only where no block past it has been counted. */
function countsAlike({ tracks }: Checkpoint, was: Selection, now: Selection | undefined): boolean {
  if (!now || was.chain !== now.chain || was.digest !== now.digest || was.from !== now.from) return false;
  const track = tracks.find(({ chain }) => chain === was.chain);
  const reached = track?.earlier?.number ?? track?.position.number ?? -1;
  return was.to === now.to || reached <= Math.min(was.to ?? reached, now.to ?? reached);
}

export const hasSameTotals = (held: Checkpoint, { totals, selections }: Wanted): boolean =>
  held.totals === totals &&
  held.selections.length === selections.length &&
  held.selections.every((was) =>
    countsAlike(
      held,
      was,
      selections.find(({ source }) => source === was.source),
    ),
  );

/** Whether the state is still being made again for a sink whose home folder was lost. */
export const isCatchingUp = ({ tracks }: Checkpoint): boolean =>
  tracks.some(({ earlier }) => earlier?.recorded === false);

/** Throws unless totals of another meaning may be replaced. */
export function requireRecountable(held: Checkpoint, { selections }: Wanted): void {
  if (isCatchingUp(held) && held.totals !== STALE)
    throw notOurTotals('its definition has changed before the state of its table has been made again');
  for (const now of selections) {
    const was = held.selections.find(({ source, chain }) => source === now.source && chain === now.chain);
    if (!was || now.start <= was.start) continue;
    throw critical(`Its totals count from block ${was.start}, and source ${now.source} now starts at ${now.start}.`, {
      hint: 'Set the start back. To count from the later block, drop the table.',
    });
  }
}
