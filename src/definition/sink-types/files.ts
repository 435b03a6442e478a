import { resolve } from 'node:path';
import * as z from 'zod';
import { critical } from '../../base/errors.ts';
import type { Winner } from '../definition.ts';
import { accepted, checked, choice, text } from '../keys.ts';
import type { Making } from '../nodes.ts';
import { parseColumns, parseFilePath, parseName } from '../values.ts';
import { secretKey } from './common-keys.ts';
import { type SinkBase, sinkKind } from './kind.ts';

export interface FileSinkDefinition extends SinkBase {
  type: 'file' | 's3_sink';
  /** Null for a local folder. */
  bucket: string | null;
  /** An absolute path, or in a bucket a prefix that is empty or ends in `/`. */
  folder: string;
  format: 'parquet' | 'csv';
  partitionColumns: string[];
  fileBytes: number;
  winner: Winner | null;
  secretName?: string | undefined;
  endpoint?: string | undefined;
  region?: string | undefined;
  /** In place of a secret, spelt as in the file, by which they are masked and their variables filled. */
  access_key_id?: string | undefined;
  secret_access_key?: string | undefined;
  session_token?: string | undefined;
}

const USUAL_BYTES = 128 * 2 ** 20;
/** S3 copies at most 5 GB in one call, and a file may run over its size. */
const FILE_BYTES_MAX = 2 ** 30;
const PREFIX_BYTES_MAX = 200;

const defaults = { confirmations: 'final', batching: { bytes: USUAL_BYTES, waitMs: 30 * 60_000 } } as const;

function parseBucket(typed: string): string {
  if (/^[a-z\d][\w.-]{1,254}$/i.test(typed)) return typed;
  throw critical('must have the name of a bucket, such as my-bucket');
}

function parsePrefix(typed: string): string {
  const parts = typed.split('/').filter((part) => part !== '');
  if (parts.some((part) => /^\.\.?$|\p{Cc}/u.test(part)))
    throw critical('must not hold ".", ".." or a control character');
  if (Buffer.byteLength(typed) > PREFIX_BYTES_MAX) throw critical(`is longer than ${PREFIX_BYTES_MAX} bytes`);
  return parts.map((part) => `${part}/`).join('');
}

