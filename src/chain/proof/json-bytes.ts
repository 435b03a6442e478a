import { Unencodable } from './rlp.ts';

const [QUOTE, BACKSLASH, COMMA, COLON] = [0x22, 0x5c, 0x2c, 0x3a];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
/** `"0x`, as the low three bytes of a little-endian word. */
const HEX_OPENING = 0x783022;
/** Beyond this, a call into the runtime finds the end of a string sooner than a loop. */
const SHORT_STRING = 80;

/** A number that stands for a key. Two keys may share one, so nothing may rest on it alone. */
export const keyOf = (name: string): number =>
  [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) & 0xffffff, 0);

/** Walks over JSON that has no spaces and no escapes, and throws `Unencodable` at anything that it does not expect. */
export class JsonBytes {
  at = 0;
  readonly bytes: Buffer;
  readonly view: DataView;

  constructor({ buffer, byteOffset, length }: Uint8Array) {
    this.bytes = Buffer.from(buffer, byteOffset, length);
    this.view = new DataView(buffer, byteOffset, length);
  }

  /** Enters a list, and answers whether it has an item. */
  list(): boolean {
    this.#expect(OPEN_LIST);
    return this.bytes[this.at] !== CLOSE_LIST || this.nextItem();
  }

  nextItem(): boolean {
    return this.#goesOn(CLOSE_LIST);
  }

  object(): void {
    this.#expect(OPEN_OBJECT);
  }

  nextMember(): boolean {
    return this.#goesOn(CLOSE_OBJECT);
  }

  key(): number {
    const { bytes } = this;
    this.#expect(QUOTE);
    let [at, sum] = [this.at, 0];
    for (; at < bytes.length && bytes[at] !== QUOTE; at++) sum = (sum * 31 + (bytes[at] as number)) & 0xffffff;
    this.at = at + 1;
    this.#expect(COLON);
    return sum;
  }

  /** Passes a hex string, of so many digits if that is known, and answers where they start. They are not looked at. */
  hex(digits?: number): number {
    const start = this.at + 3;
    if (start >= this.bytes.length || (this.view.getUint32(this.at, true) & 0xffffff) !== HEX_OPENING) {
      throw new Unencodable();
    }
    this.at = digits === undefined ? this.bytes.indexOf(QUOTE, start) : start + digits;
    this.#expect(QUOTE);
    return start;
  }

  quantity(): number {
    const { bytes } = this;
    const start = this.at + 3;
    let [at, value] = [start, 0];
    for (; at < bytes.length && bytes[at] !== QUOTE; at++) {
      const code = bytes[at] as number;
      if (code >= 0x30 && code <= 0x39) value = 16 * value + code - 0x30;
      else if (code >= 0x61 && code <= 0x66) value = 16 * value + code - 0x57;
      else throw new Unencodable();
    }
    this.hex(at - start);
    if (at === start || !Number.isSafeInteger(value)) throw new Unencodable();
    return value;
  }

  /** Passes a hash, which must be the one whose digits start at `from` in `known`. */
  hash(known: DataView, from: number): void {
    const start = this.hex(64);
    for (let offset = 0; offset < 64; offset += 4) {
      if (this.view.getInt32(start + offset, true) !== known.getInt32(from + offset, true)) throw new Unencodable();
    }
  }

  /** Passes any value, and answers its JSON. */
  text(): string {
    const start = this.at;
    this.skip();
    return this.bytes.toString('latin1', start, this.at);
  }

  /** Passes any value. */
  skip(): void {
    const { bytes } = this;
    for (let [at, depth] = [this.at, 0]; at < bytes.length; at++) {
      const code = bytes[at];
      if (code === QUOTE) {
        const far = Math.min(at + SHORT_STRING, bytes.length);
        for (at++; at < far && bytes[at] !== QUOTE; ) at++;
        if (at >= far) at = bytes.indexOf(QUOTE, at);
        if (at < 0 || bytes[at - 1] === BACKSLASH) break;
      } else if (code === OPEN_LIST || code === OPEN_OBJECT) depth++;
      else if (code === COMMA ? depth === 0 : (code === CLOSE_LIST || code === CLOSE_OBJECT) && depth-- === 0) {
        this.at = at;
        return;
      }
    }
    throw new Unencodable();
  }

  #goesOn(closing: number): boolean {
    const isComma = this.bytes[this.at] === COMMA;
    this.#expect(isComma ? COMMA : closing);
    return isComma;
  }

  #expect(code: number): void {
    if (this.bytes[this.at++] !== code) throw new Unencodable();
  }
}
