import { critical } from '../base/errors.ts';
import { textOf } from '../base/text.ts';
import type { HttpTarget } from './definition.ts';
import { shown } from './redact.ts';
import { fillVariables, type SecretReader, VARIABLE } from './variables.ts';

// No error here quotes a URL or a header's value.

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;

/** What `pipeline get` shows in place of a credential. */
export const MASK = '***';

export const HTTP_AUTH_FORM = '{"type":"httpauth","secretKey":"Authorization","secretValue":"Bearer TOKEN"}';

/** Hiding a header's "1" would garble every status code, and so short a value is no credential. */
const HIDDEN_LENGTH_MIN = 3;

const isWebUrl = (text: string): boolean => /^https?:\/\/\S+$/i.test(text) && URL.canParse(text);

function checkTemplate(typed: string): void {
  if (typed.replace(VARIABLE, '').includes('${')) {
    throw critical('a variable is malformed', {
      hint: 'Between the braces, write only letters, digits and underscores.',
    });
  }
  if (typed.includes(MASK)) {
    throw critical(`${MASK} stands for a value that was masked`, { hint: 'Write the value, or name a variable.' });
  }
}

export function parseUrl(typed: string): string {
  const url = typed.trim();
  checkTemplate(url);
  // What a variable holds is checked once it is known.
  if (url.includes('${') ? /^(https?:\/\/|\$\{)/i.test(url) : isWebUrl(url)) return url;
  throw critical('must be a URL that starts with http:// or https://');
}

export function parseHeaders(typed: Record<string, string | number | boolean | null>): Record<string, string> {
  const headers = Object.entries(typed).flatMap(([name, value]) =>
    value === null ? [] : [[name, String(value).trim()] as const],
  );
  for (const [name, value] of headers) {
    if (!HEADER_NAME.test(name)) throw critical('the name of a header may hold no space, colon or other separator');
    if (!HEADER_VALUE.test(value)) throw critical(`the value of ${shown(name)} holds a character that HTTP forbids`);
    checkTemplate(value);
  }
  if (new Set(headers.map(([name]) => name.toLowerCase())).size < headers.length)
    throw critical('names a header twice');
  return Object.fromEntries(headers);
}

/** The header that an `httpauth` secret adds. */
export function parseHttpAuth(name: string, text: string): [name: string, value: string] {
  let json: { type?: unknown; secretKey?: unknown; secretValue?: unknown } | null = null;
  try {
    json = JSON.parse(text);
  } catch {
    // The parser's error would repeat the secret.
  }
  const { type, secretKey: key, secretValue: value } = json ?? {};
  const isPair = typeof key === 'string' && typeof value === 'string';
  if (textOf(type).toLowerCase() === 'httpauth' && isPair && HEADER_NAME.test(key) && HEADER_VALUE.test(value))
    return [key, value];
  throw critical(`The secret ${name} is not the name and value of an HTTP header.`, {
    hint: `Give it the form ${HTTP_AUTH_FORM}.`,
  });
}

export interface ResolvedHttp {
  url: string;
  /** By their lowercase names. */
  headers: Record<string, string>;
  /** Takes the URL and every header's and variable's value out of a message, such as a client's error or an answer. */
  hide(message: string): string;
}

/** What a server may quote of a URL, as in "Cannot POST /hooks/KEY". Short parts and plain words would garble its answer. */
function keysIn({ pathname, search, searchParams }: URL): string[] {
  const parts = [...pathname.split('/'), ...searchParams.values()];
  return [pathname + search, pathname, ...parts.filter((part) => !/^(.{0,5}|[a-z_-]{1,15})$/.test(part))];
}

/** A target with its variables filled and its secret's header added. */
export function resolveHttp(target: HttpTarget, secret: SecretReader): ResolvedHttp {
  const hidden: string[] = [];
  const fill = (template: string): string => {
    const { text, values } = fillVariables(template, secret);
    hidden.push(text, ...values);
    return text;
  };
  const url = fill(target.url);
  const hint = 'Check the values of the variables in it.';
  if (!isWebUrl(url)) throw critical('The url is not an http:// or https:// URL once it is filled in.', { hint });
  hidden.push(...keysIn(new URL(url)));
  const headers = Object.entries(target.headers).map(([name, value]): [string, string] => [name, fill(value)]);
  const broken = headers.find(([, value]) => !HEADER_VALUE.test(value));
  if (broken) throw critical(`The header ${broken[0]} holds a character that HTTP forbids.`, { hint });
  if (target.secretName) headers.push(parseHttpAuth(target.secretName, secret(target.secretName) ?? ''));
  // A server may quote a token without its "Bearer", and a client may encode a value or lower a host's name.
  const forms = [...hidden, ...headers.flatMap(([, value]) => [value, value.split(' ').at(-1) as string])]
    .flatMap((value) => [value, value.toLowerCase(), encodeURIComponent(value)])
    .filter((value) => value.length >= HIDDEN_LENGTH_MIN)
    .sort((a, b) => b.length - a.length);
  return {
    url,
    headers: Object.fromEntries(headers.map(([name, value]) => [name.toLowerCase(), value])),
    hide: (message) => forms.reduce((text, value) => text.replaceAll(value, MASK), message),
  };
}
