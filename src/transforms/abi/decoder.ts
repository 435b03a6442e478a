import { hash } from 'node:crypto';
import { BOOLEAN } from '@duckdb/node-api';
import type { Engine } from '../../engine/engine.ts';
import { type AbiType, distinctNames, headSize, isDynamic, isWord, WORD, type WordType } from './types.ts';

/** `text` is Goldsky's form. In `json`, numbers are strings. `check` only finds whether a value is there. */
export type Style = 'text' | 'json' | 'check';

/** Encoded values, and how many more digits may be read of them. */
interface Source {
  hex: string;
  allowance: number;
}

type Read = (source: Source, at: number) => string;

/** Thrown where the data does not hold the value. It is made once, as a stack trace costs more than a decoding. */
const MISFIT = new Error('The data does not fit its types.');
/** An encoder's output has each word read once. Offsets that share their targets could have them read without end. */
const READS_A_WORD_MAX = 4;
const SIZE_DIGITS = 8;
const SIZE_PADDING = '0'.repeat(WORD - SIZE_DIGITS);

function claim(source: Source, at: number, digits: number): void {
  source.allowance -= digits;
  if (at + digits > source.hex.length || source.allowance < 0) throw MISFIT;
}

function sizeAt(source: Source, at: number): number {
  claim(source, at, WORD);
  if (!source.hex.startsWith(SIZE_PADDING, at)) throw MISFIT;
  return Number.parseInt(source.hex.slice(at + WORD - SIZE_DIGITS, at + WORD), 16);
}

/** Only the digits that the type uses count, as in `word-sql.ts`. */
function wordText({ kind, digits }: WordType): (hex: string, at: number) => string {
  const start = kind === 'fixed bytes' ? 0 : WORD - digits;
  const used = (hex: string, at: number): string => `0x${hex.slice(at + start, at + start + digits)}`;
  if (kind === 'bool') return (hex, at) => String(BigInt(used(hex, at)) !== 0n);
  if (kind === 'int') return (hex, at) => String(BigInt.asIntN(4 * digits, BigInt(used(hex, at))));
  return kind === 'uint' ? (hex, at) => String(BigInt(used(hex, at))) : used;
}

function wordReader(type: WordType, style: Style): Read {
  const [text, quote] = [wordText(type), style === 'json' && type.kind !== 'bool' ? '"' : ''];
  return (source, at) => {
    claim(source, at, WORD);
    return style === 'check' ? '' : quote + text(source.hex, at) + quote;
  };
}

/** The padding after the last byte may be missing. */
function bytesReader(isString: boolean, style: Style, isInner: boolean): Read {
  const isQuoted = style === 'json' || (isString && isInner);
  return (source, at) => {
    const digits = 2 * sizeAt(source, at);
    claim(source, at + WORD, digits);
    if (style === 'check') return '';
    const hex = source.hex.slice(at + WORD, at + WORD + digits);
    const text = isString ? Buffer.from(hex, 'hex').toString() : `0x${hex}`;
    return isQuoted ? JSON.stringify(text) : text;
  };
}

/** Reads a member of an array or a tuple, whose offsets count from `base`. */
function memberReader(
  type: AbiType,
  style: Style,
  isInner = true,
): (source: Source, base: number, at: number) => string {
  const read = readerOf(type, style, isInner);
  return isDynamic(type)
    ? (source, base, at) => read(source, base + 2 * sizeAt(source, at))
    : (source, _base, at) => read(source, at);
}

export function placesOf(types: readonly AbiType[]): number[] {
  let next = 0;
  return types.map(headSize).map((size) => {
    next += size;
    return next - size;
  });
}

function readerOf(type: AbiType, style: Style, isInner: boolean): Read {
  if (isWord(type)) return wordReader(type, style);
  if (type.kind === 'array') {
    const [member, size, fixed] = [memberReader(type.item, style), headSize(type.item), type.length];
    return (source, at) => {
      const [length, base] = fixed ? [fixed, at] : [sizeAt(source, at), at + WORD];
      let text = '';
      for (let index = 0; index < length; index++)
        text += (index > 0 ? ',' : '') + member(source, base, base + index * size);
      return `[${text}]`;
    };
  }
  if (type.kind !== 'tuple') return bytesReader(type.kind === 'string', style, isInner);
  const places = placesOf(type.fields.map((field) => field.type));
  const members = distinctNames(type.fields).map((name, index) => ({
    label: (index > 0 ? ',' : '') + (style === 'json' ? `"${name}":` : ''),
    read: memberReader((type.fields[index] as (typeof type.fields)[number]).type, style),
    place: places[index] as number,
  }));
  return (source, at) => {
    let text = '';
    for (const { label, read, place } of members) text += label + read(source, at, at + place);
    return style === 'json' ? `{${text}}` : `(${text})`;
  };
}

/** A decoder of the value at `place` among values that begin at `base`. It answers null where the data has none. */
export function compile(type: AbiType, style: Style, base: number, place: number): (hex: string) => string | null {
  const read = memberReader(type, style, false);
  return (hex) => {
    try {
      return read({ hex, allowance: READS_A_WORD_MAX * hex.length }, base, base + place);
    } catch (error) {
      if (error === MISFIT) return null;
      throw error;
    }
  };
}

/** By a digest of what they were compiled from, which is all that a query has to pass with each row. */
const decoders = new Map<string, ReturnType<typeof compile>>();

export function keyOf(...recipe: Parameters<typeof compile>): string {
  const key = hash('sha256', JSON.stringify(recipe), 'base64url').slice(0, 12);
  if (!decoders.has(key)) decoders.set(key, compile(...recipe));
  return key;
}

const decode = (key: string, hex: string): string | null => decoders.get(key)?.(hex) ?? null;

/** Lets an engine run the decoders that `keyOf` has named. */
export function defineDecoders(engine: Engine): void {
  engine.define({ name: '_cm_abi_value', compute: decode });
  const fits = (keys: string, hex: string): boolean => keys.split(',').every((key) => decode(key, hex) !== null);
  engine.define({ name: '_cm_abi_fits', returns: BOOLEAN, compute: fits });
}
