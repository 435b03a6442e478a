import type { Clock } from '../../base/clock.ts';
import { stopped } from '../../base/errors.ts';
import type { Throttle } from '../../transforms/stages/stage.ts';

/** Holds rows to a throttle's rate. */
export class RateLimiter {
  readonly rowsMax: number;
  readonly #intervalMs: number;
  readonly #clock: Clock;
  #freeAt = 0;

  constructor({ rows, intervalMs }: Throttle, clock: Clock) {
    this.rowsMax = rows ?? Number.POSITIVE_INFINITY;
    this.#intervalMs = intervalMs;
    this.#clock = clock;
  }

  /** Waits for a batch's turn. One that is too large uses up several turns. */
  async admit(rows: number, stop: AbortSignal): Promise<void> {
    if (rows === 0) return;
    const now = this.#clock.now();
    const turn = Math.max(now, this.#freeAt);
    this.#freeAt = turn + this.#intervalMs * Math.max(1, Math.ceil(rows / this.rowsMax));
    if (turn > now) await this.#clock.sleep(Math.min(turn - now, 2 ** 31 - 1), stop);
    if (stop.aborted) throw stopped();
  }
}
