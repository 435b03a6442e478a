import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { messageOf } from '../../base/errors.ts';
import { MASK } from '../../definition/http.ts';
import { printable } from '../../definition/redact.ts';
import { fillVariables, type SecretReader } from '../../definition/variables.ts';
import { normalized } from '../../transforms/abi/abi.ts';
import { Refusal } from '../../transforms/refusal.ts';

/** A compiler's file holds code and syntax trees beside the ABI. */
const BYTES_MAX = 32 * 2 ** 20;
const WAIT_MS_MAX = 30_000;
const KEY_LENGTH_MIN = 8;
const OR_FILE = 'Or save the ABI in a file, and give its path.';

/** Windows PowerShell writes UTF-16. */
async function textOf(chunks: AsyncIterable<Uint8Array>): Promise<string> {
  const read: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > BYTES_MAX) throw new Refusal(`It is larger than ${BYTES_MAX / 2 ** 20} MiB.`, 'Give the ABI alone.');
    read.push(chunk);
  }
  const bytes = Buffer.concat(read);
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)];
  return new TextDecoder(encoding).decode(bytes);
}

function naming(place: string, error: unknown, secrets: readonly string[] = []): Refusal {
  const cause = error instanceof Error && error.cause ? error.cause : error;
  const said = secrets.reduce((text, secret) => text.replaceAll(secret, MASK), messageOf(cause));
  const hint = error instanceof Refusal ? error.hint : undefined;
  return new Refusal(`No ABI could be read from ${place}. ${said.replace(/\.?$/, '.')}`, hint);
}

export async function readAbiFile(path: string): Promise<string> {
  try {
    if (!(await stat(path).catch(() => null))?.isFile()) {
      throw new Refusal(
        'There is no such file.',
        'A relative path starts from the folder in which the command is run.',
      );
    }
    return normalized(await textOf(createReadStream(path)));
  } catch (error) {
    throw naming(printable(path), error);
  }
}

/** No part of the URL is ever shown, as any may be a key. */
export async function fetchAbi(written: string, variable: SecretReader): Promise<string> {
  if (written.includes(MASK))
    throw new Refusal(
      `${MASK} stands for a part of the URL that was masked.`,
      'Write the whole URL, or name a variable.',
    );
  const { text, values } = fillVariables(written, variable);
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || url.username || url.password) {
    throw new Refusal("The ABI's URL is malformed, or has a user name in it.", `Mend it. ${OR_FILE}`);
  }
  try {
    const reply = await fetch(url, { redirect: 'manual', signal: AbortSignal.timeout(WAIT_MS_MAX) });
    if (reply.ok && reply.body) return normalized(await textOf(reply.body));
    await reply.body?.cancel();
    const next = reply.headers.has('location')
      ? 'Redirects are not followed: give the URL that it leads to.'
      : 'Check the URL.';
    throw new Refusal(`The answer was HTTP ${reply.status}.`, `${next} ${OR_FILE}`);
  } catch (error) {
    const parts = [...url.searchParams.values(), ...url.pathname.split('/')];
    const refusal = naming('the URL', error, [...values, ...parts.filter(({ length }) => length >= KEY_LENGTH_MIN)]);
    throw refusal.hint ? refusal : new Refusal(refusal.message, `Check the URL and try again. ${OR_FILE}`);
  }
}
