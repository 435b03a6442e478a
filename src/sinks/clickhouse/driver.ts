import type { ClickHouseSinkDefinition } from '../../definition/sink-types/clickhouse.ts';
import type { Driver } from '../driver.ts';
import { check } from './check.ts';

export const clickhouse: Driver<ClickHouseSinkDefinition> = {
  sink: async (definition, context) => new (await import('./clickhouse-sink.ts')).ClickHouseSink(definition, context),
  reader: async (definition, context) =>
    new (await import('./clickhouse-reader.ts')).ClickHouseReader(definition, context),
  check,
  secret: {
    types: ['clickHouse'],
    schemes: ['clickhouse'],
    form: 'https://user:password@host:8443/database',
    trial: async (name, value) => (await import('./trial.ts')).tryClickHouse(name, value),
  },
};
