import { critical, messageOf } from '../base/errors.ts';
import { withDrafts } from '../base/files.ts';
import type { Endpoint } from '../chain/endpoint.ts';
import { type Fork, findFork } from '../chain/fork.ts';
import type { Link } from '../chain/headers.ts';
import { POSITION } from '../engine/columns.ts';
import { quoteName } from '../engine/quote.ts';
import { readParquet } from '../lake/lake.ts';
import { hashAt } from '../lake/segment.ts';
import type { Output } from '../transforms/plan.ts';
import { boundsOf, type Place, retracted, type Track, tipOf, trackOf, withTrack } from './checkpoint.ts';
import { type Made, retractKeyed } from './keyed-state.ts';
import type { Lane } from './lane.ts';
import type { StandingEntry } from './outbox.ts';
import { castColumns, selectLast, selectOutput, storedColumns, withOp, writeEntryFile } from './queries.ts';
import type { Workbench } from './workbench.ts';

const FILES_A_RETRACTION_MAX = 64;

/** Compares what a sink has been given of a chain with what the node holds now. */
export function findLaneFork(
  { outbox }: Workbench,
  endpoint: Endpoint,
  lane: Lane,
  chain: string,
  head: number,
): Promise<Fork | null> {
  const tip = tipOf(trackOf(lane.checkpoint, chain));
  async function* pages(): AsyncGenerator<Link[]> {
    if (tip) yield [tip];
    for await (const page of outbox.standing(lane, chain, -1)) yield page.flatMap(({ links }) => links);
  }
  return findFork(endpoint, pages(), head);
}

/** How far down the next retraction goes: to the target, unless that is too much for one entry. */
async function nextCut(bench: Workbench, lane: Lane, chain: string, target: Place): Promise<Place> {
  let [rows, files] = [0, 0];
  for await (const page of bench.outbox.standing(lane, chain, target.number)) {
    for (const entry of page) {
      rows += entry.rows;
      files += entry.rows > 0 ? 1 : 0;
      const number = entry.from - 1;
      const full = rows >= bench.entryRows || files >= FILES_A_RETRACTION_MAX;
      if (full && number > target.number) return { number, hash: hashAt(entry.links, number) ?? null };
    }
  }
  return target;
}

/** What an entry sent: its own file, or for a settled one, its version's SQL over the same lake files. */
async function selectSent(bench: Workbench, lane: Lane, entry: StandingEntry): Promise<string> {
  if (entry.path) return `SELECT * FROM ${readParquet([entry.path])}`;
  const plan = await bench.planOf(entry.version);
  const output = plan.outputs.find(({ sink }) => sink === lane.sink) as Output;
  return selectOutput(plan, output, entry.inputs, bench.lake);
}

async function retractSent(bench: Workbench, lane: Lane, chain: string, cut: number, draft: string): Promise<Made> {
  const selects: string[] = [];
  for await (const page of bench.outbox.standing(lane, chain, cut)) {
    for (const entry of page.filter(({ rows }) => rows > 0)) {
      const sent = await selectSent(bench, lane, entry);
      selects.push(`SELECT * FROM (${sent}) WHERE ${POSITION.block} BETWEEN ${cut + 1} AND ${entry.to}`);
    }
  }
  if (selects.length === 0) return { draft, rows: 0, deletes: 0 };
  // An earlier version may have had other columns.
  const columns = storedColumns(lane.output);
  const present = `SELECT ${columns.map(({ name }) => `NULL AS ${quoteName(name)}`).join(', ')} WHERE false`;
  const sent = `SELECT ${castColumns(columns)} FROM (${[present, ...selects].join(' UNION ALL BY NAME ')})`;
  const query = withOp(selectLast(sent, lane.output.key.map(quoteName)), 'd');
  const rows = await writeEntryFile(bench.engine, query, draft).catch((error: unknown) => {
    throw cannotUndo(lane, chain, cut + 1, `its record cannot be read (${messageOf(error).split('\n')[0]})`);
  });
  return { draft, rows, deletes: rows };
}

function cannotUndo(lane: Lane, chain: string, block: number, why: string): Error {
  return critical(
    `Chain ${chain} has replaced blocks that sink ${lane.sink} holds rows of, from block ${block} or later, and ${why}.`,
    {
      hint: `Delete that chain's rows from block ${block} on, or drop the table, and run again with --start-over.`,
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

/** Appends the entries that take a sink back to the common ancestor. Answers that block, and how many rows change. */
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
    cut = await bench.inTurn(() =>
      withDrafts(bench.scratch, async (draft) => {
        const next = await nextCut(bench, lane, chain, target);
        const track = trackOf(lane.checkpoint, chain);
        const made = lane.checkpoint.keyed
          ? await retractKeyed({ ...bench, draft }, lane, track, next.number)
          : await retractSent(bench, lane, chain, next.number, draft());
        const landing = next.number < first - 1 ? { number: first - 1, hash: null } : next;
        const checkpoint = withTrack(lane.checkpoint, retracted(lane.checkpoint, track, landing));
        await bench.outbox.append([
          { ...made, lane, chain, repeat: false, checkpoint, effect: { retractsAbove: next.number } },
        ]);
        rows += made.rows;
        return next;
      }),
    );
  }
  return { block: Math.max(target.number, first - 1), rows };
}
