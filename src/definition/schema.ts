import * as z from 'zod';
import { critical, MirrorError } from '../base/errors.ts';
import { parseDatasetName } from './dataset-name.ts';
import { shown } from './redact.ts';
import { parseStartAt } from './start-at.ts';
import {
  oneOf,
  PIPELINE_NAME,
  parseBlockNumber,
  parseFilePath,
  parseName,
  parsePipelineName,
  parsePostgresName,
  parsePostgresType,
  parsePrimaryKey,
  parseQuery,
  parseSecretName,
} from './values.ts';

// A key's description serves twice: in editors, and as the hint of an error that has no better one.

/** Runs a parser as a zod transform, keeping the hint of its error. */
const checked =
  <In, Out>(parse: (value: In) => Out) =>
  (value: In, context: z.RefinementCtx): Out => {
    try {
      return parse(value);
    } catch (error) {
      if (!(error instanceof MirrorError)) throw error;
      context.addIssue({ code: 'custom', message: error.message, params: { hint: error.hint } });
      return z.NEVER;
    }
  };

/** YAML reads `table: 2024` as a number. */
const scalar = z.union([z.string(), z.number()], 'must be text');
const text = <Out>(parse: (typed: string) => Out, meta: z.GlobalMeta = {}) =>
  scalar.meta(meta).transform(checked((value) => parse(String(value))));
const choice = <Word extends string>(words: readonly Word[]) => text(oneOf(words), { examples: [...words] });
const flag = z.boolean('must be true or false');
const accepted = (why: string) => z.unknown().optional().describe(`Accepted and not used: ${why}.`);

const hosting = accepted("it concerns Goldsky's hosting");
const request = accepted('it says what "pipeline apply" does, and is not part of the pipeline');
const batching = accepted('batches are sized automatically');
const label = accepted('a label');

const description = scalar.transform(String).nullish().describe('A note for people.');

const primaryKey = z
  .union([z.string(), z.array(z.string())], 'must be column names')
  .transform(checked(parsePrimaryKey))
  .nullish()
  .describe('The column that identifies a row, or several with commas between. By default, the key of the input.');

const job = flag.transform(
  checked((isJob) => {
    if (!isJob) return isJob;
    throw critical('job is not supported', {
      hint: 'Remove it, and give each source an end_block: the run ends there.',
    });
  }),
);

const apiVersion = text(
  (typed) => {
    if (typed !== '3') throw critical(`version ${shown(typed)} is not supported`, { hint: 'Write apiVersion: 3.' });
    return typed;
  },
  { examples: [3] },
);

/** The sections are checked node by node, so that one bad node hides nothing in another. */
export const pipelineSchema = z.strictObject({
  name: text(parsePipelineName, { pattern: PIPELINE_NAME.source }).describe(
    'The name under which progress is kept: up to 49 lowercase letters, digits and hyphens.',
  ),
  apiVersion: apiVersion.nullish().describe('The version of the file format: 3.'),
  description,
  sources: z.unknown().optional().describe('The datasets to read, each under a name of your choice.'),
  transforms: z
    .unknown()
    .optional()
    .describe('SQL over sources and other transforms, each under a name of your choice.'),
  sinks: z.unknown().optional().describe('Where rows go, each under a name of your choice.'),
  resource_size: choice(['xs', 's', 'm', 'l', 'xl', 'xxl', 'mem.l', 'mem.xl', 'mem.xxl'])
    .nullish()
    .describe("The pipeline's budget of threads and memory. It does not change the result."),
  status: choice(['ACTIVE', 'INACTIVE', 'PAUSED']).nullish().describe('The desired state: ACTIVE, INACTIVE or PAUSED.'),
  job: job.nullish().describe('Only false. A run ends by itself when every source has an end.'),
  $schema: accepted('it tells an editor where this schema is'),
  version: label,
  use_dedicated_ip: hosting,
  dedicated_egress_ip: hosting,
  config_overrides: hosting,
  support_tier: hosting,
  from_snapshot_id: request,
  update_only: request,
  save_progress: request,
  use_latest_snapshot: request,
  restart: request,
  skip_transform_validation: request,
});

const everyNode = { description, display_name: label, telemetry: hosting, parallelism: hosting };

const datasetSource = z.strictObject({
  type: z.literal('dataset').nullish().describe('A dataset of an EVM chain.'),
  dataset_name: text(parseDatasetName, { examples: ['ethereum.raw_logs', 'base.erc20_transfers'] }).describe(
    'The chain and the dataset, such as ethereum.raw_logs.',
  ),
  version: scalar.nullish().describe('Any version is accepted, and all give the same columns.'),
  start_at: text(parseStartAt, { examples: ['earliest', 'latest', 19_000_000, '2024-01-31'] })
    .nullish()
    .describe('Where to begin: earliest (the default), latest, a block number, an ISO date or epoch milliseconds.'),
  start_block: text(parseBlockNumber).nullish().describe('The lowest block to read.'),
  end_block: text(parseBlockNumber).nullish().describe('The highest block to read.'),
  filter: z.string('must be text').nullish().describe("A SQL condition on the dataset's columns, without WHERE."),
  in_order: flag.nullish().describe('Rows always come in chain order, whatever this says.'),
  ...everyNode,
});

const sqlTransform = z.strictObject({
  type: z.literal('sql').nullish().describe('A SQL query.'),
  sql: z
    .string('must be text')
    .transform(checked(parseQuery))
    .describe('A SELECT that reads sources and other transforms by their names.'),
  primary_key: primaryKey,
  from: text(parseName).nullish().describe('A source or transform. The query alone decides what is read.'),
  ...everyNode,
});

const everySink = {
  from: text(parseName).describe('The name of the source or transform whose rows this sink receives.'),
  primary_key: primaryKey,
  batch_size: batching,
  batch_flush_interval: batching,
  ...everyNode,
};

const onConflict = text(
  (typed) => {
    if (typed.toLowerCase() === 'update') return typed;
    throw critical(`on_conflict ${shown(typed)} is not supported`, {
      hint: 'The last row of a key always wins. To keep every row, choose a primary_key that is unique, such as id.',
    });
  },
  { examples: ['update'] },
);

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
  on_conflict: onConflict.nullish().describe('Only update: the last row of a key wins.'),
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
  secret_name: noSecret,
  ...everySink,
});

const blackholeSink = z.strictObject({
  type: z.literal('blackhole').describe('Discards every row.'),
  secret_name: noSecret,
  ...everySink,
});

/** The node types of each section. */
export const NODE_SCHEMAS = {
  sources: { dataset: datasetSource },
  transforms: { sql: sqlTransform },
  sinks: { postgres: postgresSink, sqlite: sqliteSink, print: printSink, blackhole: blackholeSink },
};

export type Section = keyof typeof NODE_SCHEMAS;

type SchemasOf<S extends Section> = (typeof NODE_SCHEMAS)[S];

export type NodeOf<S extends Section> = z.output<SchemasOf<S>[keyof SchemasOf<S>]>;

export const schemasOf = (section: Section): Record<string, z.ZodObject> => NODE_SCHEMAS[section];

export const KNOWN_KEYS: ReadonlySet<string> = new Set(
  [pipelineSchema, ...Object.values(NODE_SCHEMAS).flatMap<z.ZodObject>(Object.values)].flatMap(({ shape }) =>
    Object.keys(shape),
  ),
);
