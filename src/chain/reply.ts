import { closeSync, ftruncateSync, openSync, readFileSync, writeSync } from 'node:fs';
import { usedBuffer } from '../base/garbage.ts';

/** Far below the longest string that Node can make. A larger reply is cut off, and less is asked for. */
const REPLY_BYTES_MAX = 256 * 2 ** 20;

export async function* bounded(body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > REPLY_BYTES_MAX) throw new Error(`the reply is over ${REPLY_BYTES_MAX / 2 ** 20} MB`);
    yield chunk;
  }
}

const ENVELOPE_BYTES = 256;
const MEMBER = String.raw`\s*"(?:jsonrpc|id)"\s*:\s*[\w."]+\s*`;
const OPENING = new RegExp(String.raw`^\s*\{(?:${MEMBER},)*\s*"result"\s*:\s*(?=\[)`);
const CLOSING = new RegExp(String.raw`(?<=\])\s*(?:,${MEMBER})*\}\s*$`);

/**
 * Writes the array that a reply has as its `result` to a file, unparsed, and answers null. Any other reply, such as
 * an error or an unusual envelope, comes back as text.
 */
export async function saveResultArray(body: AsyncIterable<Buffer>, path: string): Promise<string | null> {
  const file = openSync(path, 'w');
  try {
    let held: Buffer | null = Buffer.alloc(0);
    let opening = '';
    let tail = '';
    let written = 0;
    // Synchronous, as a copy into the page cache costs less than a trip through the thread pool.
    const write = (bytes: Buffer): void => {
      for (let done = 0; done < bytes.length; ) done += writeSync(file, bytes, done);
      written += bytes.length;
      usedBuffer(bytes.length);
      tail = bytes.length >= ENVELOPE_BYTES ? '' : tail.slice(-ENVELOPE_BYTES);
      tail += bytes.toString('latin1', Math.max(0, bytes.length - ENVELOPE_BYTES));
    };
    for await (const chunk of body) {
      if (held === null) {
        write(chunk);
        continue;
      }
      held = Buffer.concat([held, chunk]);
      opening = OPENING.exec(held.toString('latin1', 0, ENVELOPE_BYTES))?.[0] ?? '';
      if (opening === '' && held.length < ENVELOPE_BYTES) continue;
      write(held.subarray(opening.length));
      held = null;
    }
    if (held) return held.toString();
    const closing = CLOSING.exec(tail)?.[0];
    if (opening === '' || closing === undefined) return opening + readFileSync(path, 'utf8');
    ftruncateSync(file, written - closing.length);
    return null;
  } finally {
    closeSync(file);
  }
}
