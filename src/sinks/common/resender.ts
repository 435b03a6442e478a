import { type Clock, systemClock } from '../../base/clock.ts';
import { transient } from '../../base/errors.ts';
import { backoffMs } from '../../base/retry.ts';

/** About a minute. */
const TRIES_WITHOUT_PROGRESS = 14;

/** The items of a request that were not taken this time, and why. */
export interface Leftover<T> {
  left: T[];
  why: string;
}

/**
 * Sends again only what a request has left over: a server that is short of capacity would never take the whole of a
 * batch that the pipeline began anew. It gives up only when none of the sink's requests gets anywhere.
 */
export class Resender {
  readonly #signal: AbortSignal;
  readonly #clock: Clock;
  #taken = 0;

  constructor(signal: AbortSignal, clock = systemClock) {
    this.#signal = signal;
    this.#clock = clock;
  }

  async untilTaken<T>(items: T[], send: (items: T[]) => Promise<Leftover<T>>): Promise<void> {
    for (let [waiting, failures, fruitless, seen] = [items, 0, 0, this.#taken]; ; ) {
      const { left, why } = await send(waiting);
      this.#taken += waiting.length - left.length;
      if (left.length === 0) return;
      failures = left.length < waiting.length ? 1 : failures + 1;
      fruitless = this.#taken > seen ? 0 : fruitless + 1;
      if (fruitless === TRIES_WITHOUT_PROGRESS) throw transient(why);
      [waiting, seen] = [left, this.#taken];
      await this.#clock.sleep(backoffMs(failures, this.#clock), this.#signal);
    }
  }
}
