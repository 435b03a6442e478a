import { setTimeout as sleep } from 'node:timers/promises';

/** Only there to make a stall fail with its own message, before the test as a whole is cut off. */
const PATIENCE_MS = 60_000;

/** Repeats a check until it passes. Fails at once if the program, which should bring that about, has ended. */
export async function eventually(running, check) {
  let ended = false;
  void running.ended.then(() => {
    ended = true;
  });
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const isLast = ended || Date.now() > deadline;
    try {
      return await check();
    } catch (error) {
      if (!isLast) await sleep(50);
      else {
        error.message += `\nThe program ${ended ? 'has ended' : 'is still running'}, and wrote:\n${running.stderr}`;
        throw error;
      }
    }
  }
}
