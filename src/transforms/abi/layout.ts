import type { Entry } from './abi.ts';
import { compile, placesOf, type Style } from './decoder.ts';
import { Encoded } from './encoded.ts';
import { type AbiType, isWord, type Parameter, type WordType } from './types.ts';
import { wordSql, wordTextSql } from './word-sql.ts';

/** A parameter, and where a row has it. */
export interface Located {
  type: AbiType;
  /** Which topic holds it, if one does. */
  topic?: number;
  sql(style: Style): string;
  /** A word too comes as text. */
  text(): string;
  /** The same in JavaScript, over the text that holds it. */
  reader(style: Style): (hex: string) => string | null;
}

/** A topic holds only the hash of a value that is not one word. */
const HASH: AbiType & WordType = { name: 'bytes32', kind: 'fixed bytes', digits: 64 };

/** Parameters that are encoded in the SQL text `hex`, after its first `base` characters. */
export function locate(
  parameters: readonly Parameter[],
  hex: string,
  base: number,
): { encoded: Encoded; values: Located[] } {
  const types = parameters.map(({ type }) => type);
  const encoded = new Encoded(types, hex, base);
  const places = placesOf(types);
  const values = types.map((type, index) => ({
    type,
    sql: (style: Style) => encoded.value(index, style),
    text: () => encoded.text(index),
    reader: (style: Style) => compile(type, style, base, places[index] as number),
  }));
  return { encoded, values };
}

/** An event's parameters in the ABI's order. `topicAt` gives a topic as an SQL text and the characters before its digits. */
export function locateInLog(
  { inputs }: Entry,
  topicAt: (position: number) => [hex: string, start: number],
  data: string,
): { encoded: Encoded; values: Located[]; topics: number } {
  const indexed = inputs.filter((input) => input.indexed);
  const others = inputs.filter((input) => !input.indexed);
  const { encoded, values: inData } = locate(others, data, '0x'.length);
  const values = inputs.map((input): Located => {
    if (!input.indexed) return inData[others.indexOf(input)] as Located;
    const [type, topic] = [isWord(input.type) ? input.type : HASH, indexed.indexOf(input) + 1];
    const [hex, start] = topicAt(topic);
    return {
      type,
      topic,
      sql: () => wordSql(type, hex, start),
      text: () => wordTextSql(type, hex, start),
      reader: (style) => compile(type, style, start, 0),
    };
  });
  return { encoded, values, topics: indexed.length + 1 };
}
