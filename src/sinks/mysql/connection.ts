import { readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { type Connection as Client, createConnection, type SslOptions } from 'mysql2';
import { critical, messageOf, transient } from '../../base/errors.ts';
import { textOf } from '../../base/text.ts';
import { type Login, parseLogin, type SecretForm } from '../remote/secret.ts';
import type { Pages, Text } from '../remote/texts.ts';
import { RowRefused } from '../sink.ts';
import { explain, lacksTls } from './errors.ts';

const CONNECT_MS = 30_000;
const SILENCE_MS = 600_000;
const ROWS_A_PAGE = 2000;

/** A value out of range, cut or respelt. Even in strict mode, some of these are only warnings. */
const CHANGED_VALUE = ['1264', '1265', '1292', '1366', '1406'];

const SESSION = `SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO', time_zone = '+00:00',
  innodb_lock_wait_timeout = 30, lock_wait_timeout = 30, net_write_timeout = 600, sql_safe_updates = 0, autocommit = 1,
  sql_select_limit = 18446744073709551615`;

const FORM: SecretForm = {
  example: 'mysql://USER:PASSWORD@HOST:3306/DATABASE',
  schemes: /^(mysql|mariadb):$/,
  urlIn: ({ protocol, host, port, ssl }) =>
    `${textOf(protocol).toLowerCase()}://${textOf(host)}:${textOf(port ?? 3306)}${ssl == null ? '' : `?ssl=${textOf(ssl)}`}`,
  user: 'user',
};

export const identifier = (name: string): string => `\`${name.replaceAll('`', '``')}\``;

export const literal = (text: string | number | null): string =>
  text === null ? 'NULL' : `'${`${text}`.replace(/['\\]/g, '\\$&')}'`;

/** To try in order: TLS settings, or undefined for none. */
function transportsOf({ url }: Login): (SslOptions | undefined)[] {
  const settings = new Map(
    [...url.searchParams].map(([name, value]) => [name.toLowerCase().replace(/[-_]/g, ''), value]),
  );
  const unknown = [...settings.keys()].find((name) => /ssl|tls/.test(name) && !/^(ssl(mode|ca)?|usessl)$/.test(name));
  if (unknown) throw critical(`the setting ${unknown} is not supported.`, { hint: 'Use only ssl-mode and ssl-ca.' });
  const [ssl, path] = [settings.get('ssl') ?? settings.get('usessl'), settings.get('sslca')];
  const implied = path
    ? 'verify_ca'
    : ssl === undefined
      ? 'preferred'
      : /^(false|0)$/i.test(ssl)
        ? 'disabled'
        : 'required';
  let ca: { ca?: Buffer } = {};
  try {
    if (path) ca = { ca: readFileSync(path) };
  } catch (error) {
    throw critical(`its ssl-ca cannot be read: ${messageOf(error)}`, { hint: 'Give it the path of a PEM file.' });
  }
  const unchecked = { ...ca, rejectUnauthorized: Boolean(path) };
  const modes = new Map([
    ['disabled', [undefined]],
    ['preferred', [unchecked, undefined]],
    ['required', [unchecked]],
    ['verify_ca', [{ ...ca, rejectUnauthorized: true }]],
    ['verify_identity', [{ ...ca, rejectUnauthorized: true, verifyIdentity: true }]],
  ]);
  const transports = modes.get((settings.get('sslmode') ?? implied).toLowerCase());
  if (!transports) throw critical('its ssl-mode is unknown.', { hint: `Use one of ${[...modes.keys()].join(', ')}.` });
  return transports;
}

export class Connection {
  readonly place: string;
  readonly login: Login;
  /** The longest statement that the server takes. */
  packetBytes = 0;

  readonly #transports: (SslOptions | undefined)[];
  #socket: Socket | undefined;
  #client: Client | undefined;
  #isClosed = false;

  constructor(secretName: string, secret: string) {
    [this.login, this.#transports] = parseLogin(
      secretName,
      secret,
      FORM,
      (login) => [login, transportsOf(login)] as const,
    );
    this.place = `MySQL at ${this.login.url.hostname}:${this.login.url.port || 3306}`;
  }

  async connect(): Promise<void> {
    for (const [at, ssl] of this.#transports.entries()) {
      try {
        await this.#dial(ssl);
        break;
      } catch (error) {
        this.#socket?.destroy();
        if (!lacksTls(error) || at === this.#transports.length - 1) throw explain(this.place, error);
      }
    }
    await this.run(SESSION);
    const [[bytes] = []] = await this.all('SELECT CAST(@@max_allowed_packet AS CHAR)');
    this.packetBytes = Number(bytes);
  }

  async run(sql: string): Promise<void> {
    await this.#query(sql);
  }

  /** For a query of text columns. */
  all(sql: string): Promise<Text[][]> {
    return this.#query(sql);
  }

  async *pages(sql: string): Pages {
    try {
      const client = this.#open();
      const rows = client.query({ sql, timeout: SILENCE_MS }).stream();
      // The client tells a stream nothing of a lost connection.
      const socket = this.#socket as Socket;
      const cut = (): unknown => rows.destroy(new Error('the connection was lost'));
      socket.once('close', cut);
      let page: Text[][] = [];
      for await (const row of rows) {
        if (page.push(row) < ROWS_A_PAGE) continue;
        yield page;
        page = [];
      }
      socket.off('close', cut);
      yield page;
    } catch (error) {
      throw explain(this.place, error);
    }
  }

  /** Runs a statement that writes values, and fails if the server has changed one. */
  async insert(sql: string): Promise<void> {
    if (sql.length * 3 >= this.packetBytes && Buffer.byteLength(sql) + 2 >= this.packetBytes) {
      throw new RowRefused(`${this.place}: a row is longer than its max_allowed_packet of ${this.packetBytes} bytes`, {
        hint: 'Raise max_allowed_packet.',
      });
    }
    const { warningStatus } = await this.#query<{ warningStatus: number }>(sql);
    const warnings = warningStatus > 0 ? await this.all('SHOW WARNINGS') : [];
    const change = warnings.find(([, code]) => CHANGED_VALUE.includes(`${code}`));
    if (change) throw new RowRefused(`${this.place}: ${change[2]}`, { hint: 'Change the column, or cast the value.' });
  }

  async transaction<T>(isolation: string, work: () => Promise<T>, end: 'COMMIT' | 'ROLLBACK' = 'COMMIT'): Promise<T> {
    await this.run(`SET TRANSACTION ISOLATION LEVEL ${isolation}`);
    await this.run(isolation === 'READ COMMITTED' ? 'START TRANSACTION' : 'START TRANSACTION WITH CONSISTENT SNAPSHOT');
    try {
      const result = await work();
      await this.run(end);
      return result;
    } catch (error) {
      await this.run('ROLLBACK').catch(() => this.close());
      throw error;
    }
  }

  close(): void {
    this.#isClosed = true;
    this.#socket?.destroy();
  }

  #dial(ssl: SslOptions | undefined): Promise<void> {
    if (this.#isClosed) throw this.#closed();
    const { url, user, password, database } = this.login;
    const [host, port] = [url.hostname.replace(/^\[|\]$/g, ''), Number(url.port || 3306)];
    // A socket of our own can be cut, where the client would wait for the server to hang up.
    const stream = connect({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: CONNECT_MS });
    const client = createConnection({
      stream,
      host,
      port,
      user,
      password,
      database,
      ...(ssl && { ssl }),
      // Without TLS, MySQL's first login needs its key. Trusting that is no weaker than an unchecked certificate.
      allowPublicKeyRetrieval: true,
      connectTimeout: CONNECT_MS,
      charset: 'utf8mb4_general_ci',
      rowsAsArray: true,
      flags: ['-LOCAL_FILES'],
    });
    [this.#socket, this.#client] = [stream, client];
    return new Promise((resolve, reject) => {
      client.on('error', reject);
      client.connect((error) => (error ? reject(error) : resolve()));
    });
  }

  #closed(): Error {
    return transient(`${this.place}: the connection was closed`);
  }

  #open(): Client {
    if (this.#isClosed || !this.#client) throw this.#closed();
    return this.#client;
  }

  #query<Result>(sql: string): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#open().query({ sql, timeout: SILENCE_MS }, (error, result) => {
        if (error?.code === 'PROTOCOL_SEQUENCE_TIMEOUT') this.close();
        if (error) reject(explain(this.place, error));
        else resolve(result as Result);
      });
    });
  }
}
