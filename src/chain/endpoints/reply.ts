import { closeSync, constants, ftruncateSync, openSync, writeSync } from 'node:fs';
import { usedBuffer } from '../../base/garbage.ts';
import { flawIn } from '../../base/json-flaws.ts';
import type { HttpReply } from './transport.ts';

type Body = Pick<HttpReply, 'read'>;

/** Far below the longest string that Node can make. A larger reply is cut off, and less is asked for. */
const REPLY_BYTES_MAX = 256 * 2 ** 20;
/** The deepest calls that the EVM allows make a trace of 2,060 levels. */
const REPLY_LEVELS_MAX = 2100;

/** Every value of a reply that has none can be taken as text or as a number. */
export const flawInReply = (parsed: unknown): string | null => flawIn(parsed, REPLY_LEVELS_MAX, 'toString');

function readBounded(body: Body, take: (chunk: Buffer) => void, bytesMax = REPLY_BYTES_MAX): Promise<void> {
  let bytes = 0;
  return body.read((chunk) => {
    bytes += chunk.length;
    if (bytes > bytesMax)
      throw Object.assign(new Error(`the reply is over ${bytesMax / 2 ** 20} MB`), { code: 'EOVERSIZED' });
    take(chunk);
  });
}

export async function readWhole(body: Body, bytesMax?: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  await readBounded(body, (chunk) => chunks.push(chunk), bytesMax);
  return Buffer.concat(chunks);
}

const ENVELOPE_BYTES = 256;
const MEMBER = String.raw`\s*"(?:jsonrpc|id)"\s*:\s*[\w."]+\s*`;
const OPENING = new RegExp(String.raw`^\s*\{(?:${MEMBER},)*\s*"result"\s*:\s*\[`);
const CLOSING = new RegExp(String.raw`\]\s*(?:,${MEMBER})*\}\s*$`);
const [BRACE, COMMA, NEWLINE] = [0x7d, 0x2c, 0x0a];

/** A result that was left unparsed; undefined if it is no JSON or has a flaw. All that is kept is ASCII, the cheapest to read. */
export function parseResult(result: Uint8Array | string): unknown {
  const text =
    typeof result === 'string'
      ? result
      : Buffer.from(result.buffer, result.byteOffset, result.length).toString('latin1');
  try {
    const parsed: unknown = JSON.parse(text);
    return flawInReply(parsed) ? undefined : parsed;
  } catch {
    return undefined;
  }
}

export const asJsonLines = (items: readonly unknown[]): string =>
  items.map((item) => `${JSON.stringify(item)}\n`).join('');

/**
 * Writes the objects that a reply has as its `result` to a file, one a line, without parsing them. A file that is
 * there is written over in place. A reply that begins otherwise, such as an error, comes back whole.
 *
 * It only turns each comma after a brace into a line break. Where that is not enough, as for nested objects or an
 * indented reply, the lines are no JSON, so the reader of the file fails and never misreads.
 */
export async function saveResultLines(body: Body, path: string): Promise<Buffer | 'saved' | 'odd ending'> {
  const file = openSync(path, constants.O_WRONLY | constants.O_CREAT);
  try {
    const held: Buffer[] = [];
    let [isSaving, isText, tail, written] = [false, false, '', 0];
    // Synchronous, as a copy into the page cache costs less than a trip through the thread pool.
    const write = (bytes: Buffer): void => {
      if (tail.endsWith('}') && bytes[0] === COMMA) bytes[0] = NEWLINE;
      for (let at = bytes.indexOf(BRACE); at >= 0; at = bytes.indexOf(BRACE, at + 1)) {
        if (bytes[at + 1] === COMMA) bytes[at + 1] = NEWLINE;
      }
      for (let done = 0; done < bytes.length; ) done += writeSync(file, bytes, done);
      written += bytes.length;
      usedBuffer(bytes.length);
      tail = bytes.length >= ENVELOPE_BYTES ? '' : tail.slice(-ENVELOPE_BYTES);
      tail += bytes.toString('latin1', Math.max(0, bytes.length - ENVELOPE_BYTES));
    };
    await readBounded(body, (chunk) => {
      if (isSaving) return write(chunk);
      held.push(chunk);
      if (isText) return;
      const start = Buffer.concat(held);
      const opening = OPENING.exec(start.toString('latin1', 0, ENVELOPE_BYTES))?.[0];
      [isSaving, isText] = [opening !== undefined, start.length >= ENVELOPE_BYTES];
      if (opening) write(start.subarray(opening.length));
    });
    if (!isSaving) return Buffer.concat(held);
    const closing = CLOSING.exec(tail)?.[0];
    if (closing === undefined) return 'odd ending';
    ftruncateSync(file, written - closing.length);
    return 'saved';
  } finally {
    closeSync(file);
  }
}
