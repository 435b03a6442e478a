import { isDeepStrictEqual } from 'node:util';
import { isCollection, isMap, type Node, type Pair, type YAMLMap, type YAMLSeq } from 'yaml';
import { critical, MirrorError } from '../../base/errors.ts';
import { groupBy } from '../../base/lists.ts';
import { type Fields, isFields } from '../../definition/check-keys.ts';
import { SECTIONS } from '../../definition/definition.ts';
import { type Draft, fieldsIn, readDraft } from './reading.ts';
import { itemOf, type Path, putting, removing, type Splice, sparingAliases, spliced, valueAt } from './splices.ts';

/** With no value, it removes. */
export interface Change {
  path: Path;
  value?: unknown;
}

const isSection = ([key]: Path): boolean => SECTIONS.includes(key as never);

/** Null means unset for the keys of a pipeline and of a node, as does a section with no node. */
function meant(data: unknown, path: Path = []): unknown {
  if (!isFields(data) || path.length > 2 || (path.length > 0 && !isSection(path))) return data;
  const entries = Object.entries(data).map(([key, value]) => [key, meant(value, [...path, key])] as const);
  const isUnset = (key: string, value: unknown): boolean =>
    value == null || (path.length === 0 && isSection([key]) && isDeepStrictEqual(value, {}));
  return Object.fromEntries(entries.filter(([key, value]) => !isUnset(key, value)));
}

/** A list that only loses some items and gains others at its end keeps the comments of those that stay. */
function listChanges(held: readonly unknown[], wanted: readonly unknown[], path: Path): Change[] {
  let kept = 0;
  const gone = held.flatMap((item, index): Change[] => {
    if (kept >= wanted.length || !isDeepStrictEqual(item, wanted[kept])) return [{ path: [...path, index] }];
    kept++;
    return [];
  });
  const added = wanted.slice(kept).map((value, index) => ({ path: [...path, held.length + index], value }));
  return [...gone, ...added];
}

function changesFrom(held: unknown, wanted: unknown, path: Path): Change[] {
  if (isDeepStrictEqual(held, wanted)) return [];
  if (Array.isArray(held) && Array.isArray(wanted)) return listChanges(held, wanted, path);
  if (!isFields(held) || !isFields(wanted)) return [{ path, value: wanted }];
  return [...new Set([...Object.keys(held), ...Object.keys(wanted)])].flatMap((key) =>
    changesFrom(valueAt(held, [key]), valueAt(wanted, [key]), [...path, key]),
  );
}

/** The legacy dialect lists its nodes. One with no name of its own is given one, as an edit could change it. */
function inDialect({ written, data, asWritten }: Draft, changes: readonly Change[]): Change[] {
  const listed = SECTIONS.map((section) => valueAt(written, asWritten([section])));
  const isLegacy = listed.some((nodes) => Array.isArray(nodes) && nodes.length > 0);
  const lengths = new Map<unknown, number>();
  const home = isFields(written.definition) ? ['definition'] : [];
  return changes.flatMap(({ path, value }): Change[] => {
    const [section = '', name = ''] = path;
    if (!isSection(path)) return [{ path: asWritten(path), value }];
    const at = section in data ? asWritten([section]) : [...home, section];
    const nodes = valueAt(written, at);
    const asList = (all: unknown) =>
      Object.entries(fieldsIn(all)).map(([referenceName, node]) => ({ referenceName, ...fieldsIn(node) }));
    if (path.length === 1) return [{ path: at, value: isLegacy ? asList(value) : value }];
    if (!Array.isArray(nodes)) return [{ path: asWritten(path), value }];
    if (valueAt(data, [section, name]) === undefined) {
      if (!isLegacy) return [{ path: at, value: { ...fieldsIn(valueAt(data, [section])), [name]: value } }];
      lengths.set(nodes, (lengths.get(nodes) ?? nodes.length) + 1);
      return [{ path: [...at, (lengths.get(nodes) as number) - 1], value: asList({ [name]: value })[0] }];
    }
    const node = asWritten([section, name]);
    const isNameless = path.length > 2 && nameKeyOf(valueAt(written, node)) === undefined;
    return [
      { path: asWritten(path), value },
      ...(isNameless ? [{ path: [...node, 'referenceName'], value: name }] : []),
    ];
  });
}

/** The key under which a node holds its own name. */
export const nameKeyOf = (node: unknown): string | undefined => {
  const keys = Object.keys(fieldsIn(node));
  return keys.find((key) => /^reference[_-]?name$/i.test(key)) ?? keys.find((key) => key === 'name');
};

