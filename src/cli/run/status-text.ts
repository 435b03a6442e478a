import { clamp } from '../../base/lists.ts';
import { count, duration } from '../../base/units.ts';
import type { ChainProgress, Sample } from '../../pipeline/progress.ts';
import { progressBar } from '../terminal/output.ts';

/** A follower that is this close to the head is only waiting for its next step. */
const LIVE_LAG_BLOCKS = 2;
const QUIET_HEAD_MS = 60_000;

export const isCaughtUp = ({ delivered, target }: ChainProgress): boolean =>
  target !== null && target - delivered <= LIVE_LAG_BLOCKS;

function describeChain(chain: ChainProgress, earlier: Sample, now: Sample, withBar: boolean): string {
  const { first, delivered, head, target, headMovedAt } = chain;
  if (head === null || target === null) return `${chain.chain}: connecting`;
  if (target < first) {
    const awaited = `block ${count(first)}${head < first ? '' : ' to be confirmed'}`;
    return `${chain.chain}: waiting for ${awaited}, the head is at ${count(head)}`;
  }
  if (isCaughtUp(chain)) {
    const quietMs = now.at - headMovedAt;
    return `${chain.chain}: up to date at block ${count(delivered)}${quietMs > QUIET_HEAD_MS ? `, no new block for ${duration(quietMs)}` : ''}`;
  }
  const share = clamp((delivered - first + 1) / (target - first + 1), 0, 1);

  const before = earlier.progress.chains.find((other) => other.chain === chain.chain)?.delivered ?? delivered;
  const left =
    delivered > before
      ? `, ${duration(((target - delivered) * (now.at - earlier.at)) / (delivered - before))} left`
      : '';
  const bar = withBar ? `${progressBar(share * 100)} ` : '';
  return `${chain.chain}: ${bar}${Math.floor(share * 100)}%, block ${count(Math.max(0, delivered))} of ${count(target)}${left}`;
}

/** A line for each chain, one for the rows, and one for each thing being waited on. Rates run between the samples. */
export function statusLines(earlier: Sample, now: Sample, withBar: boolean): string[] {
  const { chains, rows, deletes, troubles } = now.progress;
  const rate = (Math.max(0, rows - earlier.progress.rows) * 1000) / Math.max(1, now.at - earlier.at);
  const totals = `${count(rows)} rows written${deletes > 0 ? `, ${count(deletes)} retracted` : ''}, ${count(rate)} rows/s`;
  return [
    ...(chains.length > 0
      ? [...chains.map((chain) => describeChain(chain, earlier, now, withBar)), totals]
      : ['starting']),
    ...troubles.map(({ cause }) => `waiting: ${cause}`),
  ];
}
