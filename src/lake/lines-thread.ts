// The entry point of a worker thread. It is bundled as a file of its own.
import { parentPort } from 'node:worker_threads';
import { messageOf } from '../base/errors.ts';
import { usedBuffer } from '../base/garbage.ts';
import { bytesIn } from '../chain/proof/assemble.ts';
import { type LinesJob, writeLines } from './block-lines.ts';

parentPort?.on('message', (job: LinesJob) => {
  try {
    parentPort?.postMessage({ outcome: writeLines(job) });
    usedBuffer(bytesIn(job.bodies));
  } catch (error) {
    parentPort?.postMessage({ failure: { message: messageOf(error), code: (error as NodeJS.ErrnoException).code } });
  }
});
