import { critical } from '../../base/errors.ts';
import { duration } from '../../base/units.ts';
import { Declined } from '../declined.ts';
import { Sandbox } from '../hosts/sandbox.ts';

export const CONSOLE_MAX = { seconds: 30, rows: 1000, chars: 4_000_000, cellChars: 10_000, bytes: 2 ** 30, atOnce: 2 };

export const CONSOLE_HINT = 'Narrow it by block_number, or run it with no limits: chainmirror sql "SELECT …"';

export interface ConsoleResult {
  columns: string[];
  rows: (string | null)[][];
  /** There were more rows. */
  truncated: boolean;
  milliseconds: number;
}

export interface ConsoleCalls {
  query(sql: string): Promise<ConsoleResult>;
}

let running = 0;

/** Runs a query in a process of its own. */
export async function runInConsole(sql: string, seconds: number): Promise<ConsoleResult> {
  if (running >= CONSOLE_MAX.atOnce)
    throw new Declined('conflict', `${CONSOLE_MAX.atOnce} queries are running already.`, 'Try again in a moment.');
  const failure = (isLate: boolean): Error =>
    critical(
      isLate
        ? `The query ran for over ${duration(seconds * 1000)}.`
        : "The query's process has ended, perhaps for lack of memory.",
      { hint: CONSOLE_HINT },
    );
  const sandbox = new Sandbox<ConsoleCalls>('console-process.js');
  running++;
  try {
    return await sandbox.run(seconds * 1000, (calls) => calls.query(sql), failure);
  } finally {
    running--;
    sandbox.close();
  }
}
