import {
  type Document,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  type Node,
  type Pair,
  stringify,
  visit,
  type YAMLMap,
  type YAMLSeq,
} from 'yaml';

// Changes to a YAML text as replacements of its characters. Printing the tree again would reflow all the rest.

export type Path = readonly (string | number)[];

export interface Splice {
  from: number;
  to: number;
  insert: string;
}

/** A text, and the data that it is to hold. */
export interface Revision {
  text: string;
  document: Document.Parsed;
  wanted: unknown;
  /** Whether a text of several lines may be written as a block, which would swallow a comment indented below it. */
  blocks: boolean;
}

type Collection = YAMLMap | YAMLSeq;
type Item = Pair | Node;

export const valueAt = (data: unknown, path: Path): unknown =>
  path.reduce<unknown>(
    (inner, step) =>
      typeof inner === 'object' && inner !== null && Object.hasOwn(inner, step) ? Reflect.get(inner, step) : undefined,
    data,
  );

/** Splices at the same place keep their order. */
export function spliced(text: string, splices: readonly Splice[]): string {
  let [result, at] = ['', 0];
  for (const { from, to, insert } of splices.toSorted((a, b) => a.from - b.from)) {
    result += text.slice(at, from) + insert;
    at = Math.max(at, to);
  }
  return result + text.slice(at);
}

const rangeOf = (node: unknown): readonly [number, number, number] => (node as Node).range ?? [0, 0, 0];
const contentOf = (item: Item): unknown => (isPair(item) ? item.value : item);
const isBlock = (node: unknown): node is Collection => isCollection(node) && !node.flow;
const lineStart = (text: string, at: number): number => (at === 0 ? 0 : text.lastIndexOf('\n', at - 1) + 1);
const lineEnd = (text: string, at: number): number => (text.includes('\n', at) ? text.indexOf('\n', at) : text.length);
const startOf = (item: Item): number => rangeOf(isPair(item) ? item.key : item)[0];

/** Just after its last character, before any comment or blank line. */
function endOf(text: string, item: Item): number {
  if (isBlock(item)) return endOf(text, item.items.at(-1) as Item);
  if (isPair(item)) {
    const [start, end] = rangeOf(item.value);
    return end > start ? endOf(text, item.value as Node) : text.indexOf(':', rangeOf(item.key)[1]) + 1;
  }
  const [start, end] = rangeOf(item);
  return start + text.slice(start, end).trimEnd().length;
}

/** Where an item of a block begins: at its key, or at its dash. */
function headOf(text: string, item: Item): number {
  if (isPair(item)) return startOf(item);
  let start = lineStart(text, startOf(item));
  while (start > 0 && !/^ *-\s/.test(text.slice(start, lineEnd(text, start) + 1))) start = lineStart(text, start - 1);
  return text.indexOf('-', start);
}

export function itemOf(parent: Collection, step: string | number): Item | undefined {
  if (!isMap(parent)) return parent.items[Number(step)] as Node | undefined;
  return parent.items.find(({ key }) => isScalar(key) && key.source === String(step));
}

function blockText({ blocks }: Revision, data: unknown, column: number): string {
  const options = { lineWidth: 0, aliasDuplicateObjects: false, blockQuote: blocks && ('literal' as const) };
  const printed = stringify(data, { ...options, doubleQuotedAsJSON: true, ...(!blocks && { singleQuote: false }) });
  return printed.replace(/\n$/, '').replace(/\n(?=.)/g, `\n${' '.repeat(column)}`);
}

const entryOf = (parent: Collection, step: string | number, value: unknown): unknown =>
  isMap(parent) ? { [step]: value } : [value];

