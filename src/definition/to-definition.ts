import { resolve } from 'node:path';
import { checkKeys, type Fields, isFields } from './check-keys.ts';
import type { Definition, SinkDefinition, SourceDefinition, TransformDefinition } from './definition.ts';
import { DefinitionError, MAX_LISTED, type Problem } from './problem.ts';
import { abridged, shown } from './redact.ts';
import { type NodeOf, pipelineSchema, type Section } from './schema.ts';
import { type NamedNode, readSection } from './sections.ts';
import { LEGACY_DIALECT } from './unsupported.ts';
import { didYouMean } from './values.ts';

/** The names of sources and transforms, by their lowercase form: SQL does not tell letter cases apart. */
type Inputs = ReadonlyMap<string, string>;

/** Checks the data of a pipeline file, or throws a DefinitionError with all its problems. */
export function toDefinition(data: unknown, { cwd }: { cwd: string }): Definition {
  if (!isFields(data)) {
    const hint = 'A pipeline is a map with the keys name, sources and sinks.';
    throw new DefinitionError([{ path: [], message: 'this is not a pipeline', hint }]);
  }
  refuseLegacy(data);
  const problems: Problem[] = [];
  const pipeline = checkKeys(pipelineSchema, data, [], problems);
  const sources = readSection('sources', data.sources, problems);
  const transforms = readSection('transforms', data.transforms, problems);
  const sinks = readSection('sinks', data.sinks, problems);
  const inputs = nameInputs({ sources, transforms }, problems);
  // With no source, every "from" would be wrong for that one reason.
  if (sources.length > 0) checkReferences({ transforms, sinks }, inputs, problems);
  const sourceDefinitions = convert(sources, toSource);
  problems.push(...sourceDefinitions.flatMap(emptyRange));
  if (!pipeline || problems.length > 0) throw new DefinitionError(problems);
  return {
    name: pipeline.name,
    description: pipeline.description ?? null,
    resourceSize: pipeline.resource_size ?? null,
    status: pipeline.status ?? null,
    sources: sourceDefinitions,
    transforms: convert(transforms, toTransform),
    sinks: convert(sinks, (name, node) => toSink(name, node, inputs, cwd)),
  };
}

const convert = <S extends Section, Out>(nodes: NamedNode<S>[], to: (name: string, node: NodeOf<S>) => Out): Out[] =>
  nodes.flatMap(({ name, node }) => (node ? [to(name, node)] : []));

/** Comes first and alone, as every key of such a file would be a problem of its own. */
function refuseLegacy(data: Fields): void {
  const isList = (key: string): boolean => Array.isArray(data[key]) && data[key].length > 0;
  const key = isFields(data.definition) ? 'definition' : ['sources', 'transforms', 'sinks'].find(isList);
  if (key) throw new DefinitionError([{ path: [key], inKey: true, ...LEGACY_DIALECT }]);
}

function nameInputs(sections: Record<string, { name: string }[]>, problems: Problem[]): Inputs {
  const inputs = new Map<string, string>();
  for (const [section, nodes] of Object.entries(sections)) {
    for (const { name } of nodes) {
      const taken = inputs.get(name.toLowerCase());
      if (taken === undefined) {
        inputs.set(name.toLowerCase(), name);
        continue;
      }
      problems.push({
        path: [section, name],
        inKey: true,
        message: `another source or transform is named ${shown(taken)}`,
        hint: 'Rename one of them. Names must differ in more than letter case.',
      });
    }
  }
  return inputs;
}

function checkReferences(
  sections: Record<string, { name: string; fields: Fields }[]>,
  inputs: Inputs,
  problems: Problem[],
): void {
  const names = [...inputs.values()];
  const listing = `Write one of ${abridged(names.join(', '))}.`;
  for (const [section, nodes] of Object.entries(sections)) {
    for (const { name, fields } of nodes) {
      if (typeof fields.from !== 'string' && typeof fields.from !== 'number') continue;
      const from = String(fields.from);
      if (inputs.has(from.toLowerCase())) continue;
      // A suggestion compares with every name, so none is made for a problem that will not be shown.
      const meant = problems.length < MAX_LISTED ? didYouMean(from, names) : undefined;
      problems.push({
        path: [section, name, 'from'],
        message: `no source or transform is named ${shown(from)}`,
        hint: meant ?? listing,
      });
    }
  }
}

function emptyRange({ name, startAt, startBlock, endBlock }: SourceDefinition): Problem[] {
  const first = Math.max(startBlock ?? 0, startAt.kind === 'block' ? startAt.number : 0);
  if (endBlock === null || endBlock >= first) return [];
  const message = `block ${endBlock} comes before the first block, ${first}`;
  return [{ path: ['sources', name, 'end_block'], message, hint: 'Raise end_block, or start earlier.' }];
}

const toSource = (name: string, node: NodeOf<'sources'>): SourceDefinition => ({
  name,
  ...node.dataset_name,
  startAt: node.start_at ?? { kind: 'earliest' },
  startBlock: node.start_block ?? null,
  endBlock: node.end_block ?? null,
  // Not trimmed, so that offsets into it hold for the file.
  filter: node.filter?.trim() ? node.filter : null,
});

const toTransform = (name: string, node: NodeOf<'transforms'>): TransformDefinition => ({
  name,
  type: 'sql',
  sql: node.sql,
  primaryKey: node.primary_key ?? null,
});

function toSink(name: string, node: NodeOf<'sinks'>, inputs: Inputs, cwd: string): SinkDefinition {
  const sink = { name, from: inputs.get(node.from.toLowerCase()) ?? node.from, primaryKey: node.primary_key ?? null };
  switch (node.type) {
    case 'postgres': {
      const { type, schema, table } = node;
      return { ...sink, type, secretName: node.secret_name, schema, table, schemaOverride: node.schema_override ?? {} };
    }
    case 'sqlite':
      return { ...sink, type: node.type, path: resolve(cwd, node.path), table: node.table ?? name };
    default:
      return { ...sink, type: node.type };
  }
}
