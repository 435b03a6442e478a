// s3=http://KEY_ID:SECRET@127.0.0.1:9000/BUCKET, against one upload of a finished Parquet file.
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { open as openFolder } from './file.mjs';

export async function open({ address, folder }) {
  const { origin: endpoint, username: accessKeyId, password: secretAccessKey, pathname } = new URL(address);
  const [Bucket, local] = [pathname.slice(1), await openFolder({ folder })];
  const credentials = { accessKeyId, secretAccessKey };
  const client = new S3Client({ endpoint, region: 'us-east-1', forcePathStyle: true, credentials });
  const keysIn = async (place) =>
    (await client.send(new ListObjectsV2Command({ Bucket, Prefix: `${place}/` }))).Contents.map(({ Key }) => Key);
  return {
    ...local,
    keys: (prefix) => ({ type: 's3_sink', secret_name: 'OUT', bucket: Bucket, prefix, endpoint }),
    secret: `${accessKeyId}:${secretAccessKey}`,
    async bare(place, rows) {
      await (await local.bare(place, rows))();
      const Body = readFileSync(join(folder, place, 'rows.parquet'));
      return () => client.send(new PutObjectCommand({ Bucket, Key: `${place}/rows.parquet`, Body }));
    },
    async read(place) {
      for (const Key of await keysIn(place)) {
        const { Body } = await client.send(new GetObjectCommand({ Bucket, Key }));
        writeFileSync(join(folder, place, basename(Key)), await Body.transformToByteArray());
      }
      return local.read(place);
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
