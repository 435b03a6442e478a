import { shortened } from '../base/text.ts';

/** All of a URL after its scheme: providers put keys in the host, the path and the query as well as before the "@". */
export const URL_BODY = /(?<=:\/\/)(?:(?:(?!:\/\/).){0,256}@)?[^\s'"]+/g;

const SHOWN_MAX = 80;

export const withoutUrls = (text: string): string => text.replace(URL_BODY, '***');

export const printable = (text: string): string => text.replace(/\p{Cc}/gu, ' ');

/** Text from the file, safe and short enough for a message. */
export function abridged(typed: string): string {
  return shortened(withoutUrls(printable(typed)), SHOWN_MAX);
}

export const shown = (typed: string): string => `"${abridged(typed)}"`;
