import type { SinkDefinition } from '../definition/definition.ts';
import { DefinitionError, type Problem } from '../definition/problem.ts';
import type { Column } from '../engine/columns.ts';
import type { TableReader } from './audit/table-reader.ts';
import type { Driver, SecretKind } from './driver.ts';
import * as DRIVERS from './drivers.ts';
import type { Sink, SinkContext } from './sink.ts';

/** The compiler sees to it that each type has a driver. */
const drivers: Record<SinkDefinition['type'], Driver<unknown>> = DRIVERS;

export const SECRET_KINDS: (SecretKind & { sink: string })[] = Object.entries(drivers).flatMap(([sink, { secret }]) =>
  secret ? { ...secret, sink } : [],
);

export const secretKindFor = (type: string): SecretKind | undefined => SECRET_KINDS.find(({ sink }) => sink === type);

/** What is sure to fail when these columns go to this sink, found without a network. */
export const checkColumns = (definition: SinkDefinition, columns: readonly Column[]): Problem[] =>
  [...(drivers[definition.type].check?.(definition, columns) ?? [])].map((problem) => ({
    ...problem,
    path: ['sinks', definition.name, ...problem.path],
  }));

/** Makes a sink without connecting it. */
export async function createSink(definition: SinkDefinition, context: SinkContext): Promise<Sink> {
  const problems = checkColumns(definition, context.columns);
  if (problems.length > 0) throw new DefinitionError(problems);
  return drivers[definition.type].sink(definition, context);
}

/** Null for a sink that cannot be read back. Like a sink, a reader connects only when it is used. */
export const openTableReader = async (definition: SinkDefinition, context: SinkContext): Promise<TableReader | null> =>
  drivers[definition.type].reader?.(definition, context) ?? null;
