import { duration } from '../../base/units.ts';
import { chainNamed } from '../../chain/known-chains.ts';
import type { ChainProgress, Progress } from '../../pipeline/progress.ts';
import type { Health } from './lifecycle.ts';

/** A pipeline is behind when it lacks more than both of these. */
const BEHIND = { blocks: 10, ms: 60_000 };

function isBehind({ chain, delivered, target }: ChainProgress): boolean {
  const blocks = (target ?? delivered) - delivered;
  return blocks > BEHIND.blocks && blocks * (chainNamed(chain).blockTimeMs ?? BEHIND.ms) > BEHIND.ms;
}

export function healthOf({ chains, troubles, flowing }: Progress, stallAfterMs: number, now: number): Health {
  // A cause with a deadline goes first, so that waiting for a quota hides nothing.
  const trouble = troubles.find(({ patient }) => !patient) ?? troubles[0];
  if (trouble) return { kind: 'trouble', trouble };
  const stalled = chains.find(
    ({ target, delivered, finished, headMovedAt }) =>
      !finished && target !== null && delivered >= target && now - headMovedAt >= stallAfterMs,
  );
  if (stalled) {
    const cause = `The endpoint of ${stalled.chain} has had no new block for over ${duration(stallAfterMs)}.`;
    return {
      kind: 'trouble',
      trouble: { cause, hint: 'Check that the node is in sync, or add another endpoint.', patient: false },
    };
  }
  return flowing ? { kind: 'well', behind: chains.some(isBehind) } : { kind: 'starting' };
}
