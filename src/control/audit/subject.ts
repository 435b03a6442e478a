import { randomUUID } from 'node:crypto';
import type { Catalog } from '../../catalog/schema.ts';
import type { Definition, SinkDefinition } from '../../definition/definition.ts';
import { destinationOf } from '../../definition/sink-types/sinks.ts';
import type { Engine } from '../../engine/engine.ts';
import type { ChainService } from '../../lake/chain-service.ts';
import { type Checkpoint, parseCheckpoint } from '../../pipeline/checkpoint.ts';
import { shapeOf } from '../../pipeline/lane.ts';
import type { TableReader } from '../../sinks/audit/table-reader.ts';
import { openTableReader } from '../../sinks/create-sink.ts';
import type { SharedFiles } from '../../storage/shared/shared-files.ts';
import type { Output, Plan } from '../../transforms/plan.ts';
import type { Starting } from '../apply/starting.ts';
import { secretsAndVariablesOf } from '../secrets/secrets.ts';

/** A pipeline whose tables are to be read, and what that takes. */
export interface Subject {
  definition: Definition;
  plan: Plan;
  secrets: Record<string, string>;
  catalog: Catalog;
  engine: Engine;
  lake: string;
  files: SharedFiles;
  /** The folder of the pipeline's stored answers. */
  answers: string;
  /** A folder for temporary files that the engine can reach. */
  scratch: string;
  chain(name: string): Promise<ChainService>;
}

export interface KnownLane {
  id: number;
  /** Every name that the sink has had, oldest first. */
  names: string[];
  checkpoint: Checkpoint;
}

/** In a process that has the store and the chains itself. */
export const subjectOf = async ({ store, chains, variables, ...rest }: Starting): Promise<Subject> => ({
  ...rest,
  catalog: store.catalog,
  lake: store.home.lake,
  files: store.home.files,
  secrets: { ...(await secretsAndVariablesOf(store, rest.definition)), ...variables },
  answers: store.home.pipeline(rest.definition.name).answers,
  chain: (name) => chains.get(name),
});

const sinkOf = ({ sinks }: Definition, { sink }: Output): SinkDefinition =>
  sinks.find(({ name }) => name === sink) as SinkDefinition;

/** This home folder's record of an output's sink, also where the sink has been renamed since it last ran. */
export async function laneOf({ catalog, definition }: Subject, output: Output): Promise<KnownLane | undefined> {
  const rows = await catalog.selectFrom('lanes').selectAll().where('pipeline', '=', definition.name).execute();
  const lanes = rows.map(({ id, sink, former, checkpoint }) => ({
    id,
    sink,
    checkpoint: parseCheckpoint(checkpoint),
    names: [...(JSON.parse(former) as string[]), sink],
  }));
  const table = destinationOf(sinkOf(definition, output));
  const left = lanes.filter(({ sink }) => !definition.sinks.some(({ name }) => name === sink));
  return lanes.find(({ sink }) => sink === output.sink) ?? left.find(({ checkpoint }) => checkpoint.table === table);
}

/** Null for a sink that has no table. */
export async function readerOf(subject: Subject, output: Output): Promise<TableReader | null> {
  const { definition, secrets, engine, scratch } = subject;
  const name = (await laneOf(subject, output))?.names[0] ?? output.sink;
  return openTableReader(
    { ...sinkOf(definition, output), name },
    {
      pipeline: definition.name,
      writer: randomUUID(),
      engine,
      scratch,
      stdout: process.stdout,
      notes: {},
      ...shapeOf(output),
      secret: (secret) => secrets[secret] as string,
    },
  );
}
