import { fork } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { critical } from '../base/errors.ts';
import { duration } from '../base/units.ts';
import { type PackedError, unpackError } from './channel.ts';
import { Refusal } from './refusal.ts';
import type { Store } from './store.ts';

export const CONSOLE_MAX = { seconds: 30, rows: 1000, chars: 4_000_000, cellChars: 10_000, bytes: 2 ** 30, atOnce: 2 };

export const CONSOLE_HINT = 'Narrow it by block_number, or run it with no limits: chainmirror sql "SELECT …"';

export interface ConsoleResult {
  columns: string[];
  rows: (string | null)[][];
  /** There were more rows. */
  truncated: boolean;
  milliseconds: number;
}

export type ConsoleReply = ConsoleResult | { error: PackedError };

/** Every part of the bundle lies in one folder. */
const PROCESS_FILE = fileURLToPath(new URL('console-process.js', import.meta.url));

let running = 0;

/** Runs a query in a process of its own, which is all that it can hang or exhaust. */
export async function runInConsole({ env }: Store, sql: string, seconds: number): Promise<ConsoleResult> {
  if (running >= CONSOLE_MAX.atOnce)
    throw new Refusal('conflict', `${CONSOLE_MAX.atOnce} queries are running already.`, 'Try again in a moment.');
  const child = fork(PROCESS_FILE, { env, stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
  let timer: NodeJS.Timeout | undefined;
  running++;
  try {
    return await new Promise<ConsoleResult>((resolve, reject) => {
      const refuse = (message: string) => () => reject(critical(message, { hint: CONSOLE_HINT }));
      timer = setTimeout(refuse(`The query ran for over ${duration(seconds * 1000)}.`), seconds * 1000);
      child.on('message', (reply: ConsoleReply) =>
        'error' in reply ? reject(unpackError(reply.error)) : resolve(reply),
      );
      child.on('error', reject).on('close', refuse("The query's process has ended, perhaps for lack of memory."));
      child.send({ sql });
    });
  } finally {
    running--;
    clearTimeout(timer);
    child.kill('SIGKILL');
  }
}
