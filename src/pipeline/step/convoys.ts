import { groupBy, sumOf } from '../../base/lists.ts';
import { matchesNothing } from '../../chain/log-filter.ts';
import type { ChainState, Slice } from '../../lake/chain-service.ts';
import { type Need, type Piece, serves } from '../../lake/segment.ts';
import type { Plan, PlannedSource } from '../../transforms/plan.ts';
import { lastBlockOf, trackOf } from '../checkpoint.ts';
import type { Lane, Parcel } from '../lane.ts';
import type { Input } from '../queries.ts';

/** The outbox is full when any sink is this far behind. */
const OUTBOX_MAX = { entries: 10_000, rowsInEntries: 25 };
/** Reading further ahead of the fastest sink would only take its processor time. */
const LEAD_IN_BATCHES = 2;

/** Lanes that stand at the same block of a chain, and what their next step reads. */
export interface Convoy {
  lanes: Lane[];
  from: number;
  /** The last block before what is read changes, or before it would pass another lane or its ceiling. */
  limit: number;
  needs: Need[];
  /** The same for as long as one feed can serve it. */
  identity: string;
  inputsOf(slice: Slice): Map<Lane, Input[]>;
}

export const needOf = ({ table, logFilter }: PlannedSource): Need => ({ table, filter: logFilter });

/** The fewest needs that serve them all. */
export const widestOf = (needs: readonly Need[]): Need[] =>
  needs.filter(
    (need, index) => !needs.some((other, at) => serves(other, need) && (at < index || !serves(need, other))),
  );

/** Hands each source the pieces of the need that serves it. */
export const inputsFrom = (sources: readonly PlannedSource[], needs: readonly Need[], pieces: Piece[][]): Input[] =>
  sources.map((source) => ({
    source: source.name,
    pieces: pieces[needs.findIndex((need) => serves(need, needOf(source)))] ?? [],
  }));

/** The sources that give a lane the rows of a block. */
export const sourcesAt = (plan: Plan, { checkpoint }: Lane, chain: string, block: number): PlannedSource[] =>
  checkpoint.selections
    .filter((selection) => selection.chain === chain && selection.from <= block && block <= (selection.to ?? block))
    .flatMap(({ source }) =>
      plan.sources.filter(({ name, logFilter }) => name === source && !matchesNothing(logFilter)),
    );

export const isFinished = ({ checkpoint }: Lane, chain: string): boolean =>
  trackOf(checkpoint, chain).position.number >= lastBlockOf(checkpoint, chain);

/** Whether the outbox takes another entry for these lanes, which is how a slow sink slows the source. */
export function hasRoom(lanes: readonly Lane[], entryRows: number): boolean {
  const inEntries = (parcels: readonly Parcel[]): number => sumOf(parcels, ({ rows }) => rows) / entryRows;
  const isFull = ({ pending }: Lane): boolean =>
    pending.length >= OUTBOX_MAX.entries || inEntries(pending) >= OUTBOX_MAX.rowsInEntries;
  function wantsMore({ pending, holding }: Lane): boolean {
    const formed = pending.findIndex(({ endsBatch }) => endsBatch);
    if (holding || formed < 0) return true;
    return inEntries(pending) < LEAD_IN_BATCHES * Math.max(1, inEntries(pending.slice(0, formed + 1)));
  }
  return !lanes.some(isFull) && lanes.some(wantsMore);
}

/** The last block that a lane may read for now. */
export const ceilingOf = ({ confirmations = 0 }: Lane, { head, final }: ChainState): number =>
  confirmations === 'final' ? final : head.number - confirmations;

/** A convoy whose `limit` is below its `from` has to wait for the chain. */
export function convoysOf(plan: Plan, lanes: readonly Lane[], chain: string, view: ChainState): Convoy[] {
  const unfinished = lanes.filter((lane) => !isFinished(lane, chain));
  const positionOf = (lane: Lane): number => trackOf(lane.checkpoint, chain).position.number;
  const groups = groupBy(unfinished, (lane) => `${positionOf(lane)} ${positionOf(lane) < ceilingOf(lane, view)}`);
  return [...groups.values()].map((together) => {
    const from = positionOf(together[0] as Lane) + 1;
    const selectionsOf = (lane: Lane) => lane.checkpoint.selections.filter((selection) => selection.chain === chain);
    const sourcesOf = (lane: Lane): PlannedSource[] => sourcesAt(plan, lane, chain, from);
    const stops = [
      ...together.flatMap(selectionsOf).flatMap((selection) => [selection.from - 1, selection.to ?? -1]),
      ...together.map((lane) => trackOf(lane.checkpoint, chain).earlier?.number ?? -1),
      ...together.map((lane) => trackOf(lane.checkpoint, chain).backfillThrough ?? -1),
      ...unfinished.map(positionOf),
    ];
    const needs = widestOf(together.flatMap(sourcesOf).map(needOf));
    return {
      lanes: together,
      from,
      limit: Math.min(...stops.filter((stop) => stop >= from), ...together.map((lane) => ceilingOf(lane, view))),
      needs,
      identity: JSON.stringify([together.map(({ id }) => id), needs]),
      inputsOf: (slice) => new Map(together.map((lane) => [lane, inputsFrom(sourcesOf(lane), needs, slice.pieces)])),
    };
  });
}
