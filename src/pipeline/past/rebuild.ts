// Makes blocks of the past again, in place: after the lake has been repaired, and to replay rows that were set aside.
import { transient } from '../../base/errors.ts';
import { withDrafts } from '../../base/files.ts';
import type { Catalog } from '../../catalog/schema.ts';
import { describeRange } from '../../lake/ranges.ts';
import { type Retired, retiredSince, revisionOf } from '../../lake/retired.ts';
import { serves } from '../../lake/segment.ts';
import { isRepeating, tipOf, trackOf } from '../checkpoint.ts';
import type { Lane } from '../lane.ts';
import type { StandingEntry } from '../outbox/ledger.ts';
import { blocksToReplay, markReplayed } from '../set-aside/set-aside.ts';
import { isFinished, needOf, sourcesAt } from '../step/convoys.ts';
import { transformBlocks } from '../step/transform-blocks.ts';
import type { Workbench } from '../workbench.ts';
import { recipeOf } from './history.ts';
import { isReadable, readAgain } from './recall.ts';

export interface Rebuilding {
  bench: Workbench;
  lane: Lane;
  chain: string;
  /** Resolves when the outbox has room, or with false when the pipeline is stopping. */
  room(): Promise<boolean>;
}

/** Blocks, the entries that each hold them all, and what is to make them now. */
interface Stretch extends Pick<StandingEntry, 'from' | 'to' | 'version' | 'sources'> {
  entries: StandingEntry[];
}

const newestOf = (entries: readonly StandingEntry[]): StandingEntry | undefined =>
  entries.toSorted((a, b) => b.version - a.version)[0];

/** Appends the blocks' rows as they are today, and a delete for each key that they no longer have. */
async function rebuild(
  { bench, lane, chain }: Rebuilding,
  stretch: Stretch,
  alongside?: (db: Catalog) => Promise<void>,
): Promise<void> {
  const { from, to, entries, version, sources } = stretch;
  const track = trackOf(lane.checkpoint, chain);
  const [recipe, revision] = [await recipeOf(bench, lane, stretch), await revisionOf(bench.catalog)];
  const { inputs, links } = await readAgain(bench, chain, recipe.sources, stretch, tipOf(track));
  await bench.inTurn(() =>
    withDrafts(bench.scratch, async (draft) => {
      const leaving = { from, to, entries, isTop: false };
      const revising = { bench, lane, before: track, track, leaving, draft };
      const made = await transformBlocks(revising, recipe, { from, to, inputs, pass: 'in place' });
      const { checkpoint } = lane;
      // Another version's rows need a record of their own, to be undone by. An aggregate's versions all count alike.
      const adds =
        lane.output.totals || version === newestOf(entries)?.version ? null : { from, to, links, revision, sources };
      await bench.outbox.append([
        {
          ...made,
          lane,
          chain,
          checkpoint,
          repeat: !checkpoint.keyed || isRepeating(checkpoint),
          effect: { mends: { from, to }, adds },
          async alongside(db) {
            await made.alongside?.(db);
            await alongside?.(db);
          },
        },
      ]);
      bench.onStep(null, made.rows);
    }),
  );
}

/** Blocks above the position of a lane that is being restored are about to be made again anyway. */
function lastToMend({ lane, chain }: Rebuilding): number {
  const { earlier, position } = trackOf(lane.checkpoint, chain);
  return earlier?.replaced ? position.number : Number.MAX_SAFE_INTEGER;
}

async function hasRead({ bench, lane }: Rebuilding, entries: StandingEntry[], { id, need }: Retired): Promise<boolean> {
  for (const entry of entries.filter(({ revision }) => revision < id)) {
    if ((await recipeOf(bench, lane, entry)).sources.some((source) => serves(need, needOf(source)))) return true;
  }
  return false;
}

/** Answers false if it was stopped first. */
async function takeIn(rebuilding: Rebuilding, repair: Retired): Promise<boolean> {
  const { bench, lane, chain } = rebuilding;
  const last = Math.min(repair.to, lastToMend(rebuilding));
  let [isBehind, isSent] = [false, false];
  for await (const { from, to, entries } of bench.outbox.ledger.stretches(lane, chain, repair.from, last)) {
    isBehind ||= entries.some(({ revision }) => revision < repair.id);
    if (!(await hasRead(rebuilding, entries, repair))) continue;
    if (!(await rebuilding.room())) return false;
    await rebuild(rebuilding, { ...(newestOf(entries) as StandingEntry), from, to, entries });
    isSent = true;
  }
  if (!isBehind) return true;
  // A higher revision would hide what a reorg has retired, if the lane has yet to hear of one.
  const tip = tipOf(trackOf(lane.checkpoint, chain));
  if (tip && !(await bench.chains.get(chain)?.areCanonical([tip]))?.[0]) throw transient('The chain has changed.');
  await bench.outbox.ledger.bringUpTo(lane, chain, { from: repair.from, to: last }, repair.id);
  if (!isSent) return true;
  const blocks = `${describeRange(repair.from, last)} of ${chain}`;
  bench.log('info', `Repaired ${blocks} for sink ${lane.sink}.`);
  if (!(await isReadable(bench, repair))) {
    const lost = `The lake no longer has the faulty copy of ${blocks}, so a row that only it had may still be in sink ${lane.sink}.`;
    bench.log('warn', `${lost} Look for it: chainmirror pipeline audit --repair`);
  }
  return true;
}

/** Carries the lake's repairs after a revision into a lane. Answers false if it was stopped first. */
export async function takeInRepairs(rebuilding: Rebuilding, after: number): Promise<boolean> {
  const { bench, lane, chain } = rebuilding;
  for (const retired of await retiredSince(bench.catalog, trackOf(lane.checkpoint, chain), after)) {
    if (retired.reason === 'repair' && !(await takeIn(rebuilding, retired))) return false;
  }
  return true;
}

/** Makes again, with the present SQL, the blocks of the rows whose replay has been asked for. */
export async function replayAside(rebuilding: Rebuilding): Promise<void> {
  const { bench, lane, chain } = rebuilding;
  for (const block of await blocksToReplay(bench.catalog, lane, chain)) {
    if (!(await rebuilding.room())) return;
    const done = (db: Catalog): Promise<void> => markReplayed(db, lane, chain, block);
    if (block > trackOf(lane.checkpoint, chain).position.number) {
      await done(bench.catalog);
      continue;
    }
    const entries = await bench.outbox.ledger.holding(lane, chain, block);
    const sources = sourcesAt(bench.plan, lane, chain, block).map(({ name }) => name);
    await rebuild(rebuilding, { from: block, to: block, entries, version: bench.version, sources }, done);
  }
}

/** Makes again all that follows a block in which a repair or a replay has changed a dynamic table. */
export async function followMembers(rebuilding: Rebuilding): Promise<void> {
  const { bench, lane, chain } = rebuilding;
  if (trackOf(lane.checkpoint, chain).earlier && !isFinished(lane, chain)) return;
  const members = await bench.stages.tables.membersOf(lane.id, chain);
  for await (const stretch of bench.outbox.ledger.stretches(lane, chain, members.staleFrom(), lastToMend(rebuilding))) {
    if (!(await rebuilding.room())) return;
    await rebuild(rebuilding, { ...(newestOf(stretch.entries) as StandingEntry), ...stretch });
  }
  await members.closeGenerations(bench.catalog);
}
