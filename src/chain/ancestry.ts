import type { Link } from './headers.ts';

const BLOCKS_MAX = 2048;

/** The parents of recent blocks. What it knows never goes out of date, as a hash fixes its history. */
export class Ancestry {
  /** By height and hash, since a null round has the hash of the block before it. */
  readonly #parents = new Map<string, string>();

  /** Takes ascending links of one fork. */
  learn(links: readonly Link[]): void {
    for (const [index, { number, hash }] of links.entries()) {
      const before = links[index - 1];
      if (before?.number === number - 1) this.#parents.set(`${number} ${hash}`, before.hash);
    }
    for (const oldest of this.#parents.keys()) {
      if (this.#parents.size <= BLOCKS_MAX) break;
      this.#parents.delete(oldest);
    }
  }

  /** True if `link` is known to be `head` or one of its ancestors. */
  leadsTo(head: Link, link: Link): boolean {
    let hash: string | undefined = head.hash;
    for (let number = head.number; hash && number > link.number; number--)
      hash = this.#parents.get(`${number} ${hash}`);
    return link.number <= head.number && hash === link.hash;
  }
}
