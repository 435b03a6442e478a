import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { createConnection } from 'mysql2/promise';
import { eventually } from './eventually.ts';
import { freePort } from './postgres.ts';
import { findProgram } from './skip.ts';

/** For `needs`. */
export const withMariaDb = {
  mariadbd: findProgram('mariadbd'),
  'mariadb-install-db': findProgram('mariadb-install-db'),
};

export const PACKET_BYTES = 4 * 1024 * 1024;

const SET_UP = `CREATE DATABASE chain;
  CREATE USER mirror@'127.0.0.1' IDENTIFIED BY 'p@ss/word';
  GRANT ALL ON chain.* TO mirror@'127.0.0.1';`;

/** MariaDB with an empty database `chain`. Its defaults are the most careless that a user could have. */
export async function startMariaDb(more: string[] = []) {
  const [port, folder] = [await freePort(), mkdtempSync(join(tmpdir(), 'chainmirror-mariadb-'))];
  const common = [
    '--no-defaults',
    `--datadir=${folder}/data`,
    `--user=${userInfo().username}`,
    '--innodb-log-file-size=32M',
  ];
  const install = [...common, '--auth-root-authentication-method=normal', '--skip-test-db'];
  await once(spawn(withMariaDb['mariadb-install-db'], install, { stdio: 'ignore' }), 'exit');
  writeFileSync(join(folder, 'set-up.sql'), SET_UP);
  const flags = [
    ...[`--port=${port}`, '--bind-address=127.0.0.1', '--skip-name-resolve', `--socket=${folder}/socket`],
    ...[
      `--init-file=${folder}/set-up.sql`,
      `--max-allowed-packet=${PACKET_BYTES}`,
      '--innodb-flush-log-at-trx-commit=2',
    ],
    ...['--sql-mode=', '--character-set-server=latin1', '--default-time-zone=+09:00'],
  ];
  const child = spawn(withMariaDb.mariadbd, [...common, ...flags, ...more], { stdio: 'ignore' });
  const ended = once(child, 'exit');
  const client = await eventually({ ended, stderr: '' }, () =>
    createConnection({
      ...{ host: '127.0.0.1', port, user: 'root', database: 'chain', multipleStatements: true },
      ...{ charset: 'utf8mb4_general_ci', supportBigNumbers: true, bigNumberStrings: true, dateStrings: true },
    }),
  );
  return {
    port,
    run: async (sql) => (await client.query(sql))[0],
    url: (at = port, password = 'p%40ss%2Fword') => `mysql://mirror:${password}@127.0.0.1:${at}/chain`,
    async stop() {
      client.destroy();
      child.kill('SIGKILL');
      await ended;
      rmSync(folder, { recursive: true });
    },
  };
}
