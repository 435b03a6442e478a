// No error here quotes the secret or has a cause: parsers repeat their input, and the password is in it.

import { critical, type MirrorError } from '../../base/errors.ts';
import { textOf } from '../../base/text.ts';
import { fromSecret } from '../common/secret.ts';

export interface Login {
  /** Without user, password or path. */
  url: URL;
  user: string;
  password: string;
  /** Empty if the secret names none. */
  database: string;
}

export interface SecretForm {
  example: string;
  schemes: RegExp;
  urlIn(json: Record<string, unknown>): string;
  /** The field of Goldsky's JSON that names the user. */
  user: string;
}

function readUrl(text: string, { example, schemes }: SecretForm): Login {
  const invalid = (cause: string): MirrorError =>
    critical(cause, {
      hint: `Give Goldsky's JSON, or ${example}. In a password, write / as %2F, ? as %3F, # as %23, @ as %40 and % as %25.`,
    });
  const address = text.replace(/^jdbc:/i, '');
  const url = URL.canParse(address) ? new URL(address) : null;
  // A password with a bare / ? or # would be read as a port and a database, and so reach error messages.
  const strayAt = url && [url.pathname, url.hash, ...url.searchParams.keys()].some((part) => part.includes('@'));
  if (!url?.hostname || strayAt || url.hash) throw invalid('it has no valid URL.');
  if (!schemes.test(url.protocol)) throw invalid('it is for another kind of server.');
  const decoded = (part: string, parameter: string): string => {
    try {
      return new URLSearchParams(url.search.replaceAll('+', '%2B')).get(parameter) ?? decodeURIComponent(part);
    } catch {
      throw invalid('its URL has a bare %.');
    }
  };
  const [user, password] = [decoded(url.username, 'user'), decoded(url.password, 'password')];
  const database = decoded(url.pathname.replace(/^\/|\/$/g, ''), 'database');
  return { url: new URL(`${url.protocol}//${url.host}${url.search}`), user, password, database };
}

function readJson(text: string, form: SecretForm): Login {
  let json: Record<string, unknown>;
  try {
    json = JSON.parse(text);
  } catch {
    throw critical('it is not valid JSON.', { hint: `Give Goldsky's JSON, or ${form.example}.` });
  }
  const login = readUrl(form.urlIn(json), form);
  const given = (field: string, otherwise: string): string => textOf(json[field] ?? otherwise);
  return {
    url: login.url,
    user: given(form.user, login.user),
    password: given('password', login.password),
    database: given('databaseName', login.database),
  };
}

/** Reads Goldsky's JSON or a URL, and has `finish` make a server of it. */
export function parseLogin<T>(name: string, secret: string, form: SecretForm, finish: (login: Login) => T): T {
  const text = secret.trim();
  return fromSecret(name, () => finish(text.startsWith('{') ? readJson(text, form) : readUrl(text, form)));
}
