import { lower } from '../headers.ts';
import type { LogFilter } from '../log-filter.ts';
import { keccak } from './keccak.ts';

const BLOOM_BYTES = 256;
const BLOOM = /^0x[0-9a-f]{512}$/;

function bitsOf(value: string): [byte: number, mask: number][] {
  const hash = keccak(Buffer.from(String(value).slice(2), 'hex'));
  return [0, 2, 4].map((at) => {
    const bit = (((hash[at] as number) << 8) | (hash[at + 1] as number)) % (8 * BLOOM_BYTES);
    return [BLOOM_BYTES - 1 - (bit >> 3), 1 << (bit & 7)];
  });
}

export function bloomOf(logs: readonly { address: string; topics: readonly string[] }[]): string {
  const bloom = Buffer.alloc(BLOOM_BYTES);
  const values = new Set(logs.flatMap(({ address, topics }) => [address, ...topics]));
  for (const [byte, mask] of [...values].flatMap(bitsOf)) bloom[byte] = (bloom[byte] as number) | mask;
  return `0x${bloom.toString('hex')}`;
}

/** Some chains give zeros, or nothing, for a block that has logs. */
export const isTelling = (bloom: unknown): boolean => BLOOM.test(lower(bloom)) && !/^0x0+$/.test(String(bloom));

/** Answers a test of whether a block with some bloom may hold a log that the filter wants. */
export function bloomTest({ addresses, topics }: LogFilter): (bloom: unknown) => boolean {
  const fields = [addresses, ...topics].flatMap((allowed) => (allowed ? [allowed.map(bitsOf)] : []));
  return (bloom) => {
    if (fields.length === 0 || !isTelling(bloom)) return true;
    const bytes = Buffer.from(String(bloom).slice(2), 'hex');
    return fields.every((values) =>
      values.some((bits) => bits.every(([byte, mask]) => (bytes[byte] as number) & mask)),
    );
  };
}
