import { matchesAll } from '../chain/log-filter.ts';
import { isPartial, mergeFile } from '../control/merge.ts';
import { isFields } from '../definition/check-keys.ts';
import { type DefinitionDocument, parseDocument, readDocument } from '../definition/load.ts';
import { DefinitionError } from '../definition/problem.ts';
import { openEngine } from '../engine/engine.ts';
import type { Output, PlannedSource } from '../transforms/plan.ts';
import { loadPlan } from './load-plan.ts';
import { type Printing, show } from './output.ts';

function describeSource({ name, chain, table, logFilter, fromBlock, toBlock }: PlannedSource): string {
  const narrowed = [
    ...(logFilter.addresses ? [`${logFilter.addresses.length} address(es)`] : []),
    ...(logFilter.topics.length > 0 ? ['chosen topics'] : []),
  ];
  const what = matchesAll(logFilter) ? `all ${table}` : `logs of ${narrowed.join(' and ')}`;
  const bounds = `${fromBlock > 0 ? `, from block ${fromBlock}` : ''}${toBlock === null ? '' : `, up to block ${toBlock}`}`;
  return `  source ${name} fetches ${what} on ${chain}${bounds}`;
}

function describeOutput({ sink, columns, key, keyScope }: Output): string {
  const keeps = keyScope === 'row' ? 'keyed by' : 'the latest row for each';
  return `  sink ${sink} gets ${columns.length} columns, ${keeps} ${key.join(', ')}`;
}

const PARTIAL_KEYS = ['status', 'description', 'resource_size', 'restart'];

/** Stands in for the pipeline that a partial file is laid over. */
const ANY_GRAPH = {
  sources: { source: { type: 'dataset', dataset_name: 'ethereum.raw_logs' } },
  sinks: { sink: { type: 'blackhole', from: 'source' } },
};

function validatePartial(file: string, { data, explain }: DefinitionDocument, printing: Printing): Promise<void> {
  try {
    const { name } = mergeFile(data, ANY_GRAPH, process.cwd()).definition;
    return show(printing, { name, partial: true }, () => [
      `${file} is valid as a partial file: it has no sources or sinks, so it can only change a pipeline ${name} that exists.`,
    ]);
  } catch (error) {
    throw error instanceof DefinitionError ? explain(error.problems) : error;
  }
}

/** `sectionsOnly` is for Goldsky's --definition flags, whose text need have no name. */
export async function validate(
  source: string | { text: string },
  printing: Printing,
  sectionsOnly: boolean,
): Promise<void> {
  const file = typeof source === 'string' ? source : '--definition';
  const document = typeof source === 'string' ? await readDocument(source) : parseDocument(source.text, file);
  const given = isFields(document.data) ? document.data : undefined;
  const changesSomething = Object.keys(given ?? {}).some((key) => PARTIAL_KEYS.includes(key));
  if (changesSomething && isPartial(given)) return validatePartial(file, document, printing);
  const whole = sectionsOnly && given ? { ...document, data: { name: 'unnamed', ...given } } : document;
  const { definition, plan } = await loadPlan(whole, () => openEngine({ folders: [] }));
  const lines = [`${file} is valid.`, ...plan.sources.map(describeSource), ...plan.outputs.map(describeOutput)];
  const data = {
    name: definition.name,
    sources: plan.sources.map(({ name, chain, table, logFilter, fromBlock, toBlock }) => ({
      name,
      chain,
      table,
      log_filter: logFilter,
      from_block: fromBlock,
      to_block: toBlock,
    })),
    sinks: plan.outputs.map(({ sink, columns, key }) => ({ name: sink, primary_key: key, columns })),
  };
  await show(printing, data, () => lines);
}
