import { textOf } from '../base/text.ts';
import { type Fields, isFields } from './check-keys.ts';
import type { Dialect } from './definition.ts';
import type { Problem } from './problem.ts';
import { shown } from './redact.ts';
import { KNOWN_KEYS, NODE_SCHEMAS } from './schema.ts';
import { squeezed } from './values.ts';

type Path = Problem['path'];

/** Our spelling of each key, by its letters alone; then the legacy names that differ in more than that. */
const SPELLINGS = new Map([
  ...[...KNOWN_KEYS].map((key) => [squeezed(key), key] as const),
  ['sourcestreamname', 'from'],
  ['sinkbuffermaxrows', 'batch_size'],
  ['sinkbufferinterval', 'batch_flush_interval'],
  ['rollingpolicyfilesize', 'batch_size'],
  ['rollingpolicyrolloverinterval', 'batch_flush_interval'],
  ['flushinterval', 'batch_flush_interval'],
  ['schemaoverrides', 'schema_override'],
]);

export const ourSpelling = (key: string): string => SPELLINGS.get(squeezed(key)) ?? key;

const TURBO_TRANSFORMS = ['script', 'dynamic_table', 'throttle'];

export interface Modernized {
  /** With the sections at the top, each a map, and every key in our spelling. */
  data: unknown;
  problems: Problem[];
  /** Where a path into `data` lies in what was written. */
  asWritten(path: Path): Path;
}

/** What has been moved or respelt, and what could not be. */
class Rewriting {
  readonly problems: Problem[] = [];
  isLegacy = false;
  readonly #moves = new Map<string, Path>();

  asWritten(path: Path): Path {
    for (let length = path.length; length > 0; length--) {
      const written = this.#moves.get(JSON.stringify(path.slice(0, length)));
      if (written) return [...written, ...path.slice(length)];
    }
    return path;
  }

  /** Gathers entries, each with the path that it was written at, into the map at `parent`. */
  gather(parent: Path, entries: readonly (readonly [key: string, value: unknown, written: Path])[]): Fields {
    const gathered = new Map<string, unknown>();
    for (const [key, value, written] of entries) {
      if (gathered.has(key) && value == null) continue;
      if (gathered.get(key) != null) {
        const message = `${shown(key)} is given twice`;
        this.problems.push({ path: [...parent, key], inKey: true, message, hint: 'Remove or rename one of them.' });
      }
      gathered.set(key, value);
      this.#moves.set(JSON.stringify([...parent, key]), written);
    }
    return Object.fromEntries(gathered);
  }
}

const respelt = (fields: Fields, at: Path): (readonly [string, unknown, Path])[] =>
  Object.entries(fields).map(([key, value]) => [ourSpelling(key), value, [...at, key]]);

const isReference = (key: string): boolean => squeezed(key) === 'referencename';

/** The oldest files write `name`, and give sinks none. A sink is then named for where it writes, which seldom changes. */
function nameInList(node: unknown, index: number, taken: ReadonlySet<string>): string {
  if (!isFields(node)) return String(index);
  const given = Object.entries(node).find(([key]) => isReference(key))?.[1] ?? node.name;
  if (given != null) return textOf(given);
  const made = [node.type, node.schema, node.table ?? node.topic]
    .filter((part) => part != null)
    .map(textOf)
    .join('_');
  return made === '' || taken.has(made) ? `${made}_${index}` : made;
}

function modernNode(section: string, name: string, node: unknown, isListed: boolean, rewriting: Rewriting): unknown {
  if (!isFields(node)) return node;
  const isItsName = ([key, value]: readonly [string, unknown, Path]): boolean =>
    isListed ? isReference(key) || key === 'name' : isReference(key) && value === name;
  const entries = respelt(node, rewriting.asWritten([section, name])).filter((entry) => !isItsName(entry));
  const fields = rewriting.gather([section, name], entries);
  const isDataset =
    section === 'sources' &&
    textOf(fields.type ?? 'dataset')
      .trim()
      .toLowerCase() === 'dataset';
  return isDataset && fields.dataset_name == null && name.includes('.') ? { ...fields, dataset_name: name } : fields;
}

function modernSection(section: string, value: unknown, rewriting: Rewriting): unknown {
  let nodes = value;
  if (Array.isArray(value)) {
    // Files of every dialect write "transforms: []".
    rewriting.isLegacy ||= value.length > 0;
    const taken = new Set<string>();
    const listed = value.map((node, index) => {
      const name = nameInList(node, index, taken);
      taken.add(name);
      return [name, node, [...rewriting.asWritten([section]), index]] as const;
    });
    nodes = rewriting.gather([section], listed);
  }
  if (!isFields(nodes)) return nodes;
  return Object.fromEntries(
    Object.entries(nodes).map(([name, node]) => [name, modernNode(section, name, node, nodes !== value, rewriting)]),
  );
}

/** Rewrites a file of any dialect, or of several, in the shape of Mirror v3. Doing it again changes nothing. */
export function modernize(written: unknown): Modernized {
  const rewriting = new Rewriting();
  const result = { problems: rewriting.problems, asWritten: (path: Path) => rewriting.asWritten(path) };
  if (!isFields(written)) return { ...result, data: written };
  const { definition, ...outer } = written;
  const entries = isFields(definition)
    ? [...respelt(outer, []), ...respelt(definition, ['definition'])]
    : respelt(written, []);
  const data = rewriting.gather([], entries);
  for (const section of Object.keys(NODE_SCHEMAS).filter((key) => key in data))
    data[section] = modernSection(section, data[section], rewriting);
  if (rewriting.isLegacy) data.apiVersion ??= 3;
  return { ...result, data };
}

/** `apiVersion` marks Mirror, unless the file has a transform that only Turbo runs. */
export const dialectOf = (data: Fields, transformTypes: readonly string[]): Dialect =>
  data.apiVersion == null || transformTypes.some((type) => TURBO_TRANSFORMS.includes(type)) ? 'turbo' : 'mirror';
