import { type ChildProcess, execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import pg from 'pg';
import { findProgram } from './skip.ts';

const DEBIAN = '/usr/lib/postgresql';
const debianFolders = (existsSync(DEBIAN) ? readdirSync(DEBIAN) : [])
  .toSorted((a, b) => Number(b) - Number(a))
  .map((version) => join(DEBIAN, version, 'bin'))
  .filter((folder) => existsSync(join(folder, 'postgres')));
const serverProgram =
  process.env.CHAINMIRROR_TEST_EMBEDDED === '1' ? undefined : findProgram('postgres', debianFolders);

/** Whether `startPostgres` gives PGlite, which has one role, no TLS and one transaction at a time. */
export const postgresIsEmbedded = serverProgram === undefined;

export const clientProgram = (name: string): string => join(dirname(serverProgram), name);

/** For `needs`. */
export const realPostgres = { 'a real PostgreSQL server': !postgresIsEmbedded };

export interface Postgres {
  embedded: boolean;
  port: number;
  /** A new, empty database, as a superuser's URL. */
  createDatabase(): Promise<string>;
  /** Ends every connection. The data stays for `start`, which uses the same port. */
  stop(): Promise<void>;
  start(): Promise<void>;
  /** Stops the server and removes its files. */
  close(): Promise<void>;
  /** The server's log so far. */
  log(): string;
}

/** Runs SQL on a connection of its own, and answers the rows of the last statement. */
export async function query(url: string, sql: string, values?: unknown[]) {
  const client = new pg.Client(url);
  client.on('error', () => undefined);
  try {
    await client.connect();
    return [await client.query(sql, values)].flat().at(-1).rows;
  } finally {
    await client.end();
  }
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Postgres and PgBouncer refuse to run as root. */
function serviceUser() {
  if (process.getuid?.() !== 0) return {};
  const name = /^postgres:/m.test(readFileSync('/etc/passwd', 'utf8')) ? 'postgres' : 'nobody';
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, name])));
  return { uid, gid };
}

/** A temporary folder with some files, which a server may use. */
function serviceFolder(user, files: Record<string, string | Buffer>): string {
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-postgres-'));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content, { mode: 0o600 });
  if (user.uid) for (const name of ['', ...Object.keys(files)]) chownSync(join(folder, name), user.uid, user.gid);
  return folder;
}

/** A server process that can be stopped and started, and that ends when this process does. */
function service(url: string, folder: string, launch: () => ChildProcess) {
  let child: ChildProcess | undefined;
  let log = '';
  const interrupt = () => child?.kill('SIGINT');
  const running = () => child?.exitCode === null && child.signalCode === null;
  async function stop() {
    process.off('exit', interrupt);
    if (running() && interrupt()) await once(child, 'exit');
  }
  return {
    stop,
    log: () => log,
    async start() {
      if (running()) return;
      child = launch();
      child.stderr.on('data', (text) => (log += text));
      process.on('exit', interrupt);
      for (const deadline = Date.now() + 90_000; running() && Date.now() < deadline; await setTimeout(25)) {
        if (await query(url, 'SELECT 1').catch(() => false)) return;
      }
      await stop();
      throw new Error(`The server did not start:\n${log}`);
    },
    async close() {
      await stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

export interface PostgresOptions {
  /** Both only for a real server. A setting names one of `files` as `../NAME`. */
  settings?: Record<string, string>;
  files?: Record<string, string | Buffer>;
}

/** Starts a private server on a free loopback port. Other roles than `postgres` log in by password. */
export async function startPostgres({ settings = {}, files = {} }: PostgresOptions = {}): Promise<Postgres> {
  const port = await freePort();
  const urlOf = (database: string) => `postgres://postgres:postgres@127.0.0.1:${port}/${database}`;
  const user = serverProgram ? serviceUser() : {};
  const hba = 'host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n';
  const folder = serviceFolder(user, { 'pg_hba.conf': hba, ...files });
  const data = join(folder, 'data');

  let command = [
    process.execPath,
    fileURLToPath(new URL('../sinks/pglite-server.mjs', import.meta.url)),
    data,
    `${port}`,
  ];
  if (serverProgram) {
    const initdb = ['-D', data, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'];
    await promisify(execFile)(join(dirname(serverProgram), 'initdb'), initdb, { ...user, cwd: folder });
    const all = {
      port,
      listen_addresses: '127.0.0.1',
      unix_socket_directories: '',
      hba_file: join(folder, 'pg_hba.conf'),
      fsync: 'off',
      ...settings,
    };
    command = [
      serverProgram,
      '-D',
      data,
      ...Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`]),
    ];
  }
  const server = service(urlOf('postgres'), folder, () =>
    spawn(command[0], command.slice(1), { ...user, cwd: folder, stdio: ['pipe', 'ignore', 'pipe'] }),
  );
  await server.start();

  let databases = 0;
  return {
    ...server,
    embedded: postgresIsEmbedded,
    port,
    async createDatabase() {
      const name = `test_${++databases}`;
      await query(urlOf('postgres'), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
  };
}

export const pgbouncerProgram = findProgram('pgbouncer');

/** PgBouncer in transaction mode. It wipes a connection after each transaction, so anything kept there is missed. */
export async function startPgBouncer(postgres: Postgres) {
  const port = await freePort();
  const user = serviceUser();
  const settings = `[databases]\n* = host=127.0.0.1 port=${postgres.port}\n[pgbouncer]\nlisten_addr=127.0.0.1
listen_port=${port}\nunix_socket_dir=\nauth_type=plain\nauth_file=users\npool_mode=transaction\nserver_round_robin=1
server_reset_query_always=1\n`;
  const folder = serviceFolder(user, { 'pgbouncer.ini': settings, users: '"postgres" "postgres"\n' });
  const through = (url: string) => url.replace(`:${postgres.port}/`, `:${port}/`);
  const pooler = service(`postgres://postgres:postgres@127.0.0.1:${port}/postgres`, folder, () =>
    spawn(pgbouncerProgram, ['pgbouncer.ini'], { ...user, cwd: folder, stdio: ['ignore', 'ignore', 'pipe'] }),
  );
  await pooler.start();
  return { through, close: pooler.close };
}
