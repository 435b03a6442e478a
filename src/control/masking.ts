import { isFields } from '../definition/check-keys.ts';
import { MASK } from '../definition/http.ts';
import { INLINE_CREDENTIAL, VARIABLE } from '../definition/variables.ts';

/** Code is shown as it is: a masked literal would give other rows once the file was applied again. */
const CODE = ['sql', 'filter', 'script'];

/** Whether a text gives nothing away: it only names variables, at most after a word such as "Bearer". */
const isTemplate = (text: string): boolean =>
  text.includes('${') && /^([a-z]{1,10} )?\W*$/i.test(text.replace(VARIABLE, ''));

const hidden = (text: string): string => (isTemplate(text) ? text : MASK);

export function masked(text: string, path: readonly string[]): string {
  if (path.at(-2) === 'headers' || INLINE_CREDENTIAL.test(path.at(-1) ?? '')) return hidden(text);
  if (CODE.includes(path.at(-1) ?? '')) return text;
  const withoutUser = text.replace(/(?<=:\/\/)[^\s/]*(?=@)/g, hidden);
  return path.at(-1) === 'url' ? withoutUser.replace(/(?<=[?&][^=&]*=)[^&]+/g, hidden) : withoutUser;
}

function maskAll(data: unknown, path: readonly string[]): unknown {
  if (Array.isArray(data)) return data.map((item) => maskAll(item, path));
  if (isFields(data))
    return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, maskAll(value, [...path, key])]));
  const isText = typeof data === 'string' || (typeof data === 'number' && path.at(-2) === 'headers');
  return isText ? masked(String(data), path) : data;
}

/** Masks a definition's headers and credentials, the query of its `url`s, and the user and password of any URL. */
export const withoutCredentials = <T>(data: T): T => maskAll(data, []) as T;

/** A value that comes back as it was shown stands for the one that is kept. */
export function withCredentials(given: unknown, kept: unknown, path: readonly string[] = []): unknown {
  if (!isFields(given) || !isFields(kept))
    return typeof given === 'string' && given === maskAll(kept, path) ? kept : given;
  return Object.fromEntries(
    Object.entries(given).map(([key, value]) => [key, withCredentials(value, kept[key], [...path, key])]),
  );
}
