import { systemClock } from '../../base/clock.ts';
import { critical, explained, isTransient, type MirrorError, within } from '../../base/errors.ts';
import { withDrafts } from '../../base/files.ts';
import { backoffMs } from '../../base/retry.ts';
import { count } from '../../base/units.ts';
import { quoteText } from '../../engine/quote.ts';
import { compare, type Question } from '../../sinks/audit/comparison.ts';
import { listDifferences } from '../../sinks/audit/differences.ts';
import type { Repair, TableReader, TableView } from '../../sinks/audit/table-reader.ts';
import { keyText } from '../../sinks/sink.ts';
import type { Output } from '../../transforms/plan.ts';
import { missing } from '../declined.ts';
import { chainsOf } from '../planning.ts';
import { Expectation } from './expected.ts';
import { frameOf } from './frame.ts';
import { judge } from './judge.ts';
import { planRepair } from './repair.ts';
import { type AuditOptions, type AuditReport, LISTED_ROWS, type SinkReport, total } from './report.ts';
import { laneOf, readerOf, type Subject } from './subject.ts';

/** In a row, with nothing gained between them. A running pipeline is past a reorg well within that. */
const FAILURES_MAX = 8;
/** A row that the writer changes during a repair is left to the next round. */
const REPAIR_ROUNDS_MAX = 3;

const NO_FAULTS = { missing: 0, changed: 0, extra: 0 };
const RESISTING = 'Some rows are still wrong after being written. Look for a trigger or a row policy on the table.';

export interface Auditing {
  subject: Subject;
  options: AuditOptions;
  /** Hears, in a few words, what is being done. */
  onProgress(text: string): void;
}

interface SinkAuditing extends Auditing {
  output: Output;
  reader: TableReader;
  expectation: Expectation;
  draft(): string;
}

const blankReport = (sink: string, notes: string[]): SinkReport => ({
  sink,
  table: null,
  outcome: 'unverifiable',
  blocks: [],
  same: 0,
  unverifiable: 0,
  found: NO_FAULTS,
  remaining: NO_FAULTS,
  differences: [],
  notes,
});

function failed(known: SinkReport, error: unknown): SinkReport {
  const { message, hint } = within('The audit did not finish', explained(error)) as MirrorError;
  return { ...known, outcome: 'failed', notes: [...known.notes, message, ...(hint ? [hint] : [])] };
}

function present(view: TableView | null): TableView {
  if (view) return view;
  throw critical('Its table does not exist.', { hint: "Check the table's name, or start the pipeline to fill it." });
}

/** One comparison, as of the position that the table holds in one snapshot. */
async function examine(auditing: SinkAuditing): Promise<{ report: SinkReport; repair: Repair | null }> {
  const { subject, options, output, reader, expectation, draft } = auditing;
  // Most of the work is done first, since a long snapshot keeps the database from cleaning up.
  const early = await reader.snapshot((view) => frameOf({ ...auditing, view: present(view) }));
  await expectation.make(early.passes, early.tips);
  return reader.snapshot(async (seen) => {
    const view = present(seen);
    const frame = await frameOf({ ...auditing, view });
    if (frame.asked.length === 0)
      throw critical('The sink has got none of those blocks.', { hint: 'Check the range, or let the pipeline run.' });
    const rows = await expectation.rows(frame.passes, frame.tips);
    auditing.onProgress(`Sink ${output.sink}: comparing`);
    const question: Question = {
      ...frame,
      engine: subject.engine,
      draft,
      view,
      key: output.key,
      findsExtras: frame.othersBecause === null,
      ours:
        frame.refused.length > 0
          ? `SELECT * FROM (${rows}) WHERE ${keyText(output.key)} NOT IN (${frame.refused.map(quoteText).join(', ')})`
          : rows,
      excused: frame.refused.map((key) => JSON.parse(key) as string[]),
    };
    const found = await compare(question);
    const { faults, unverifiable, notes } = judge(output, { view, frame, found }, expectation.failing);
    const plan = options.repair && total(faults) > 0 ? await planRepair(subject, output, { view, frame, found }) : null;
    const differences = await listDifferences(question, found, options.list ?? LISTED_ROWS.usual);
    const report: SinkReport = {
      sink: output.sink,
      table: view.name,
      outcome: total(faults) > 0 ? 'faulty' : 'clean',
      blocks: await expectation.coverage(frame.asked),
      same: found.same,
      unverifiable,
      found: faults,
      remaining: faults,
      differences: differences.filter(({ kind }) => faults[kind] > 0),
      notes: [...notes, ...(plan?.notes ?? [])],
    };
    return { report, repair: plan?.repair ?? null };
  });
}

