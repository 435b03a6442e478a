import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CreateBucketCommand } from '@aws-sdk/client-s3';
import { s3Client } from '../../src/storage/stores/s3-store.ts';
import { eventually } from './eventually.ts';
import { freePort } from './postgres.ts';
import { findProgram } from './skip.ts';

/** For `needs`. */
export const withMinio = { minio: findProgram('minio') };

export const BUCKET = 'chain';
export const MINIO_KEYS = { accessKeyId: 'testkey', secretAccessKey: 'test-secret-key' };

/** An S3 server with one empty bucket. */
export async function startMinio() {
  const [folder, port] = [mkdtempSync(join(tmpdir(), 'chainmirror-minio-')), await freePort()];
  const env = {
    ...{ MINIO_ROOT_USER: MINIO_KEYS.accessKeyId, MINIO_ROOT_PASSWORD: MINIO_KEYS.secretAccessKey, HOME: folder },
    ...{ MINIO_UPDATE: 'off', MINIO_BROWSER: 'off', MINIO_CALLHOME_ENABLE: 'off' },
  };
  const flags = ['server', 'data', '--address', `127.0.0.1:${port}`, '--certs-dir', 'certs', '--quiet'];
  const child = spawn(withMinio.minio, flags, { cwd: folder, env, stdio: 'ignore' });
  const ended = once(child, 'exit');
  const access = { ...MINIO_KEYS, endpoint: `http://127.0.0.1:${port}` };
  const client = s3Client(access);
  await eventually({ ended, stderr: '' }, () => client.send(new CreateBucketCommand({ Bucket: BUCKET })));
  return {
    ...{ port, access, client },
    async close() {
      client.destroy();
      child.kill('SIGKILL');
      await ended;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
