import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { scoped } from '../../base/changes.ts';
import { critical, stopped } from '../../base/errors.ts';
import type { Script } from '../../transforms/stages/stage.ts';
import type { Answerer, Hear, Question } from './answerer.ts';
import { fitRow, Misfit, quoteLongNumbers } from './fit.ts';
import { SCRIPT_MAX, type Verdict } from './script-limits.ts';

const ROWS_A_MESSAGE = 1000;
/** Room for QuickJS to reach its own limit on the stack first. */
const STACK_MB = 16;

interface Thread {
  worker: Worker;
  /** Which row of a message it is at. */
  progress: Int32Array;
  isFresh: boolean;
}

/** Runs a script on a thread of its own, which is replaced whenever the script passes a limit. */
export class ScriptRunner implements Answerer {
  readonly #stage: Script;
  readonly #stop: AbortSignal;
  #thread: Thread | null = null;

  constructor(stage: Script, stop: AbortSignal) {
    this.#stage = stage;
    this.#stop = stop;
  }

  async ask(questions: readonly Question[], hear: Hear): Promise<void> {
    for (let [next, size] = [0, ROWS_A_MESSAGE]; next < questions.length; ) {
      const thread = this.#thread ?? (await this.#start());
      const batch = questions.slice(next, next + size);
      const { isFresh } = thread;
      thread.isFresh = false;
      thread.worker.postMessage(batch.map(({ question }) => quoteLongNumbers(question, false)));
      let verdicts = await this.#listen(thread);
      // The answers before the row that hung are lost with the thread. Asked again, they leave that row first.
      const hungAt = verdicts ? 0 : Atomics.load(thread.progress, 0);
      size = hungAt || ROWS_A_MESSAGE;
      verdicts ??= [{ limit: 'it ran for too long' }];
      if (verdicts.some((verdict) => 'limit' in verdict)) {
        this.close();
        // What earlier rows left in memory is not this row's fault, so it gets a thread to itself.
        if (!isFresh || hungAt > 0 || verdicts.length > 1) verdicts.pop();
      }
      for (const [index, verdict] of verdicts.entries()) hear(batch[index] as Question, this.#fit(verdict));
      next += verdicts.length;
    }
  }

  close(): void {
    void this.#thread?.worker.terminate();
    this.#thread = null;
  }

  async #start(): Promise<Thread> {
    const progress = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
    const worker = new Worker(new URL('./script-thread.js', import.meta.url), {
      workerData: { code: this.#stage.code, progress },
      resourceLimits: { stackSizeMb: STACK_MB },
    });
    const thread = { worker, progress, isFresh: true };
    this.#thread = thread;
    const [failure] = (await this.#listen(thread)) ?? [{ limit: 'it ran for too long' }];
    if (!failure) return thread;
    this.close();
    throw critical(`it cannot be loaded: ${Object.values(failure)}`, { hint: 'Mend the script, and start again.' });
  }

  /** The thread's next message; null if it stays at one row for too long. */
  #listen({ worker, progress }: Thread): Promise<Verdict[] | null> {
    return scoped(this.#stop, async (scope) => {
      let [row, seconds] = [0, 0];
      const watch = setInterval(() => {
        const now = Atomics.load(progress, 0);
        [row, seconds] = [now, now === row ? seconds + 1 : 0];
        if (seconds * 1000 >= SCRIPT_MAX.ms) scope.abort();
      }, 1000);
      try {
        return (await once(worker, 'message', { signal: scope.signal }))[0];
      } catch (error) {
        this.close();
        if (this.#stop.aborted) throw stopped();
        if (scope.signal.aborted) return null;
        throw error;
      } finally {
        clearInterval(watch);
      }
    });
  }

  #fit(verdict: Verdict): string[] | Misfit {
    if (!('result' in verdict)) return new Misfit('limit' in verdict ? verdict.limit : `it threw ${verdict.thrown}`);
    try {
      const rows = [JSON.parse(verdict.result)].flat().filter((row) => row !== null);
      return rows.map((row) => fitRow(row, this.#stage.columns));
    } catch (error) {
      // A result that is nested too deeply overflows the stack.
      if (error instanceof Misfit || error instanceof RangeError)
        return new Misfit(`its result does not fit: ${error.message}`);
      throw error;
    }
  }
}