/** Only a comparison made after a repair says what remains. */
async function examineAndRepair(auditing: SinkAuditing): Promise<SinkReport> {
  const { output, reader, expectation } = auditing;
  let first: SinkReport | undefined;
  for (let [rounds, failures, slices] = [0, 0, 0]; ; ) {
    try {
      const { report, repair } = await examine(auditing);
      first ??= report;
      if (!repair || rounds === REPAIR_ROUNDS_MAX) {
        const outcome = report.outcome === 'clean' && first.outcome !== 'clean' ? 'repaired' : report.outcome;
        const { found, differences } = first;
        return { ...report, outcome, found, differences, notes: [...report.notes, ...(repair ? [RESISTING] : [])] };
      }
      auditing.onProgress(`Sink ${output.sink}: repairing`);
      await reader.repair(repair);
      rounds++;
    } catch (error) {
      // On a fast chain some blocks become final between any two tries, so one new slice is no gain.
      [failures, slices] = [expectation.slices > slices + 1 ? 1 : failures + 1, expectation.slices];
      if (!isTransient(error) || failures === FAILURES_MAX) return failed(first ?? blankReport(output.sink, []), error);
      await systemClock.sleep(backoffMs(failures, systemClock));
    }
  }
}

async function auditSink(auditing: Auditing, output: Output): Promise<SinkReport> {
  const { subject, onProgress } = auditing;
  const reader = await readerOf(subject, output);
  if (!reader) return blankReport(output.sink, ['It has no table that can be read.']);
  const names = (await laneOf(subject, output))?.names ?? [];
  const onSlice = (chain: string, block: number): void =>
    onProgress(`Sink ${output.sink}: read ${chain} up to block ${count(block)}`);
  return withDrafts(subject.scratch, (draft) => {
    const expectation = new Expectation(subject, output, { draft, names, onSlice });
    return examineAndRepair({ ...auditing, output, reader, expectation, draft });
  }).finally(() => reader.close());
}

function outputsAskedFor({ definition, plan }: Subject, { sink, chain, from = 0, to = from }: AuditOptions): Output[] {
  const where = `pipeline get ${definition.name}`;
  const [sinks, chains] = [plan.outputs.map((output) => output.sink), chainsOf(plan)];
  if (sink !== undefined && !sinks.includes(sink)) throw missing('sink', sink, sinks, where);
  if (chain !== undefined && !chains.includes(chain)) throw missing('chain', chain, chains, where);
  if (from > to) throw critical(`The range ends at block ${to}, before it starts.`, { hint: 'Swap --from and --to.' });
  const reads = ({ sources }: Output): boolean =>
    plan.sources.some((source) => sources.includes(source.name) && source.chain === (chain ?? source.chain));
  return plan.outputs.filter((output) => (sink === undefined ? reads(output) : output.sink === sink));
}

export async function audit(auditing: Auditing): Promise<AuditReport> {
  const { subject, options } = auditing;
  const sinks: SinkReport[] = [];
  for (const output of outputsAskedFor(subject, options)) sinks.push(await auditSink(auditing, output));
  const ok = sinks.every(({ outcome }) => outcome !== 'faulty' && outcome !== 'failed');
  return { pipeline: subject.definition.name, ok, sinks };
}
