import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

/** The real program, with a home folder of its own and none of the user's settings. */
export function programIn(main, folder, signal) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('CHAINMIRROR_'));
  const env = { ...Object.fromEntries(inherited), CHAINMIRROR_HOME: join(folder, 'home') };
  const closings = [];

  function start(words, stdio) {
    signal.throwIfAborted();
    const child = spawn(process.execPath, [main, ...words], { cwd: folder, env, stdio });
    const closed = once(child, 'close');
    const end = () => child.kill();
    signal.addEventListener('abort', end);
    closings.push(closed.finally(() => signal.removeEventListener('abort', end)));
    return { child, closed };
  }

  return {
    home: env.CHAINMIRROR_HOME,
    /** Resolves once it listens, with a promise of its end. */
    async startServer() {
      const { child, closed } = start(['server', 'start', '--foreground', '--port', '0'], ['ignore', 'ignore', 'pipe']);
      let last = '';
      const ended = closed.then(() => Promise.reject(new Error(`its server has ended. ${last}`)));
      const listening = new Promise((resolve) => {
        createInterface({ input: child.stderr }).on('line', (line) => {
          last = line;
          if (line.includes('is listening')) resolve();
        });
      });
      await Promise.race([listening, ended]);
      return { ended };
    },
    /** A command that is `shown` has the terminal. */
    async run(words, { shown = false } = {}) {
      const { child, closed } = start(words, shown ? ['inherit', 'inherit', 'pipe'] : ['ignore', 'ignore', 'pipe']);
      const [complaint, [code]] = await Promise.all([text(child.stderr), closed]);
      if (code !== 0) throw new Error(complaint.trim());
    },
    allEnded: () => Promise.allSettled(closings),
  };
}
