import { digitsAt, type Tail, tailAt } from '../../datasets/tails.ts';
import { keyOf, placesOf, type Style } from './decoder.ts';
import { type AbiType, headSize, isDynamic, isWord, WORD } from './types.ts';
import { wordSql, wordTextSql } from './word-sql.ts';

/** DuckDB copies the whole array for each item, so a longer one is left to JavaScript. */
const NATIVE_ITEMS_MAX = 64;

/**
 * SQL for values of some types, which are encoded in the text `hex` after its first `base` characters. Words, bytes,
 * strings and arrays of words are read by DuckDB, and anything else by a decoder in JavaScript.
 */
export class Encoded {
  readonly #types: readonly AbiType[];
  readonly #hex: string;
  readonly #base: number;
  readonly #places: number[];

  constructor(types: readonly AbiType[], hex: string, base: number) {
    this.#types = types;
    this.#hex = hex;
    this.#base = base;
    this.#places = placesOf(types);
  }

  /** A word comes as its column type, and any other value as text in that style. */
  value(index: number, style: Style): string {
    const type = this.#types[index] as AbiType;
    if (isWord(type)) return wordSql(type, this.#hex, this.#startOf(index));
    const scripted = `_cm_abi_value('${this.#keyOf(index, style)}', ${this.#hex})`;
    const tail = style === 'text' && this.#tailOf(index);
    if (!tail) return scripted;
    // DuckDB may compute a column for a row that a condition leaves out.
    if (type.kind === 'bytes') return `'0x' || TRY(${tail.digits})`;
    if (type.kind !== 'array' || !isWord(type.item)) return `coalesce(TRY(decode(unhex(${tail.digits}))), ${scripted})`;
    const item = wordTextSql(type.item, digitsAt('_cm_words', '_cm_start', WORD), 0);
    const items = `list_transform(range(0, strlen(_cm_words), ${WORD}), lambda _cm_start: ${item})`;
    const native = `'[' || coalesce(array_to_string(${items}, ','), '') || ']'`;
    const isShort = `strlen(_cm_words) <= ${NATIVE_ITEMS_MAX * WORD}`;
    return `invoke(lambda _cm_words: CASE WHEN ${isShort} THEN ${native} ELSE ${scripted} END, ${tail.digits})`;
  }

  text(index: number): string {
    const type = this.#types[index] as AbiType;
    return isWord(type) ? wordTextSql(type, this.#hex, this.#startOf(index)) : this.value(index, 'text');
  }

  /** The condition that `when` holds, and that every value is there. Offsets are followed only where it holds. */
  fits(when: string): string {
    const last = this.#types.at(-1);
    const end = last ? this.#startOf(this.#types.length - 1) + headSize(last) : this.#base;
    const dynamic = this.#types.flatMap((type, index) => (isDynamic(type) ? index : []));
    const keys = dynamic.flatMap((index) => (this.#tailOf(index) ? [] : this.#keyOf(index, 'check')));
    const tails = [
      ...dynamic.flatMap((index) => this.#tailOf(index)?.fits ?? []),
      ...(keys.length > 0 ? [`_cm_abi_fits('${keys.join()}', ${this.#hex})`] : []),
    ];
    const followed = tails.length > 0 ? ` AND CASE WHEN ${when} THEN ${tails.join(' AND ')} END` : '';
    return `${when} AND strlen(${this.#hex}) >= ${end}${followed}`;
  }

  #startOf(index: number): number {
    return this.#base + (this.#places[index] as number);
  }

  #tailOf(index: number): Tail | undefined {
    const type = this.#types[index] as AbiType;
    const isBytes = type.kind === 'bytes' || type.kind === 'string';
    const isFlat = isBytes || (type.kind === 'array' && !type.length && isWord(type.item));
    return isFlat ? tailAt(this.#hex, this.#base, this.#startOf(index), isBytes ? 2 : WORD) : undefined;
  }

  #keyOf(index: number, style: Style): string {
    return keyOf(this.#types[index] as AbiType, style, this.#base, this.#places[index] as number);
  }
}
