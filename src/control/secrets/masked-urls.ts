import { createHash } from 'node:crypto';
import { MASK } from '../../definition/http.ts';
import { VARIABLE } from '../../definition/variables.ts';

const PARTS = /^([a-z][\w+.-]*:\/\/)?(?:([^/?#]*)@)?([^/?#]*)(.*)$/is;
/** Variables, and the names of a query's parameters. */
const HARMLESS = /(\$\{\w+\}|[?&][a-z_]{1,20}=(?!=|$))/i;
/** Some services give each hook a random name. */
const KEY_IN_HOST = /(?<![\w{])(?=[a-z]{0,63}\d)[a-z\d]{14,}/gi;
const LONG_WORD = /[a-z\d]{16,}|[\da-f]{8}(?:-[\da-f]{4}){3}-/gi;
/** An address or a hash, and a name such as that of a contract. */
const PUBLIC_WORD = /^(0x[\da-fA-F]{40}|0x[\da-fA-F]{64}|([A-Z][a-z]{2,})+)$/;

/** Enough to tell a pipeline's URLs apart, and too few to confirm a guess at one. */
const MARK_DIGITS = 4;
const MARK = new RegExp(`#[\\da-f]{${MARK_DIGITS}}$`);

/** Whether a text gives nothing away: it only names variables, at most after a word such as "Bearer". */
const isTemplate = (text: string): boolean =>
  text.includes('${') && /^([a-z]{1,10} )?\W*$/i.test(text.replace(VARIABLE, ''));

export const hidden = (text: string): string => (isTemplate(text) ? text : MASK);

const hiddenPart = (part: string, index: number): string =>
  index % 2 === 1 || !/[\p{L}\d]/u.test(part) ? part : part.replace(/^([/?#&]?).*/s, `$1${MASK}`);

/** Leaves the host, the variables and the query's names, and adds a mark by which the URL is known again. */
function withoutKeys(url: string): string {
  const unmarked = url.includes(MASK) ? url.replace(MARK, '') : url;
  const [, scheme = '', user, host = '', rest = ''] = PARTS.exec(unmarked) ?? [];
  const place = host.replace(KEY_IN_HOST, MASK) + rest.split(HARMLESS).map(hiddenPart).join('');
  const shown = scheme + (user === undefined ? '' : `${hidden(user)}@`) + place;
  if (shown === unmarked) return url;
  const digest = createHash('sha256').update(`${host}${rest}`).digest('hex');
  return `${shown}#${digest.slice(0, MARK_DIGITS)}`;
}

const seemsToHoldKey = (url: string): boolean =>
  /^https?:/i.test(url) &&
  (/[?&]\w+=./.test(url) || (url.match(LONG_WORD) ?? []).some((word) => !PUBLIC_WORD.test(word)));

/** A key may be anywhere in a URL that a pipeline calls. One that is only mentioned is more likely a link. */
export const maskedUrl = (url: string, isCalled: boolean): string =>
  isCalled || seemsToHoldKey(url) ? withoutKeys(url) : url.replace(/(?<=:\/\/)[^\s/]*(?=@)/, hidden);
