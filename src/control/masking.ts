import { isFields } from '../definition/check-keys.ts';

/** SQL is shown as it is: a masked literal would give other rows once the file was applied again. */
const CODE = ['sql', 'filter'];

const masked = (text: string): string => text.replace(/(?<=:\/\/)[^\s/]*@/g, '***@');

/** Masks a URL's user and password, in the texts of a definition. */
export function withoutCredentials<T>(data: T): T {
  return JSON.parse(JSON.stringify(data), (key, value) =>
    typeof value === 'string' && !CODE.includes(key) ? masked(value) : value,
  ) as T;
}

/** A text that comes back as it was shown stands for the one that is kept. */
export function withCredentials(given: unknown, kept: unknown): unknown {
  if (typeof kept === 'string') return given === masked(kept) ? kept : given;
  if (!isFields(given) || !isFields(kept)) return given;
  return Object.fromEntries(Object.entries(given).map(([key, value]) => [key, withCredentials(value, kept[key])]));
}
