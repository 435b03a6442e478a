import { continueAsNew, proxyActivities, sleep } from '@temporalio/workflow';

export interface DutyActivities {
  /** Answers the worker that is to have a duty, or null if it is over. Fails while there is no room. */
  place(duty: string, failedOn: readonly string[]): Promise<{ worker: string; queue: string } | null>;
  /** Lasts as long as this worker does the duty. Answers the milliseconds to wait before it is placed again. */
  hold(duty: string): Promise<number>;
}

const { place } = proxyActivities<DutyActivities>({
  startToCloseTimeout: '2s',
  retry: { initialInterval: '250ms', maximumInterval: '2s' },
});

const PAUSE_AFTER_FAILURE_MS = 250;
const FAILURES_KEPT = 100;

/**
 * Keeps a duty on one worker. Each stay has a history of its own, so none grows. `failedOn` has the workers that have not
 * taken it, or have dropped it, oldest first.
 */
export async function keep(duty: string, failedOn: readonly string[]): Promise<void> {
  const placed = await place(duty, failedOn);
  if (!placed) return;
  const { hold } = proxyActivities<DutyActivities>({
    taskQueue: placed.queue,
    scheduleToStartTimeout: '3s',
    heartbeatTimeout: '5s',
    startToCloseTimeout: '3650d',
    retry: { maximumAttempts: 1 },
  });
  const pauseMs = await hold(duty).catch(() => null);
  if (pauseMs !== 0) await sleep(pauseMs ?? PAUSE_AFTER_FAILURE_MS);
  const failed = [...failedOn.filter((worker) => worker !== placed.worker), placed.worker].slice(-FAILURES_KEPT);
  await continueAsNew<typeof keep>(duty, pauseMs === null ? failed : []);
}
