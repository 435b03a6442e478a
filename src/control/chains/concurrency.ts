import pLimit from 'p-limit';
import { critical } from '../../base/errors.ts';
import type { Crew } from '../../lake/hand.ts';

const CONCURRENCY_MAX = 64;

/** How many ranges of a backfill a process does at once, by its flag or else its variable. Null if neither is set. */
export function concurrencyOf(env: NodeJS.ProcessEnv, flag?: string): number | null {
  const text = (flag ?? env.CHAINMIRROR_CONCURRENCY)?.trim();
  if (flag === undefined && !text) return null;
  if (/^\d+$/.test(text ?? '') && Number(text) >= 1 && Number(text) <= CONCURRENCY_MAX) return Number(text);
  const origin = flag === undefined ? 'CHAINMIRROR_CONCURRENCY' : '--concurrency';
  throw critical(`${origin} is not a whole number from 1 to ${CONCURRENCY_MAX}.`, {
    hint: 'Give how many block ranges may be fetched at once, such as 8.',
  });
}

/** Does so many ranges at once, in this process. */
export function crewOf(width: number): Crew {
  const inTurn = pLimit(width);
  return { width, run: ({ work, own }) => inTurn(work, own) };
}
