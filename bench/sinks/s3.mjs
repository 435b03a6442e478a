// s3=http://KEY_ID:SECRET@127.0.0.1:9000/BUCKET, against one upload of a finished Parquet file; and, as a second baseline,
// against DuckDB writing that file from a table in memory before the upload.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { open as openFolder } from './file.mjs';

export const SERVER = `import { BUCKET, MINIO_KEYS, startMinio } from './minio.ts';
  const { port, close } = await startMinio();
  const address = 'http://' + Object.values(MINIO_KEYS).join(':') + '@127.0.0.1:' + port + '/' + BUCKET`;

export async function open({ address, folder }) {
  const { origin: endpoint, username: accessKeyId, password: secretAccessKey, pathname } = new URL(address);
  const [Bucket, local] = [pathname.slice(1), await openFolder({ folder })];
  const credentials = { accessKeyId, secretAccessKey };
  const client = new S3Client({ endpoint, region: 'us-east-1', forcePathStyle: true, credentials });
  const keysIn = async (place) =>
    (await client.send(new ListObjectsV2Command({ Bucket, Prefix: `${place}/` }))).Contents.map(({ Key }) => Key);
  const upload = (place, Body) => client.send(new PutObjectCommand({ Bucket, Key: `${place}/rows.parquet`, Body }));
  async function encoderOf(rows) {
    const writerTo = await local.bare(rows);
    return async (place) => {
      await writerTo(place)();
      const path = join(folder, place, 'rows.parquet');
      const bytes = readFileSync(path);
      rmSync(path);
      return bytes;
    };
  }
  return {
    ...local,
    keys: (prefix) => ({ type: 's3_sink', secret_name: 'OUT', bucket: Bucket, prefix, endpoint }),
    secret: `${accessKeyId}:${secretAccessKey}`,
    async bare(rows) {
      const encode = await encoderOf(rows);
      local.prepare('finished');
      const Body = await encode('finished');
      local.remove('finished');
      return (place) => () => upload(place, Body);
    },
    others: {
      encodingAndUploading: async (rows) => {
        const encode = await encoderOf(rows);
        return (place) => async () => upload(place, await encode(place));
      },
    },
    async *read(place) {
      for (const Key of await keysIn(place)) {
        const { Body } = await client.send(new GetObjectCommand({ Bucket, Key }));
        writeFileSync(join(folder, place, basename(Key)), await Body.transformToByteArray());
      }
      yield* local.read(place);
    },
    async remove(place) {
      for (const Key of await keysIn(place)) await client.send(new DeleteObjectCommand({ Bucket, Key }));
      local.remove(place);
    },
    close() {
      client.destroy();
      local.close();
    },
  };
}
