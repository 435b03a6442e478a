import type { Section } from './schema.ts';

// What Goldsky has and Chainmirror does not, each with the nearest alternative.

const alike = (names: string, hint: string): [string, string][] => names.split(' ').map((name) => [name, hint]);

const TYPES: Record<Section, ReadonlyMap<string, string>> = {
  sources: new Map([
    ...alike('subgraph_entity subgraphentity subgraph', "Read the contracts' events from <chain>.raw_logs."),
    ...alike('kafka file clickhouse hybrid', 'Sources read a chain: use type: dataset.'),
  ]),
  transforms: new Map(),
  sinks: new Map([
    ['timescalehypertable', 'Create the hypertable yourself, and name it in a postgres sink.'],
    ...alike(
      'mysql mysql_sink clickhouse goldskyclickhouse elasticsearch opensearch dynamodb rockset',
      'The nearest is a postgres sink.',
    ),
    ...alike('file s3 s3_sink memory', 'The nearest is a sqlite sink, which writes a local file.'),
    ...alike(
      'kafka sqs sqs_sink pubsub s2_sink eventbridge_partner',
      'The nearest is a webhook sink, whose endpoint can pass the rows on.',
    ),
  ]),
};

const KEYS: ReadonlyMap<string, string> = new Map([
  ['block_ranges', 'Use start_block and end_block.'],
  ['num_records_before_stop', 'Give the source an end_block, or try the file with "pipeline preview".'],
]);

export const insteadOfType = (section: Section, type: string): string | undefined => TYPES[section].get(type);

export const insteadOfKey = (key: string): string | undefined => KEYS.get(key);
