import { critical } from '../../base/errors.ts';

/** The URL of a server, which is stored and shown, and so may hold no credential. */
export function parseAddress(typed: string): string {
  const url = /^\s*https?:\/\//i.test(typed) && URL.canParse(typed) ? new URL(typed) : null;
  if (!url) throw critical('must be an http:// or https:// address');
  if (url.username || url.password || url.search || url.hash)
    throw critical('must have no user, password or query', { hint: 'Put the credentials in the secret.' });
  return url.href.replace(/\/+$/, '');
}
