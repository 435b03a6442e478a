// A batch's rows as JSON, in the same order each time, and cut into requests at the same places.
import type { WebhookSinkDefinition } from '../../definition/sink-types/webhook.ts';
import { CHAIN_ORDER, POSITION } from '../../engine/columns.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';
import { NEWLINE, readWholeLines } from '../common/row-file.ts';
import { jsonFields } from '../common/values.ts';
import { type Batch, keyText, OP } from '../sink.ts';

const PIECE_BYTES = 1024 * 1024;
const OPEN = Buffer.from('[');
const [COMMA, CLOSE] = [0x2c, 0x5d];

/** Retractions come before the rows that take their place. */
export const orderOf = (key: readonly string[]): string =>
  [`${OP} <> 'd'`, POSITION.time, ...CHAIN_ORDER, ...key.map((name) => `b.${quoteName(name)}`)].join(', ');

/** The payload of the row `b`, as a struct. */
export function payloadOf(
  { columns, id }: Pick<Batch, 'columns' | 'id'>,
  key: readonly string[],
  { payloadVersion, dialect }: WebhookSinkDefinition,
): string {
  const fields = jsonFields(columns);
  if (payloadVersion === 0) return `struct_pack(${fields}, ${OP})`;
  const op =
    dialect === 'turbo' ? OP : `CASE ${OP} WHEN 'i' THEN 'INSERT' WHEN 'u' THEN 'UPDATE_AFTER' ELSE 'DELETE' END`;
  return `{metadata: {op: ${op}, key: md5(${quoteText(id)} || ${keyText(key)})}, data: struct_pack(${fields})}`;
}

/** Some rows' payloads, and the number of the first in its batch. */
export interface Request {
  first: number;
  /** A JSON array of them. */
  array: Buffer;
  /** For each, the place of the comma or bracket that follows it. */
  ends: number[];
}

/** `runs` have the payloads, each followed by one byte of any value. A row gets no buffer of its own, which is dear. */
function requestOf(first: number, runs: Buffer[], ends: number[]): Request {
  const array = Buffer.concat([OPEN, ...runs]);
  for (const end of ends) array[end] = COMMA;
  array[array.length - 1] = CLOSE;
  return { first, array, ends };
}

export function requestOfOne(first: number, payload: string): Request {
  const line = Buffer.from(`${payload}\n`);
  return requestOf(first, [line], [line.length]);
}

export function halvesOf({ first, array, ends }: Request): Request[] {
  const half = ends.length >> 1;
  const middle = ends[half - 1] as number;
  const laterEnds = ends.slice(half).map((end) => end - middle);
  return [
    requestOf(first, [array.subarray(1, middle + 1)], ends.slice(0, half)),
    requestOf(first + half, [array.subarray(middle + 1)], laterEnds),
  ];
}

export function* requestsIn(path: string, most: { rows: number; bytes: number }): Generator<Request> {
  let [first, bytes] = [0, 0];
  let [runs, ends]: [Buffer[], number[]] = [[], []];
  for (const piece of readWholeLines(path, PIECE_BYTES)) {
    let taken = 0;
    for (let start = 0, end = piece.indexOf(NEWLINE); end >= 0; start = end + 1, end = piece.indexOf(NEWLINE, start)) {
      if (ends.length >= most.rows || (ends.length > 0 && bytes + end - start > most.bytes)) {
        yield requestOf(first, [...runs, piece.subarray(taken, start)], ends);
        [first, bytes, taken, runs, ends] = [first + ends.length, 0, start, [], []];
      }
      bytes += end - start + 1;
      ends.push(bytes);
    }
    runs.push(piece.subarray(taken));
  }
  if (ends.length > 0) yield requestOf(first, runs, ends);
}
