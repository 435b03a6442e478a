import { critical, within } from '../../base/errors.ts';
import { withDrafts } from '../../base/files.ts';
import { count } from '../../base/units.ts';
import { fetchHeader } from '../../chain/headers.ts';
import type { Order } from '../../pipeline/start/order.ts';
import { type Comparison, compare } from '../../sinks/audit/comparison.ts';
import { describeDifference } from '../../sinks/audit/difference-text.ts';
import { type Difference, listDifferences } from '../../sinks/audit/differences.ts';
import type { TableReader, TableView } from '../../sinks/audit/table-reader.ts';
import type { Output } from '../../transforms/plan.ts';
import { Expectation } from '../audit/expected.ts';
import { plannedPasses } from '../audit/passes.ts';
import { readerOf, type Subject, subjectOf } from '../audit/subject.ts';
import { chainsOf } from '../planning.ts';
import type { Starting } from './starting.ts';

/** The tool that filled the table may have written its last blocks out of order, so the start is well before them. */
const MARGIN = { blocks: 256, seconds: 3600 };
const SAMPLE_BLOCKS = 10;

const OR_CHOOSE = 'Or choose the block yourself, with --start-at in place of --adopt.';

/** Compares the table's rows of a few blocks, which end at `to`, with what the pipeline would write. */
function compareSample(
  subject: Subject,
  output: Output,
  reader: TableReader,
  { chain, to }: { chain: string; to: number },
): Promise<Comparison & { example: Difference | undefined }> {
  const sources = subject.plan.sources.filter(({ name }) => output.sources.includes(name));
  const from = Math.max(0, to - SAMPLE_BLOCKS + 1, ...sources.map(({ fromBlock }) => Math.min(to, fromBlock)));
  const selections = sources.map(({ name }) => ({ source: name, chain, from, to }));
  return withDrafts(subject.scratch, async (draft) => {
    const ours = await new Expectation(subject, output, { draft }).rows(
      plannedPasses(selections, chain, to),
      new Map(),
    );
    return reader.snapshot(async (view) => {
      const question = {
        engine: subject.engine,
        draft,
        view: view as TableView,
        key: output.key,
        ours,
        belongs: 'true',
        scope: { column: output.blockColumn as string, from, to },
        findsExtras: true,
        excused: [],
      };
      const found = await compare(question);
      const listed = await listDifferences(question, found, 1);
      const telling = found.changed > 0 ? 'changed' : found.extra > 0 ? 'extra' : 'missing';
      return { ...found, example: listed.find(({ kind }) => kind === telling) ?? listed[0] };
    });
  });
}

/** The block at which a sink's table is safe to take over, and what was found; null if it has no rows. */
async function safeStart(
  starting: Starting,
  subject: Subject,
  output: Output,
  reader: TableReader,
): Promise<{ block: number; note: string } | null> {
  const [chain = '', ...others] = chainsOf({
    sources: starting.plan.sources.filter(({ name }) => output.sources.includes(name)),
  });
  if (others.length > 0)
    throw critical('its table has rows of several chains, so its highest block says nothing.', {
      hint: `Give each source a start_at. ${OR_CHOOSE}`,
    });
  if (output.stages.some(({ kind }) => kind !== 'throttle'))
    throw critical('its rows pass a handler, a script or a dynamic table, so they cannot be compared with ours.', {
      hint: OR_CHOOSE,
    });
  if (!output.blockColumn)
    throw critical('none of its columns is the block number, so it cannot be told how far its table has got.', {
      hint: `Select block_number. ${OR_CHOOSE}`,
    });
  const column = output.blockColumn;
  const highestUpTo = (atMost?: number): Promise<number | null> =>
    reader.snapshot(async (view) => (await view?.blocks(column, atMost))?.highest ?? null);
  const highest = await highestUpTo();
  if (highest === null) return null;

  const service = await starting.chains.get(chain);
  const { head } = await service.state('fresh');
  if (highest > head.number)
    throw critical(`its table has block ${count(highest)}, and the head of ${chain} is only ${count(head.number)}.`, {
      hint: 'Check that the table is of this chain, and that the node is in sync.',
    });
  const { timestamp } = await service.fetching({}, ({ endpoint }) => fetchHeader(endpoint, highest));
  const block = Math.max(0, Math.min(highest - MARGIN.blocks, await service.firstBlockAt(timestamp - MARGIN.seconds)));

  const earlier = await highestUpTo(block);
  const sample = await compareSample(subject, output, reader, { chain, to: earlier ?? highest });
  const { same, changed, extra: onlyTheirs } = sample;
  const [onlyOurs, example] = [sample.missing + sample.moved, sample.example && describeDifference(sample.example)];
  // A row of ours may be absent because a later one has its key, or because the last blocks were still being written.
  const mayLack = output.keyScope === 'history' || earlier === null;
  if (same === 0 || changed + onlyTheirs > 0 || (onlyOurs > 0 && !mayLack)) {
    const found = `${count(same)} the same, ${count(changed)} with other values, ${count(onlyTheirs)} only in the table, ${count(onlyOurs)} only ours`;
    throw critical(
      `the rows in its table are not what this pipeline writes (${found}).${example ? ` For instance: ${example}` : ''}`,
      { hint: `Change the SQL so that keys and values line up, or use a new table. ${OR_CHOOSE}` },
    );
  }
  return {
    block,
    note: `Sink ${output.sink} has rows up to block ${count(highest)}, and ${count(same)} sampled rows are the same as ours.`,
  };
}

/** Starts each source a safe way before the highest block of the tables that it feeds. */
export async function adopt(starting: Starting): Promise<{ starts: NonNullable<Order['starts']>; notes: string[] }> {
  const { plan } = starting;
  const subject = await subjectOf(starting);
  const found = new Map<Output, number | null>();
  const notes: string[] = [];
  for (const output of plan.outputs) {
    const { sink } = output;
    try {
      const reader = await readerOf(subject, output);
      if (!reader) continue;
      const start = await safeStart(starting, subject, output, reader).finally(() => reader.close());
      found.set(output, start?.block ?? null);
      notes.push(start?.note ?? `Sink ${sink} has no rows, so its sources start where the file says.`);
    } catch (error) {
      throw within(`Cannot adopt sink ${sink}`, error);
    }
  }
  const starts = plan.sources.flatMap(({ name }) => {
    const blocks = [...found].filter(([{ sources }]) => sources.includes(name)).map(([, block]) => block);
    if (blocks.length === 0 || blocks.includes(null)) return [];
    const number = Math.min(...(blocks as number[]));
    notes.push(`Source ${name} starts at block ${count(number)}.`);
    return { source: name, startAt: { kind: 'block' as const, number } };
  });
  return { starts, notes };
}
