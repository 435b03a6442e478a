import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { eventually } from './eventually.ts';
import { freePort } from './postgres.ts';
import { findProgram } from './skip.ts';

/** For `needs`. */
export const withMoto = { moto_server: process.env.CHAINMIRROR_TEST_MOTO ?? findProgram('moto_server') };

/** moto's SQS and DynamoDB. It checks no credentials. */
export async function startMoto() {
  const port = await freePort();
  const env = { ...process.env, AWS_EC2_METADATA_DISABLED: 'true' };
  const child = spawn(withMoto.moto_server, ['-H', '127.0.0.1', '-p', `${port}`], { stdio: 'ignore', env });
  const ended = once(child, 'exit');
  await eventually({ ended, stderr: '' }, () => fetch(`http://127.0.0.1:${port}/moto-api/data.json`));
  return {
    port,
    async close() {
      child.kill('SIGKILL');
      await ended;
    },
  };
}
