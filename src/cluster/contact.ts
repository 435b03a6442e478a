/** How long every worker needs to report again, once the catalog is back. */
const SETTLE_MS = 3000;
const GAP_MS_MAX = 2000;

/** After an outage of the catalog all workers look silent, so only a process in steady contact may judge one. */
export class Contact {
  #since = 0;
  #last = Number.NEGATIVE_INFINITY;

  /** The catalog has just answered. */
  made(now = performance.now()): void {
    if (now - this.#last > GAP_MS_MAX) this.#since = now;
    this.#last = now;
  }

  isSteady(now = performance.now()): boolean {
    return now - this.#last <= GAP_MS_MAX && this.#last - this.#since >= SETTLE_MS;
  }
}
