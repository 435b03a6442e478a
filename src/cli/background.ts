import { spawn } from 'node:child_process';
import { existsSync, openSync, renameSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { critical } from '../base/errors.ts';
import type { HostProgram } from '../control/hosts/host.ts';
import type { Home } from '../storage/home.ts';

/** The program's own file. Every part of the bundle lies beside it. */
export const PROGRAM_FILE = fileURLToPath(new URL('main.js', import.meta.url));

export const HOST_COMMAND = 'host-pipelines';
export const HOST_PROGRAM: HostProgram = [PROGRAM_FILE, HOST_COMMAND];

/** What a process that runs until it is told to stop needs: word of that, and a log. */
export function asService(): { stop: AbortController; report(message: string): void } {
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stop.abort());
  const report = (message: string): void =>
    void process.stderr.write(`${new Date().toISOString()} ${message.replaceAll('\n', ' ')}\n`);
  return { stop, report };
}

const LOG_BYTES_MAX = 10 * 2 ** 20;

/** What a server in the background tells the command that started it. */
export type Word = { url: string } | { message: string; hint: string | undefined };

/** Resolves once the server answers. Its output goes to a log in the home folder. */
export function startInBackground(home: Home, flags: readonly string[]): Promise<string> {
  const { log } = home.server;
  if (existsSync(log) && statSync(log).size > LOG_BYTES_MAX) renameSync(log, `${log}.1`);
  const file = openSync(log, 'a', 0o600);
  const env = { ...process.env, CHAINMIRROR_HOME: home.root };
  const child = spawn(process.execPath, [PROGRAM_FILE, 'server', 'start', '--foreground', ...flags], {
    cwd: home.root,
    env,
    detached: true,
    stdio: ['ignore', file, file, 'ipc'],
  });
  return new Promise<string>((resolve, reject) => {
    child.on('message', (word: Word) => ('url' in word ? resolve(word.url) : reject(critical(word.message, word))));
    child
      .on('error', reject)
      .on('close', () => reject(critical('The server ended as it started.', { hint: `See ${log}.` })));
  });
}
