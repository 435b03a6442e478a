import type { DuckDBType } from '@duckdb/node-api';
import { type Dataset, type DatasetColumn, selectDataset } from '../../datasets/dataset.ts';
import { findDataset } from '../../datasets/datasets.ts';
import type { SourceDefinition } from '../../definition/definition.ts';
import { DefinitionError } from '../../definition/problem.ts';
import { selectNothing } from '../../lake/tables.ts';
import { holds, isStruct, isText } from '../expressions/types.ts';
import type { Binder } from '../expressions/value.ts';
import { rawInput } from '../plan.ts';
import { refuseMalformed } from '../pushdown/malformed.ts';
import type { Met, Spring } from '../pushdown/narrowing.ts';
import { Pushdown } from '../pushdown/pushdown.ts';
import { hasNoBlock, reachOfAll } from '../pushdown/reach.ts';
import { inDefinition } from '../refusal.ts';
import { parseCondition, printExpression } from '../syntax/syntax.ts';
import { conjunctsOf, type Expression } from '../syntax/tree.ts';
import { readConditions, wholeCondition } from './passage.ts';
import type { Field, Relation } from './relation.ts';
import { rowScope } from './row-scope.ts';

interface Filter {
  sql: string;
  met: Met[];
  /** Its conditions, less those that only bound the blocks. */
  selection: string[];
}

const NO_FILTER: Filter = { sql: 'true', met: [], selection: [] };

async function planFilter(
  owner: string,
  text: string,
  dataset: Dataset,
  fields: Field[],
  binder: Binder,
): Promise<Filter> {
  const { engine } = binder;
  const scope = rowScope([{ fields, qualifiers: [] }], binder);
  const conditions = await readConditions(await parseCondition(engine, text), scope);
  const pushdown = new Pushdown(dataset, engine);
  const met: Met[] = [];
  const selection: string[] = [];
  for (const { written, node } of conditions) {
    await refuseMalformed(node, pushdown);
    met.push({ owner, written: written as Expression, reach: await pushdown.reachOf(node) });
    for (const conjunct of conjunctsOf(node))
      if (!(await pushdown.blockBound(conjunct))) selection.push(await printExpression(engine, conjunct));
  }
  return { sql: await printExpression(engine, wholeCondition(conditions) as Expression), met, selection };
}

/** A tuple that holds a string may hold addresses too. */
function hexIn({ hasCapitals }: DatasetColumn, type: DuckDBType): Field['hex'] {
  if (!hasCapitals) return holds(type, isText) ? 'all' : undefined;
  return holds(type, isStruct) ? 'some' : undefined;
}

async function fieldsOf(dataset: Dataset, binder: Binder): Promise<Field[]> {
  const columns = await binder.describe(selectDataset(dataset, `(${selectNothing(dataset.table)})`));
  return columns.slice(0, dataset.columns.length).map(({ name, type }, index) => ({
    name,
    type,
    hex: hexIn(dataset.columns[index] as DatasetColumn, type),
  }));
}

async function datasetOf({ name, dataset, event }: SourceDefinition, binder: Binder): Promise<Dataset> {
  if (event) return (await import('../abi/event-source.ts')).planEventSource(name, event, binder);
  const found = findDataset(dataset);
  if (found) return found;
  throw new DefinitionError([{ path: ['sources', name, 'dataset_name'], message: `There is no dataset ${dataset}.` }]);
}

export async function planSource(
  source: SourceDefinition,
  relationName: string,
  binder: Binder,
): Promise<{ spring: Spring; relation: Relation }> {
  const { name, chain, filter: text } = source;
  const dataset = await datasetOf(source, binder);
  const fields = await fieldsOf(dataset, binder);
  const path = ['sources', name, 'filter'];
  const filter = text?.trim()
    ? await inDefinition(path, text, () => planFilter(name, text, dataset, fields, binder))
    : NO_FILTER;
  const declared = { logs: dataset.logFilter, from: source.startBlock ?? 0, to: source.endBlock ?? Infinity };
  const reach = reachOfAll([declared, ...filter.met.map((one) => one.reach)]);
  if (hasNoBlock(reach)) {
    const hint = 'Check the bounds on the block number, with start_block and end_block.';
    throw new DefinitionError([{ path, message: 'No block is within the bounds of this source.', hint }]);
  }
  const rows = selectDataset(dataset, rawInput(name));
  const origins = dataset.columns.map((column) => ({ prefix: '', column, suffix: '' }));
  return {
    spring: {
      planned: {
        name,
        chain,
        table: dataset.table,
        ...(dataset.misfit && { misfit: dataset.misfit }),
        selection: JSON.stringify([source.event ? dataset.where : dataset.name, ...filter.selection]),
      },
      dataset,
      reach,
      met: filter.met,
    },
    relation: {
      name: relationName,
      sql: filter === NO_FILTER ? rows : `SELECT * FROM (${rows}) WHERE ${filter.sql}`,
      inputs: [],
      fields,
      branches: [{ source: name, chain, dataset, origins }],
      key: source.primaryKey ?? ['id'],
      size: 1,
      depth: 0,
    },
  };
}
