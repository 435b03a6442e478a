import { textOf } from '../base/text.ts';
import { checkKeys, type Fields, isFields } from './check-keys.ts';
import type { Definition, SinkDefinition, SourceDefinition } from './definition.ts';
import { dialectOf, modernize } from './dialects.ts';
import { primaryKey } from './keys.ts';
import { type Making, toSource, toTransform } from './nodes.ts';
import { DefinitionError, MAX_LISTED, type Problem } from './problem.ts';
import { abridged, shown } from './redact.ts';
import { type NodeOf, pipelineSchema, type Section } from './schema.ts';
import { type NamedNode, readSection } from './sections.ts';
import { impliedTransform, toSink } from './sink-types/sinks.ts';
import { didYouMean } from './values.ts';
import { strayVariables } from './variables.ts';

/** The names of sources and transforms, by their lowercase form: SQL does not tell letter cases apart. */
type Inputs = ReadonlyMap<string, string>;

export interface Examined {
  problems: Problem[];
  /** Null unless all sources and transforms are sound. A blackhole stands in for each sink that is not. */
  definition: Definition | null;
}

/** Checks the data of a pipeline file in any dialect, or throws a DefinitionError with all its problems. */
export function toDefinition(data: unknown, options: { cwd: string }): Definition {
  const { problems, definition } = examine(data, options);
  if (!definition || problems.length > 0) throw new DefinitionError(problems);
  return definition;
}

/** As much as can be made of a pipeline file's data, and what is wrong with it. */
export function examine(written: unknown, { cwd }: { cwd: string }): Examined {
  const { data, problems } = modernize(written);
  if (!isFields(data)) {
    const hint = 'A pipeline is a map with the keys name, sources and sinks.';
    return { problems: [{ path: [], message: 'this is not a pipeline', hint }], definition: null };
  }
  const pipeline = checkKeys(pipelineSchema, data, [], problems);
  const sources = readSection('sources', data.sources, problems);
  const transforms = readSection('transforms', data.transforms, problems);
  const sinks = readSection('sinks', data.sinks, problems);
  const inputs = nameInputs({ sources, transforms }, problems);
  // With no source, every "from" would be wrong for that one reason.
  if (sources.length > 0) checkReferences({ transforms, sinks }, inputs, problems);
  problems.push(...strayVariables({ sources, transforms, sinks }));

  const dialect = dialectOf(
    data,
    transforms.flatMap(({ node }) => node?.type ?? []),
  );
  const convert = <S extends Section, Out>(
    section: S,
    nodes: NamedNode<S>[],
    to: (node: NodeOf<S>, making: Making) => Out,
  ): Out[] =>
    nodes.flatMap(({ name, node }) => {
      const refuse: Making['refuse'] = (key, message, hint) =>
        void problems.push({ path: [section, name, key], message, hint });
      return node
        ? [to(node, { name, cwd, dialect, refuse, input: (from) => inputs.get(from.toLowerCase()) ?? from })]
        : [];
    });
  const fed = sinks.filter(({ fields }) => inputs.has(textOf(fields.from).toLowerCase()));
  const definition: Definition = {
    name: pipeline?.name ?? 'unnamed',
    description: pipeline?.description ?? null,
    resourceSize: pipeline?.resource_size ?? null,
    status: pipeline?.status ?? null,
    dialect,
    job: pipeline?.job ?? false,
    sources: convert('sources', sources, toSource),
    transforms: [...convert('transforms', transforms, toTransform), ...convert('sinks', fed, impliedTransform).flat()],
    sinks: convert('sinks', sinks, toSink),
    abis: pipeline?.abis ?? {},
  };
  problems.push(...definition.sources.flatMap(emptyRange));
  if (problems.length === 0) return { problems, definition };
  const isUsable = problems.every(
    ({ path: [key] }) => key !== 'sources' && key !== 'transforms' && key !== 'definition',
  );
  return {
    problems,
    definition: isUsable ? { ...definition, sinks: withStandIns(sinks, definition.sinks, inputs, problems) } : null,
  };
}

function withStandIns(
  written: readonly NamedNode<'sinks'>[],
  made: readonly SinkDefinition[],
  inputs: Inputs,
  problems: readonly Problem[],
): SinkDefinition[] {
  const faulty = new Set(problems.flatMap(({ path: [section, name] }) => (section === 'sinks' ? [name] : [])));
  const standIns = written.flatMap(({ name, fields }): SinkDefinition[] => {
    const from = inputs.get(textOf(fields.from).toLowerCase());
    const key = primaryKey.safeParse(fields.primary_key);
    return faulty.has(name) && from && key.success
      ? [{ name, type: 'blackhole', from, primaryKey: key.data ?? null }]
      : [];
  });
  return [...made.filter(({ name }) => !faulty.has(name)), ...standIns];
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
