import { matchesAll } from '../chain/log-filter.ts';
import type { Definition } from '../definition/definition.ts';
import type { Output, Plan, PlannedSource } from '../transforms/plan.ts';

/** The same facts, for programs and for people. */
export interface Described {
  data: object;
  lines: string[];
}

function describeSource({ name, chain, table, logFilter, fromBlock, toBlock }: PlannedSource): string {
  const narrowed = [
    ...(logFilter.addresses ? [`${logFilter.addresses.length} address(es)`] : []),
    ...(logFilter.topics.length > 0 ? ['chosen topics'] : []),
  ];
  const what = matchesAll(logFilter) ? `all ${table}` : `logs of ${narrowed.join(' and ')}`;
  const bounds = `${fromBlock > 0 ? `, from block ${fromBlock}` : ''}${toBlock === null ? '' : `, up to block ${toBlock}`}`;
  return `  source ${name} fetches ${what} on ${chain}${bounds}`;
}

function describeOutput({ sink, columns, key, keyScope, winner }: Output): string {
  const by = winner?.by && `the row with the ${winner.by.wins} ${winner.by.column.name}`;
  const keeps = keyScope === 'row' ? 'keyed by' : `${by ?? (winner ? 'the first row' : 'the latest row')} for each`;
  return `  sink ${sink} gets ${columns.length} columns, ${keeps} ${key.join(', ')}`;
}

export function describePlan(definition: Definition, plan: Plan): Described {
  const lines = [...plan.sources.map(describeSource), ...plan.outputs.map(describeOutput)];
  const data = {
    name: definition.name,
    dialect: definition.dialect,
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
  return { data, lines };
}
