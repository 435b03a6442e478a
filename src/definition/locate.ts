import { type Document, isAlias, isMap, isNode, isScalar, isSeq, type Node, type Scalar } from 'yaml';
import type { Problem } from './problem.ts';

/** Offsets into the file's text. */
export interface Place {
  at: number;
  /** The span of the SQL that `at` lies in. */
  query?: readonly [start: number, end: number] | undefined;
}

interface Entry {
  key: unknown;
  value: unknown;
}

const BLANK = /[ \t\r\n]/g;

/** Where a problem is. A key that the file lacks is placed at the nearest key above it. */
export function placeOf({ path, offset, inKey }: Problem, document: Document, text: string): Place {
  const resolve = (node: unknown): unknown => (isAlias(node) ? node.resolve(document) : node);
  let entry: Entry = { key: document.contents, value: document.contents };
  for (const step of path) {
    const next = entryOf(resolve(entry.value), step, resolve);
    if (!next) return { at: startOf(entry.key) };
    entry = next;
  }
  const value = resolve(entry.value);
  if (inKey || !isScalar(value) || !value.range || value.value === null) return { at: startOf(entry.key) };
  const [start, end] = value.range;
  const query = isQuery(path) ? ([start, end] as const) : undefined;
  if (offset !== undefined) return { at: start + sourceOffset(value, text.slice(start, end), offset), query };
  return { at: isBlock(value) ? startOf(entry.key) : start, query };
}

const isQuery = (path: Problem['path']): boolean =>
  path.length === (path[0] === 'definition' ? 4 : 3) && /^(sql|filter)$/i.test(String(path.at(-1)));

const startOf = (node: unknown): number => (isNode(node) ? ((node as Node).range?.[0] ?? 0) : 0);

const isBlock = ({ type }: Scalar): boolean => type === 'BLOCK_LITERAL' || type === 'BLOCK_FOLDED';

function entryOf(node: unknown, step: string | number, resolve: (node: unknown) => unknown): Entry | undefined {
  if (isSeq(node)) {
    const item = node.items[Number(step)];
    return item === undefined ? undefined : { key: item, value: item };
  }
  if (!isMap(node)) return undefined;
  const named = (name: string): Entry | undefined => node.items.find(({ key }) => isScalar(key) && key.source === name);
  const own = named(String(step));
  if (own) return own;
  const merged = resolve(named('<<')?.value);
  return (isSeq(merged) ? merged.items : [merged]).map((map) => entryOf(resolve(map), step, resolve)).find(Boolean);
}

/** Folding and indentation change only blanks, so the nth visible character of a value is the nth of its source. */
function sourceOffset(scalar: Scalar, source: string, offset: number): number {
  let remaining = String(scalar.value).slice(0, offset).replace(BLANK, '').length;
  const quoted = scalar.type === 'QUOTE_SINGLE' || scalar.type === 'QUOTE_DOUBLE';
  const start = isBlock(scalar) ? source.indexOf('\n') + 1 : Number(quoted);
  let end = start;
  for (const match of source.slice(start, quoted ? -1 : undefined).matchAll(characterPattern(scalar))) {
    const width = visibleWidth(match[0]);
    if (width === 0) continue;
    if (remaining < width) return start + match.index;
    remaining -= width;
    end = start + match.index + match[0].length;
  }
  return end;
}

function characterPattern({ type }: Scalar): RegExp {
  if (type === 'QUOTE_DOUBLE') return /\\(?:x.{2}|u.{4}|U.{8}|.)|[^ \t\n]/gs;
  return type === 'QUOTE_SINGLE' ? /''|[^ \t\n]/g : /[^ \t\n]/g;
}

/** How many UTF-16 units of the value, blanks aside, one character or escape of the source stands for. */
function visibleWidth(written: string): number {
  if (/^\\[xuU]/.test(written)) {
    return String.fromCodePoint(Number.parseInt(written.slice(2), 16)).replace(BLANK, '').length;
  }
  return /^\\[ntr \t\n]/.test(written) ? 0 : 1;
}
