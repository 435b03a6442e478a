import { type Dataset, selectDataset } from '../datasets/dataset.ts';
import { findDataset } from '../datasets/datasets.ts';
import type { SourceDefinition } from '../definition/definition.ts';
import { DefinitionError } from '../definition/problem.ts';
import { selectNothing } from '../lake/tables.ts';
import { rewriteCondition } from './expression.ts';
import { refuseMalformed } from './malformed.ts';
import { type PlannedSource, rawInput } from './plan.ts';
import { both, EVERYTHING, merged, Pushdown, type Reach } from './pushdown.ts';
import { inDefinition } from './refusal.ts';
import type { Field, Relation } from './relation.ts';
import { rowScope } from './row-scope.ts';
import { parseCondition, printExpression } from './syntax.ts';
import { conjunctsOf } from './tree.ts';
import { holds, isText } from './types.ts';
import type { Binder } from './value.ts';

interface Filter {
  sql: string;
  reach: Reach;
  /** Its conditions, less those that only bound the blocks. */
  selection: string[];
}

const NO_FILTER: Filter = { sql: 'true', reach: EVERYTHING, selection: [] };

async function planFilter(text: string, dataset: Dataset, fields: Field[], binder: Binder): Promise<Filter> {
  const { engine } = binder;
  const scope = rowScope([{ fields, qualifiers: [] }], binder);
  const { node } = await rewriteCondition(await parseCondition(engine, text), scope);
  const pushdown = new Pushdown(dataset, engine);
  await refuseMalformed(node, pushdown);
  const reaches: Reach[] = [];
  const selection: string[] = [];
  for (const conjunct of conjunctsOf(node)) {
    const bound = await pushdown.blockBound(conjunct);
    reaches.push(bound ?? (await pushdown.reachOf(conjunct)));
    if (!bound) selection.push(await printExpression(engine, conjunct));
  }
  return { sql: await printExpression(engine, node), reach: merged(reaches, both), selection };
}

async function fieldsOf(dataset: Dataset, binder: Binder): Promise<Field[]> {
  const columns = await binder.describe(selectDataset(dataset, `(${selectNothing(dataset.table)})`));
  return columns.slice(0, dataset.columns.length).map(({ name, type }, index) => ({
    name,
    type,
    hex: holds(type, isText) && !dataset.columns[index]?.hasCapitals ? 'all' : undefined,
  }));
}

export async function planSource(
  source: SourceDefinition,
  relationName: string,
  binder: Binder,
): Promise<{ planned: PlannedSource; relation: Relation }> {
  const { name, chain, filter: text } = source;
  const dataset = findDataset(source.dataset);
  if (!dataset) {
    throw new DefinitionError([
      { path: ['sources', name, 'dataset_name'], message: `There is no dataset ${source.dataset}.` },
    ]);
  }
  const fields = await fieldsOf(dataset, binder);
  const path = ['sources', name, 'filter'];
  const filter = text?.trim()
    ? await inDefinition(path, text, () => planFilter(text, dataset, fields, binder))
    : NO_FILTER;
  const declared = { logs: dataset.logFilter, from: source.startBlock ?? 0, to: source.endBlock ?? Infinity };
  const { logs, from, to } = both(declared, filter.reach);
  if (from > Math.min(to, Number.MAX_SAFE_INTEGER)) {
    const hint = 'Check the bounds on the block number, with start_block and end_block.';
    throw new DefinitionError([{ path, message: 'No block is within the bounds of this source.', hint }]);
  }
  const rows = selectDataset(dataset, rawInput(name));
  const origins = dataset.columns.map((column) => ({ prefix: '', column, suffix: '' }));
  return {
    planned: {
      name,
      chain,
      table: dataset.table,
      logFilter: logs,
      fromBlock: from,
      toBlock: to > Number.MAX_SAFE_INTEGER ? null : to,
      selection: JSON.stringify([dataset.name, ...filter.selection]),
    },
    relation: {
      name: relationName,
      sql: filter === NO_FILTER ? rows : `SELECT * FROM (${rows}) WHERE ${filter.sql}`,
      inputs: [],
      fields,
      branches: [{ source: name, chain, dataset, origins }],
      key: ['id'],
      size: 1,
      depth: 0,
    },
  };
}
