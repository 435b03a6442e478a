// Finds the lake's rows for blocks that a lane has read before. Their files may have been merged, evicted or replaced.

import { join } from 'node:path';
import { transient } from '../../base/errors.ts';
import type { Link } from '../../chain/headers.ts';
import type { ChainService } from '../../lake/chain-service.ts';
import type { LakeHome } from '../../lake/lake.ts';
import { blocksWithin, describeRange, type Range } from '../../lake/ranges.ts';
import { heldOrRetired, type Retired } from '../../lake/retired.ts';
import { type Need, type Piece, serves } from '../../lake/segment.ts';
import type { PlannedSource } from '../../transforms/plan.ts';
import type { Track } from '../checkpoint.ts';
import type { Input } from '../queries.ts';
import { inputsFrom, needOf, widestOf } from '../step/convoys.ts';
import type { Workbench } from '../workbench.ts';

/** The chain has left the fork that was asked for. The follower's next look finds where. */
export class ForkLeft extends Error {}

type Filed = { file: string | null };

export const isReadable = async ({ lake, files }: LakeHome, { file }: Filed): Promise<boolean> =>
  file === null || files.pull(join(lake, file));

async function readableOf<T extends Filed>(home: LakeHome, all: readonly T[]): Promise<T[]> {
  const found = await Promise.all(all.map((one) => isReadable(home, one)));
  return all.filter((_, index) => found[index]);
}

export async function hasFiles(home: LakeHome, inputs: readonly Input[]): Promise<boolean> {
  const pieces = inputs.flatMap((input) => input.pieces);
  return (await readableOf(home, pieces)).length === pieces.length;
}

/** What some sources read of a range today, on the fork of `anchor`, which is at or above its end. */
export async function readAgain(
  { chains, entryRows }: Pick<Workbench, 'chains' | 'entryRows'>,
  chain: string,
  sources: readonly PlannedSource[],
  { from, to }: Range,
  anchor: Link | null,
): Promise<{ inputs: Input[]; links: Link[] }> {
  const service = chains.get(chain) as ChainService;
  const needs = widestOf(sources.map(needOf));
  const pieces = needs.map((): Piece[] => []);
  const links: Link[] = [];
  for (let next = from; next <= to; ) {
    const planned = await service.plan(needs, next, to, entryRows);
    const slice = await service.load(needs, next, planned.to, entryRows);
    const [parent, end] = [slice.links[0], slice.links.at(-1)] as [Link, Link];
    if (links.length === 0) links.push(parent);
    if (links.at(-1)?.hash !== parent.hash) throw transient(`The chain changed while block ${next} was read again.`);
    links.push(end);
    for (const [index, own] of pieces.entries()) own.push(...(slice.pieces[index] ?? []));
    next = slice.to + 1;
  }
  const end = links.at(-1) as Link;
  if (anchor && anchor.hash !== end.hash && !(await service.areCanonical([anchor, end])).every(Boolean)) {
    throw transient(`The chain changed while ${describeRange(from, to)} were read again.`, { cause: new ForkLeft() });
  }
  return { inputs: inputsFrom(sources, needs, pieces), links };
}

const clipped = ({ from, to }: Range, held: Range & { file: string | null }): Piece[] =>
  held.file === null ? [] : [{ file: held.file, blocks: [Math.max(from, held.from), Math.min(to, held.to)] }];

/** Adds the rows that repairs have replaced, as far as their files are still there. */
export async function withReplaced(
  home: LakeHome,
  sources: readonly PlannedSource[],
  inputs: readonly Input[],
  repairs: readonly Retired[],
  blocks: Range,
): Promise<Input[]> {
  const readable = await readableOf(home, repairs);
  return sources.map((source) => {
    const own = readable.filter((repair) => serves(repair.need, needOf(source)));
    const present = inputs.find((input) => input.source === source.name)?.pieces ?? [];
    return { source: source.name, pieces: [...present, ...own.flatMap((repair) => clipped(blocks, repair))] };
  });
}

const isCovered = (ranges: readonly Range[], blocks: Range): boolean =>
  blocksWithin(ranges, blocks) > blocks.to - blocks.from;

/**
 * Every row that the lake has served of a range since a revision, on any fork, as no node has an orphaned block.
 * Null if some of them have gone.
 */
export async function readOrphaned(
  bench: Pick<Workbench, 'catalog' | 'lake' | 'files'>,
  track: Track,
  sources: readonly PlannedSource[],
  blocks: Range,
  revision: number,
): Promise<Input[] | null> {
  const all = await heldOrRetired(bench.catalog, track, revision, blocks);
  const isWanted = ({ need }: { need: Need }): boolean => sources.some((source) => serves(need, needOf(source)));
  const left = await readableOf(bench, all.filter(isWanted));
  const piecesFor = (need: Need): Piece[] | null => {
    const own = all.filter((held) => serves(held.need, need));
    const readable = left.filter((held) => serves(held.need, need));
    const retired = readable.filter(({ isRetired }) => isRetired);
    // What is served now may be of the new fork, so it cannot stand in for a retired file.
    const isLost = ({ from, to, isRetired }: (typeof own)[number]): boolean =>
      isRetired && !isCovered(retired, { from: Math.max(from, blocks.from), to: Math.min(to, blocks.to) });
    if (own.some(isLost) || !isCovered(readable, blocks)) return null;
    return readable.flatMap((held) => clipped(blocks, held));
  };
  const inputs = sources.map((source) => ({ source: source.name, pieces: piecesFor(needOf(source)) }));
  return inputs.every((input): input is Input => input.pieces !== null) ? inputs : null;
}
