import { hexOf, keccak } from './keccak.ts';

const [STRING, LIST, SHORT_MAX] = [0x80, 0xc0, 55];
/** So many hex digits, and one more, fit a number exactly. */
const SAFE_DIGITS = 12;

/** A value is missing or is not hex, so nothing can be hashed. */
export class Unencodable extends Error {}

/** For two lowercase hex digits, read as a little-endian number, their byte; else -1. */
const BYTE_OF_PAIR = new Int16Array(2 ** 16).fill(-1);
for (let byte = 0; byte < 256; byte++)
  BYTE_OF_PAIR[Buffer.from(byte.toString(16).padStart(2, '0')).readUint16LE()] = byte;

/**
 * Writes RLP from its end to its start, straight from a node's hex, so that each length is known when it is needed.
 * To make a list, note `size`, write the items last first, and pass the note to `list`.
 */
export class Rlp {
  size = 0;
  #buffer = Buffer.allocUnsafeSlow(2 ** 16);

  byte(value: number): void {
    const at = this.#claim(1);
    this.#buffer[at] = value;
  }

  raw(bytes: Uint8Array): void {
    const at = this.#claim(bytes.length);
    this.#buffer.set(bytes, at);
  }

  bytes(hex: unknown): void {
    const digits = digitsOf(hex);
    if (digits.length % 2) throw new Unencodable();
    this.#digits(digits);
  }

  quantity(value: unknown): void {
    const number = typeof value === 'number' || digitsOf(value).length > SAFE_DIGITS ? value : Number(`${value}0`) / 16;
    if (typeof number === 'string') {
      const digits = digitsOf(number).replace(/^0+/, '');
      this.#digits(digits.length % 2 ? `0${digits}` : digits);
      return;
    }
    if (!Number.isSafeInteger(number) || (number as number) < 0) throw new Unencodable();
    const mark = this.size;
    for (let rest = number as number; rest > 0; rest = Math.floor(rest / 256)) this.byte(rest % 256);
    this.string(mark);
  }

  /** Writes the string whose lowercase hex digits lie in some bytes. */
  digitsAt(source: DataView, start: number, digits: number): void {
    const [mark, length] = [this.size, digits >> 1];
    const at = this.#claim(length);
    const buffer = this.#buffer;
    let seen = -(digits & 1);
    for (let index = 0; index < length; index++) {
      const byte = BYTE_OF_PAIR[source.getUint16(start + 2 * index, true)] as number;
      buffer[at + index] = byte;
      seen |= byte;
    }
    if (seen < 0) throw new Unencodable();
    this.string(mark);
  }

  each<Item>(items: readonly Item[] | unknown, write: (item: Item) => void): void {
    if (!Array.isArray(items)) throw new Unencodable();
    const mark = this.size;
    for (let index = items.length - 1; index >= 0; index--) write(items[index] ?? {});
    this.list(mark);
  }

  /** Makes a string of what has been written since the mark. */
  string(mark: number): void {
    const length = this.size - mark;
    if (length !== 1 || (this.#buffer[this.#buffer.length - this.size] as number) >= STRING)
      this.#prefix(STRING, length);
  }

  list(mark: number): void {
    this.#prefix(LIST, this.size - mark);
  }

  /** What has been written since the mark. It lasts until that is written over. */
  since(mark: number): Uint8Array {
    return this.#buffer.subarray(this.#buffer.length - this.size, this.#buffer.length - mark);
  }

  #digits(digits: string): void {
    const [mark, length] = [this.size, digits.length / 2];
    const at = this.#claim(length);
    if (length > 0 && this.#buffer.write(digits, at, length, 'hex') !== length) throw new Unencodable();
    this.string(mark);
  }

  #prefix(base: number, length: number): void {
    const mark = this.size;
    if (length > SHORT_MAX) for (let rest = length; rest > 0; rest >>>= 8) this.byte(rest & 0xff);
    this.byte(base + Math.min(length, SHORT_MAX) + this.size - mark);
  }

  #claim(length: number): number {
    if (this.size + length > this.#buffer.length) {
      const larger = Buffer.allocUnsafeSlow(2 * (this.size + length));
      larger.set(this.since(0), larger.length - this.size);
      this.#buffer = larger;
    }
    this.size += length;
    return this.#buffer.length - this.size;
  }
}

function digitsOf(hex: unknown): string {
  if (typeof hex !== 'string' || !hex.startsWith('0x')) throw new Unencodable();
  return hex.slice(2);
}

/** The answer of some work, or null if a value could not be encoded. */
export function unlessUnusual<T>(work: () => T): T | null {
  try {
    return work();
  } catch (error) {
    if (error instanceof Unencodable) return null;
    throw error;
  }
}

const shared = new Rlp();

/** The hash of what `write` writes, or null if a value cannot be encoded. */
export const hashOf = (write: (rlp: Rlp) => void): string | null =>
  unlessUnusual(() => {
    shared.size = 0;
    write(shared);
    return hexOf(keccak(shared.since(0)));
  });
