import type { Caller } from '../control/access/sessions.ts';

/** A command that waits for a pipeline asks 40 times a second, and a page of the dashboard about five times. */
export const REQUESTS_MAX = { aSecond: 500, atOnce: 2000 };

const INTERVAL_MS = 1000 / REQUESTS_MAX.aSecond;

/**
 * Answers a function that counts a request, or says that it is one too many. Each token has an allowance, and its
 * browsers share another, so that a script that has run away leaves the dashboard usable.
 */
export function createAllowances(now: () => number): (caller: Caller) => boolean {
  const wholeAgainAt = new Map<string, number>();
  return ({ by, source }) => {
    const key = `${by === 'token'} ${source.token_digest}`;
    const time = now();
    const next = Math.max(wholeAgainAt.get(key) ?? time, time) + INTERVAL_MS;
    if (next - time > REQUESTS_MAX.atOnce * INTERVAL_MS) return false;
    wholeAgainAt.set(key, next);
    return true;
  };
}
