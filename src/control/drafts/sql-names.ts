import { quoteName, quoteText } from '../../engine/quote.ts';
import { words } from '../../transforms/functions/names.ts';
import { tokensOf } from '../../transforms/syntax/tokens.ts';
import { type Splice, spliced } from './splices.ts';

// By tokens, since a query that is being typed does not parse, and a tree would lose its comments.

interface Word {
  from: number;
  to: number;
  /** In lowercase, with any quotes. */
  word: string;
}

export interface Reference {
  /** In lowercase. */
  name: string;
  from: number;
  to: number;
  /** A dynamic table is named in a text. */
  isText: boolean;
  hasAlias: boolean;
}

const ENDS_FROM = words('where group having order limit union except intersect qualify window select');
const AFTER_TABLE = new Set([...ENDS_FROM, ...words('join inner left right full cross natural on using')]);
/** Those of DuckDB's that a node is likely to be named. */
const RESERVED = new Set([
  ...AFTER_TABLE,
  ...words(`all and any array as asc at both by case cast check column constraint create default desc describe distinct do
    else end false fetch for foreign from grant in into is lambda lateral leading like not null offset only or outer pivot
    primary references returning show some summarize table then to trailing true unique unpivot when with`),
]);

const isName = (word = ''): boolean => /^[\p{L}_"`]/u.test(word);
const unquoted = (word: string): string =>
  /^["`']/.test(word) ? word.slice(1, -1).replaceAll(word.charAt(0).repeat(2), word.charAt(0)) : word;

export const asSqlName = (name: string): string =>
  /^[a-z_]\w*$/i.test(name) && !RESERVED.has(name.toLowerCase()) ? name : quoteName(name);

function wordsOf(sql: string): Word[] {
  const bytes = Buffer.from(sql);
  let [byte, at] = [0, 0];
  return tokensOf(sql).map(({ start, text, word }) => {
    at += bytes.toString('utf8', byte, start).length;
    byte = start;
    return { from: at, to: at + text.length, word };
  });
}

function tableAt(all: readonly Word[], first: number): Reference[] {
  let last = first;
  while (all[last + 1]?.word === '.' && isName(all[last + 2]?.word)) last += 2;
  const parts = all.slice(first, last + 1);
  const next = all[last + 1]?.word;
  if (!isName(parts[0]?.word) || next === '(') return [];
  const [{ from }, { to }] = [parts[0], parts.at(-1)] as [Word, Word];
  const name = parts.map(({ word }) => unquoted(word)).join('');
  return [{ name, from, to, isText: false, hasAlias: isName(next) && !AFTER_TABLE.has(next as string) }];
}

/** Where a query names sources, transforms and dynamic tables. */
export function referencesIn(sql: string): Reference[] {
  const all = wordsOf(sql);
  const found: Reference[] = [];
  const scopes = [{ isQuery: false, isFrom: false, own: new Set<string>(), opening: '' }];
  for (const [index, { word, from, to }] of all.entries()) {
    const scope = scopes.at(-1) as (typeof scopes)[number];
    const before = (distance: number): string => all[index - distance]?.word ?? '';
    if (word === '(' || word === '[') {
      // A WITH query hides the node of its name from its end on.
      const opening = before(1) === 'as' ? unquoted(before(2)) : '';
      scopes.push({ isQuery: false, isFrom: false, own: new Set(), opening });
    } else if ((word === ')' || word === ']') && scopes.length > 1) {
      scopes.pop();
      scopes.at(-1)?.own.add(scope.opening);
    } else if (word.startsWith("'") && before(2) === 'dynamic_table_check' && before(1) === '(') {
      found.push({ name: unquoted(word), from, to, isText: true, hasAlias: false });
    } else if (ENDS_FROM.has(word) && before(1) !== '.') {
      Object.assign(scope, { isQuery: scope.isQuery || word === 'select', isFrom: false });
    } else if (
      word === 'join' ||
      (word === ',' && scope.isFrom) ||
      (word === 'from' && scope.isQuery && !['distinct', '.'].includes(before(1)))
    ) {
      scope.isFrom = true;
      found.push(...tableAt(all, index + 1).filter(({ name }) => !scopes.some(({ own }) => own.has(name))));
    }
  }
  return found;
}

/** Columns that are qualified by the old name go on working, as it stays for an alias. */
export function renamedIn(sql: string, old: string, name: string): string {
  const short = old.toLowerCase().split('.').at(-1) as string;
  const all = wordsOf(sql);
  const qualifies = all.some(({ word }, index) => unquoted(word) === short && all[index + 1]?.word === '.');
  const splices = referencesIn(sql)
    .filter((reference) => reference.name === old.toLowerCase())
    .map(({ from, to, isText, hasAlias }): Splice => {
      const alias = qualifies && !hasAlias ? ` AS ${asSqlName(short)}` : '';
      return { from, to, insert: isText ? quoteText(name) : asSqlName(name) + alias };
    });
  return spliced(sql, splices);
}
