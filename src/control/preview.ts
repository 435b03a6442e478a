import { systemClock } from '../base/clock.ts';
import { critical } from '../base/errors.ts';
import { count } from '../base/units.ts';
import { matchesNothing } from '../chain/log-filter.ts';
import type { SourceDefinition } from '../definition/definition.ts';
import { CHAIN_ORDER, POSITION } from '../engine/columns.ts';
import { quoteName } from '../engine/quote.ts';
import { valueFaultIn } from '../engine/value-fault.ts';
import type { ChainService } from '../lake/chain-service.ts';
import { filterConditions } from '../lake/contents.ts';
import { readAgain } from '../pipeline/past/recall.ts';
import { TUNING } from '../pipeline/pipeline.ts';
import { type Input, selectLast, selectOutput } from '../pipeline/queries.ts';
import type { AsideRow } from '../pipeline/set-aside/set-aside.ts';
import { Stages } from '../pipeline/stages/stages.ts';
import { resolveStart } from '../pipeline/start/selections.ts';
import type { Home } from '../storage/home.ts';
import type { Output, Plan, PlannedSource } from '../transforms/plan.ts';
import type { Starting } from './apply/starting.ts';
import { chainsOf } from './planning.ts';
import { planTap, rowAsJson, selectShown, shownColumns } from './watching/inspect.ts';

export interface Trial {
  blocks: number;
  from?: number | undefined;
  limit: number;
  nodes?: string[] | undefined;
}

/** What a preview runs with. */
export interface Bench extends Pick<Starting, 'definition' | 'plan' | 'engine' | 'scratch'> {
  lake: string;
  files: Home['files'];
  chain(name: string): Promise<ChainService>;
  /** Those of its transforms, and their variables. */
  secrets: Record<string, string>;
}

interface Blocks {
  chain: string;
  from: number;
  to: number;
}

export interface NodePreview {
  name: string;
  kind: 'source' | 'transform' | 'sink';
  /** How many rows it has in these blocks. */
  total: number;
  rows: Record<string, unknown>[];
  error: string | null;
}

export interface Preview {
  blocks: Blocks[];
  nodes: NodePreview[];
}

interface Shown extends Pick<NodePreview, 'name' | 'kind'> {
  plan: Plan;
  output: Output;
}

async function nodesToShow({ definition, plan, engine }: Bench, wanted: Trial['nodes']): Promise<Shown[]> {
  const { sources, transforms, sinks } = definition;
  // For a name that there is not, this says which there are.
  for (const name of wanted ?? []) await planTap(definition, name, engine);
  const shown: Shown[] = [];
  for (const [kind, nodes] of [
    ['source', sources],
    ['transform', transforms.filter((node) => node.type !== 'dynamic_table' || node.sql)],
    ['sink', sinks],
  ] as const) {
    for (const { name } of nodes.filter((node) => wanted?.includes(node.name) ?? true)) {
      const own = kind === 'sink' ? plan : await planTap(definition, name, engine);
      const output = own.outputs.find(({ sink }) => kind !== 'sink' || sink === name) as Output;
      shown.push({ name, kind, plan: own, output });
    }
  }
  return shown;
}

async function readChain(
  { chain: serviceOf, definition }: Bench,
  chain: string,
  sources: readonly PlannedSource[],
  trial: Trial,
): Promise<{ blocks: Blocks; inputs: Input[] }> {
  const service = await serviceOf(chain);
  const { head } = await service.state('fresh');
  const ranges = await Promise.all(
    sources.map(async (source) => {
      const { startAt } = definition.sources.find(({ name }) => name === source.name) as SourceDefinition;
      // Blocks that have yet to come would show nothing.
      const start = startAt.kind === 'latest' ? 0 : await resolveStart(source.name, startAt, service, systemClock);
      return {
        source,
        first: Math.max(start, source.fromBlock),
        last: Math.min(head.number, source.toBlock ?? Infinity),
      };
    }),
  );
  const [first, last] = [Math.min(...ranges.map((one) => one.first)), Math.max(...ranges.map((one) => one.last))];
  const from = trial.from ?? Math.max(first, last - trial.blocks + 1);
  const to = Math.min(last, from + trial.blocks - 1);
  if (from > to || to < first) {
    throw critical(`There is no block to show from ${count(from)} on.`, {
      hint: `On ${chain}, the sources start at block ${count(first)}, and the last that can be read is ${count(last)}.`,
    });
  }
  const asked = sources.filter(({ logFilter }) => !matchesNothing(logFilter));
  const reading = { chains: new Map([[chain, service]]), entryRows: TUNING.entryRows };
  const { inputs } = await readAgain(reading, chain, asked, { from, to }, null);
  const within = ranges.flatMap(({ source, ...own }) => {
    // A slice may hold more logs than were asked for, and the preview must not depend on that.
    const where = [`block_number BETWEEN ${own.first} AND ${own.last}`, ...filterConditions(source.logFilter)].join(
      ' AND ',
    );
    return inputs.filter((input) => input.source === source.name).map((input) => ({ ...input, where }));
  });
  return { blocks: { chain, from, to }, inputs: within };
}

