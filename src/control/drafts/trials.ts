import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import pLimit from 'p-limit';
import { critical, transient } from '../../base/errors.ts';
import { duration } from '../../base/units.ts';
import type { Fields } from '../../definition/check-keys.ts';
import { connect, type ServerCalls } from '../channel.ts';
import type { Preview, Trial } from '../preview.ts';
import type { Survey } from './survey.ts';

export interface TrialCalls {
  survey(data: Fields): Promise<Survey>;
  preview(spec: { data: Fields; secrets: Record<string, string>; trial: Trial; scratch: string }): Promise<Preview>;
}

interface Running {
  child: ChildProcess;
  calls: TrialCalls;
  ready: Promise<unknown>;
  ended: Promise<unknown>;
}

const WAITING_MAX = 8;
const IDLE_MS = 60_000;
const ADVICE = 'Simplify the SQL, or try fewer blocks. Running pipelines were not affected.';

/** A process that does one trial at a time, and is killed if one takes too long. It starts when it is first needed. */
export class TrialProcess {
  readonly #chain: ServerCalls['chain'];
  readonly #inTurn = pLimit(1);
  #running: Running | undefined;
  #idle: NodeJS.Timeout | undefined;

  constructor(chain: ServerCalls['chain']) {
    this.#chain = chain;
  }

  async run<T>(timeMs: number, work: (calls: TrialCalls) => Promise<T>): Promise<T> {
    if (this.#inTurn.pendingCount >= WAITING_MAX)
      throw transient('Too many drafts are being tried at once.', { hint: 'Try again in a moment.' });
    return this.#inTurn(async () => {
      clearTimeout(this.#idle);
      this.#running ??= this.#start();
      const { calls, ready, ended } = this.#running;
      let cause = 'It used too much memory, or its process ended.';
      const death = ended.then(() => Promise.reject(critical(`The trial was stopped. ${cause}`, { hint: ADVICE })));
      await Promise.race([ready, death]);
      const overdue = setTimeout(() => {
        cause = `It took over ${duration(timeMs)}.`;
        this.close();
      }, timeMs).unref();
      return Promise.race([work(calls), death]).finally(() => {
        clearTimeout(overdue);
        this.#idle = setTimeout(() => this.close(), IDLE_MS).unref();
      });
    });
  }

  close(): void {
    this.#running?.child.kill('SIGKILL');
    this.#running = undefined;
  }

  #start(): Running {
    const child = fork(new URL('./trial-process.js', import.meta.url), {
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    const calls = connect<TrialCalls, Pick<ServerCalls, 'chain'>>(child, { chain: this.#chain }, []);
    const ended = once(child, 'exit')
      .catch(() => undefined)
      .then(() => {
        if (this.#running?.child === child) this.#running = undefined;
      });
    return { child, calls, ready: once(child, 'message'), ended };
  }
}
