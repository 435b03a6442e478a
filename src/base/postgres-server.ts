import { readFileSync } from 'node:fs';
import type { ConnectionOptions } from 'node:tls';
import { parse } from 'pg-connection-string';
import { critical, type MirrorError, messageOf } from './errors.ts';
import { textOf } from './text.ts';

type Transport = ConnectionOptions | false;

/** Where and how to connect. */
export interface Server {
  host: string;
  port: number;
  database: string;
  user: string;
  password: string;
  options: string | undefined;
  /** To try in order: TLS settings, or false for none. */
  transports: Transport[];
}

/** Settings under libpq's names. */
type Settings = Record<string, string | undefined>;

const URL_FORM = 'postgres://USER:PASSWORD@HOST:5432/DATABASE';
const TLS_SETTINGS = ['ssl', 'sslmode', 'sslrootcert', 'sslcert', 'sslkey', 'sslpassword', 'sslnegotiation'];
const JSON_FIELDS = ['host', 'databaseName', 'user', 'password'];

// No error here quotes the secret or has a cause: parsers repeat their input, and the password is in it.
const malformed = (cause: string, hint = `Give a URL, ${URL_FORM}, or Goldsky's jdbc JSON.`): MirrorError =>
  critical(cause, { hint });

function attempt<T>(work: () => T, failure: MirrorError): T {
  try {
    return work();
  } catch {
    throw failure;
  }
}

const tlsSettingsIn = (entries: Iterable<[string, unknown]>): Settings =>
  Object.fromEntries(
    [...entries]
      .filter(([name]) => /^ssl/i.test(name))
      .map(([name, value]) => [name.toLowerCase(), textOf(value ?? 'null')]),
  );

function fromJson(text: string): Settings {
  const json: Record<string, unknown> = attempt(() => JSON.parse(text), malformed('it is not valid JSON.'));
  if (!/^jdbc$/i.test(textOf(json.type))) throw malformed('its "type" must be "jdbc".');
  if (!/^postgres(ql)?$/i.test(textOf(json.protocol))) throw malformed('its "protocol" must be "postgresql".');
  const missing = JSON_FIELDS.filter((field) => typeof json[field] !== 'string');
  if (missing.length > 0) throw malformed(`it needs text for ${missing.map((field) => `"${field}"`).join(', ')}.`);
  const { host, databaseName, user, password } = json as Settings;
  if (!host?.startsWith('/') && /[/@]/.test(host ?? '')) throw malformed('its "host" must be only a name or address.');
  const port = textOf(json.port);
  return { ...tlsSettingsIn(Object.entries(json)), host, port, database: databaseName, user, password };
}

