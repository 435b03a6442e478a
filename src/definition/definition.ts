/** A pipeline, whatever dialect it was written in. Plain JSON, so that each version can be kept. */
export interface Definition {
  name: string;
  description: string | null;
  resourceSize: string | null;
  status: 'ACTIVE' | 'INACTIVE' | 'PAUSED' | null;
  sources: SourceDefinition[];
  transforms: TransformDefinition[];
  sinks: SinkDefinition[];
}

export type StartAt =
  { kind: 'earliest' } | { kind: 'latest' } | { kind: 'block'; number: number } | { kind: 'time'; epochMs: number };

export interface SourceDefinition {
  name: string;
  /** The chain's and the dataset's own names, never an alias. */
  chain: string;
  dataset: string;
  startAt: StartAt;
  startBlock: number | null;
  endBlock: number | null;
  filter: string | null;
}

export interface TransformDefinition {
  name: string;
  type: 'sql';
  sql: string;
  /** Null takes the key of its input. */
  primaryKey: string[] | null;
}

interface SinkBase {
  name: string;
  from: string;
  /** Null takes the key of its input. */
  primaryKey: string[] | null;
}

export interface PostgresSinkDefinition extends SinkBase {
  type: 'postgres';
  secretName: string;
  schema: string;
  table: string;
  /** Column to Postgres type, for columns that the sink creates. */
  schemaOverride: Record<string, string>;
}

export interface SqliteSinkDefinition extends SinkBase {
  type: 'sqlite';
  /** Absolute: a relative path in the file is taken from the current folder. */
  path: string;
  table: string;
}

export interface PrintSinkDefinition extends SinkBase {
  type: 'print';
}

export interface BlackholeSinkDefinition extends SinkBase {
  type: 'blackhole';
}

export type SinkDefinition =
  PostgresSinkDefinition | SqliteSinkDefinition | PrintSinkDefinition | BlackholeSinkDefinition;
