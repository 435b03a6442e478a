// Decides what a table is compared with: as of which blocks, and which of its rows are this sink's to answer for.
import { systemClock } from '../../base/clock.ts';
import { critical, transient } from '../../base/errors.ts';
import type { Link } from '../../chain/headers.ts';
import type { SourceDefinition } from '../../definition/definition.ts';
import { POSITION } from '../../engine/columns.ts';
import { quoteText } from '../../engine/quote.ts';
import { type Checkpoint, parseCheckpoint, tipOf } from '../../pipeline/checkpoint.ts';
import { refusedKeys } from '../../pipeline/set-aside/set-aside.ts';
import { storedKey } from '../../pipeline/start/resume.ts';
import { recordedStart, resolveStart } from '../../pipeline/start/selections.ts';
import type { Scope, TableView } from '../../sinks/audit/table-reader.ts';
import type { Position } from '../../sinks/sink.ts';
import type { Output, PlannedSource } from '../../transforms/plan.ts';
import { chainsOf } from '../planning.ts';
import { CHAIN, IN_FORCE } from './expected.ts';
import { clipped, type Pass, plannedPasses, recordedPasses, type SourceBlocks, spanOf } from './passes.ts';
import type { AuditOptions } from './report.ts';
import { laneOf, type Subject } from './subject.ts';

interface Framing {
  subject: Subject;
  output: Output;
  view: TableView;
  options: AuditOptions;
}

/** How the table came by this sink's rows. */
interface History {
  passes: Pass[];
  /** For each chain, the last block that the sink says it holds. */
  tips: Map<string, Link>;
  /** This home folder has a record of every row that the sink was sent. */
  isRecorded: boolean;
  /** The keys, as `keyText`, of rows that the sink has refused. */
  refused: string[];
  notes: string[];
}

export interface Frame extends Omit<History, 'isRecorded'> {
  /** The blocks that were asked about. Where a key can repeat, `passes` has the others too. */
  asked: Pass[];
  /** SQL: whether one of our rows is of those blocks. */
  belongs: string;
  scope: Scope;
  /** Why a row that only the table has is no fault; null if it is one. */
  othersBecause: string | null;
  /** Why such a row is not deleted; null if it may be. */
  extrasStayBecause: string | null;
  /** Why a row with other values than ours is no fault; null if it is one. */
  changesBecause: string | null;
}

export const isResending = ({ tracks }: Checkpoint): boolean =>
  tracks.some(({ earlier, retractingTo }) => earlier ?? retractingTo);

const sourcesOf = ({ subject, output }: Framing): PlannedSource[] =>
  subject.plan.sources.filter(({ name }) => output.sources.includes(name));

/** Each source's blocks, by the definition and any start that has been recorded. */
function selectionsOf(framing: Framing, known: readonly Checkpoint[], latest?: number): Promise<SourceBlocks[]> {
  const { definition, chain: serviceOf } = framing.subject;
  const select = async ({ name, chain, fromBlock, toBlock }: PlannedSource): Promise<SourceBlocks> => {
    const source = definition.sources.find((one) => one.name === name) as SourceDefinition;
    const start =
      recordedStart(known, definition, source)?.start ??
      (source.startAt.kind === 'latest'
        ? latest
        : await resolveStart(name, source.startAt, await serviceOf(chain), systemClock));
    if (start !== undefined) return { source: name, chain, from: Math.max(start, fromBlock), to: toBlock };
    throw critical(`Source ${name} starts at "latest", and nothing says which block that was.`, {
      hint: 'Give the first block with --from.',
    });
  };
  return Promise.all(sourcesOf(framing).map(select));
}

async function storedHistory(framing: Framing, { epoch, entry, checkpoint }: Position): Promise<History> {
  const { subject, output } = framing;
  const held = parseCheckpoint(checkpoint);
  if (`${held.key.toSorted()}` !== `${storedKey(output).toSorted()}`) {
    throw critical('The definition has changed its key, or which row of a key wins, since its table was written.', {
      hint: 'Let the pipeline run first.',
    });
  }
  if (held.totals !== output.totals?.identity) {
    throw critical('The definition has changed its aggregate since its table was written.', {
      hint: 'Let the pipeline run first.',
    });
  }
  const lane = await laneOf(subject, output);
  const recorded = lane?.checkpoint.epoch === epoch ? await recordedPasses(subject.catalog, lane.id, entry) : null;
  // Read after the record, which an entry that is on its way to the sink may have rewritten.
  const newest = (await laneOf(subject, output))?.checkpoint ?? held;
  if (isResending(held) || newest.epoch > epoch || (newest.epoch === epoch && isResending(newest)))
    throw transient('Its rows are being sent again or retracted.', {
      hint: 'Audit it once the pipeline has done that.',
    });

  const tips = new Map<string, Link>();
  const unrecorded: Pass[] = [];
  for (const track of held.tracks) {
    const [tip, last] = [tipOf(track), recorded ? track.unrecordedThrough : track.position.number];
    if (tip) tips.set(track.chain, tip);
    if (last !== null) unrecorded.push(...plannedPasses(await selectionsOf(framing, [held]), track.chain, last));
  }
  const isRecorded = recorded !== null && unrecorded.length === 0;
  const notes = isRecorded ? [] : ['Rows that this home folder has no record of are compared with the present SQL.'];
  const refused = lane && recorded ? await refusedKeys(subject.catalog, lane) : [];
  return { passes: [...unrecorded, ...(recorded ?? [])], tips, isRecorded, refused, notes };
}

