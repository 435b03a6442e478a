import { closeSync, constants, ftruncateSync, openSync, readFileSync, writeSync } from 'node:fs';
import { usedBuffer } from '../base/garbage.ts';
import type { HttpReply } from './transport.ts';

type Body = Pick<HttpReply, 'read'>;

/** Far below the longest string that Node can make. A larger reply is cut off, and less is asked for. */
const REPLY_BYTES_MAX = 256 * 2 ** 20;

function readBounded(body: Body, take: (chunk: Buffer) => void): Promise<void> {
  let bytes = 0;
  return body.read((chunk) => {
    bytes += chunk.length;
    if (bytes > REPLY_BYTES_MAX) throw new Error(`the reply is over ${REPLY_BYTES_MAX / 2 ** 20} MB`);
    take(chunk);
  });
}

export async function readText(body: Body): Promise<string> {
  const chunks: Buffer[] = [];
  await readBounded(body, (chunk) => chunks.push(chunk));
  return Buffer.concat(chunks).toString();
}

const ENVELOPE_BYTES = 256;
const MEMBER = String.raw`\s*"(?:jsonrpc|id)"\s*:\s*[\w."]+\s*`;
const OPENING = new RegExp(String.raw`^\s*\{(?:${MEMBER},)*\s*"result"\s*:\s*(?=\[)`);
const CLOSING = new RegExp(String.raw`(?<=\])\s*(?:,${MEMBER})*\}\s*$`);

/**
 * Writes the array that a reply has as its `result` to a file, unparsed, and answers null. Any other reply, such as
 * an error or an unusual envelope, comes back as text. A file that is there is written over in place.
 */
export async function saveResultArray(body: Body, path: string): Promise<string | null> {
  const file = openSync(path, constants.O_WRONLY | constants.O_CREAT);
  try {
    let held = Buffer.alloc(0) as Buffer | null;
    let [opening, tail, written] = ['', '', 0];
    // Synchronous, as a copy into the page cache costs less than a trip through the thread pool.
    const write = (bytes: Buffer): void => {
      for (let done = 0; done < bytes.length; ) done += writeSync(file, bytes, done);
      written += bytes.length;
      usedBuffer(bytes.length);
      tail = bytes.length >= ENVELOPE_BYTES ? '' : tail.slice(-ENVELOPE_BYTES);
      tail += bytes.toString('latin1', Math.max(0, bytes.length - ENVELOPE_BYTES));
    };
    await readBounded(body, (chunk) => {
      if (held === null) return write(chunk);
      held = Buffer.concat([held, chunk]);
      opening = OPENING.exec(held.toString('latin1', 0, ENVELOPE_BYTES))?.[0] ?? '';
      if (opening === '' && held.length < ENVELOPE_BYTES) return;
      write(held.subarray(opening.length));
      held = null;
    });
    if (held) return held.toString();
    const closing = CLOSING.exec(tail)?.[0];
    const isPlain = opening !== '' && closing !== undefined;
    ftruncateSync(file, isPlain ? written - closing.length : written);
    return isPlain ? null : opening + readFileSync(path, 'utf8');
  } finally {
    closeSync(file);
  }
}
