import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { unparsedIn } from '../chain/proof/assemble.ts';
import type { LinesJob, LinesOutcome } from './block-lines.ts';

type Worker = import('node:worker_threads').Worker;

const THREADS_MAX = 4;
const IDLE_MS_MAX = 10_000;

const inTurn = pLimit(Math.min(THREADS_MAX, availableParallelism()));
const idle = new Map<Worker, NodeJS.Timeout>();

function takeThread(): Worker {
  const [worker, timer] = [...idle].at(-1) ?? [];
  clearTimeout(timer);
  if (worker && idle.delete(worker)) return worker;
  const { Worker } = process.getBuiltinModule('node:worker_threads');
  return new Worker(new URL('./lines-thread.js', import.meta.url));
}

function giveBack(worker: Worker): void {
  const end = (): void => {
    idle.delete(worker);
    void worker.terminate();
  };
  worker.unref();
  idle.set(worker, setTimeout(end, IDLE_MS_MAX).unref());
}

/** The memory of a job's unparsed replies. A small one lies in a pool that others share, and is copied instead. */
function repliesIn({ bodies }: LinesJob): ArrayBuffer[] {
  const buffers = unparsedIn(bodies).map(({ buffer }) => buffer);
  return [...new Set(buffers as ArrayBuffer[])].filter(({ byteLength }) => byteLength > Buffer.poolSize);
}

/** Does a job on one of the threads that all chains share. Its replies move there, and cannot be read afterwards. */
export function writeLinesOnThread(job: LinesJob): Promise<LinesOutcome> {
  return inTurn(async () => {
    const worker = takeThread();
    worker.ref();
    worker.postMessage(job, repliesIn(job));
    const [{ outcome, failure }] = await once(worker, 'message');
    giveBack(worker);
    if (failure) throw Object.assign(new Error(), failure);
    return outcome;
  });
}
