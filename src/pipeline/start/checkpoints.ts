// The checkpoint that a lane starts from: an empty one, a sink's own, or a restored one, under the present definition.
import { critical } from '../../base/errors.ts';
import {
  boundsOf,
  type Checkpoint,
  FORMAT,
  type Selection,
  type Track,
  tipOf,
  type Wanted,
  withTrack,
} from '../checkpoint.ts';

/** Goes back to read blocks again, keeping in mind how far the sink already is. */
function rewound(track: Track, number: number): Track {
  if (number >= track.position.number) return track;
  const tip = tipOf(track);
  const earlier = track.earlier ?? (tip && { ...tip, recorded: true, replaced: false });
  return { ...track, position: { number, hash: null }, earlier, final: Math.min(track.final, number) };
}

/**
 * The lowest block for which `now` may give rows that `before` did not. A transform's bounds, like the rest of its SQL,
 * apply from the present position; but a track that has only been put before its first block has no position yet.
 */
function firstNewBlock(before: Selection | undefined, now: Selection, { position }: Track): number {
  if (!before || before.chain !== now.chain || before.digest !== now.digest) return now.from;
  const [was, is] = [before.declared, now.declared];
  if (is.from < was.from || (position.hash === null && position.number < before.from)) return now.from;
  const longer = was.to !== null && (is.to === null || is.to > was.to);
  return longer ? Math.max(now.from, (was.to as number) + 1) : Number.POSITIVE_INFINITY;
}

/** Applies the present definition. A source that is new or selects more is read from its start; the rest goes on. */
export function redefined(checkpoint: Checkpoint, { chainIds, ...wanted }: Wanted): Checkpoint {
  let next: Checkpoint = { ...checkpoint, ...wanted };
  for (const [chain, chainId] of chainIds) {
    const bounds = boundsOf(next, chain);
    if (!bounds) continue;
    const before = { number: bounds.first - 1, hash: null };
    const track = checkpoint.tracks.find((known) => known.chain === chain) ?? {
      chain,
      chainId,
      position: before,
      earlier: null,
      unrecordedThrough: null,
      final: before.number,
      settled: -1,
    };
    if (track.chainId !== chainId) {
      throw critical(
        `It has rows of chain id ${track.chainId}, but the endpoint of ${chain} now serves id ${chainId}.`,
        {
          hint: 'Set the endpoint back, or give the pipeline another name and another table.',
        },
      );
    }
    const starts = wanted.selections
      .filter((selection) => selection.chain === chain)
      .map((now) =>
        firstNewBlock(
          checkpoint.selections.find(({ source }) => source === now.source),
          now,
          track,
        ),
      );
    next = withTrack(next, rewound(track, Math.min(...starts) - 1));
  }
  return next;
}

export const emptyCheckpoint = (epoch: number): Checkpoint => ({
  format: FORMAT,
  epoch,
  stamp: 0,
  orderedAt: 0,
  table: null,
  key: [],
  keyed: false,
  selections: [],
  tracks: [],
});

/**
 * Takes over a sink whose outbox is lost. The blocks that were not final are read again, so that a reorg can be
 * undone; or all blocks, where the keyed state has to be made again or `everything` says so.
 */
export function adopted(found: Checkpoint, epoch: number, everything: boolean): Checkpoint {
  const tracks = found.tracks.map((track): Track => {
    const first = boundsOf(found, track.chain)?.first ?? 0;
    const last = everything || found.keyed ? first - 1 : Math.max(first - 1, track.final);
    const back = rewound(track, last);
    // With nothing to read again, the position itself stands for what was sent.
    const earlier = back.earlier && { ...back.earlier, recorded: false };
    return { ...back, earlier, unrecordedThrough: last >= first ? last : null, settled: -1, retractingTo: undefined };
  });
  return { ...found, epoch, tracks };
}

/** Goes back to a block of each chain, or to its start, to send all after it again in place of what was sent. */
export function restored(
  checkpoint: Checkpoint,
  epoch: number,
  blocks: ReadonlyMap<string, number>,
  hasRun: boolean,
): Checkpoint {
  const tracks = checkpoint.tracks.map((track): Track => {
    const bounds = boundsOf(checkpoint, track.chain);
    if (!bounds) return track;
    const block = blocks.get(track.chain) ?? -1;
    const back = rewound(track, block);
    const earlier = back.earlier && { ...back.earlier, replaced: true };
    if (block >= bounds.first) return { ...back, earlier };
    // Starting over is also the way on where there is no record, once a run could tell what became of those blocks.
    return {
      ...back,
      earlier: hasRun && earlier?.recorded === false ? { ...earlier, hash: null } : earlier,
      unrecordedThrough: null,
    };
  });
  return { ...checkpoint, epoch, tracks };
}
