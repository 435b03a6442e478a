import type { SqliteSinkDefinition } from '../../definition/definition.ts';
import { checkTable } from '../common/check-columns.ts';
import type { Driver } from '../driver.ts';

export const sqlite: Driver<SqliteSinkDefinition> = {
  sink: async (definition, context) => new (await import('./sqlite-sink.ts')).SqliteSink(definition, context),
  reader: async (definition, context) => new (await import('./sqlite-reader.ts')).SqliteReader(definition, context),
  check: checkTable,
};
