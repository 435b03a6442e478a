import { critical, messageOf } from '../../base/errors.ts';
import { withDrafts } from '../../base/files.ts';
import { type CanonicalCheck, type Fork, findFork } from '../../chain/fork.ts';
import type { Link } from '../../chain/headers.ts';
import { hashAt } from '../../lake/segment.ts';
import { boundsOf, linkAt, type Place, retracted, type Track, tipOf, trackOf, withTrack } from '../checkpoint.ts';
import type { Lane } from '../lane.ts';
import type { StandingEntry } from '../outbox/ledger.ts';
import { ENTRIES_A_QUERY } from '../outbox/ledger.ts';
import { clearFailed } from '../set-aside/set-aside.ts';
import { revise } from '../step/transform-blocks.ts';
import type { Workbench } from '../workbench.ts';
import { RecordLost } from './history.ts';

/** Compares what a sink has been given of a chain with what the node holds now. */
export async function findLaneFork(
  { outbox }: Workbench,
  areCanonical: CanonicalCheck,
  lane: Lane,
  chain: string,
  head: number,
): Promise<Fork | null> {
  const track = trackOf(lane.checkpoint, chain);
  const tip = tipOf(track);
  async function* pages(): AsyncGenerator<Link[]> {
    if (tip) yield [tip];
    for await (const page of outbox.ledger.standing(lane, chain, -1)) yield page.flatMap(({ links }) => links);
  }
  const fork = await findFork(areCanonical, pages(), head);
  const begun = track.retractingTo;
  return begun && (!fork || (fork.ancestor?.number ?? -1) > begun.number) ? { ancestor: linkAt(begun) } : fork;
}

/** How far down the next retraction goes: to the target, unless that is too much for one entry. */
async function nextCut(bench: Workbench, lane: Lane, chain: string, target: Place): Promise<Place> {
  let [rows, files] = [0, 0];
  for await (const page of bench.outbox.ledger.standing(lane, chain, target.number)) {
    for (const entry of page) {
      rows += entry.rows;
      files += entry.rows > 0 ? 1 : 0;
      const number = entry.from - 1;
      const full = rows >= bench.entryRows || files >= ENTRIES_A_QUERY;
      if (full && number > target.number) return { number, hash: hashAt(entry.links, number) ?? null };
    }
  }
  return target;
}

function cannotUndo(lane: Lane, chain: string, block: number, why: string): Error {
  return critical(
    `Chain ${chain} has replaced blocks that sink ${lane.sink} holds rows of, from block ${block} or later, and ${why}.`,
    {
      hint: `Delete that chain's rows from block ${block} on, in each of the pipeline's tables, or drop them, and start over: run --start-over, or pipeline start --from-snapshot none.`,
    },
  );
}

function requireRecord(
  lane: Lane,
  { chain, earlier, unrecordedThrough }: Track,
  ancestor: number,
  first: number,
): void {
  const why = 'this home folder has no record of what was sent';
  const recordedFrom = (unrecordedThrough ?? first - 1) + 1;
  if (earlier?.hash && !earlier.recorded) throw cannotUndo(lane, chain, recordedFrom, why);
  if (unrecordedThrough !== null && ancestor < unrecordedThrough) throw cannotUndo(lane, chain, first, why);
}

/** Appends one entry that takes back all of a lane's rows above a block. Answers how many rows change. */
async function retractAbove(bench: Workbench, lane: Lane, chain: string, cut: Place, target: Place): Promise<number> {
  const entries: StandingEntry[] = [];
  for await (const page of bench.outbox.ledger.standing(lane, chain, cut.number)) entries.push(...page);
  const before = trackOf(lane.checkpoint, chain);
  // Blocks before the first need no reading again.
  const floor = Math.min((boundsOf(lane.checkpoint, chain)?.first ?? 0) - 1, before.position.number);
  const lowered = retracted(before, cut.number < floor ? { number: floor, hash: null } : cut);
  const track = { ...lowered, retractingTo: cut === target ? undefined : target };
  const leaving = { from: cut.number + 1, to: Number.MAX_SAFE_INTEGER, entries, isTop: true };
  return withDrafts(bench.scratch, async (draft) => {
    const revision = { bench, lane, before, track, arriving: null, leaving, draft };
    const made = await revise(revision).catch((error: unknown) => {
      const [said = ''] = messageOf(error).split('\n');
      if (error instanceof RecordLost) throw cannotUndo(lane, chain, leaving.from, said);
      throw /No files found|parquet/i.test(said)
        ? cannotUndo(lane, chain, leaving.from, `a file that records them cannot be read (${said})`)
        : error;
    });
    const change = (await bench.stages.tables.membersOf(lane.id, chain)).retractAbove(cut.number);
    await bench.outbox.append([
      {
        ...made,
        lane,
        chain,
        inputs: [],
        repeat: false,
        checkpoint: withTrack(lane.checkpoint, track),
        effect: { retractsAbove: cut.number },
        async alongside(db) {
          await made.alongside?.(db);
          await clearFailed(db, lane, chain, leaving.from, leaving.to);
          await change.alongside(db);
        },
        committed: change.committed,
      },
    ]);
    return made.rows;
  });
}

/** Takes a sink back to the common ancestor. Answers that block, and how many rows change. */
export async function retract(
  bench: Workbench,
  lane: Lane,
  chain: string,
  { ancestor }: Fork,
): Promise<{ block: number; rows: number }> {
  const first = boundsOf(lane.checkpoint, chain)?.first ?? 0;
  const target: Place = ancestor ?? { number: -1, hash: null };
  requireRecord(lane, trackOf(lane.checkpoint, chain), target.number, first);
  let rows = 0;
  for (let cut: Place | undefined; cut !== target; ) {
    await bench.inTurn(async () => {
      cut = await nextCut(bench, lane, chain, target);
      rows += await retractAbove(bench, lane, chain, cut, target);
    });
  }
  return { block: ancestor?.number ?? first - 1, rows };
}
