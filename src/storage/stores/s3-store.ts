import { createReadStream, createWriteStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import {
  CopyObjectCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { critical } from '../../base/errors.ts';
import { type AwsAccess, AwsCalls, awsErrorName, clientSettings } from './aws.ts';
import type { FileStore } from './file-store.ts';

/** For a call that carries a whole data file. */
const TRANSFER_MS = 30 * 60_000;

export const s3Client = (access: AwsAccess): S3Client =>
  new S3Client({
    ...clientSettings(access),
    forcePathStyle: Boolean(access.endpoint),
    // Many stores other than AWS's own refuse the trailing checksums that the client would add.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
  });

/** Turns one error into an answer. */
const on =
  <T>(name: string, answer: T) =>
  (error: unknown): T => {
    if (awsErrorName(error) === name) return answer;
    throw error;
  };

/** `prefix` is empty, or ends in `/`. */
export function s3Store(access: AwsAccess, Bucket: string, prefix: string, transferMs = TRANSFER_MS): FileStore {
  const [client, calls] = [s3Client(access), new AwsCalls()];
  const place = `s3://${Bucket}/${prefix}`;
  const at = (name: string): { Bucket: string; Key: string } => ({ Bucket, Key: prefix + name });

  const get = <T>(name: string, use: (body: Readable) => Promise<T>, ms?: number): Promise<T> =>
    calls.make(
      `read from ${place}`,
      async (options) => use((await client.send(new GetObjectCommand(at(name)), options)).Body as Readable),
      ms,
    );

  async function remove(name: string): Promise<void> {
    await calls.make(`delete from ${place}`, (options) => client.send(new DeleteObjectCommand(at(name)), options));
  }

  return {
    place,
    remove,
    async list(folder) {
      const names: string[] = [];
      let ContinuationToken: string | undefined;
      do {
        const command = new ListObjectsV2Command({ Bucket, Prefix: prefix + folder, ContinuationToken });
        const page = await calls
          .make(`list ${place}`, (options) => client.send(command, options))
          .catch(on('NoSuchBucket', null));
        if (!page) throw critical(`The bucket ${Bucket} does not exist.`, { hint: 'Check its name, or create it.' });
        names.push(...(page.Contents ?? []).map(({ Key = '' }) => Key.slice(prefix.length)));
        ContinuationToken = page.NextContinuationToken;
      } while (ContinuationToken);
      return names;
    },
    has: (name) =>
      calls
        .make(`read from ${place}`, (options) => client.send(new HeadObjectCommand(at(name)), options))
        .then(() => true, on('NotFound', false)),
    read: (name) =>
      get(name, async (body) => Buffer.concat(await body.toArray()).toString()).catch(on('NoSuchKey', null)),
    create(name, Body) {
      const command = new PutObjectCommand({ ...at(name), Body, IfNoneMatch: '*' });
      return calls
        .make(`write to ${place}`, (options) => client.send(command, options))
        .then(() => true, on('PreconditionFailed', false));
    },
    async upload(path, name) {
      const { size } = await stat(path);
      const Body = createReadStream(path, { highWaterMark: 2 ** 20 });
      const command = new PutObjectCommand({ ...at(name), Body, ContentLength: size });
      await calls
        .make(`write to ${place}`, (options) => client.send(command, options), transferMs)
        .finally(() => Body.on('error', () => undefined).destroy());
    },
    download: (name, path) =>
      get(name, (body) => pipeline(body, createWriteStream(path)), transferMs).then(() => true, on('NoSuchKey', false)),
    async move(from, to) {
      const CopySource = `${Bucket}/${prefix}${from}`.split('/').map(encodeURIComponent).join('/');
      const command = new CopyObjectCommand({ ...at(to), CopySource });
      await calls
        .make(`write to ${place}`, (options) => client.send(command, options), transferMs)
        .catch(on('NoSuchKey', null));
      await remove(from);
    },
    close() {
      calls.close();
      client.destroy();
    },
  };
}
