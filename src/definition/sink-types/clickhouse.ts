import * as z from 'zod';
import type { Winner } from '../definition.ts';
import { accepted, choice, deduplicate, flag, primaryKey, text } from '../keys.ts';
import { parseName } from '../values.ts';
import { secretKey } from './common-keys.ts';
import { type SinkBase, sinkKind } from './kind.ts';

export interface ClickHouseSinkDefinition extends SinkBase {
  type: 'clickhouse';
  secretName: string;
  /** Null for the secret's. */
  database: string | null;
  table: string;
  appendOnly: boolean;
  versionColumn: string | null;
  /** Applies if `versionColumn` is one of the pipeline's. */
  winner: Winner | null;
  /** Column to ClickHouse type, for columns that the sink creates. */
  schemaOverride: Record<string, string>;
  compression: 'none' | 'gzip' | null;
}

const overrides = z
  .record(
    z.string(),
    text((type) => type.trim()),
    'must be a map of columns to types',
  )
  .nullish();

export const clickhouse = sinkKind({
  about: 'A table in ClickHouse.',
  keys: {
    secret_name: secretKey,
    database: text(parseName).nullish().describe("The table's database, by default the secret's. It must exist."),
    table: text(parseName).describe('The name of the table. It is created if missing.'),
    append_only_mode: flag
      .nullish()
      .describe('By default a delete is a row with is_deleted. With false it is a DELETE.'),
    version_column_name: text(parseName)
      .nullish()
      .describe("Another name for insert_time, or a column of yours, whose highest value picks a key's row."),
    primary_key_override: primaryKey.describe('Takes the place of primary_key.'),
    schema_override: overrides.describe(
      'The type, with or without a codec, of each new column that should not get the usual one, such as "delta: Int256".',
    ),
    schema_overrides: overrides.describe('The same as schema_override.'),
    compression: choice(['none', 'gzip'])
      .nullish()
      .describe('How rows are compressed on their way: none or gzip. By default, with Snappy.'),
    compression_level: accepted('the level is fixed'),
    deduplicate,
  },
  // Each insert makes a part, and the server refuses more while it has too many.
  defaults: { batching: { rows: 100_000, waitMs: 1000 } },
  define(node, base): ClickHouseSinkDefinition {
    const column = node.version_column_name ?? null;
    return {
      ...base,
      type: 'clickhouse',
      primaryKey: node.primary_key_override ?? base.primaryKey,
      secretName: node.secret_name,
      database: node.database ?? null,
      table: node.table,
      appendOnly: node.append_only_mode ?? true,
      versionColumn: column,
      winner: column === null ? null : { by: { column, wins: 'highest', key: 'version_column_name' }, tie: 'last' },
      schemaOverride: { ...node.schema_overrides, ...node.schema_override },
      compression: node.compression ?? null,
    };
  },
  destination: ({ secretName, database, table }: ClickHouseSinkDefinition) => [secretName, database, table],
});
