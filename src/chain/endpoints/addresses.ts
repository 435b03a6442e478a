import { unescape as decode } from 'node:querystring';
import { critical } from '../../base/errors.ts';
import type { ChainProfile } from '../known-chains.ts';
import { variableSet } from '../settings.ts';
import { type EndpointOptions, parseOptions } from './endpoint-options.ts';

export interface Destination {
  /** Without its options. */
  url: URL;
  headers: Record<string, string>;
}

/** Where one endpoint is, and what its operator has said of it. */
export interface Address extends Destination, EndpointOptions {
  /** All that is ever shown, as keys hide in the rest: the origin, and a name or number that tells it from others. */
  label: string;
  /** Where new heads are announced. */
  socket: Destination;
}

const isSocket = (url: URL): boolean => url.protocol.startsWith('ws');

/** Reads endpoint URLs. `origin` names where they came from; the URLs themselves are never shown. */
export function parseEndpoints(texts: readonly string[], origin: string): URL[] {
  const urls = texts
    .flatMap((text) => text.split(','))
    .filter((text) => text.trim() !== '')
    .map((text, index) => {
      const place = `Endpoint ${index + 1} of ${origin}`;
      if (!/^\s*(http|ws)s?:\/\//i.test(text) || !URL.canParse(text)) {
        throw critical(`${place} is not a URL.`, {
          hint: 'Write each as http://, https://, ws:// or wss:// and an address, with commas between them and none inside.',
        });
      }
      const url = new URL(text);
      parseOptions(url, place);
      return url;
    });
  if (urls.every(isSocket)) {
    throw critical(`${origin} has no HTTP endpoint, and a WebSocket is used only to hear of new blocks.`, {
      hint: "Add the node's http:// or https:// URL, after a comma.",
    });
  }
  return urls;
}

/** A chain's endpoints from the variable of its name or of any alias, if one is set. */
export function endpointsInEnvironment(profile: ChainProfile, env: NodeJS.ProcessEnv): URL[] | undefined {
  const variable = variableSet(profile, env);
  return variable ? parseEndpoints([String(env[variable])], variable) : undefined;
}

export function addressesOf(urls: readonly URL[]): Address[] {
  const all = urls.map((url) => ({ ...parseOptions(url, url.origin), url: Object.assign(new URL(url), { hash: '' }) }));
  const sockets = all.filter(({ url }) => isSocket(url));
  const labels = new Set<string>();
  return all
    .filter(({ url }) => !isSocket(url))
    .map((own) => {
      const { origin, hostname } = own.url;
      let label = own.name ? `${origin}#${own.name}` : origin;
      for (let number = 2; labels.has(label); number++) label = `${origin}#${number}`;
      labels.add(label);
      // Most nodes take WebSocket connections at their HTTP address, so that is tried when no other is given.
      const { url, headers } = sockets.find(({ url }) => url.hostname === hostname) ?? sockets[0] ?? own;
      // A key never goes to another host than the one that it was given for.
      return { ...own, label, socket: { url, headers: { ...(url.hostname === hostname && own.headers), ...headers } } };
    });
}

/** Each part of an address that may be a key, in each spelling in which an error page may repeat it, longest first. */
export function secretsIn({ url, headers }: Destination): string[] {
  const query = url.search
    .slice(1)
    .split('&')
    .map((pair) => pair.slice(pair.indexOf('=') + 1));
  const inHeaders = Object.values(headers).flatMap((value) => value.split(' '));
  const parts = [url.username, url.password, ...url.pathname.split('/'), ...query, ...inHeaders];
  const credentials =
    url.username || url.password
      ? Buffer.from(`${decode(url.username)}:${decode(url.password)}`).toString('base64')
      : '';
  const spellings = parts.flatMap((part) => [
    part,
    decode(part),
    decode(part.replaceAll('+', ' ')),
    encodeURIComponent(part),
    JSON.stringify(part).slice(1, -1),
  ]);
  return [credentials, ...spellings].filter((text) => text.length > 3).sort((a, b) => b.length - a.length);
}
