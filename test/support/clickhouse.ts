import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { eventually } from './eventually.ts';
import { freePort } from './postgres.ts';

/** For `needs`. CHAINMIRROR_TEST_CHDB is the folder of the npm package, which is too large for package.json. */
export const withChdb = { chdb: process.env.CHAINMIRROR_TEST_CHDB };

const LOGIN = 'mirror:p@ss/word';

/** ClickHouse's engine behind HTTP, with an empty database `chain`. */
export async function startClickHouse() {
  const port = await freePort();
  const script = fileURLToPath(new URL('clickhouse-server.mjs', import.meta.url));
  const child = spawn(process.execPath, [script, withChdb.chdb, `${port}`, LOGIN], {
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const ended = once(child, 'exit');

  /** Answers the rows of a SELECT as objects. */
  async function run(sql) {
    const response = await fetch(`http://127.0.0.1:${port}/?database=chain`, {
      method: 'POST',
      headers: { authorization: `Basic ${btoa(LOGIN)}` },
      body: sql.startsWith('SELECT') ? `${sql} FORMAT JSONEachRow` : sql,
    });
    const text = await response.text();
    if (!response.ok) throw new Error(text);
    return text.split('\n').flatMap((line) => (line ? JSON.parse(line) : []));
  }

  await eventually({ ended, stderr: '' }, () => run('SELECT 1'));
  return {
    port,
    run,
    url: (at = port, password = 'p%40ss%2Fword') => `http://mirror:${password}@127.0.0.1:${at}/chain`,
    async stop() {
      child.kill();
      await ended;
    },
  };
}
