import type { Problem } from '../../definition/problem.ts';
import type { ClickHouseSinkDefinition } from '../../definition/sink-types/clickhouse.ts';
import type { Column } from '../../engine/columns.ts';
import { checkOverrides, checkTable, RENAME } from '../common/check-columns.ts';

export const DELETED = 'is_deleted';

/** The version is never a column of the pipeline, whose values can fall in a reorg. */
export const ownVersionColumn = ({ versionColumn }: ClickHouseSinkDefinition, columns: readonly Column[]): string =>
  versionColumn && !columns.some(({ name }) => name === versionColumn) ? versionColumn : 'insert_time';

/** A type and its codec: no comment, semicolon or second column can pass. */
function isTypeName(type: string): boolean {
  let rest = type.replace(/'[^'\\]*'/g, '');
  if (!/^\w[\w ,()=-]*$/.test(rest) || rest.includes('--')) return false;
  while (/\([^()]*\)/.test(rest)) rest = rest.replace(/\([^()]*\)/g, '');
  return !/[(),]/.test(rest);
}

export function* check(definition: ClickHouseSinkDefinition, columns: readonly Column[]): Generator<Problem> {
  const names = columns.map(({ name }) => name);
  yield* checkTable(definition, columns);
  yield* checkOverrides(definition.schemaOverride, names, {
    isTypeName,
    server: 'ClickHouse',
    examples: 'Int256, FixedString(66) or UInt64 CODEC(Delta, ZSTD)',
  });
  for (const name of definition.appendOnly ? [ownVersionColumn(definition, columns), DELETED] : []) {
    if (names.includes(name))
      yield { path: ['from'], message: `The sink writes a column ${name} itself.`, hint: RENAME };
  }
}
