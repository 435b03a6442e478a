import { critical } from '../../base/errors.ts';
import { batching, flag, text } from '../keys.ts';
import { parseCount } from '../values.ts';
import { parseAddress } from './address.ts';
import { secretKey } from './common-keys.ts';
import { type SinkBase, sinkKind } from './kind.ts';

const MOST_IN_FLIGHT = 1000;

interface AwsSinkDefinition extends SinkBase {
  secretName: string;
  /** Each in place of the secret's. */
  region: string | null;
  endpoint: string | null;
  /** A row that can never be taken stops the pipeline, and is not set aside. */
  failOnError: boolean;
}

export interface SqsSinkDefinition extends AwsSinkDefinition {
  type: 'sqs';
  queueUrl: string;
}

export interface DynamodbSinkDefinition extends AwsSinkDefinition {
  type: 'dynamodb';
  table: string;
  requestsInFlight: number;
}

function parseRegion(typed: string): string {
  if (/^[a-z\d-]{1,63}$/i.test(typed.trim())) return typed.trim().toLowerCase();
  throw critical('must be a region, such as us-east-1');
}

function parseQueueUrl(typed: string): string {
  const url = parseAddress(typed);
  if (new URL(url).pathname !== '/') return url;
  throw critical('names no queue', { hint: 'Write it as https://sqs.REGION.amazonaws.com/ACCOUNT/QUEUE.' });
}

function parseTable(typed: string): string {
  if (/^[\w.-]{3,255}$/.test(typed)) return typed;
  throw critical('must be 3 to 255 letters, digits, dots, hyphens and underscores');
}

const endpoint = text(parseAddress)
  .nullish()
  .describe("The address of a server other than AWS's own, in place of the secret's.");

const awsKeys = {
  secret_name: secretKey,
  region: text(parseRegion).nullish().describe("The region, in place of the secret's."),
  fail_on_error: flag
    .nullish()
    .describe('With true, a row that can never be taken stops the pipeline, and is not set aside.'),
};

export const sqs = sinkKind({
  about: 'A queue in Amazon SQS.',
  keys: {
    ...awsKeys,
    queue_url: text(parseQueueUrl)
      .nullish()
      .describe('The URL of a standard or FIFO queue, which must exist. It or url is required.'),
    url: text(parseQueueUrl).nullish().describe('Another name for queue_url.'),
    endpoint_url: endpoint,
  },
  define(node, base, { refuse }): SqsSinkDefinition {
    const queueUrl = node.queue_url ?? node.url ?? '';
    if (!queueUrl) refuse('queue_url', 'is missing', 'Give the URL of the queue.');
    if (node.url && node.url !== queueUrl) refuse('url', 'it and queue_url name two queues', 'Keep one of them.');
    return {
      ...base,
      type: 'sqs',
      secretName: node.secret_name,
      queueUrl,
      region: node.region ?? null,
      endpoint: node.endpoint_url ?? null,
      failOnError: node.fail_on_error ?? false,
    };
  },
  destination: ({ queueUrl }: SqsSinkDefinition) => [queueUrl],
});

export const dynamodb = sinkKind({
  about: 'A table in Amazon DynamoDB.',
  keys: {
    ...awsKeys,
    table: text(parseTable).describe('The name of the table. It is created if missing.'),
    endpoint,
    requests_max_inflight: text(parseCount)
      .nullish()
      .describe('How many requests of 25 items run at once: by default 50, and at most 1,000.'),
    requests_max_buffered: batching,
  },
  define: (node, base): DynamodbSinkDefinition => ({
    ...base,
    type: 'dynamodb',
    secretName: node.secret_name,
    table: node.table,
    region: node.region ?? null,
    endpoint: node.endpoint ?? null,
    failOnError: node.fail_on_error ?? false,
    requestsInFlight: Math.min(node.requests_max_inflight ?? 50, MOST_IN_FLIGHT),
  }),
  destination: ({ secretName, region, endpoint, table }: DynamodbSinkDefinition) => [
    secretName,
    region,
    endpoint,
    table,
  ],
});
