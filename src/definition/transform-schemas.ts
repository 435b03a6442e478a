import * as z from 'zod';
import { parseDeclaredType } from './declared-type.ts';
import { HTTP_KEYS } from './http-keys.ts';
import { accepted, batching, checked, choice, everyNode, flag, from, primaryKey, text } from './keys.ts';
import {
  parseColumns,
  parseCount,
  parseMilliseconds,
  parseName,
  parsePostgresName,
  parseQuery,
  parseSecretName,
} from './values.ts';

const code = z.string('must be text').transform(checked(parseQuery));
const TYPES = 'must be a map of columns to types';

const sqlTransform = z.strictObject({
  type: z.literal('sql').nullish().describe('A SQL query.'),
  sql: code.describe('A SELECT that reads sources and other transforms by their names.'),
  primary_key: primaryKey,
  from: text(parseName).nullish().describe('A source or transform. The query alone decides what is read.'),
  batch_size: batching,
  batch_flush_interval: batching,
  ...everyNode,
});

const handlerTransform = z.strictObject({
  type: z.literal('handler').describe('Sends rows to an HTTP endpoint, and passes on its answer.'),
  from,
  ...HTTP_KEYS,
  primary_key: primaryKey,
  schema_override: z
    .record(z.string(), text(parseDeclaredType).nullable(), TYPES)
    .nullish()
    .describe('How the answer differs from the input: a type adds or retypes a column, and null removes it.'),
  payload_columns: z
    .union([z.string(), z.array(z.string())], 'must be column names')
    .transform(checked(parseColumns))
    .nullish()
    .describe('The only columns to send. The answer is then merged into the row.'),
  batch_size: text(parseCount).nullish().describe('The most rows in one request. By default, 100.'),
  batch_flush_interval: accepted('no row waits for a batch to fill'),
  ...everyNode,
});

const scriptTransform = z.strictObject({
  type: z.literal('script').describe('A function that is called for each row.'),
  from,
  language: choice(['typescript', 'javascript', 'ts', 'js']).describe('typescript or javascript.'),
  script: code.describe('Code that defines invoke(data), which returns a row, an array of rows, or null.'),
  primary_key: primaryKey,
  schema: z
    .record(z.string(), text(parseDeclaredType), TYPES)
    .nullish()
    .describe("The columns of the result, each with its type. By default, the input's."),
  batch_size: batching,
  batch_flush_interval: batching,
  ...everyNode,
});

const dynamicTable = z.strictObject({
  type: z.literal('dynamic_table').describe('A set of texts, for dynamic_table_check.'),
  backend_type: choice(['Postgres', 'InMemory']).describe('Postgres, for a table that others may edit, or InMemory.'),
  backend_entity_name: text(parsePostgresName).describe('The name of the table.'),
  secret_name: text(parseSecretName).nullish().describe('The secret that holds the connection. Postgres needs it.'),
  sql: code.nullish().describe('A SELECT of one column, whose values the pipeline adds to the set. InMemory needs it.'),
  from: text(parseName).nullish().describe('A source or transform. The query alone decides what is read.'),
  schema: text(parsePostgresName).nullish().describe('The schema of the table. By default, streamling.'),
  column: text(parsePostgresName).nullish().describe('The column of the values. By default, value.'),
  time_column: text(parsePostgresName).nullish().describe('The column of the time of each. By default, updated_at.'),
  cache: flag.nullish().describe('With true, the table may be read less often than for every batch.'),
  cache_refresh_debounce_ms: text(parseMilliseconds)
    .nullish()
    .describe('With cache, how many milliseconds may pass between reads. By default, 1000.'),
  primary_key: accepted('a set has no key'),
  ...everyNode,
});

const throttle = z.strictObject({
  type: z.literal('throttle').describe('Passes rows on unchanged, at a limited rate.'),
  from,
  max_batch_size: text(parseCount).nullish().describe('The most rows in one batch. By default, no limit.'),
  min_batch_interval: text(parseMilliseconds)
    .nullish()
    .describe('The least time between batches, such as 10s. By default, none.'),
  primary_key: primaryKey,
  ...everyNode,
});

export const TRANSFORM_SCHEMAS = {
  sql: sqlTransform,
  handler: handlerTransform,
  script: scriptTransform,
  dynamic_table: dynamicTable,
  throttle,
};