async function rowsOf(
  { engine, lake }: Bench,
  { name, kind, plan, output }: Shown,
  { stages, read }: { stages: Stages; read: readonly { blocks: Blocks; inputs: Input[] }[] },
  limit: number,
): Promise<NodePreview> {
  let failure: string | undefined;
  const onFailing = ({ block, cause }: AsideRow): void => {
    failure ??= `A row of block ${count(block)} would be set aside. ${cause}`;
  };
  const selects: string[] = [];
  for (const { blocks, inputs } of read) {
    const { bound } = await stages.run(output, { ...blocks, plan, inputs, lane: 0, pass: 'first', onFailing });
    selects.push(`(${selectOutput(plan, bound, inputs, lake)})`);
  }
  if (failure) return { name, kind, total: 0, rows: [], error: failure };
  const all = selectShown(
    output,
    selects.join(' UNION ALL '),
    read.map(({ blocks }) => blocks),
  );
  const held = kind === 'sink' ? selectLast(all, output.key.map(quoteName), output) : all;
  try {
    const found = await engine.all<{ json: string; total: bigint }>(`
      SELECT ${rowAsJson(shownColumns(output))} AS json, count(*) OVER () AS total FROM (${held})
      ORDER BY ${[POSITION.time, ...CHAIN_ORDER].join(', ')} LIMIT ${limit}`);
    const rows = found.map(({ json }) => JSON.parse(json));
    return { name, kind, total: Number(found[0]?.total ?? 0), rows, error: null };
  } catch (error) {
    const fault = valueFaultIn(error);
    if (fault === null) throw error;
    return { name, kind, total: 0, rows: [], error: fault };
  }
}

/** Handlers are asked, and their answers last as long as the trial. Dynamic tables start empty. */
function trialStages({ engine, scratch, definition, plan, lake, files, secrets }: Bench): Stages {
  return new Stages({
    engine,
    scratch,
    plan,
    pipeline: definition.name,
    catalog: null,
    clock: systemClock,
    lake,
    files,
    answers: scratch,
    secret: (name) => secrets[name],
  });
}

/** Each node's rows for a few blocks. It touches no sink, and no pipeline's state. */
export async function preview(bench: Bench, trial: Trial): Promise<Preview> {
  const shown = await nodesToShow(bench, trial.nodes);
  const needed = shown.flatMap(({ plan, output }) => plan.sources.filter(({ name }) => output.sources.includes(name)));
  // Each is fetched as the pipeline would, unless no sink reads it.
  const sources = bench.definition.sources.flatMap(({ name }) => {
    const isIt = (source: PlannedSource): boolean => source.name === name;
    return needed.some(isIt) ? (bench.plan.sources.find(isIt) ?? (needed.find(isIt) as PlannedSource)) : [];
  });
  const read = await Promise.all(
    chainsOf({ sources }).map((chain) =>
      readChain(
        bench,
        chain,
        sources.filter((source) => source.chain === chain),
        trial,
      ),
    ),
  );
  const stages = trialStages(bench);
  const nodes: NodePreview[] = [];
  try {
    for (const node of shown) nodes.push(await rowsOf(bench, node, { stages, read }, trial.limit));
  } finally {
    stages.close();
  }
  return { blocks: read.map(({ blocks }) => blocks), nodes };
}
