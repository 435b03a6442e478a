import { readdirSync, readFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { MiddlewareHandler } from 'hono';
import { getMimeType } from 'hono/utils/mime';
import type { Store } from '../control/store.ts';
import { otherHost } from './guards.ts';

/** Beside the bundle's own folder. */
const FOLDER = fileURLToPath(new URL('../web', import.meta.url));

const isForPrograms = (path: string): boolean => /^\/(api(\/|$)|metrics$)/.test(path);

/** Read whole, so that an upgrade under a running server cannot give a page the parts of two versions. */
function readFiles(): Map<string, Uint8Array<ArrayBuffer>> {
  const names = readdirSync(FOLDER, { recursive: true, encoding: 'utf8' }).filter((name) => getMimeType(name));
  return new Map(names.map((name) => [`/${name.replaceAll(sep, '/')}`, readFileSync(join(FOLDER, name))]));
}

/** The dashboard's files, which need no token. Any other address of a page gets the app, which routes by itself. */
export function servePages(store: Store, listensOn: string): MiddlewareHandler {
  let files: ReturnType<typeof readFiles> | undefined;
  return async (c, next) => {
    const { path } = c.req;
    if (isForPrograms(path)) return next();
    const foreign = await otherHost(store, listensOn, c.req);
    if (foreign) return c.text(`${foreign.message}\n${foreign.hint}\n`, 403);
    files ??= readFiles();
    const [file, isHashed] = [path !== '/index.html' && files.get(path), path.startsWith('/assets/')];
    if (file) {
      const cache = isHashed ? 'public, max-age=31536000, immutable' : 'no-cache';
      return c.body(file, 200, { 'content-type': getMimeType(path) as string, 'cache-control': cache });
    }
    if (isHashed) return c.text('There is no such file. Reload the page.\n', 404);
    const page = new TextDecoder().decode(files.get('/index.html'));
    return c.html(page.replaceAll('%NONCE%', c.get('secureHeadersNonce') as string), 200, {
      'cache-control': 'no-store',
    });
  };
}
