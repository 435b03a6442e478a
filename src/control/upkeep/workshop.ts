import { systemClock } from '../../base/clock.ts';
import { stopped } from '../../base/errors.ts';
import { emptyFolder } from '../../base/files.ts';
import { type Engine, openEngine } from '../../engine/engine.ts';
import type { Workshop } from '../../lake/upkeep/workshop.ts';
import type { Home } from '../../storage/home.ts';

export interface Pacing {
  signal: AbortSignal;
  /** While this holds, the work takes only a small share of the time. */
  isBusy(): boolean;
}

const MEMORY_BYTES = 2 ** 30;
const RESTS_A_STEP = 20;
const LOOK_EVERY_MS = 250;

/** Lends an engine and a scratch folder of its own to work whose lock the caller holds. */
export async function inWorkshop<T>(
  home: Home,
  kind: keyof Home['upkeep'],
  { signal, isBusy, threads = 1 }: Pacing & { threads?: number },
  work: (workshop: Workshop) => Promise<T>,
): Promise<T> {
  const { scratch } = home.upkeep[kind];
  await emptyFolder(scratch);
  let opened: Promise<Engine> | undefined;
  const lendEngine = (): Promise<Engine> => {
    signal.throwIfAborted();
    opened ??= openEngine({
      folders: [scratch, home.lake],
      files: home.files,
      threads,
      queries: 2,
      memoryBytes: MEMORY_BYTES,
    });
    return opened;
  };
  const close = (): void =>
    void opened?.then(
      (real) => real.close(),
      () => undefined,
    );

  let restUntil = 0;
  async function paced<Result>(step: () => Promise<Result>): Promise<Result> {
    while (!signal.aborted && isBusy() && Date.now() < restUntil) await systemClock.sleep(LOOK_EVERY_MS, signal);
    if (signal.aborted) throw stopped();
    const startedAt = Date.now();
    const result = await step();
    restUntil = Date.now() + RESTS_A_STEP * (Date.now() - startedAt);
    return result;
  }

  signal.addEventListener('abort', close);
  try {
    return await work({ lendEngine, scratch, signal, paced });
  } finally {
    signal.removeEventListener('abort', close);
    close();
  }
}