/** The comments beside an item's key and its value, which outlast the value. */
function commentsOf(text: string, item: Item): string {
  const [start] = rangeOf(contentOf(item));
  const end = endOf(text, item);
  const before = isPair(item) ? text.slice(rangeOf(item.key)[1], Math.min(start, end)) : '';
  const isLiteral = /[|>]/.test(text[start] ?? '') && end > start;
  const beside = isLiteral ? text.slice(start, lineEnd(text, start)) : text.slice(end, lineEnd(text, end));
  return (`${before}\n${beside}`.match(/ +#.*/g) ?? []).join('');
}

function replacement(revision: Revision, parent: Collection, item: Item, value: unknown): Splice {
  const { text } = revision;
  const end = endOf(text, item);
  if (parent.flow) {
    const key = isPair(item) ? `${text.slice(startOf(item), rangeOf(item.key)[1])}: ` : '';
    return { from: startOf(item), to: end, insert: key + JSON.stringify(value) };
  }
  const head = headOf(text, item);
  const printed = blockText(revision, entryOf(parent, 'k', value), head - lineStart(text, head));
  const from = isPair(item) ? rangeOf(item.key)[1] : head + 1;
  return { from, to: lineEnd(text, end), insert: printed.slice(1).replace(/$/m, () => commentsOf(text, item)) };
}

function addition(revision: Revision, parent: Collection, step: string | number, value: unknown): Splice {
  const { text } = revision;
  const [first, last] = [parent.items[0], parent.items.at(-1)] as [Item, Item];
  const head = parent.flow ? startOf(first) : headOf(text, first);
  const column = head - lineStart(text, head);
  const newLine = `\n${' '.repeat(column)}`;
  const at = parent.flow ? endOf(text, last) : lineEnd(text, endOf(text, last));
  if (!parent.flow)
    return { from: at, to: at, insert: newLine + blockText(revision, entryOf(parent, step, value), column) };
  const gap = lineStart(text, head) > rangeOf(parent)[0] ? newLine : ' ';
  return { from: at, to: at, insert: `,${gap}${JSON.stringify(entryOf(parent, step, value)).slice(1, -1)}` };
}

/** Gives each of `paths`, which start at `node`, its wanted value. What an alias or a merge supplies is written out. */
export function putting(revision: Revision, node: Collection, at: Path, paths: readonly Path[]): Splice[] {
  const rests = new Map<string | number, Path[]>();
  for (const [step = '', ...rest] of paths) rests.set(step, [...(rests.get(step) ?? []), rest]);
  const [changed, added]: [Splice[], Splice[]] = [[], []];
  for (const [step, inner] of rests) {
    const item = itemOf(node, step);
    const value = valueAt(revision.wanted, [...at, step]) ?? null;
    const child = item && contentOf(item);
    if (!item) added.push(addition(revision, node, step, value));
    else if (isCollection(child) && child.items.length > 0 && inner.every(({ length }) => length > 0))
      changed.push(...putting(revision, child, [...at, step], inner));
    else changed.push(replacement(revision, node, item, value));
  }
  return [...changed, ...added];
}

/** Removes some items of a collection, but not all. */
export function removing(text: string, parent: Collection, gone: ReadonlySet<Item>): Splice[] {
  const items = parent.items as Item[];
  const lastKept = items.findLastIndex((item) => !gone.has(item));
  return items.flatMap((item, index) => {
    if (!gone.has(item)) return [];
    const [head, end] = [parent.flow ? startOf(item) : headOf(text, item), endOf(text, item)];
    const next = items[index + 1] as Item;
    if (parent.flow && index < lastKept) return { from: head, to: startOf(next), insert: '' };
    if (parent.flow) return { from: endOf(text, items[index - 1] as Item), to: end, insert: '' };
    const start = lineStart(text, head);
    // The first key of a list's item shares its line with the dash.
    const hasDash = text.slice(start, head).trim() !== '';
    return hasDash
      ? { from: head, to: lineEnd(text, end), insert: '' }
      : { from: start, to: lineEnd(text, end) + 1, insert: '' };
  });
}

/** Writes out each alias of a value that `splices` touch, so that it goes on meaning what it did. */
export function sparingAliases(document: Document.Parsed, splices: readonly Splice[]): Splice[] {
  const touches = (node: Node): boolean =>
    splices.some(({ from, to }) => from <= rangeOf(node)[2] && to >= rangeOf(node)[0]);
  const anchors = new Map<string, Node>();
  const written: Splice[] = [];
  visit(document, {
    Value(_, node) {
      if (node.anchor) anchors.set(node.anchor, node);
    },
    Alias(_, alias) {
      const target = anchors.get(alias.source);
      const [from, to] = rangeOf(alias);
      if (!isNode(target) || !touches(target) || splices.some((one) => one.from <= from && one.to >= to)) return;
      written.push({ from, to, insert: JSON.stringify(target.toJS(document, { maxAliasCount: -1 })) });
    },
  });
  return written;
}

export const renamingKey = ({ key }: Pair, name: string): Splice => ({
  from: rangeOf(key)[0],
  to: rangeOf(key)[1],
  insert: /^[a-z_][\w.-]*$/i.test(name) && (key as { type?: string }).type === 'PLAIN' ? name : JSON.stringify(name),
});
