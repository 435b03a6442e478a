import * as z from 'zod';
import { accepted, batching, checked, choice, everyNode, from, primaryKey, text } from './keys.ts';
import {
  parseCount,
  parseFilePath,
  parseName,
  parsePostgresName,
  parsePostgresType,
  parseSecretName,
} from './values.ts';
import { parseUpdateWhere } from './winner.ts';

const everySink = {
  from,
  primary_key: primaryKey,
  batch_size: batching,
  batch_flush_interval: batching,
  ...everyNode,
};

const postgresSink = z.strictObject({
  type: z.literal('postgres').describe('A table in PostgreSQL.'),
  secret_name: text(parseSecretName).describe(
    'The name of the secret that holds the connection: MY_DB stands for CHAINMIRROR_SECRET_MY_DB.',
  ),
  schema: text(parsePostgresName).describe('The schema of the table, such as public. It is created if missing.'),
  table: text(parsePostgresName).describe('The name of the table. It is created if missing.'),
  schema_override: z
    .record(z.string(), text(parsePostgresType), 'must be a map of columns to types')
    .nullish()
    .describe('The Postgres type of each column that should not get the usual one, such as "data: jsonb".'),
  on_conflict: choice(['update', 'nothing'])
    .nullish()
    .describe('Which row of a key the table holds: the last with update (the default), the first with nothing.'),
  conditional_upsert_column: text(parseName)
    .nullish()
    .describe('A column of numbers or times. Of the rows that share a key, the one with the highest value wins.'),
  update_where: z
    .record(z.string(), z.string('must be one of >, >=, <, <='), 'must be a map of a column to a comparison')
    .transform(checked(parseUpdateWhere))
    .nullish()
    .describe('How a new row must compare with the held one to replace it, such as block_number: ">=".'),
  deduplicate: batching,
  scan_autocommit: batching,
  rewrite_batched_inserts: batching,
  ...everySink,
});

const sqliteSink = z.strictObject({
  type: z.literal('sqlite').describe('A table in a SQLite file.'),
  path: text(parseFilePath).describe(
    'The database file, such as chain.db. A relative path starts at the current folder.',
  ),
  table: text(parseName).nullish().describe("The name of the table. By default, the sink's name."),
  ...everySink,
});

const noSecret = accepted('this sink connects to nothing');

const printSink = z.strictObject({
  type: z.literal('print').describe('Prints each change.'),
  sample_every: text(parseCount).nullish().describe('Prints only one change in this many.'),
  secret_name: noSecret,
  ...everySink,
});

const blackholeSink = z.strictObject({
  type: z.literal('blackhole').describe('Discards every row.'),
  secret_name: noSecret,
  ...everySink,
});

export const SINK_SCHEMAS = { postgres: postgresSink, sqlite: sqliteSink, print: printSink, blackhole: blackholeSink };
