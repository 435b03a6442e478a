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
    ['goldskyclickhouse', 'Use a clickhouse sink, with a server of your own.'],
    ['rockset', 'The nearest is a clickhouse sink.'],
    ['s3', 'Write s3_sink, or file with an s3:// path.'],
    ['memory', 'The nearest is a sqlite sink, which writes a local file.'],
    ...alike('pubsub s2_sink eventbridge_partner', 'The nearest are the kafka, sqs and webhook sinks.'),
  ]),
};

const KEYS: ReadonlyMap<string, string> = new Map([
  ['block_ranges', 'Use start_block and end_block.'],
  ['num_records_before_stop', 'Give the source an end_block, or try the file with "pipeline preview".'],
]);

export const insteadOfType = (section: Section, type: string): string | undefined => TYPES[section].get(type);

export const insteadOfKey = (key: string): string | undefined => KEYS.get(key);
