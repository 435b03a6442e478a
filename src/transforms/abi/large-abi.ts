// DuckDB plans a query anew for each batch, so an ABI whose SQL would be long is decoded in JavaScript instead.
import { hash } from 'node:crypto';
import type { Engine } from '../../engine/engine.ts';

/** One way that a row's two texts may be encoded. */
export interface Reader {
  name: string;
  /** What the first text starts with. */
  selector: string;
  fits(first: string, second: string): boolean;
  /** Each gives null where the texts do not hold it. */
  lists: ((first: string, second: string) => string[] | null)[];
}

export const NAME_FUNCTION = '_cm_abi_name';

/** So many characters are all of a function's selector, and enough to tell events apart quickly. */
export const SELECTOR_START = 10;

/** By a digest of the ABI, which is all that a query has to pass with each row, and then by the start of the selector. */
const abis = new Map<string, Map<string, Reader[]>>();

const readerFor = (key: string, first: string, second: string): Reader | undefined =>
  abis
    .get(key)
    ?.get(first.slice(0, SELECTOR_START))
    ?.find((reader) => first.startsWith(reader.selector) && reader.fits(first, second));

/** Lets an engine run an ABI's readers, and answers with their key. */
export function defineReaders(engine: Engine, identity: string, readers: readonly Reader[]): string {
  const key = hash('sha256', identity, 'base64url').slice(0, 12);
  const bySelector = new Map<string, Reader[]>();
  for (const reader of readers) {
    const start = reader.selector.slice(0, SELECTOR_START);
    bySelector.set(start, [...(bySelector.get(start) ?? []), reader]);
  }
  abis.set(key, bySelector);
  engine.define({
    name: NAME_FUNCTION,
    compute: (own: string, first: string, second: string) => readerFor(own, first, second)?.name ?? null,
  });
  engine.define({
    name: '_cm_abi_list',
    compute(own: string, first: string, second: string, place: string) {
      const list = readerFor(own, first, second)?.lists[Number(place)]?.(first, second);
      return list ? JSON.stringify(list) : null;
    },
  });
  return key;
}

export const readersUnder = (key: string): Reader[] => [...(abis.get(key)?.values() ?? [])].flat();
