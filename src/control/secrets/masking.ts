import { groupBy } from '../../base/lists.ts';
import { isFields } from '../../definition/check-keys.ts';
import { MASK } from '../../definition/http.ts';
import { INLINE_CREDENTIAL } from '../../definition/variables.ts';
import { hidden, maskedUrl } from './masked-urls.ts';

type Path = readonly string[];
type Change = (url: string, isCalled: boolean) => string;

/** With what stands before it, if that says that it is called. */
const URL_IN_PROSE = /(\burl["']? ?: ?["']?|fetch_abi ?\( ?')?(\b[a-z][\w+.-]{0,20}:\/\/[^\s'"<>]*[^\s'"<>.,;)])/gi;
/** Comments, texts, quoted names, and the function whose first text is the address of an ABI. */
const SQL_PART = /--.*|\/\*[\s\S]*?(?:\*\/|$)|'[^']*'|"[^"]*"|`[^`]*`|\$\$[\s\S]*?(?:\$\$|$)|fetch_abi|\)/gi;
const WEB_URL = /https?:\/\/.*[^\s]/is;

const inProse = (text: string, change: Change): string =>
  text.replace(URL_IN_PROSE, (_, before = '', url) => before + change(url, before !== ''));

/** Any other text is a value of the rows, which a mask would change. */
function inSql(sql: string, change: Change): string {
  let isLocation = false;
  return sql.replace(SQL_PART, (part) => {
    if (/^(--|\/\*)/.test(part)) return inProse(part, change);
    const quote = isLocation ? /^('|\$\$)/.exec(part)?.[0] : undefined;
    isLocation = /fetch_abi["`]?$/i.test(part);
    return quote ? part.slice(0, -quote.length).replace(WEB_URL, (url) => change(url, true)) + quote : part;
  });
}

function changeUrls(text: string, path: Path, change: Change): string {
  const key = path.at(-1);
  if (key === 'url') return text.replace(/\S(.*\S)?/s, (url) => change(url, true));
  if (key === 'abi') return /^\s*https?:/i.test(text) ? changeUrls(text, ['url'], change) : text;
  if (key === 'sql' || key === 'filter') return inSql(text, change);
  if (key === 'script') return text.replace(/^[ \t]*\/\/.*/gm, (comment) => inProse(comment, change));
  return inProse(text, change);
}

const isCredential = (path: Path): boolean => path.at(-2) === 'headers' || INLINE_CREDENTIAL.test(path.at(-1) ?? '');

export const masked = (text: string, path: Path): string =>
  isCredential(path) ? hidden(text) : changeUrls(text, path, maskedUrl);

/** Changes each text in a definition. Under `abis` those are the keys, which say where each ABI is from. */
function changeTexts(data: unknown, path: Path, change: (text: string, path: Path) => string): unknown {
  if (Array.isArray(data)) return data.map((item) => changeTexts(item, path, change));
  if (isFields(data)) {
    return Object.fromEntries(
      Object.entries(data).map(([key, value]) =>
        path.join() === 'abis' ? [change(key, ['abi']), value] : [key, changeTexts(value, [...path, key], change)],
      ),
    );
  }
  if (typeof data !== 'string' && !(typeof data === 'number' && path.at(-2) === 'headers')) return data;
  const changed = change(String(data), path);
  return changed === String(data) ? data : changed;
}

/** Masks a definition's headers, credentials and the keys in its URLs. */
export const withoutCredentials = <T>(data: T): T => changeTexts(data, [], masked) as T;

function byPlace(given: unknown, kept: unknown, path: Path): unknown {
  if (!isFields(given) || !isFields(kept))
    return typeof given === 'string' && given === changeTexts(kept, path, masked) ? kept : given;
  return Object.fromEntries(
    Object.entries(given).map(([key, value]) => [key, byPlace(value, kept[key], [...path, key])]),
  );
}

/** Gives back the one kept URL that is shown so. */
function unmasker(kept: unknown): Change {
  const urls = new Set<string>();
  const gather: Change = (url) => urls.add(url) && url;
  changeTexts(kept, [], (text, path) => (isCredential(path) ? text : changeUrls(text, path, gather)));
  const [called, mentioned] = [true, false].map((isCalled) => groupBy([...urls], (url) => maskedUrl(url, isCalled)));
  return (url, isCalled) => {
    const [only, other] = (isCalled ? called : mentioned)?.get(url) ?? [];
    return only && !other ? only : url;
  };
}

/** A value that comes back as it was shown stands for the one that is kept. So does a URL, wherever it has moved to. */
export function withCredentials(given: unknown, kept: unknown): unknown {
  const unmask = unmasker(kept);
  return changeTexts(byPlace(given, kept, []), [], (text, path) =>
    text.includes(MASK) ? changeUrls(text, path, unmask) : text,
  );
}
