/** `count` characters of the SQL text `hex`, after its first `start`. `substr` would count its way there. */
export const digitsAt = (hex: string, start: string | number, count: string | number): string =>
  `decode(encode(${hex})[${start} + 1:${start} + ${count}])`;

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
    `least(TRY_CAST(TRY_CAST('0x' || ${digitsAt(hex, characters, 64)} AS UHUGEINT) AS UINTEGER), strlen(${hex}))`;
  // Each size is read once.
  const using = (sql: string): string =>
    `invoke(lambda _cm_place: invoke(lambda _cm_digits: ${sql}, ${digitsEach} * ${sizeAfter('_cm_place')}),
      ${base} + 2 * ${sizeAfter(start)})`;
  return {
    length: using(`_cm_digits // ${digitsEach}`),
    fits: using(`_cm_place + 64 + _cm_digits <= strlen(${hex})`),
    digits: using(digitsAt(hex, '_cm_place + 64', '_cm_digits')),
  };
}
