/** A sample is due after so many ranges, queries or blocks, or a mix of them. */
const EVERY = { ranges: 16, queries: 100, blocks: 100_000 };
/** Samples are so many times rarer where each transaction's receipt takes a call. */
const DEAR_RECEIPTS = 10;

/** Decides which of one endpoint's ranges are compared with receipts. */
export class Sampling {
  #lowestPassed = Number.POSITIVE_INFINITY;
  #owed = 0;

  /** History below all that has passed is always sampled, as that is where a node prunes. A copy asks its original. */
  isDue(
    range: { from: number; to: number; queries: number; isOddlyEmpty: boolean },
    areReceiptsDear: boolean,
  ): boolean | Promise<boolean> {
    const { from, to, queries, isOddlyEmpty } = range;
    const share = 1 / EVERY.ranges + queries / EVERY.queries + (to - from + 1) / EVERY.blocks + Number(isOddlyEmpty);
    this.#owed += share / (areReceiptsDear ? DEAR_RECEIPTS : 1);
    if (this.#owed < 1 && from >= this.#lowestPassed) return false;
    this.#owed = 0;
    return true;
  }

  passed(from: number): void {
    this.#lowestPassed = Math.min(this.#lowestPassed, from);
  }
}
