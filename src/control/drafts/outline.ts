import { textOf } from '../../base/text.ts';
import type { Fields } from '../../definition/check-keys.ts';
import { type Dialect, SECTIONS } from '../../definition/definition.ts';
import { dialectOf } from '../../definition/dialects.ts';
import { type Section, schemasOf } from '../../definition/schema.ts';
import { squeezed } from '../../definition/values.ts';
import { type Draft, fieldsIn, type NodeName, nodesOf, offsetOf } from './reading.ts';
import { asSqlName, referencesIn } from './sql-names.ts';

export interface OutlineNode extends NodeName {
  type: string;
  fields: Fields;
  /** The sources and transforms that it reads. */
  inputs: string[];
  /** How a query names it. */
  sql_name: string;
  /** Where it starts in the text. */
  at: number;
}

const DEFAULT_TYPES: Record<Section, string> = { sources: 'dataset', transforms: 'sql', sinks: '' };

function typeOf(section: Section, fields: Fields): string {
  const typed = textOf(fields.type ?? DEFAULT_TYPES[section]);
  return Object.keys(schemasOf(section)).find((known) => squeezed(known) === squeezed(typed)) ?? typed;
}

/** The nodes with their edges, however incomplete each is. */
export function graphOf(data: Fields): (NodeName & Pick<OutlineNode, 'fields' | 'inputs'>)[] {
  const nodes = nodesOf(data);
  const known = new Map(
    nodes.filter(({ section }) => section !== 'sinks').map(({ name }) => [name.toLowerCase(), name]),
  );
  return nodes.map((node) => {
    const { sql, from } = node.fields;
    const named = typeof sql === 'string' ? referencesIn(sql).map(({ name }) => name) : [textOf(from)];
    const inputs = node.section === 'sources' ? [] : named.flatMap((name) => known.get(name.toLowerCase()) ?? []);
    return { ...node, inputs: [...new Set(inputs)] };
  });
}

export function outlineOf(draft: Draft): { settings: Fields; dialect: Dialect; nodes: OutlineNode[] } {
  const types = nodesOf(draft.data).map(({ section, fields }) => typeOf(section, fields));
  return {
    dialect: dialectOf(draft.data, types),
    settings: Object.fromEntries(Object.entries(draft.data).filter(([key]) => !SECTIONS.includes(key as never))),
    nodes: graphOf(draft.data).map((node) => ({
      ...node,
      type: typeOf(node.section, node.fields),
      sql_name: asSqlName(node.name),
      at: offsetOf(draft, { path: [node.section, node.name], inKey: true, message: '' }),
    })),
  };
}

const isSame = (a: NodeName, b: NodeName): boolean => a.section === b.section && a.name === b.name;

function withNodes(data: Fields, stays: (node: NodeName) => boolean): Fields {
  const sections = SECTIONS.map((section) => [
    section,
    Object.fromEntries(Object.entries(fieldsIn(data[section])).filter(([name]) => stays({ section, name }))),
  ]);
  return { ...data, ...Object.fromEntries(sections) };
}

/** Less some nodes, and all that read them. */
export function without(data: Fields, dropped: readonly NodeName[]): Fields {
  const graph = graphOf(data);
  const gone = new Set(graph.filter((node) => dropped.some((one) => isSame(one, node))));
  for (const { section, name } of gone)
    for (const reader of graph) if (section !== 'sinks' && reader.inputs.includes(name)) gone.add(reader);
  return withNodes(data, (node) => ![...gone].some((one) => isSame(one, node)));
}

/** A node, and all that it reads. */
export function leadingTo(data: Fields, target: NodeName): Fields {
  const graph = graphOf(data);
  const kept = new Set(graph.filter((node) => isSame(node, target)));
  for (const { inputs } of kept)
    for (const input of graph) if (input.section !== 'sinks' && inputs.includes(input.name)) kept.add(input);
  return withNodes(data, (node) => [...kept].some((one) => isSame(one, node)));
}
