import { matchesAll } from '../chain/log-filter.ts';
import { parseDocument, readDocument } from '../definition/load.ts';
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

export async function validate(source: string | { text: string }, printing: Printing): Promise<void> {
  const file = typeof source === 'string' ? source : '--definition';
  const document = typeof source === 'string' ? await readDocument(source) : parseDocument(source.text, file);
  const { definition, plan } = await loadPlan(document, () => openEngine({ folders: [] }));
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
