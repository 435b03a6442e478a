import type { PostgresSinkDefinition } from '../../definition/definition.ts';
import { checkPostgres } from '../common/check-columns.ts';
import type { Driver } from '../driver.ts';

export const postgres: Driver<PostgresSinkDefinition> = {
  sink: async (definition, context) => new (await import('./postgres-sink.ts')).PostgresSink(definition, context),
  reader: async (definition, context) => new (await import('./postgres-reader.ts')).PostgresReader(definition, context),
  check: checkPostgres,
  secret: {
    types: ['jdbc'],
    schemes: ['postgres', 'postgresql'],
    form: 'postgres://user:password@host:5432/database',
    trial: async (name, value) => (await import('./trial.ts')).tryPostgres(name, value),
  },
};
