// The HTTP interface that Elasticsearch and OpenSearch share: the secret, a deadline for each call, and kinds of error.
import { critical, type MirrorError, transient } from '../../base/errors.ts';
import { textOf } from '../../base/text.ts';
import { basicAuthorization, exchange } from '../common/exchange.ts';

const CALL_MS = 120_000;

export interface Fault {
  type?: string;
  reason?: string;
  caused_by?: Fault;
}

export interface Answer<Json> {
  status: number;
  text: string;
  json: Json & { error?: Fault | string };
}

export function describeFault(fault: Fault | string | undefined): string {
  if (!fault || typeof fault !== 'object') return fault ?? 'no reason given';
  const said = `${textOf(fault.type)}: ${textOf(fault.reason)}`.slice(0, 300);
  return fault.caused_by ? `${said} (${describeFault(fault.caused_by)})` : said;
}

/** For a whole request, or for one item of a bulk. `doing` completes "Cannot …". */
export function failure(doing: string, status: number, fault: Fault | string | undefined): MirrorError {
  const said = `HTTP ${status}, ${describeFault(fault)}`;
  if (status === 401)
    return critical(`Cannot ${doing}, as the credentials were refused.`, {
      hint: "Check the secret's user name and password.",
    });
  if (status >= 500 || [408, 409, 429].includes(status) || /cluster_block|index_closed|index_not_found/.test(said))
    return transient(`Cannot ${doing}: ${said}`);
  if (status !== 403) return critical(`Cannot ${doing}: ${said}`, { hint: "Check the secret's host, and the index." });
  return critical(`Cannot ${doing}, as permission was denied: ${said}`, {
    hint: 'Give the user the privileges that docs/sinks/opensearch.md lists.',
  });
}

/** Reads Goldsky's JSON or a URL. No error quotes the secret. */
function parseSecret(name: string, secret: string): { base: string; login: string } {
  try {
    const text = secret.trim();
    const {
      type = 'opensearch',
      host,
      username,
      password,
    } = text.startsWith('{') ? JSON.parse(text) : ({ host: text } as never);
    const url = new URL(host.includes('://') || host === text ? host : `https://${host.trim()}`);
    const login = `${username || decodeURIComponent(url.username)}:${password || decodeURIComponent(url.password)}`;
    if (/^(elastic|open)search$/i.test(type) && /^https?:$/.test(url.protocol) && !url.search && !url.hash)
      return { base: url.origin + url.pathname.replace(/\/+$/, ''), login };
  } catch {}
  throw critical(`The secret ${name} does not name an Elasticsearch or OpenSearch server.`, {
    hint: 'Give https://USER:PASSWORD@HOST:9200, with / ? # @ % in the password percent-encoded, or {"type":"opensearch","host":"https://HOST:9200","username":"USER","password":"PASSWORD"}.',
  });
}

export class Cluster {
  readonly host: string;
  readonly #base: string;
  readonly #authorization: Record<string, string>;
  readonly #open = new AbortController();

  constructor(secretName: string, secret: string) {
    const { base, login } = parseSecret(secretName, secret);
    this.#base = base;
    this.host = new URL(base).host;
    this.#authorization = basicAuthorization(login === ':' ? null : login);
  }

  /** `request` is a method and a path. A Buffer is sent as lines of JSON. Fails on an error that is not `expected`. */
  async call<Json = unknown>(
    doing: string,
    request: string,
    body?: object,
    expected: readonly number[] = [],
  ): Promise<Answer<Json>> {
    const [method, path] = request.split(' ') as [string, string];
    const isLines = Buffer.isBuffer(body);
    const { status, text } = await exchange(this.#base + path, {
      doing,
      deadlineMs: CALL_MS,
      stop: this.#open.signal,
      method,
      headers: { ...this.#authorization, 'content-type': `application/${isLines ? 'x-ndjson' : 'json'}` },
      body: isLines ? (body as Buffer<ArrayBuffer>) : body ? JSON.stringify(body) : null,
    });
    let json: Answer<Json>['json'] | undefined;
    try {
      json = JSON.parse(text);
    } catch {}
    if (expected.includes(status) || (status < 300 && json)) return { status, text, json: json ?? ({} as never) };
    throw failure(`${doing} at ${this.host}`, status, json?.error ?? 'which is not the answer of a search server');
  }

  /** Cuts off the calls in flight, and refuses later ones. */
  close(): void {
    this.#open.abort();
  }
}

export async function trySearch(name: string, value: string): Promise<string> {
  const cluster = new Cluster(name, value);
  const { json } = await cluster.call<{ version?: { number: string; distribution?: string } }>('log in', 'GET /');
  if (!json.version) throw critical(`The host ${cluster.host} is not a search server.`, { hint: 'Check its port.' });
  const product = json.version.distribution === 'opensearch' ? 'OpenSearch' : 'Elasticsearch';
  return `${product} ${json.version.number} at ${cluster.host} accepts the login.`;
}
