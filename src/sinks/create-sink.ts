import type { SinkDefinition } from '../definition/definition.ts';
import { DefinitionError } from '../definition/problem.ts';
import { checkColumns } from './check-columns.ts';
import type { Sink, SinkContext } from './sink.ts';
import type { TableReader } from './table-reader.ts';

export { checkColumns };

/** Makes a sink without connecting it. Each sink's code, and its client library, loads only when it is used. */
export async function createSink(definition: SinkDefinition, context: SinkContext): Promise<Sink> {
  const problems = checkColumns(definition, context.columns);
  if (problems.length > 0) throw new DefinitionError(problems);
  switch (definition.type) {
    case 'postgres':
      return new (await import('./postgres/postgres-sink.ts')).PostgresSink(definition, context);
    case 'sqlite':
      return new (await import('./sqlite/sqlite-sink.ts')).SqliteSink(definition, context);
    case 'print':
      return new (await import('./print.ts')).PrintSink(context, definition.sampleEvery);
    case 'blackhole':
      return (await import('./blackhole.ts')).blackhole;
  }
}

/** Null for a sink that has no table. Like a sink, a reader connects only when it is used. */
export async function openTableReader(definition: SinkDefinition, context: SinkContext): Promise<TableReader | null> {
  switch (definition.type) {
    case 'postgres':
      return new (await import('./postgres/postgres-reader.ts')).PostgresReader(definition, context);
    case 'sqlite':
      return new (await import('./sqlite/sqlite-reader.ts')).SqliteReader(definition, context);
    case 'print':
    case 'blackhole':
      return null;
  }
}
