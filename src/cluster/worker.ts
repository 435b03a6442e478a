import { once } from 'node:events';
import { mkdir, rm } from 'node:fs/promises';
import { join as joinPath } from 'node:path';
import { abandonable } from '../base/changes.ts';
import { critical } from '../base/errors.ts';
import type { Home } from '../base/home.ts';
import { tryLock } from '../catalog/lock.ts';
import { Chains } from '../control/chains.ts';
import { openStore } from '../control/store.ts';
import { openEngine } from '../engine/engine.ts';
import { callService } from '../lake/chain-service.ts';
import { COMMON_QUEUE, join } from './member.ts';
import { PIPELINE, pipelineRunner } from './pipeline-runner.ts';
import { Pollers } from './pollers.ts';
import { queueOf, Shift } from './shift.ts';

export interface WorkerOptions {
  home: Home;
  name: string;
  /** For the budgets of its pipelines together. */
  capacityBytes: number;
  /** The program's own file, and the arguments that make it a host of pipelines. */
  program: [string, ...string[]];
  stop: AbortSignal;
  report(message: string): void;
}

const PLACEMENTS_AT_ONCE = 4;
/** Capacity is the real bound. */
const DUTIES_MAX = 10_000;
const DRAIN_MS_MAX = 15_000;
const LEAVE_MS_MAX = 5000;

/** Takes work from the cluster until `stop` aborts, and then hands it back. */
export async function runWorker({ home, name, capacityBytes, program, stop, report }: WorkerOptions): Promise<void> {
  const unlock = tryLock(joinPath(home.root, 'worker.lock'));
  if (!unlock) {
    throw critical(`A worker is running already for ${home.root}.`, {
      hint: 'Give each worker a folder of its own, in CHAINMIRROR_HOME.',
    });
  }
  const scratch = joinPath(home.root, 'worker');
  await rm(scratch, { recursive: true, force: true });
  await mkdir(scratch);
  const [store, engine] = await Promise.all([
    openStore(home, process.env),
    openEngine({ folders: [scratch, home.lake] }),
  ]);
  const member = await join(store, report);
  const pollers = await Pollers.open(member, stop);
  if (!pollers) return;

  const chains = new Chains(store, engine, scratch, report);
  const pipelines = pipelineRunner(member, {
    program,
    chain: async (chain, method, given) => callService(await chains.get(chain), method, given),
  });
  const shift = new Shift({ member, name, capacityBytes, runners: { [PIPELINE]: pipelines.run } });
  try {
    await pollers.serve(queueOf(member.id), { hold: (id: string) => shift.hold(id, pollers.context()) }, DUTIES_MAX);
    await shift.start();
    await pollers.serve(COMMON_QUEUE, { place: shift.place }, PLACEMENTS_AT_ONCE);
    report(`Worker ${name} has joined the cluster.`);
    if (!stop.aborted) await Promise.race([once(stop, 'abort'), pollers.failure]);
  } finally {
    void pollers.stop([COMMON_QUEUE]);
    await shift.drain(AbortSignal.timeout(DRAIN_MS_MAX));
    pipelines.hosts.close();
    // Neither Temporal nor the catalog has to answer: a worker that says nothing is soon taken for lost.
    const leaving = Promise.allSettled([shift.end(), pollers.stop(), chains.close()]);
    await abandonable(leaving, AbortSignal.timeout(LEAVE_MS_MAX)).catch(() => undefined);
    engine.close();
    unlock();
  }
}
