// For the sinks that send each row on its own: the engine writes a line for each, and these are packed into requests.
import { allFinished } from '../../base/changes.ts';
import { critical } from '../../base/errors.ts';
import { CHAIN_ORDER, type Column, type ColumnType, POSITION, storageType } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import { keyText, OP, type Refused, type Rows, type SinkContext } from '../sink.ts';
import { NEWLINE, readWholeLines, writeRowFile } from './row-file.ts';
import { asJson, isNested, objectParts } from './values.ts';

const TAB = 0x09;
/** By the byte of `OP`. */
const OPS: Record<number, Message['op']> = { 105: 'c', 117: 'u', 100: 'd' };
const PIECE_BYTES = 2 ** 20;

/** JSON holds no bare tab or line break, so nothing needs quoting. */
const LINES = `FORMAT csv, HEADER false, DELIMITER '\t', QUOTE '', ESCAPE ''`;

export interface Message {
  /** As Debezium has them: create, update, delete. */
  op: 'c' | 'u' | 'd';
  /** Its `keyText`. */
  identity: Buffer;
  body: Buffer;
  /** Of a delete: the body with only the key's columns. */
  bareBody: Buffer | null;
  /** What the sink asked for beside the body. */
  label: Buffer;
}

/** SQL for the JSON of the row `b`, given SQL for each column's value. */
export type Layout = (columns: readonly Column[], valueIn: (column: Column) => string) => string;

export const jsonObject: Layout = (columns, valueIn) =>
  `concat(${objectParts(columns, (column) => asJson(valueIn(column), column.type))})`;

/** SQL for one value of `jsonTexts`. */
export function withQuotedNumbers(value: string, type: ColumnType): string {
  if (/^(int|float|double)/.test(type.kind)) return `'"' || ${value}::VARCHAR || '"'`;
  if (!isNested(type)) return asJson(value, type);
  return String.raw`regexp_replace(${asJson(value, type)}, '"((?:[^"\\]|\\.)*)"|(-?\d[\d.eE+-]*)', '"\1\2"', 'g')`;
}

/** An array in which each number is a string, so that parsing rounds none. */
export const jsonTexts: Layout = (columns, valueIn) => {
  const values = columns.map((column) => `coalesce(${withQuotedNumbers(valueIn(column), column.type)}, 'null')`);
  return `concat('[', ${values.join(", ',', ")}, ']')`;
};

/** Reads a float of `jsonTexts`. */
export const floatIn = (text: string): number => Number(text.replace(/inf(inity)?$/i, 'Infinity'));

export const storedValue = ({ name }: Column): string => `b.${quoteName(name)}`;

/** Writes deletes first, and then in chain order. `label` is SQL for some JSON. Null if there are no rows. */
export async function writeMessages(
  context: SinkContext,
  { query, columns, rows }: Omit<Rows, 'deletes'>,
  layout: Layout,
  label = '0',
): Promise<string | null> {
  if (rows === 0) return null;
  const { key } = context;
  const bare = layout(columns, (column) =>
    key.includes(column.name) ? storedValue(column) : `NULL::${storageType(column.type)}`,
  );
  const fields = [OP, `CASE ${OP} WHEN 'd' THEN ${bare} END`, keyText(key), label, layout(columns, storedValue)];
  const order = [`${OP} <> 'd'`, POSITION.time, ...CHAIN_ORDER];
  return writeRowFile(context, `SELECT ${fields.join(', ')} FROM (${query}) b ORDER BY ${order.join(', ')}`, LINES);
}

export function* readMessages(path: string | null): Generator<Message> {
  for (const piece of path ? readWholeLines(path, PIECE_BYTES) : []) {
    let at = 0;
    const upTo = (end: number): Buffer => {
      const field = piece.subarray(at, piece.indexOf(end, at));
      at += field.length + 1;
      return field;
    };
    while (at < piece.length) {
      const op = OPS[piece[at] as number] as Message['op'];
      at += 2;
      const bareBody = op === 'd' ? upTo(TAB) : null;
      if (!bareBody) at++;
      yield { op, bareBody, identity: upTo(TAB), label: upTo(TAB), body: upTo(NEWLINE) };
    }
  }
}

export const refusal = ({ identity }: Message, cause: string): Refused => ({ key: identity.toString(), cause });

/** What Goldsky's `fail_on_error` asks for. */
export function stopAtRefusal([first]: readonly Refused[]): void {
  if (!first) return;
  throw critical(`The row with the key ${first.key.slice(0, 200)} cannot be written: ${first.cause}`, {
    hint: 'Filter it out, or remove fail_on_error to have such rows set aside.',
  });
}

/** Keeps the order. An item that is over `bytes` by itself goes alone. */
export function* packed<T>(
  items: Iterable<T>,
  sizeOf: (item: T) => number,
  most: { count: number; bytes: number },
): Generator<T[]> {
  let [pack, bytes]: [T[], number] = [[], 0];
  for (const item of items) {
    const size = sizeOf(item);
    if (pack.length > 0 && (pack.length >= most.count || bytes + size > most.bytes)) {
      yield pack;
      [pack, bytes] = [[], 0];
    }
    pack.push(item);
    bytes += size;
  }
  if (pack.length > 0) yield pack;
}

/** So many at once. After a failure no more are begun. */
export async function inParallel<T>(
  items: Iterable<T>,
  atOnce: number,
  work: (item: T) => Promise<void>,
): Promise<void> {
  function* closable(): Generator<T> {
    yield* items;
  }
  // A loop that throws closes the generator, and so ends the others.
  const shared = closable();
  const worker = async (): Promise<void> => {
    for (const item of shared) await work(item);
  };
  await allFinished(Array.from({ length: atOnce }, worker));
}
