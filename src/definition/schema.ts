import * as z from 'zod';
import { critical } from '../base/errors.ts';
import { parseDatasetName } from './dataset-name.ts';
import { EVENT_KEYS } from './event-keys.ts';
import { accepted, choice, description, everyNode, flag, hosting, label, primaryKey, scalar, text } from './keys.ts';
import { shown } from './redact.ts';
import { SINK_SCHEMAS } from './sink-types/sinks.ts';
import { SIZE_NAMES } from './sizes.ts';
import { parseStartAt } from './start-at.ts';
import { TRANSFORM_SCHEMAS } from './transform-schemas.ts';
import { PIPELINE_NAME, parseBlockNumber, parsePipelineName } from './values.ts';

const request = (what: string) => z.unknown().optional().describe(`For "pipeline apply": ${what}.`);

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
  apiVersion: apiVersion.nullish().describe("3 for Mirror's dialect of SQL. Without it, the dialect is Turbo's."),
  description,
  sources: z.unknown().optional().describe('The datasets to read, each under a name of your choice.'),
  transforms: z.unknown().optional().describe('What is done with the rows, each step under a name of your choice.'),
  sinks: z.unknown().optional().describe('Where rows go, each under a name of your choice.'),
  resource_size: choice(SIZE_NAMES)
    .nullish()
    .describe("The pipeline's budget of threads and memory, by default s. It does not change the result."),
  status: choice(['ACTIVE', 'INACTIVE', 'PAUSED'])
    .nullish()
    .describe('The desired state on a server: ACTIVE, INACTIVE or PAUSED.'),
  job: flag.nullish().describe('Whether it runs once, to the end of its blocks. Every source must then have an end.'),
  abis: z
    .record(z.string(), z.string('must be text'), 'must be a map')
    .nullish()
    .describe('The ABIs that have been read, by URL or path. It is filled in for you.'),
  $schema: accepted('it tells an editor where this schema is'),
  version: label,
  use_dedicated_ip: hosting,
  dedicated_egress_ip: hosting,
  config_overrides: hosting,
  support_tier: hosting,
  restart: request('true restarts the pipeline although nothing has changed'),
  save_progress: request('false takes no snapshot before the update'),
  use_latest_snapshot: request('false starts over; true, with save_progress: false, goes back to the last snapshot'),
  from_snapshot_id: request('the snapshot to go back to'),
  update_only: request('true refuses to create the pipeline'),
  skip_transform_validation: accepted('SQL is always checked'),
});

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
  ...EVENT_KEYS,
  primary_key: primaryKey.describe('The column that identifies a row, or several with commas between. By default, id.'),
  in_order: flag.nullish().describe('Sends a handler one request at a time, in chain order.'),
  fetch_parallelism: hosting,
  ...everyNode,
});

/** The node types of each section. */
export const NODE_SCHEMAS = {
  sources: { dataset: datasetSource },
  transforms: TRANSFORM_SCHEMAS,
  sinks: SINK_SCHEMAS,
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
