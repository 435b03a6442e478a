import { groupBy } from '../base/lists.ts';
import { matchesNothing } from '../chain/log-filter.ts';
import type { Slice } from '../lake/chain-service.ts';
import { type Need, type Piece, serves } from '../lake/segment.ts';
import type { Plan, PlannedSource } from '../transforms/plan.ts';
import { lastBlockOf, trackOf } from './checkpoint.ts';
import type { Lane } from './lane.ts';
import type { Input } from './queries.ts';

/** Lanes that stand at the same block of a chain, and what their next step reads. */
export interface Convoy {
  lanes: Lane[];
  from: number;
  /** The last block before what is read changes, or before it would pass another lane. */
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

export function convoysOf(plan: Plan, lanes: readonly Lane[], chain: string): Convoy[] {
  const unfinished = lanes.filter((lane) => !isFinished(lane, chain));
  const byPosition = groupBy(unfinished, (lane) => trackOf(lane.checkpoint, chain).position.number);
  return [...byPosition].map(([position, together]) => {
    const from = position + 1;
    const selectionsOf = (lane: Lane) => lane.checkpoint.selections.filter((selection) => selection.chain === chain);
    const sourcesOf = (lane: Lane): PlannedSource[] => sourcesAt(plan, lane, chain, from);
    const stops = [
      ...together.flatMap(selectionsOf).flatMap((selection) => [selection.from - 1, selection.to ?? -1]),
      ...together.map((lane) => trackOf(lane.checkpoint, chain).earlier?.number ?? -1),
      ...together.map((lane) => trackOf(lane.checkpoint, chain).backfillThrough ?? -1),
      ...byPosition.keys(),
    ];
    const needs = widestOf(together.flatMap(sourcesOf).map(needOf));
    return {
      lanes: together,
      from,
      limit: Math.min(...stops.filter((stop) => stop >= from)),
      needs,
      identity: JSON.stringify([together.map(({ id }) => id), needs]),
      inputsOf: (slice) => new Map(together.map((lane) => [lane, inputsFrom(sourcesOf(lane), needs, slice.pieces)])),
    };
  });
}
