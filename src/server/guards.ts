import { isIP } from 'node:net';
import type { HonoRequest } from 'hono';
import { NONCE, secureHeaders } from 'hono/secure-headers';
import { readSetting } from '../control/settings.ts';
import type { Store } from '../control/store.ts';
import type { ErrorBody } from './routes.ts';

// A browser sends its session as a header, and there is no cookie, which every port of the host would be given.
// So no other page can act as the user in the first place, and these guards are a second line.

type Objection = Promise<ErrorBody['error'] | null>;

const PROXY_HINT = 'If a proxy of yours is in front, name its address: chainmirror settings set public_url https://…';

export const securityHeaders = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    scriptSrc: ["'self'"],
    // The code editor adds a style sheet of its own.
    styleSrc: ["'self'", NONCE],
    // Chromium writes one when text is typed over a highlighted selection. It can neither run nor load anything foreign.
    styleSrcAttr: ["'unsafe-inline'"],
    fontSrc: ["'self'"],
    imgSrc: ["'self'", 'data:'],
    connectSrc: ["'self'"],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
  },
  xFrameOptions: 'DENY',
  // That is for whoever holds the certificate to decide.
  strictTransportSecurity: false,
  // Over plain HTTP a browser logs an error for each of these.
  crossOriginOpenerPolicy: false,
  originAgentCluster: false,
});

const isLoopback = (name: string): boolean => /^(127\.\d+\.\d+\.\d+|::1|(.+\.)?localhost)$/.test(name);

async function publicUrl(store: Store): Promise<URL | null> {
  return URL.parse((await readSetting(store, 'public_url')) ?? '');
}

/** Objects to a call from a page of another origin, be it only on another port. */
export async function otherSite(store: Store, request: HonoRequest): Objection {
  const [site, origin] = [request.header('sec-fetch-site'), request.header('origin')];
  // Browsers name the site only to HTTPS and loopback addresses. Unlike the host, no proxy rewrites it.
  const isOwn = site
    ? site === 'same-origin' || site === 'none'
    : !origin || URL.parse(origin)?.host === request.header('host') || origin === (await publicUrl(store))?.origin;
  return isOwn ? null : { message: 'The server takes no calls from pages of other sites.', hint: PROXY_HINT };
}

/** Objects to a name that somebody has pointed at a server which listens only on loopback. */
export async function otherHost(store: Store, listensOn: string, request: HonoRequest): Objection {
  const { hostname } = new URL(request.url);
  const isOwn =
    !isLoopback(listensOn) ||
    isLoopback(hostname) ||
    isIP(hostname.replace(/^\[|\]$/g, '')) !== 0 ||
    hostname === (await publicUrl(store))?.hostname;
  return isOwn ? null : { message: `The server does not answer to the name ${hostname}.`, hint: PROXY_HINT };
}
