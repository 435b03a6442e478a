import { critical } from '../../base/errors.ts';
import { choice, deduplicate, flag, text } from '../keys.ts';
import { parseCount } from '../values.ts';
import { parseAddress } from './address.ts';
import { secretKey } from './common-keys.ts';
import { type SinkBase, sinkKind } from './kind.ts';

const COMPRESSIONS = ['none', 'gzip', 'snappy', 'lz4'] as const;

export interface KafkaSinkDefinition extends SinkBase {
  type: 'kafka';
  secretName: string;
  topic: string;
  /** Of a topic that the sink creates. Null leaves it to the cluster. */
  partitions: number | null;
  format: 'avro' | 'json';
  /** A delete is a tombstone. */
  upsertMode: boolean;
  messageMaxBytes: number | null;
  compression: (typeof COMPRESSIONS)[number];
  /** Null takes the secret's. */
  registryUrl: string | null;
}

function parseTopic(typed: string): string {
  if (/^(?!\.\.?$)[\w.-]{1,249}$/.test(typed)) return typed;
  throw critical('must be 1 to 249 letters, digits, dots, hyphens and underscores');
}

export const kafka = sinkKind({
  about: 'A topic in Kafka.',
  keys: {
    secret_name: secretKey,
    topic: text(parseTopic).describe('The name of the topic. It is created if missing.'),
    topic_partitions: text(parseCount)
      .nullish()
      .describe("How many partitions the topic gets, if it is created. By default, the cluster's number."),
    data_format: choice(['avro', 'json'])
      .nullish()
      .describe('How a row is encoded: avro (the default), which needs a schema registry, or json.'),
    upsert_mode: flag.nullish().describe('With true, a delete is a tombstone: a message without a value.'),
    message_max_bytes: text(parseCount)
      .nullish()
      .describe('A row whose message is larger, before compression, is set aside. By default, 64 MiB.'),
    compression: choice(COMPRESSIONS)
      .nullish()
      .describe('How messages are compressed: none, gzip, snappy or lz4 (the default).'),
    schema_registry_url: text(parseAddress).nullish().describe("The schema registry, in place of the secret's."),
    deduplicate,
  },
  define: (node, base): KafkaSinkDefinition => ({
    ...base,
    type: 'kafka',
    secretName: node.secret_name,
    topic: node.topic,
    partitions: node.topic_partitions ?? null,
    format: node.data_format ?? 'avro',
    upsertMode: node.upsert_mode ?? false,
    messageMaxBytes: node.message_max_bytes ?? null,
    compression: node.compression ?? 'lz4',
    registryUrl: node.schema_registry_url ?? null,
  }),
  destination: ({ secretName, topic }: KafkaSinkDefinition) => [secretName, topic],
});
