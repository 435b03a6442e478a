import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DatabaseSync } from '@photostructure/sqlite';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { catalogServer, clusterVariables, newCatalog } from './catalog.ts';

const MAIN = process.env.CHAINMIRROR_TEST_MAIN ?? fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** A folder and a home of its own in which one test runs the built program. Both go when the test ends. */
export function workspace(variables = {}, launcher = []) {
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-test-'));
  const home = join(folder, 'home');
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('CHAINMIRROR_'));
  const cluster = catalogServer && clusterVariables(newCatalog(catalogServer), join(folder, 'shared'));
  const env = { ...Object.fromEntries(inherited), CHAINMIRROR_HOME: home, ...cluster, ...variables };
  const started = [];
  onTestFinished(async () => {
    await Promise.all(started.map((running) => running.stop('SIGKILL')));
    rmSync(folder, { recursive: true, force: true });
  });

  function start(...words) {
    const [command, ...rest] = [...launcher, process.execPath, MAIN, ...words];
    const child = spawn(command, rest, { cwd: folder, env });
    const running = {
      pid: child.pid,
      stdout: '',
      stderr: '',
      ended: new Promise((resolve) => {
        child.on('close', (code) => resolve({ code, stdout: running.stdout, stderr: running.stderr }));
      }),
      stop(signal = 'SIGTERM') {
        child.kill(signal);
        return running.ended;
      },
    };
    for (const name of ['stdout', 'stderr']) {
      child[name].setEncoding('utf8').on('data', (text) => {
        running[name] += text;
      });
    }
    started.push(running);
    return running;
  }

  return {
    folder,
    home,
    env,
    start,
    run: (...words) => start(...words).ended,
    /** Writes a file, from text or from an object, and answers its name. */
    write(content, name = 'pipeline.yaml') {
      writeFileSync(join(folder, name), typeof content === 'string' ? content : stringify(content));
      return name;
    },
    /** Queries a SQLite file of the folder. */
    sqlite(sql, name = 'out.db') {
      const database = new DatabaseSync(join(folder, name), { timeout: 5000 });
      try {
        const rows = database.prepare(sql).all();
        return rows.map((row) => ({ ...row }));
      } finally {
        database.close();
      }
    },
  };
}
