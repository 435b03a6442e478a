import pLimit from 'p-limit';
import type { Clock } from '../../base/clock.ts';
import { backoffMs } from '../../base/retry.ts';

const REQUESTS_AT_ONCE_MAX = 16;
const BATCH_CALLS_MAX = 100;
const SMALL_BATCH = 6;
const TRIES_OF_SMALL_BATCH = 4;
const PAUSE_MS_MAX = 60_000;
/** Limits that were lowered creep back up, by a step after so many requests in a row have succeeded. */
const SUCCESSES_TO_GROW = 50;
/** A little over a second, since requests may reach the provider closer together than they left. */
const SECOND_MS = 1050;

/** How fast, and in what batches, requests go to one endpoint. */
export class Gate {
  batchCalls: number;
  readonly #clock: Clock;
  readonly #callsASecond: number;
  readonly #closed = new AbortController();
  readonly #requests = pLimit(REQUESTS_AT_ONCE_MAX);
  readonly #turns = pLimit(1);
  #lastSecond: { at: number; calls: number }[] = [];
  #requestsMax = REQUESTS_AT_ONCE_MAX;
  #pausedUntil = 0;
  #successes = 0;
  #largestTaken = 0;
  #pairFailed = false;

  constructor(callsASecond: number, clock: Clock) {
    this.#clock = clock;
    this.#callsASecond = callsASecond;
    this.batchCalls = Math.min(BATCH_CALLS_MAX, callsASecond);
  }

  get isClosed(): boolean {
    return this.#closed.signal.aborted;
  }

  /** Sends a request of so many calls when its turn has come. */
  pass<T>(calls: number, send: () => Promise<T>): Promise<T> {
    return this.#requests(async () => {
      await this.#turns(() => this.#wait(calls));
      return send();
    });
  }

  /** Makes room for more requests at once than usual. A limit that the endpoint has lowered stays. */
  widen(requests: number): void {
    const [was, max] = [this.#requests.concurrency, Math.max(REQUESTS_AT_ONCE_MAX, requests)];
    this.#requests.concurrency = was === this.#requestsMax ? max : Math.min(was, max);
    this.#requestsMax = max;
  }

  pause(ms: number): void {
    this.#pausedUntil = Math.max(this.#pausedUntil, this.#clock.now() + Math.min(ms, PAUSE_MS_MAX));
  }

  /** A small batch stays, for its witness, unless the rate limit seems never to let so many calls through. */
  slowDown(calls: number, tries: number): void {
    if (calls > SMALL_BATCH) this.batchCalls = Math.min(this.batchCalls, Math.max(SMALL_BATCH, Math.ceil(calls / 2)));
    else if (calls > this.#largestTaken && tries >= TRIES_OF_SMALL_BATCH) this.batchFailed(calls);
    this.#requests.concurrency = Math.ceil(this.#requests.concurrency / 2);
    this.pause(backoffMs(tries + 1, this.#clock));
  }

  /** Batches are given up only when the smallest has failed twice running, as a witness needs one. */
  batchFailed(calls: number): void {
    if (calls === 1) return;
    this.batchCalls = Math.min(this.batchCalls, calls > 2 || this.#pairFailed ? Math.ceil(calls / 2) : 2);
    this.#pairFailed ||= calls === 2;
  }

  notice(calls: number, succeeded: boolean): void {
    if (succeeded) this.#largestTaken = Math.max(this.#largestTaken, calls);
    if (succeeded && calls > 1) this.#pairFailed = false;
    this.#successes = succeeded ? this.#successes + 1 : 0;
    if (this.#successes < SUCCESSES_TO_GROW) return;
    this.#successes = 0;
    this.#requests.concurrency = Math.min(this.#requestsMax, this.#requests.concurrency + 1);
    this.batchCalls = Math.min(BATCH_CALLS_MAX, this.#callsASecond, Math.ceil(this.batchCalls * 1.25));
  }

  close(): void {
    this.#closed.abort();
  }

  async #wait(calls: number): Promise<void> {
    await this.#sleepUntil(this.#pausedUntil);
    if (!Number.isFinite(this.#callsASecond)) return;
    let counted = calls;
    const inTheWay = this.#lastSecond.findLast((earlier) => {
      counted += earlier.calls;
      return counted > this.#callsASecond;
    });
    if (inTheWay) await this.#sleepUntil(inTheWay.at + SECOND_MS);
    const now = this.#clock.now();
    this.#lastSecond = [...this.#lastSecond.filter(({ at }) => at > now - SECOND_MS), { at: now, calls }];
  }

  async #sleepUntil(time: number): Promise<void> {
    const ms = time - this.#clock.now();
    if (ms > 0) await this.#clock.sleep(ms, this.#closed.signal);
  }
}
