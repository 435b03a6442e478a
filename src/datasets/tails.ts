/** Bytes, a string or an array of words in ABI-encoded hex, as SQL. */
export interface Tail {
  /** In bytes, or in items. */
  length: string;
  /** Whether all of it is there. The padding after its last byte need not be. */
  fits: string;
  /** Its digits, which may be read only where it fits. */
  digits: string;
}

/**
 * The value whose offset is the word after `start` characters of the text `hex`. Offsets count from `base` characters,
 * and each byte or item has `digitsEach`.
 */
export function tailAt(hex: string, base: number, start: number, digitsEach: number): Tail {
  // A size that is missing or huge becomes just too large to fit.
  const sizeAfter = (characters: string | number): string =>
    `least(TRY_CAST('0x' || substr(${hex}, ${characters} + 1, 64) AS UINTEGER), strlen(${hex}))`;
  const place = `${base} + 2 * ${sizeAfter(start)}`;
  const length = sizeAfter(place);
  return {
    length,
    fits: `${place} + 64 + ${digitsEach} * ${length} <= strlen(${hex})`,
    digits: `substr(${hex}, ${place} + 65, ${digitsEach} * ${length})`,
  };
}