/** The collection at a path, if the text holds it there and not through an alias or a merge. */
export function collectionAt({ document }: Draft, path: Path): YAMLMap | YAMLSeq | undefined {
  let node: unknown = document.contents;
  for (const step of path) {
    const item = isCollection(node) ? itemOf(node, step) : undefined;
    node = isMap(node) ? (item as Pair | undefined)?.value : item;
  }
  return isCollection(node) ? node : undefined;
}

function withChanges(written: Fields, changes: readonly Change[]): Fields {
  // Unlike a structured clone, this parts what aliases share.
  const data = JSON.parse(JSON.stringify(written));
  const puts = changes.filter(({ value }) => value !== undefined);
  for (const { path, value } of [...puts, ...changes.filter((one) => one.value === undefined).reverse()]) {
    const [parent, step] = [valueAt(data, path.slice(0, -1)) as object, path.at(-1) as string];
    if (value !== undefined) Reflect.set(parent, step, value);
    else if (Array.isArray(parent)) parent.splice(Number(step), 1);
    else Reflect.deleteProperty(parent, step);
  }
  return data;
}

const withSplices = (draft: Draft, splices: readonly Splice[]): Draft =>
  splices.length === 0
    ? draft
    : readDraft(spliced(draft.text, [...splices, ...sparingAliases(draft.document, splices)]));

/** Makes changes at paths into the text as it is written. */
export function changed(draft: Draft, changes: readonly Change[], blocks = true): Draft {
  const wanted = withChanges(draft.written, changes);
  const removed = changes.filter(({ value }) => value === undefined).map(({ path }) => path);
  const removals = groupBy(removed, (path) => JSON.stringify(path.slice(0, -1)));
  const [puts, cuts] = [changes.filter(({ value }) => value !== undefined).map(({ path }) => path), [] as Path[][]];
  const rewritten: Path[] = [];
  for (const [key, paths] of removals) {
    const at: Path = JSON.parse(key);
    const parent = collectionAt(draft, at);
    const isPartOfNode = isMap(parent) && draft.asWritten(['sources']).length + 1 >= at.length;
    // A merge would bring a removed key back, so there it is set to null.
    if (parent && itemOf(parent, '<<') && isPartOfNode) puts.push(...paths);
    else if (!parent || itemOf(parent, '<<') || parent.items.length === paths.length) rewritten.push(at);
    else cuts.push(paths);
  }
  // Until its items are cut, a list keeps its old indexes.
  const uncut = new Set(cuts.flat());
  const first =
    cuts.length === 0
      ? wanted
      : withChanges(
          draft.written,
          changes.filter(({ path }) => !uncut.has(path)),
        );
  const root = draft.document.contents as Node as YAMLMap;
  const put = withSplices(draft, putting({ ...draft, wanted: first, blocks }, root, [], [...puts, ...rewritten]));
  const cutting = cuts.flatMap((paths) => {
    const parent = collectionAt(put, (paths[0] as Path).slice(0, -1));
    const gone = parent && paths.flatMap((path) => itemOf(parent, path.at(-1) as string) ?? []);
    return parent ? removing(put.text, parent, new Set(gone)) : [];
  });
  return withSplices(put, cutting);
}

/** The text with the least change that makes it mean `wanted`, in its own dialect. The result is read back and compared. */
export function rewrite(draft: Draft, wanted: Fields): Draft {
  const goal = fieldsIn(meant(wanted));
  const changesOf = ({ data }: Draft): Change[] => {
    const held = fieldsIn(meant(data));
    // A section that loses its last node is emptied, and stays.
    const emptied = Object.fromEntries(SECTIONS.filter((key) => key in held).map((key) => [key, {}]));
    return changesFrom(held, { ...emptied, ...goal }, []);
  };
  for (const blocks of [true, false]) {
    try {
      let result = draft;
      // A second round puts back what the dialect had implied, such as its version.
      for (let round = 0; round <= (blocks ? 1 : 2); round++) {
        const changes = changesOf(result);
        if (changes.length === 0) return result;
        result = changed(result, inDialect(result, changes), blocks);
      }
    } catch (error) {
      if (!(error instanceof MirrorError)) throw error;
    }
  }
  throw critical('That change cannot be made without disturbing other parts of the YAML.', {
    hint: 'Make it in the YAML itself.',
  });
}
