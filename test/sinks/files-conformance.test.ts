import { join } from 'node:path';
import { afterAll, beforeAll, describe } from 'vitest';
import { BUCKET, MINIO_KEYS, startMinio, withMinio } from '../support/minio.ts';
import { needs } from '../support/skip.ts';
import { conformance, conformanceOfValues } from './conformance.ts';
import { useFiles } from './files-rig.ts';

const { root, rowsIn, download } = useFiles();

const inFolder = (format) => ({
  keys: (place) => ({ type: 'file', path: join(root, place), format }),
  read: (place) => rowsIn(join(root, place)),
});

describe('Parquet in a folder', () => conformance(inFolder('parquet')));
describe('CSV in a folder', () => conformanceOfValues(inFolder('csv')));

needs(withMinio).describe('Parquet in S3', () => {
  let minio = null;
  beforeAll(async () => {
    minio = await startMinio();
  });
  afterAll(() => minio?.close());
  const secret = (keys) => (port) => JSON.stringify({ type: 's3', ...keys, endpoint: `http://127.0.0.1:${port}` });

  conformance({
    keys: (place) => ({ type: 's3_sink', secret_name: 'OUT', bucket: BUCKET, prefix: `a b+é/${place}` }),
    port: () => minio.port,
    secret: secret(MINIO_KEYS),
    wrongSecret: secret({ ...MINIO_KEYS, secretAccessKey: 'hunter2' }),
    read: async (place) => rowsIn(await download(minio, `a b+é/${place}/`)),
  });
});
