import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { MirrorError, within } from '../../base/errors.ts';
import { usedBuffer } from '../../base/garbage.ts';
import { quoteText } from '../../engine/quote.ts';
import { valueFaultIn } from '../../engine/value-fault.ts';
import { OP, RowRefused, type Rows, type SinkContext } from '../sink.ts';

export const NEWLINE = 0x0a;

/** One JSON object a line. */
export const JSON_LINES = 'FORMAT json';

/** A delete goes before the row that takes its place in some other unique index. */
export const deletesFirst = ({ rows, deletes }: Rows): string =>
  deletes > 0 && deletes < rows ? `ORDER BY ${OP} <> 'd'` : '';

export async function removeRowFile(path: string | null | undefined): Promise<void> {
  if (path) await rm(path, { force: true });
}

export function encodingFailure(cause: unknown): Error {
  if (cause instanceof MirrorError) return cause;
  const fault = valueFaultIn(cause);
  if (fault !== null) return new RowRefused(`Cannot prepare the rows: ${fault}`, { cause });
  return within('Cannot prepare the rows', cause);
}

/** Has the engine write a query's rows to a new scratch file, and answers its path. */
export async function writeRowFile({ engine, scratch }: SinkContext, query: string, options: string): Promise<string> {
  const path = join(scratch, `rows-${randomUUID()}`);
  try {
    await engine.run(`COPY (${query}) TO ${quoteText(path)} (${options})`);
    return path;
  } catch (error) {
    await removeRowFile(path);
    throw encodingFailure(error);
  }
}

/** A file in pieces of whole lines. A piece is longer than `bytes` only to fit a long line. */
export function* readWholeLines(path: string, bytes: number): Generator<Buffer> {
  const file = openSync(path, 'r');
  try {
    for (let offset = 0, size = bytes; ; ) {
      const buffer = Buffer.allocUnsafe(size);
      const read = buffer.subarray(0, readSync(file, buffer, 0, size, offset));
      if (read.length === 0) return;
      usedBuffer(read.length);
      const end = read.length < size ? read.length : read.lastIndexOf(NEWLINE) + 1;
      if (end > 0) yield read.subarray(0, end);
      offset += end;
      size = end > 0 ? bytes : size * 2;
    }
  } finally {
    closeSync(file);
  }
}

/** A file in pieces that share one buffer, so each is gone when the next is taken. */
export function* readInto(buffer: Buffer, path: string): Generator<Buffer> {
  const file = openSync(path, 'r');
  try {
    for (let read = readSync(file, buffer); read > 0; read = readSync(file, buffer)) yield buffer.subarray(0, read);
  } finally {
    closeSync(file);
  }
}

const scanned = Buffer.alloc(2 ** 18);

/** Whether a file has any of some ASCII characters. */
export function holdsAny(path: string, characters: string): boolean {
  for (const piece of readInto(scanned, path)) {
    if (Buffer.from(characters).some((byte) => piece.includes(byte))) return true;
  }
  return false;
}
