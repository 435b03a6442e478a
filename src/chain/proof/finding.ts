/** What is worked out anew for a block, with what a failure means. */
export const FAILURES = {
  'header hash': 'the header does not give its hash',
  'receipts root': 'the receipts are not those that the header commits to',
  'receipt list': 'there is a receipt for a transaction that the block does not list',
  'log indexes': 'a log has the wrong index, or names the wrong transaction',
  'transactions root': 'the transactions are not those that the header commits to',
  'transaction hashes': 'a transaction does not give its hash',
  'transaction fields': "a transaction's index, sender or gas used disagrees with the receipts",
  /** No block is refused for this. It decides whether blooms are used. */
  bloom: "the header's bloom is not that of the logs",
};

export type Check = keyof typeof FAILURES;

/** How one block fared in one check. A check that it could hardly have failed gives none. */
export interface Finding {
  check: Check;
  block: number;
  passed: boolean;
  /** What the block has that Ethereum's rules do not know, such as `type 0x71`. */
  novelties?: string[];
  /** What else a failure shows: a reply that contradicts itself, or an old block's receipts in a later form. */
  sign?: 'damage' | 'no state roots' | undefined;
}

/** A block that passes these is proven. */
export const PROVING: readonly Check[] = ['header hash', 'receipts root'];
