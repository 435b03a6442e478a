import { createHash } from 'node:crypto';

/** Seeded randomness: the same seed gives the same draws. */
export function seeded(seed) {
  let drawn = 0;
  const hex = (bytes) =>
    createHash('sha256')
      .update(`${seed}/${drawn++}`)
      .digest('hex')
      .slice(0, bytes * 2);
  const next = () => Number.parseInt(hex(6), 16) / 2 ** 48;
  const int = (low, high) => low + Math.floor(next() * (high - low + 1));
  return { next, hex, int, chance: (share) => next() < share, pick: (items) => items[int(0, items.length - 1)] };
}
