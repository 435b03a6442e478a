import pLimit from 'p-limit';
import { critical, messageOf, transient } from '../../base/errors.ts';
import { duration } from '../../base/units.ts';
import type { Fields } from '../../definition/check-keys.ts';
import type { ServerCalls } from '../hosts/channel.ts';
import { Sandbox } from '../hosts/sandbox.ts';
import type { Preview, Trial } from '../preview.ts';
import type { Survey } from './survey.ts';

export interface TrialCalls {
  survey(data: Fields): Promise<Survey>;
  preview(spec: { data: Fields; secrets: Record<string, string>; trial: Trial; scratch: string }): Promise<Preview>;
}

const WAITING_MAX = 8;
const IDLE_MS = 60_000;
const ADVICE = 'Simplify the SQL, or try fewer blocks. Running pipelines were not affected.';

const stopped = (cause: string): Error => critical(`The trial was stopped. ${cause}`, { hint: ADVICE });

/** A process that does one trial at a time, and is killed if one takes too long. It starts when it is first needed. */
export class TrialProcess {
  readonly #chain: ServerCalls['chain'];
  readonly #inTurn = pLimit(1);
  #sandbox: Sandbox<TrialCalls> | undefined;
  #idle: NodeJS.Timeout | undefined;

  constructor(chain: ServerCalls['chain']) {
    this.#chain = chain;
  }

  async run<T>(timeMs: number, work: (calls: TrialCalls) => Promise<T>): Promise<T> {
    if (this.#inTurn.pendingCount >= WAITING_MAX)
      throw transient('Too many drafts are being tried at once.', { hint: 'Try again in a moment.' });
    return this.#inTurn(async () => {
      clearTimeout(this.#idle);
      if (!this.#sandbox?.isOpen) this.#sandbox = new Sandbox('trial-process.js', { chain: this.#chain });
      const failure = (isLate: boolean): Error =>
        stopped(isLate ? `It took over ${duration(timeMs)}.` : 'It used too much memory, or its process ended.');
      return this.#sandbox
        .run(timeMs, work, failure)
        .catch((error: unknown) => {
          throw /Out of Memory/.test(messageOf(error)) ? stopped('It used too much memory.') : error;
        })
        .finally(() => {
          this.#idle = setTimeout(() => this.close(), IDLE_MS).unref();
        });
    });
  }

  close(): void {
    this.#sandbox?.close();
  }
}
