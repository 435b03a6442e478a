// A batch's rows as JSON, in the same order each time, and cut into requests at the same places.
import type { WebhookSinkDefinition } from '../../definition/sink-types/webhook.ts';
import { CHAIN_ORDER, POSITION } from '../../engine/columns.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';
import { NEWLINE, readWholeLines } from '../row-file.ts';
import { type Batch, keyText, OP } from '../sink.ts';
import { jsonFields } from '../values.ts';

const PIECE_BYTES = 1024 * 1024;
const [OPEN, COMMA, CLOSE] = [Buffer.from('['), Buffer.from(','), Buffer.from(']')];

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
  payloads: Buffer[];
}

export function* requestsIn(path: string, most: { rows: number; bytes: number }): Generator<Request> {
  let [request, bytes]: [Request, number] = [{ first: 0, payloads: [] }, 0];
  for (const piece of readWholeLines(path, PIECE_BYTES)) {
    for (let start = 0, end = piece.indexOf(NEWLINE); end >= 0; start = end + 1, end = piece.indexOf(NEWLINE, start)) {
      const { first, payloads } = request;
      if (payloads.length >= most.rows || (payloads.length > 0 && bytes + end - start > most.bytes)) {
        yield request;
        [request, bytes] = [{ first: first + payloads.length, payloads: [] }, 0];
      }
      request.payloads.push(piece.subarray(start, end));
      bytes += end - start + 1;
    }
  }
  if (request.payloads.length > 0) yield request;
}

export const asArray = (payloads: readonly Buffer[]): Buffer =>
  Buffer.concat([...payloads.flatMap((payload, index) => [index === 0 ? OPEN : COMMA, payload]), CLOSE]);
