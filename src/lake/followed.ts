import type { ChainView } from '../chain/heads.ts';
import type { Range } from './ranges.ts';
import type { Need } from './segment.ts';

/**
 * Where needs have been following the head. One that falls behind finality, as in an outage, goes on as it did there,
 * for the calls that it would have made anyway. A checked range would part the segments on its two sides for good.
 */
export class Followed {
  /** The first and the last block at which a slice began. */
  readonly #ranges = new Map<string, Range>();

  /** Notes that some needs are read from a block on, and answers whether that is following the head. */
  goesOn(needs: readonly Need[], from: number, { final, settled }: Omit<ChainView, 'head'>): boolean {
    for (const [key, { to }] of this.#ranges) if (to <= settled) this.#ranges.delete(key);
    if (from <= settled) return false;
    const key = JSON.stringify(needs);
    const known = this.#ranges.get(key) ?? { from: Number.POSITIVE_INFINITY, to: from };
    if (from <= final && from < known.from) return false;
    this.#ranges.set(key, { from: Math.min(known.from, from), to: Math.max(known.to, from) });
    return true;
  }
}