function fromUrl(text: string): Settings {
  if (!/^(jdbc:)?postgres(ql)?:\/\//i.test(text)) throw malformed('it is neither a Postgres URL nor JSON.');
  const invalid = malformed(
    'it is not a valid URL.',
    `The form is ${URL_FORM}. In a password, write / as %2F, ? as %3F, # as %23, @ as %40 and % as %25.`,
  );
  const [, address = '', query] = /^(?:jdbc:)?([^?]*)\??(.*)$/is.exec(text) ?? [];
  const parameters = new URLSearchParams(query?.replaceAll('+', '%2B'));
  // A password with a bare / ? or # would be read as a port and a database, and so reach error messages.
  const path = address.split('/').slice(3).join('/');
  const strayAt = [path, ...parameters.keys(), path ? '' : query].some((part) => part?.includes('@'));
  if (strayAt || text.includes('#')) throw invalid;

  // The parser gets no TLS settings: it has no `allow` or `system`, and lets an unknown mode pass.
  const { host, port, database, user, password } = attempt(() => parse(address), invalid);
  const tls = tlsSettingsIn(parameters);
  if (/^jdbc:/i.test(text) && tls.ssl === 'true') tls.sslmode ??= 'verify-full';
  const given = { host, port, dbname: database, user, password, ...Object.fromEntries(parameters) } as Settings;
  const { dbname, ...rest } = Object.fromEntries(Object.entries(given).filter(([name]) => !/^ssl/i.test(name)));
  return { ...rest, ...tls, database: dbname };
}

function readSetting(settings: Settings, name: string): Buffer | undefined {
  const path = settings[name];
  try {
    return path ? readFileSync(path) : undefined;
  } catch (error) {
    throw malformed(`its ${name} cannot be read: ${messageOf(error)}`, `Give ${name} the path of a PEM file.`);
  }
}

function modeOf({ ssl, sslmode, sslrootcert }: Settings): string {
  if (sslmode !== undefined) return sslmode.toLowerCase();
  if (sslrootcert === 'system') return 'verify-full';
  if (ssl === undefined || ssl === 'null') return 'prefer';
  return /^(false|0)$/i.test(ssl) ? 'disable' : 'require';
}

/** libpq's meanings, which node-postgres does not have. */
function transportsFor(settings: Settings): Transport[] {
  const unknown = Object.keys(settings).find((name) => name.startsWith('ssl') && !TLS_SETTINGS.includes(name));
  if (unknown) throw malformed(`the setting ${unknown} is not supported.`, `Use only ${TLS_SETTINGS.join(', ')}.`);
  const mode = modeOf(settings);
  if (mode === 'disable' || settings.host?.startsWith('/')) return [false];

  const system = settings.sslrootcert === 'system';
  if (system && mode !== 'verify-full') throw malformed('sslrootcert=system needs sslmode=verify-full.', 'Set both.');
  const ca = system ? undefined : readSetting(settings, 'sslrootcert');
  const [cert, key] = [readSetting(settings, 'sslcert'), readSetting(settings, 'sslkey')];
  const full = { ca, cert, key, passphrase: settings.sslpassword, rejectUnauthorized: true };
  const anyName = { ...full, rejectUnauthorized: ca !== undefined, checkServerIdentity: () => undefined };
  switch (mode) {
    case 'allow':
      return [false, anyName];
    case 'prefer':
      return [anyName, false];
    case 'require':
      return [anyName];
    case 'verify-ca':
      if (!ca) throw malformed('sslmode=verify-ca needs sslrootcert.', 'Add sslrootcert=PATH, or use verify-full.');
      return [anyName];
    case 'verify-full':
      return [full];
    default:
      throw malformed('its sslmode is unknown.', 'Use disable, allow, prefer, require, verify-ca or verify-full.');
  }
}

/** Reads Goldsky's jdbc JSON or a connection URL. */
export function parseServer(given: string): Server {
  const text = given.trim();
  const settings = text.startsWith('{') ? fromJson(text) : fromUrl(text);
  const { host, user, password = '', options } = settings;
  const port = Number(settings.port || 5432);
  if (!host) throw malformed('it names no host.');
  if (!user) throw malformed('it names no user.');
  if (!Number.isInteger(port) || port < 1 || port > 65_535) throw malformed('its port must be from 1 to 65535.');
  const database = settings.database || user;
  return { host, port, database, user, password, options, transports: transportsFor(settings) };
}

const CERTIFICATE_REFUSED = /CERT|SELF_SIGNED|UNABLE_TO_|INVALID_CA|INVALID_PURPOSE/;

const systemCodeOf = (error: unknown): string => String((error as NodeJS.ErrnoException | undefined)?.code ?? '');

export const lacksTls = (error: unknown): boolean => messageOf(error).includes('does not support SSL');

export const failedTls = (error: unknown): boolean =>
  CERTIFICATE_REFUSED.test(systemCodeOf(error)) || /^ERR_(SSL|OSSL|TLS)/.test(systemCodeOf(error));

/** Whether the other of TLS and plain text might be accepted. */
export const refusedTransport = (error: unknown): boolean =>
  lacksTls(error) ||
  failedTls(error) ||
  systemCodeOf(error) === '28000' ||
  /(ssl|tls).* required/i.test(messageOf(error));