/** A table without a position is taken to reach its sources' end, or else its own highest block, or else the head. */
async function presumedHistory(framing: Framing, chains: readonly string[]): Promise<History> {
  const { subject, output, view, options } = framing;
  const lane = await laneOf(subject, output);
  const passes: Pass[] = [];
  for (const chain of chains) {
    const { head } = await (await subject.chain(chain)).state('fresh');
    const { from, to }: AuditOptions = (options.chain ?? chain) === chain ? options : {};
    const column = chains.length === 1 ? output.blockColumn : null;
    const held = column && view.columns.includes(column) ? await view.blocks(column, head.number) : undefined;
    const first = held ? Math.min(held.lowest, from ?? held.lowest) : from;
    const selections = await selectionsOf(framing, lane ? [lane.checkpoint] : [], first);
    const end = Math.max(...selections.map((one) => (one.chain === chain ? (one.to ?? Infinity) : -1)));
    const reach = Number.isFinite(end) ? end : held ? Math.max(held.highest, to ?? -1) : to;
    if (reach === undefined && held === null)
      throw critical(`The table ${view.name} has no rows.`, { hint: 'Give the block that it should reach with --to.' });
    passes.push(...plannedPasses(selections, chain, Math.min(head.number, reach ?? head.number)));
  }
  const notes = ['The table holds no position of this pipeline, so it is compared with one run of the definition.'];
  return { passes, tips: new Map(), isRecorded: false, refused: [], notes };
}

function whyNotOurs({ otherWriters, isCreated }: TableView, hasPosition: boolean, isRecorded: boolean): string | null {
  if (otherWriters.length > 0) return `the table has other writers (${otherWriters.join('; ')})`;
  if (!hasPosition) return 'the table holds no position of this pipeline';
  if (!isCreated) return 'this pipeline did not create the table';
  return isRecorded ? null : 'this home folder has no record of all that was written to the table';
}

function whyOthersMayWin({ keyScope, winner }: Output, { otherWriters, isCreated }: TableView): string | null {
  if (otherWriters.length > 0 && (winner || keyScope === 'history')) return 'another writer may have the same keys';
  return winner && !isCreated ? 'a row that was in the table before may have won over ours' : null;
}

export async function frameOf(framing: Framing): Promise<Frame> {
  const { subject, output, view, options } = framing;
  const { catalog, definition } = subject;
  // A deleted pipeline of this name has left its position, which is void, and its rows.
  const [deleted] = await catalog.selectFrom('deleted').selectAll().where('pipeline', '=', definition.name).execute();
  const position = view.position && view.position.epoch > (deleted?.epoch ?? 0) ? view.position : null;
  if (output.totals && !position) {
    throw critical('Its table holds no position of this pipeline, so nothing says which blocks its totals count.', {
      hint: 'Drop the table, and let the pipeline fill it.',
    });
  }
  const planned = chainsOf({ sources: sourcesOf(framing) });
  const history = position ? await storedHistory(framing, position) : await presumedHistory(framing, planned);
  const notOurs = whyNotOurs(view, position !== null, history.isRecorded && !deleted);

  const chains = [...new Set([...planned, ...history.passes.map(({ chain }) => chain)])];
  const { from = 0, to = Number.MAX_SAFE_INTEGER } = options;
  const hasRange = options.from !== undefined || options.to !== undefined;
  if (hasRange && chains.length > 1 && !options.chain)
    throw critical(`It has blocks of ${chains.join(' and ')}.`, { hint: 'Say whose the range is, with --chain.' });
  const ofChain = history.passes.filter(({ chain }) => chain === (options.chain ?? chain));
  const asked = clipped(ofChain, from, to);
  const isWhole = !hasRange && (chains.length === 1 || !options.chain);
  const inRange = `${IN_FORCE} AND ${POSITION.block} BETWEEN ${from} AND ${to}`;

  const column = chains.length === 1 && view.columns.includes(output.blockColumn ?? '') ? output.blockColumn : null;
  const blocks = notOurs ? spanOf(asked) : isWhole ? null : { from, to };
  const scope = column && blocks ? { column, ...blocks } : null;
  const answersForAll = isWhole && (notOurs === null || position === null);
  const unplaced = scope || answersForAll ? null : 'the table does not say which blocks they are of';
  return {
    ...history,
    asked,
    scope,
    extrasStayBecause: notOurs,
    changesBecause: position && whyOthersMayWin(output, view),
    passes: output.keyScope === 'history' ? history.passes : asked,
    belongs: options.chain ? `${CHAIN} = ${quoteText(options.chain)} AND ${inRange}` : inRange,
    othersBecause: view.otherWriters.length > 0 ? notOurs : unplaced,
  };
}
