import { randomUUID } from 'node:crypto';
import { critical, within } from '../base/errors.ts';
import { count } from '../base/units.ts';
import { fetchHeader } from '../chain/headers.ts';
import { matchesNothing } from '../chain/log-filter.ts';
import type { SinkDefinition } from '../definition/definition.ts';
import { quoteName } from '../engine/quote.ts';
import type { Piece } from '../lake/segment.ts';
import { needOf } from '../pipeline/convoys.ts';
import { selectLast, selectOutput } from '../pipeline/queries.ts';
import type { Order } from '../pipeline/resume.ts';
import { openTableReader } from '../sinks/create-sink.ts';
import type { Comparison, TableReader } from '../sinks/table-reader.ts';
import type { Output } from '../transforms/plan.ts';
import { chainsOf } from './planning.ts';
import { readSecretsOf } from './secrets.ts';
import type { Starting } from './starting.ts';

/** The tool that filled the table may have written its last blocks out of order, so the start is well before them. */
const MARGIN = { blocks: 256, seconds: 3600 };
const SAMPLE = { blocks: 10, rows: 40_000 };

const OR_CHOOSE = 'Or choose the block yourself, with --start-at in place of --adopt.';

/** Compares the table's rows of a few blocks, which end at `to`, with what the pipeline would write. */
async function compareSample(
  { chains, plan, store }: Starting,
  output: Output,
  reader: TableReader,
  chain: string,
  to: number,
): Promise<Comparison> {
  const service = await chains.get(chain);
  const sources = plan.sources.filter(
    ({ name, logFilter }) => output.sources.includes(name) && !matchesNothing(logFilter),
  );
  const from = Math.max(0, to - SAMPLE.blocks + 1, ...sources.map(({ fromBlock }) => Math.min(to, fromBlock)));
  const inputs = sources.map(({ name }) => ({ source: name, pieces: [] as Piece[] }));
  for (let next = from; next <= to; ) {
    const slice = await service.load(sources.map(needOf), next, to, SAMPLE.rows);
    for (const [index, { pieces }] of inputs.entries()) pieces.push(...(slice.pieces[index] ?? []));
    next = slice.to + 1;
  }
  const query = selectLast(selectOutput(plan, output, inputs, store.home.lake), output.key.map(quoteName), output);
  return reader.compare({ query, blockColumn: output.blockColumn as string, from, to });
}

/** The block at which a sink's table is safe to take over, and what was found; null if it has no rows. */
async function safeStart(
  starting: Starting,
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
  if (!output.blockColumn)
    throw critical('none of its columns is the block number, so it cannot be told how far its table has got.', {
      hint: `Select block_number. ${OR_CHOOSE}`,
    });
  const highest = await reader.highest(output.blockColumn);
  if (highest === null) return null;

  const service = await starting.chains.get(chain);
  const { head } = await service.state('fresh');
  if (highest > head.number)
    throw critical(`its table has block ${count(highest)}, and the head of ${chain} is only ${count(head.number)}.`, {
      hint: 'Check that the table is of this chain, and that the node is in sync.',
    });
  const { timestamp } = await service.node.using((endpoint) => fetchHeader(endpoint, highest));
  const block = Math.max(0, Math.min(highest - MARGIN.blocks, await service.firstBlockAt(timestamp - MARGIN.seconds)));

  const earlier = await reader.highest(output.blockColumn, block);
  const { same, changed, onlyOurs, onlyTheirs, example } = await compareSample(
    starting,
    output,
    reader,
    chain,
    earlier ?? highest,
  );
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
  const { store, engine, scratch, definition, plan } = starting;
  const secrets = await readSecretsOf(store, definition);
  const found = new Map<Output, number | null>();
  const notes: string[] = [];
  for (const output of plan.outputs) {
    const { sink, columns, key, keyScope } = output;
    const context = {
      pipeline: definition.name,
      writer: randomUUID(),
      columns,
      key,
      keyRepeats: keyScope === 'history',
      engine,
      scratch,
      stdout: process.stdout,
    };
    try {
      const reader = await openTableReader(definition.sinks.find(({ name }) => name === sink) as SinkDefinition, {
        ...context,
        secret: (name) => secrets[name] as string,
      });
      if (!reader) continue;
      const start = await safeStart(starting, output, reader).finally(() => reader.close());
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
