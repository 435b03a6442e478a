import { once } from 'node:events';
import { join as joinPath } from 'node:path';
import { abandonable } from '../base/changes.ts';
import { critical } from '../base/errors.ts';
import { emptyFolder } from '../base/files.ts';
import { tryLock } from '../catalog/file-lock.ts';
import type { HostProgram } from '../control/hosts/host.ts';
import { openStore } from '../control/store.ts';
import { openEngine } from '../engine/engine.ts';
import { forConversions } from '../lake/convert.ts';
import type { Home } from '../storage/home.ts';
import { CHAIN, followerRunner } from './chains/follower.ts';
import { BACKFILL_QUEUE, Ranges } from './chains/ranges.ts';
import { Router } from './chains/router.ts';
import { COMMON_QUEUE, join } from './member.ts';
import { PIPELINE, pipelineRunner } from './pipeline-runner.ts';
import { Pollers } from './pollers.ts';
import { queueOf, Shift } from './shift.ts';

export interface WorkerOptions {
  home: Home;
  name: string;
  /** For the budgets of its pipelines together. */
  capacityBytes: number;
  /** How many ranges of backfills it takes at once. */
  concurrency: number;
  program: HostProgram;
  stop: AbortSignal;
  report(message: string): void;
}

const PLACEMENTS_AT_ONCE = 4;
/** Capacity is the real bound. */
const DUTIES_MAX = 10_000;
const DRAIN_MS_MAX = 15_000;
const LEAVE_MS_MAX = 5000;

/** Takes work from the cluster until `stop` aborts, and then hands it back. */
export async function runWorker(options: WorkerOptions): Promise<void> {
  const { home, name, capacityBytes, concurrency, program, stop, report } = options;
  const unlock = tryLock(joinPath(home.root, 'worker.lock'));
  if (!unlock) {
    throw critical(`A worker is running already for ${home.root}.`, {
      hint: 'Give each worker a folder of its own, in CHAINMIRROR_HOME.',
    });
  }
  const scratch = home.workerScratch;
  await emptyFolder(scratch);
  const [store, engine] = await Promise.all([
    openStore(home, process.env),
    openEngine({ folders: [scratch, home.lake], files: home.files }),
  ]);
  const member = await join(store, report);
  const pollers = await Pollers.open(member, stop);
  if (!pollers) return;

  const router = new Router(member);
  const pipelines = pipelineRunner(member, {
    worker: name,
    program,
    chain: (chain, method, given) => router.ask(chain, (follower) => follower.call(method, given)),
  });
  const ranges = new Ranges({
    member,
    router,
    scratch,
    engine: forConversions(engine),
    transform: (recipe, pieces) => pipelines.hosts.premake(recipe, pieces),
  });
  const runners = {
    [PIPELINE]: pipelines.run,
    [CHAIN]: followerRunner({ member, worker: name, engine, scratch, concurrency }),
  };
  const shift = new Shift({ member, name, capacityBytes, concurrency, runners });
  try {
    await pollers.serve(queueOf(member.id), { hold: (id: string) => shift.hold(id, pollers.context()) }, DUTIES_MAX);
    const lendHand = (chain: string, ticket: string): Promise<void> =>
      ranges.lendHand(chain, ticket, pollers.context());
    await pollers.serve(BACKFILL_QUEUE, { lendHand }, concurrency);
    await shift.start();
    await pollers.serve(COMMON_QUEUE, { place: shift.place }, PLACEMENTS_AT_ONCE);
    report(`Worker ${name} has joined the cluster.`);
    if (!stop.aborted) await Promise.race([once(stop, 'abort'), pollers.failure]);
  } finally {
    void pollers.stop([COMMON_QUEUE, BACKFILL_QUEUE]);
    await shift.drain(AbortSignal.timeout(DRAIN_MS_MAX));
    for (const part of [pipelines.hosts, ranges, router]) part.close();
    // Neither Temporal nor the catalog has to answer: a worker that says nothing is soon taken for lost.
    const leaving = Promise.allSettled([shift.end(), pollers.stop()]);
    await abandonable(leaving, AbortSignal.timeout(LEAVE_MS_MAX)).catch(() => undefined);
    engine.close();
    unlock();
  }
}
