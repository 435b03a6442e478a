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

/** MariaDB has a `mysqld` too, so MySQL's is not looked for on PATH. */
export const withMySql = { CHAINMIRROR_TEST_MYSQLD: process.env.CHAINMIRROR_TEST_MYSQLD };

export const PACKET_BYTES = 4 * 1024 * 1024;

const SET_UP = `CREATE DATABASE chain;
  CREATE USER mirror@'127.0.0.1' IDENTIFIED BY 'p@ss/word';
  GRANT ALL ON chain.* TO mirror@'127.0.0.1';`;

/** A server with an empty database `chain`. */
async function start({ installer, install, program, common, flags }) {
  const [port, folder] = [await freePort(), mkdtempSync(join(tmpdir(), 'chainmirror-mysql-'))];
  const both = ['--no-defaults', `--datadir=${folder}/data`, `--user=${userInfo().username}`, ...common];
  await once(spawn(installer, [...both, ...install], { stdio: 'ignore' }), 'exit');
  writeFileSync(join(folder, 'set-up.sql'), SET_UP);
  const own = [
    ...[`--port=${port}`, '--bind-address=127.0.0.1', `--socket=${folder}/socket`, `--init-file=${folder}/set-up.sql`],
    ...[`--max-allowed-packet=${PACKET_BYTES}`, '--innodb-flush-log-at-trx-commit=2'],
  ];
  const child = spawn(program, [...both, ...own, ...flags], { stdio: 'ignore' });
  const ended = once(child, 'exit');
  const client = await eventually({ ended, stderr: '' }, () =>
    createConnection({
      ...{ socketPath: `${folder}/socket`, user: 'root', database: 'chain', multipleStatements: true },
      ...{ charset: 'utf8mb4_general_ci', supportBigNumbers: true, bigNumberStrings: true, dateStrings: true },
      jsonStrings: true,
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

/** Its defaults are the most careless that a user could have. */
export const startMariaDb = (more: string[] = []) =>
  start({
    installer: withMariaDb['mariadb-install-db'],
    install: ['--auth-root-authentication-method=normal', '--skip-test-db'],
    program: withMariaDb.mariadbd,
    common: ['--innodb-log-file-size=32M'],
    flags: [
      '--skip-name-resolve',
      '--sql-mode=',
      '--character-set-server=latin1',
      '--default-time-zone=+09:00',
      ...more,
    ],
  });

/** With its own defaults: strict modes, `caching_sha2_password`, a binary log, and no `local_infile`. */
export const startMySql = (more: string[] = []) =>
  start({
    installer: withMySql.CHAINMIRROR_TEST_MYSQLD,
    install: ['--initialize-insecure'],
    program: withMySql.CHAINMIRROR_TEST_MYSQLD,
    common: ['--innodb-redo-log-capacity=32M'],
    flags: ['--skip-name-resolve', '--mysqlx=OFF', '--sync-binlog=0', ...more],
  });
