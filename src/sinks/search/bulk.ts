// Rows as documents, and the bulk requests that carry them.

import type { Column } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import { inParallel } from '../common/messages.ts';
import { NEWLINE, readWholeLines, writeRowFile } from '../common/row-file.ts';
import { asJson, asText, objectParts } from '../common/values.ts';
import { keyText, type SinkContext } from '../sink.ts';
import { type Cluster, describeFault, type Fault, failure } from './cluster.ts';
import { pathOf } from './mapping.ts';

const REQUEST_BYTES = 5 * 2 ** 20;
const REQUESTS_AT_ONCE = 2;
const ID_BYTES_MAX = 512;
/** Stands between an action and its document, so that a row is one line of a file. JSON never holds it bare. */
const JOINT = 1;
const OF_A_DOCUMENT = /^(mapper_parsing|document_parsing|illegal_argument|strict_dynamic_mapping)_exception$/;

/** A column of our row `b` as JSON text, or NULL. */
export function jsonOf({ name, type }: Column): string {
  const value = `b.${quoteName(name)}`;
  if (type.kind !== 'timestamp') return asJson(value, type);
  return String.raw`to_json(regexp_replace(${value}::VARCHAR, '^([\d-]+) ([\d:.]+)$', '\1T\2Z'))::VARCHAR`;
}

/** SQL for the `_id` of our row `b`, as JSON. A key that the server would refuse is hashed. */
export function idOf({ columns, key }: SinkContext): string {
  const only = key.length === 1 ? columns.find(({ name }) => name === key[0]) : undefined;
  const value = only && `b.${quoteName(only.name)}`;
  const text = !value
    ? keyText(key)
    : only.type.kind === 'binary'
      ? asText(value, only.type, true)
      : `${value}::VARCHAR`;
  return `to_json(CASE WHEN strlen(${text}) BETWEEN 1 AND ${ID_BYTES_MAX} AND NOT starts_with(${text}, 'sha256:')
    THEN ${text} ELSE 'sha256:' || sha256(${text}) END)::VARCHAR`;
}

/** SQL for what follows an action that writes our row `b`. */
export const documentOf = (columns: readonly Column[]): string =>
  `concat(chr(${JOINT}), ${objectParts(columns, jsonOf)})`;

/** `lines` is a query for each row's action, and its `documentOf` if it has one. */
export const writeBulkFile = (context: SinkContext, lines: string): Promise<string> =>
  writeRowFile(context, lines, "FORMAT csv, HEADER false, QUOTE '', ESCAPE ''");

function actionIn(line: Buffer): { action: string; id: string } {
  const end = line.indexOf(JOINT);
  const parsed: Record<string, { _id: string }> = JSON.parse(line.toString('utf8', 0, end < 0 ? line.length : end));
  const [action, { _id: id }] = Object.entries(parsed)[0] as [string, { _id: string }];
  return { action, id };
}

function linesIn(piece: Buffer): Buffer[] {
  const lines: Buffer[] = [];
  for (let start = 0, end = piece.indexOf(NEWLINE); end >= 0; start = end + 1, end = piece.indexOf(NEWLINE, start))
    lines.push(piece.subarray(start, end + 1));
  return lines;
}

export function* idsIn(path: string): Generator<string> {
  for (const piece of readWholeLines(path, REQUEST_BYTES)) for (const line of linesIn(piece)) yield actionIn(line).id;
}

/** Sends a file's actions, in any order. Answers why each document that the index can never take was refused, by id. */
export async function sendBulk(cluster: Cluster, index: string, path: string): Promise<Map<string, string>> {
  const doing = `write to the index ${index}`;
  const refused = new Map<string, string>();

  async function send(lines: Buffer[]): Promise<void> {
    const body = Buffer.concat(lines);
    for (let at = body.indexOf(JOINT); at >= 0; at = body.indexOf(JOINT, at)) body[at] = NEWLINE;
    const request = `POST ${pathOf(index)}/_bulk?filter_path=items.*.status,items.*.error`;
    type Items = { items?: Record<string, { status: number; error?: Fault }>[] };
    const { status, json } = await cluster.call<Items>(doing, request, body, [413]);
    if (status === 413) {
      if (lines.length > 1) return send(lines.splice(0, lines.length >> 1)).then(() => send(lines));
      const { action, id } = actionIn(body.subarray(0, body.indexOf(NEWLINE)));
      if (action === 'delete') throw failure(doing, status, 'even one delete is too large');
      return void refused.set(id, `Its document takes ${body.length} bytes, more than the server takes in a request.`);
    }
    if (json.items?.length !== lines.length) throw failure(doing, 502, 'which lacks the result of some rows');
    for (const [at, item] of json.items.entries()) {
      const { status: outcome = 502, error } = Object.values(item)[0] ?? {};
      // A conflict means that a later write is there already; and what is not found needs no deleting.
      if (outcome < 300 || outcome === 409 || (outcome === 404 && !error)) continue;
      const { action, id } = actionIn(lines[at] as Buffer);
      if (action === 'delete' || !OF_A_DOCUMENT.test(error?.type ?? '')) throw failure(doing, outcome, error);
      refused.set(id, `The index ${index} refuses it: ${describeFault(error)}`);
    }
  }

  await inParallel(readWholeLines(path, REQUEST_BYTES), REQUESTS_AT_ONCE, (piece) => send(linesIn(piece)));
  return refused;
}
