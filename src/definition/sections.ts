import { messageOf } from '../base/errors.ts';
import { checkKeys, type Fields, isFields } from './check-keys.ts';
import { NODES_MAX } from './definition.ts';
import type { Problem } from './problem.ts';
import { shown } from './redact.ts';
import { KNOWN_KEYS, type NodeOf, type Section, schemasOf } from './schema.ts';
import { insteadOfType } from './unsupported.ts';
import { didYouMean, parseName, squeezed } from './values.ts';

const WORDS = {
  sources: { noun: 'source', defaultType: 'dataset', example: 'logs: { dataset_name: ethereum.raw_logs }' },
  transforms: { noun: 'transform', defaultType: 'sql', example: 'slim: { sql: SELECT id FROM logs }' },
  sinks: { noun: 'sink', defaultType: undefined, example: 'out: { type: print, from: logs }' },
};

export interface NamedNode<S extends Section> {
  name: string;
  /** As written, for checks across nodes that must not wait until this one is right. */
  fields: Fields;
  /** Undefined when it has a problem. */
  node: NodeOf<S> | undefined;
}

/** Checks each node of a section, adding what is wrong to `problems`. */
export function readSection<S extends Section>(section: S, value: unknown, problems: Problem[]): NamedNode<S>[] {
  const { noun, example } = WORDS[section];
  const refuse = (message: string, hint = `Each ${noun} goes under a name of your choice, as in "${example}".`): [] => {
    problems.push({ path: [section], inKey: true, message, hint });
    return [];
  };
  const isEmpty =
    value === undefined || value === null || (typeof value === 'object' && Object.keys(value).length === 0);
  if (isEmpty) return section === 'transforms' ? [] : refuse(`a pipeline needs at least one ${noun}`);
  if (!isFields(value)) return refuse(`must be a map of names to ${section}`);
  const entries = Object.entries(value);
  if (entries.length > NODES_MAX) return refuse(`there are more than ${NODES_MAX} ${section}`, 'Split the pipeline.');
  if (entries.every(([key, inner]) => KNOWN_KEYS.has(key) && !isFields(inner)))
    return refuse(`this ${noun} has no name`);

  return entries.map(([name, fields]) => {
    const path = [section, name];
    try {
      parseName(name);
    } catch (error) {
      problems.push({ path, inKey: true, message: `the name ${messageOf(error)}`, hint: `Rename the ${noun}.` });
    }
    if (isFields(fields)) return { name, fields, node: readNode(section, fields, path, problems) };
    problems.push({ path, inKey: true, message: `is not a ${noun}`, hint: `Indent a ${noun}'s keys under its name.` });
    return { name, fields: {}, node: undefined };
  });
}

function readNode<S extends Section>(
  section: S,
  fields: Fields,
  path: readonly string[],
  problems: Problem[],
): NodeOf<S> | undefined {
  const { noun, defaultType } = WORDS[section];
  const schemas = new Map(Object.entries(schemasOf(section)));
  const typed = fields.type ?? defaultType;
  const spelt = typeof typed === 'string' ? typed.trim().toLowerCase() : '';
  const type = [...schemas.keys()].find((known) => squeezed(known) === squeezed(spelt)) ?? spelt;
  const schema = schemas.get(type);
  if (schema) return checkKeys(schema, { ...fields, type }, path, problems) as NodeOf<S> | undefined;

  const types = [...schemas.keys()];
  const instead = insteadOfType(section, type);
  const cause = instead ? `the ${noun} type ${shown(type)} is not supported` : `${shown(type)} is not a ${noun} type`;
  problems.push({
    path: [...path, 'type'],
    message: typeof typed === 'string' ? cause : typed === undefined ? 'is missing' : 'must be text',
    hint: instead ?? didYouMean(type, types) ?? `Write ${types.length > 1 ? 'one of ' : ''}${types.join(', ')}.`,
  });
  return undefined;
}
