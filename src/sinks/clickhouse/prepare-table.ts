import type { ClickHouseSinkDefinition } from '../../definition/sink-types/clickhouse.ts';
import type { Column } from '../../engine/columns.ts';
import { hasIndexOn } from '../audit/reading.ts';
import { tableReplaced } from '../common/position.ts';
import { findMismatches, type Mismatch, refuseMismatches } from '../common/table-fit.ts';
import { wireOf } from '../remote/fields.ts';
import { newMark } from '../remote/marks.ts';
import type { SinkContext } from '../sink.ts';
import { DELETED, ownVersionColumn } from './check.ts';
import { type Connection, identifier, literal } from './connection.ts';
import { Table } from './table.ts';
import { targetOf, typeFor } from './types.ts';

function* engineMismatches(
  table: Table,
  { appendOnly }: ClickHouseSinkDefinition,
  context: SinkContext,
): Generator<Mismatch> {
  const { key, columns } = context;
  if (!hasIndexOn(table.uniqueKeys, key)) {
    const [theirs] = table.uniqueKeys;
    yield {
      cause: `it replaces rows by another sorting key than (${key.join(', ')})`,
      remedy: theirs ? `Set primary_key to ${theirs.join(', ')}.` : 'Make a table that is ordered by those columns.',
    };
  }
  const isRankedByUs = columns.some(({ name }) => name === table.engineColumns[0]);
  if (appendOnly && !table.versioning && !isRankedByUs) {
    yield {
      cause: `a delete cannot be appended to it, as it is no ReplacingMergeTree(version, ${DELETED}) whose version holds a time`,
      remedy: 'Set append_only_mode: false.',
    };
  }
  if (!appendOnly && table.versioning)
    yield { cause: 'it marks its deleted rows', remedy: 'Leave out append_only_mode: false.' };
}

/** Creates the table or adds what it lacks, and refuses one that does not fit. */
export async function prepareTable(
  connection: Connection,
  definition: ClickHouseSinkDefinition,
  context: SinkContext,
): Promise<Table> {
  const { columns, key } = context;
  const overrides = new Map(Object.entries(definition.schemaOverride));
  const define = ({ name, type }: Column): string =>
    `${identifier(name)} ${overrides.get(name) ?? typeFor(type, !key.includes(name))}`;
  const find = (): Promise<Table | null> => Table.find(connection, context, definition.table);

  let table = await find();
  if (!table) {
    const version = identifier(ownVersionColumn(definition, columns));
    const [added, engine] = definition.appendOnly
      ? [`, ${version} DateTime64(6, 'UTC') DEFAULT now64(6), ${DELETED} UInt8 DEFAULT 0`, `(${version}, ${DELETED})`]
      : ['', ''];
    await connection.run(`CREATE TABLE IF NOT EXISTS ${identifier(definition.table)} (${columns.map(define).join(', ')}${added})
      ENGINE = ReplacingMergeTree${engine} ORDER BY (${key.map(identifier).join(', ')}) COMMENT ${literal(newMark())}`);
    table = await find();
  }
  if (!table) throw tableReplaced();
  refuseMismatches(table.name, [
    ...engineMismatches(table, definition, context),
    ...findMismatches({
      table: table.name,
      shape: { columns: table.columns, uniqueKeys: [[...key]] },
      columns,
      key,
      typeFor,
      fold: (name) => name,
      takes: ({ name, declared }, type) => wireOf({ name, type }, targetOf(declared, type), false) !== null,
    }),
  ]);
  const lacking = columns.filter(({ name }) => !table.held(name));
  if (lacking.length === 0) return table;
  const additions = lacking.map((column) => `ADD COLUMN IF NOT EXISTS ${define(column)}`);
  await connection.run(`ALTER TABLE ${table.name} ${additions.join(', ')}`);
  return (await find()) ?? Promise.reject(tableReplaced());
}
