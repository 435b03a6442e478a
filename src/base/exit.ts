const WIND_DOWN_MS_MAX = 5000;

/** What has to end before the process can. Each resolves when its work on other threads is over. */
export const beforeExit = new Set<() => Promise<unknown>>();

/** Ends the process at once, with no code, and without waiting for a running query. */
export const die = (): boolean => process.kill(process.pid, 'SIGKILL');

/** `process.exit` waits for a running query, which may be waiting for this thread to call a function for it. */
export async function exit(code?: number): Promise<never> {
  setTimeout(die, WIND_DOWN_MS_MAX);
  await Promise.allSettled([...beforeExit].map((windDown) => windDown()));
  // On Node 20, an undefined code would overwrite the one that a command has set.
  process.exit(code ?? process.exitCode);
}
