import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { text as readAll } from 'node:stream/consumers';
import { type ClickHouseClient, ClickHouseError, ClickHouseLogLevel, createClient } from '@clickhouse/client';
import { critical, MirrorError, messageOf, transient } from '../../base/errors.ts';
import { textOf } from '../../base/text.ts';
import { isTlsFailure } from '../../base/tls.ts';
import { parseLogin, type SecretForm } from '../remote/secret.ts';
import type { Pages, Text } from '../remote/texts.ts';

const REQUEST_MS = 600_000;
const FIRST_ANSWER_MS = 60_000;
const LONGEST_MESSAGE = 400;

/** Whatever the user's profile says. */
const SETTINGS = {
  async_insert: 0,
  select_sequential_consistency: '1',
  do_not_merge_across_partitions_select_final: 0,
  insert_null_as_default: 1,
  precise_float_parsing: 1,
  output_format_json_quote_denormals: 1,
  // Or an error in the middle of an answer would be read as its last row.
  http_write_exception_in_output_format: 0,
  max_insert_threads: '1',
  // A statement names thousands of keys.
  max_query_size: `${2 ** 28}`,
  max_ast_elements: `${2 ** 22}`,
  max_expanded_ast_elements: `${2 ** 22}`,
} as const;

const FORM: SecretForm = {
  example: 'https://USER:PASSWORD@HOST:8443/DATABASE',
  schemes: /^(https?|clickhouse|ch):$/,
  urlIn: ({ url }) => textOf(url).replace(/^(jdbc:)?(clickhouse|ch):(?=https?:)/i, ''),
  user: 'username',
};

/** By the server's name for an error. Any other may pass, and is retried. */
const CRITICAL: readonly [pattern: RegExp, hint: string][] = [
  [/AUTHENTICATION|PASSWORD|UNKNOWN_USER|IP_ADDRESS_NOT/, 'Check the user and the password in the secret.'],
  [/ACCESS_DENIED|^READONLY|SETTING_CONSTRAINT/, 'Give the user the permissions that docs/sinks/clickhouse.md lists.'],
  [/UNKNOWN_DATABASE/, 'Create the database, or correct its name in the secret.'],
  [/VIOLATED_CONSTRAINT/, 'Drop the constraint, or filter the row in a SQL transform.'],
  [
    /SYNTAX|UNKNOWN_(TYPE|CODEC|SETTING|FUNCTION)|ILLEGAL|BAD_ARG|CANNOT_(PARSE|CONVERT)|MISMATCH|SUSPICIOUS|NOT_IMPL|SUPPORT_IS/,
    'Check schema_override, and the table and its views, against the pipeline.',
  ],
];

const escaped = (text: string, quote: string): string =>
  `${quote}${text.replaceAll('\\', '\\\\').replaceAll(quote, `\\${quote}`)}${quote}`;

export const identifier = (name: string): string => escaped(name, '`');
export const literal = (text: Text): string => (text === null ? 'NULL' : escaped(text, "'"));

/** Speaks to ClickHouse's HTTP interface. */
export class Connection {
  readonly place: string;
  readonly user: string;
  readonly database: string;
  readonly #client: ClickHouseClient;
  readonly #closing = new AbortController();

  constructor(secretName: string, secret: string, database?: string | null) {
    const login = parseLogin(secretName, secret, FORM, (found) => found);
    const { protocol, hostname, host, port, searchParams } = login.url;
    const asksTls = ['ssl', 'secure'].some((name) => /^(true|1)$/i.test(searchParams.get(name) ?? ''));
    const isSecure = protocol === 'https:' || asksTls || (protocol !== 'http:' && port === '8443');
    const address = protocol.startsWith('http') || port ? host : `${hostname}:${isSecure ? 8443 : 8123}`;
    this.place = `ClickHouse at ${address}`;
    this.user = login.user || 'default';
    this.database = database || login.database || 'default';
    this.#client = createClient({
      url: `${isSecure ? 'https' : 'http'}://${address}`,
      username: this.user,
      password: login.password,
      database: this.database,
      application: 'chainmirror',
      request_timeout: REQUEST_MS,
      clickhouse_settings: SETTINGS,
      log: { level: ClickHouseLogLevel.OFF },
    });
  }

  /** Answers the server's version. The wait is long enough for a hosted one to wake. */
  async greet(): Promise<string> {
    const deadline = AbortSignal.timeout(FIRST_ANSWER_MS);
    for await (const [row] of this.pages('SELECT version()', deadline)) return row?.[0] ?? '';
    throw transient(`${this.place} gave an empty answer.`, { hint: 'Check the host and port in the secret.' });
  }

  /** For a query of text columns. */
  async *pages(query: string, deadline?: AbortSignal): Pages {
    const abort_signal = AbortSignal.any([this.#signal(), ...(deadline ? [deadline] : [])]);
    try {
      const result = await this.#client.query({ query, format: 'JSONCompactEachRow', abort_signal });
      for await (const rows of result.stream()) yield rows.map((row) => row.json<Text[]>());
    } catch (error) {
      throw this.#explain(error);
    }
  }

  async all(query: string): Promise<Text[][]> {
    const pages: Text[][][] = [];
    for await (const page of this.pages(query)) pages.push(page);
    return pages.flat();
  }

  /** A replicated table drops an insert whose `token` it has seen, and without one an insert whose rows it has seen. */
  async run(
    query: string,
    { file, token = randomUUID() }: { file?: string; token?: string | undefined } = {},
  ): Promise<void> {
    const abort_signal = this.#signal();
    const values = file === undefined ? undefined : createReadStream(file, { highWaterMark: 2 ** 20 });
    try {
      const clickhouse_settings = { insert_deduplication_token: token, wait_end_of_query: 1 } as const;
      const { stream } = await this.#client.exec({
        query,
        abort_signal,
        clickhouse_settings,
        ...(values && { values }),
      });
      const said = await readAll(stream);
      if (said.includes('Exception')) throw new Error(said);
    } catch (error) {
      throw this.#explain(error);
    } finally {
      values?.destroy();
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#client.close();
  }

  #signal(): AbortSignal {
    if (this.#closing.signal.aborted) throw transient(`${this.place}: the connection was closed`);
    return this.#closing.signal;
  }

  #explain(cause: unknown): MirrorError {
    if (cause instanceof MirrorError) return cause;
    const said = messageOf(cause).replace(/\s+/g, ' ').trim().slice(0, LONGEST_MESSAGE);
    const name = cause instanceof ClickHouseError ? (cause.type ?? cause.code) : null;
    const message = `${this.place}: ${said}${name ? ` (${name})` : ''}`;
    if (name === 'TOO_MANY_PARTS') {
      const hint = 'Its merges are behind. If this goes on, raise batch_flush_interval, or partition more coarsely.';
      return transient(message, { hint, cause, patient: true });
    }
    const [, hint] = CRITICAL.find(([pattern]) => pattern.test(name ?? '')) ?? [];
    if (hint) return critical(message, { hint, cause });
    if (name) return transient(message, { hint: "If this goes on, see the server's log.", cause });
    if (isTlsFailure((cause as NodeJS.ErrnoException).code)) {
      const tls = 'TLS failed. Check that the port speaks HTTPS, and name a private CA in NODE_EXTRA_CA_CERTS.';
      return critical(message, { hint: tls, cause });
    }
    return transient(message, {
      hint: 'Check that the server is running, and the host and HTTP port in the secret.',
      cause,
    });
  }
}