function parsePath(typed: string): Pick<FileSinkDefinition, 'bucket' | 'folder'> {
  const [, bucket, prefix = ''] = /^s3[an]?:\/\/([^/]*)(.*)$/is.exec(typed.trim()) ?? [];
  if (bucket !== undefined) return { bucket: parseBucket(bucket), folder: parsePrefix(prefix) };
  if (/^file:|:\/\//i.test(typed)) throw critical('must be the path of a folder, or s3://BUCKET/PREFIX');
  return { bucket: null, folder: parseFilePath(typed) };
}

function parseEndpoint(typed: string): string {
  if (/^https?:\/\/[^@?#]+$/i.test(typed) && URL.canParse(typed)) return typed;
  throw critical('must be an address such as https://HOST:PORT, without a password');
}

const format = choice(['parquet', 'csv']).describe('The format of the files: parquet or csv.');

const sharedKeys = {
  secret_name: secretKey.nullish().describe('The name of the secret that holds the keys to the bucket.'),
  endpoint: text(parseEndpoint)
    .nullish()
    .describe("The address of a server other than AWS's own, in place of the secret's."),
  region: text(parseName).nullish().describe("The bucket's region, in place of the secret's."),
  partition_columns: z
    .union([z.string(), z.array(z.string())], 'must be column names')
    .transform(checked((typed) => (typed.length === 0 ? [] : parseColumns(typed))))
    .nullish()
    .describe('Columns, with commas between, whose values name the folders that rows go to, as in day=2024-01-31.'),
};

const shared = (node: z.output<z.ZodObject<typeof sharedKeys>>, base: SinkBase) => ({
  ...base,
  ...(node.secret_name && { secretName: node.secret_name }),
  ...(node.endpoint && { endpoint: node.endpoint }),
  ...(node.region && { region: node.region }),
  partitionColumns: node.partition_columns ?? [],
  fileBytes: Math.min(base.batching?.bytes ?? USUAL_BYTES, FILE_BYTES_MAX),
});

const destination = ({ endpoint, bucket, folder }: FileSinkDefinition): unknown[] => [endpoint, bucket, folder];

const forEver = accepted('a key has one row, however late it comes again');
const fewFiles = accepted('each batch makes as few files as it can, and files are never joined');

const fileKeys = {
  ...sharedKeys,
  path: text(parsePath).describe('s3://BUCKET/PREFIX, or a folder. A relative path starts at the current folder.'),
  format,
  dedup_column: text(parseName).nullish().describe('Makes this column the key, and keeps the first row of each.'),
  lww_column: text(parseName).nullish().describe('Must be primary_key, or else id. The last row of each key is kept.'),
  dedup_ttl_minutes: forEver,
  lww_ttl_minutes: forEver,
  auto_compaction: fewFiles,
  shuffle_by_partition: fewFiles,
  rolling_policy_check_interval: accepted('files are written as soon as they are due'),
};

function keyOf(
  { dedup_column: first, lww_column: last }: z.output<z.ZodObject<typeof fileKeys>>,
  { primaryKey }: SinkBase,
  { refuse }: Making,
): Pick<FileSinkDefinition, 'primaryKey' | 'winner'> {
  const column = first ?? last;
  if (!column) return { primaryKey, winner: null };
  if (first && last) refuse('lww_column', 'it and dedup_column both say which row of a key wins', 'Keep one of them.');
  // Were lww_column meant to rank rows, taking it for the key would lose some.
  else if (`${primaryKey ?? first ?? 'id'}` !== column) {
    const hint = `To keep one row for each ${column}, set primary_key to it.`;
    refuse(first ? 'dedup_column' : 'lww_column', "is not the sink's key", hint);
  }
  return { primaryKey: [column], winner: first ? { by: null, tie: 'first' } : null };
}

export const file = sinkKind({
  about: 'Parquet or CSV files, in a folder or in S3.',
  keys: fileKeys,
  defaults,
  define(node, base, making): FileSinkDefinition {
    const { bucket, folder } = node.path;
    if (bucket && !node.secret_name) making.refuse('path', 'a bucket needs a secret', 'Add secret_name.');
    const stray = (['secret_name', 'endpoint', 'region'] as const).find((key) => !bucket && node[key]);
    if (stray) making.refuse(stray, 'is for a bucket, and the path is a local folder', 'Start the path with s3://.');
    return {
      ...shared(node, base),
      ...keyOf(node, base, making),
      type: 'file',
      format: node.format,
      bucket,
      folder: bucket ? folder : resolve(making.cwd, folder),
    };
  },
  destination,
});

const inline = (what: string) =>
  z.string('must be text').nullish().describe(`${what}, in place of a secret. Best given as a variable.`);

export const s3Sink = sinkKind({
  about: 'Parquet files in S3.',
  keys: {
    ...sharedKeys,
    bucket: text(parseBucket).describe('The name of the bucket, which must exist.'),
    prefix: text(parsePrefix).nullish().describe('The folder in the bucket, such as base/logs.'),
    format: format.nullish().describe('The format of the files: parquet (the default) or csv.'),
    access_key_id: inline('The access key'),
    secret_access_key: inline('Its secret key'),
    session_token: inline('The token of temporary keys'),
  },
  defaults,
  define(node, base, { refuse }): FileSinkDefinition {
    const { access_key_id, secret_access_key, session_token } = node;
    if (node.secret_name && (access_key_id || secret_access_key || session_token))
      refuse('secret_name', 'is given beside keys in the file', 'Keep one of the two.');
    if (!node.secret_name && !(access_key_id && secret_access_key))
      refuse('bucket', 'needs credentials', 'Add secret_name, or access_key_id and secret_access_key.');
    return {
      ...shared(node, base),
      type: 's3_sink',
      format: node.format ?? 'parquet',
      winner: null,
      bucket: node.bucket,
      folder: node.prefix ?? '',
      ...(access_key_id && secret_access_key && { access_key_id, secret_access_key }),
      ...(session_token && { session_token }),
    };
  },
  destination,
});
