import type { ColumnType } from '../engine/columns.ts';
import type { SinkDefinition } from './sink-types/sinks.ts';

/** Whose meaning SQL has where Goldsky's two products differ. */
export type Dialect = 'mirror' | 'turbo';

/** A pipeline, whatever dialect it was written in. Plain JSON, so that each version can be kept. */
export interface Definition {
  name: string;
  description: string | null;
  resourceSize: string | null;
  status: 'ACTIVE' | 'INACTIVE' | 'PAUSED' | null;
  dialect: Dialect;
  /** It must come to an end, so each source needs a last block. */
  job: boolean;
  sources: SourceDefinition[];
  transforms: TransformDefinition[];
  sinks: SinkDefinition[];
  /** The ABIs that have been read for it, by the URL or path as written. */
  abis: Record<string, string>;
}

export type StartAt =
  { kind: 'earliest' } | { kind: 'latest' } | { kind: 'block'; number: number } | { kind: 'time'; epochMs: number };

/** One event, whose parameters become a source's columns. It has a `name`, an `abi` or both. */
export interface EventSelection {
  /** Its name or its signature. */
  name: string | null;
  /** An ABI, or the path of one. */
  abi: string | null;
  addresses: string[] | null;
}

export interface SourceDefinition {
  name: string;
  /** The chain's and the dataset's own names, never an alias. */
  chain: string;
  dataset: string;
  startAt: StartAt;
  /** The file gives no `start_at`. */
  startIsDefault?: true;
  /** A handler gets its rows one request at a time. */
  inOrder?: true;
  startBlock: number | null;
  endBlock: number | null;
  filter: string | null;
  event?: EventSelection;
  /** Null takes the key of its dataset. */
  primaryKey: string[] | null;
}

interface TransformBase {
  name: string;
  /** Null takes the key of its input. */
  primaryKey: string[] | null;
}

export interface SqlTransformDefinition extends TransformBase {
  type: 'sql';
  sql: string;
}

/** A column's type, as a handler or a script declares it. */
export interface DeclaredType {
  type: ColumnType;
  notNull: boolean;
}

/** As written, with each `${NAME}` still in it. `resolveHttp` fills them, and adds the secret's header. */
export interface HttpTarget {
  url: string;
  headers: Record<string, string>;
  secretName: string | null;
}

export interface HandlerTransformDefinition extends TransformBase, HttpTarget {
  type: 'handler';
  from: string;
  /** A new name adds a column, a known one retypes it, and null removes it. */
  schemaOverride: Record<string, DeclaredType | null>;
  /** Null sends whole rows, which the answer replaces. */
  payloadColumns: string[] | null;
  oneRowPerRequest: boolean;
  payloadVersion: 0 | 1;
  batchSize: number;
  timeoutMs: number;
}

export interface ScriptTransformDefinition extends TransformBase {
  type: 'script';
  from: string;
  language: 'typescript' | 'javascript';
  script: string;
  /** Null keeps the input's columns. */
  schema: Record<string, DeclaredType> | null;
}

export interface DynamicTableDefinition {
  name: string;
  type: 'dynamic_table';
  /** The query that fills it, if the pipeline does. */
  sql: string | null;
  /** Null for `InMemory`. */
  postgres: {
    secretName: string;
    schema: string;
    table: string;
    column: string;
    timeColumn: string;
    /** How long what was read of the table may be trusted. */
    refreshMs: number;
  } | null;
}

export interface ThrottleTransformDefinition extends TransformBase {
  type: 'throttle';
  from: string;
  maxBatchSize: number | null;
  minBatchIntervalMs: number;
}

export type TransformDefinition =
  | SqlTransformDefinition
  | HandlerTransformDefinition
  | ScriptTransformDefinition
  | DynamicTableDefinition
  | ThrottleTransformDefinition;

/** Which of the rows that share a key a sink holds. */
export interface Winner {
  /** Decides first; a NULL loses to any value. `key` is where the file says so. */
  by: {
    column: string;
    wins: 'highest' | 'lowest';
    key: 'conditional_upsert_column' | 'update_where' | 'version_column_name';
  } | null;
  /** In chain order. */
  tie: 'first' | 'last';
}

export type { PostgresSinkDefinition } from './sink-types/postgres.ts';
export type { SqliteSinkDefinition } from './sink-types/sqlite.ts';
export type { SinkDefinition };

export const SECTIONS = ['sources', 'transforms', 'sinks'] as const;

export const NODES_MAX = 1000;
