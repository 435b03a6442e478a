import { isMap, type Pair } from 'yaml';
import * as z from 'zod';
import { critical, within } from '../../base/errors.ts';
import { textOf } from '../../base/text.ts';
import type { Fields } from '../../definition/check-keys.ts';
import { SECTIONS } from '../../definition/definition.ts';
import { shown } from '../../definition/redact.ts';
import { parseName } from '../../definition/values.ts';
import { type Draft, fieldsIn, type NodeName, nodesOf, readDraft } from './reading.ts';
import { changed, collectionAt, nameKeyOf, rewrite } from './rewrite.ts';
import { itemOf, renamingKey, spliced, valueAt } from './splices.ts';
import { renamedIn } from './sql-names.ts';

const key = z.string().refine((text) => text !== '__proto__', 'cannot be a name');
export const nodeName = z.object({ section: z.enum(SECTIONS), name: key });

export const editSchema = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('set'),
    node: nodeName.nullable().describe('Null for a key of the pipeline itself.'),
    key,
    value: z.unknown().describe('Null removes the key.'),
  }),
  z.object({ kind: z.literal('add'), node: nodeName, fields: z.record(key, z.unknown()) }),
  z.object({ kind: z.literal('remove'), node: nodeName }),
  z.object({ kind: z.literal('rename'), node: nodeName, to: key }),
]);

export type Edit = z.output<typeof editSchema>;

function fieldsOf(data: Fields, { section, name }: NodeName): Fields {
  const node = valueAt(data, [section, name]);
  if (node === undefined) throw critical(`There is no longer a node named ${shown(name)}.`);
  return fieldsIn(node);
}

function requireFree(data: Fields, { section, name }: NodeName, own?: string): void {
  try {
    parseName(name);
  } catch (error) {
    throw within('The name', error);
  }
  const rivals = nodesOf(data).filter((node) => (node.section === 'sinks') === (section === 'sinks'));
  if (rivals.some((node) => node.name !== own && node.name.toLowerCase() === name.toLowerCase()))
    throw critical(`Another node is named ${shown(name)}.`, { hint: 'Choose another name.' });
}

function withNode(data: Fields, { section, name }: NodeName, fields: Fields | undefined): Fields {
  const nodes = { ...fieldsIn(data[section]), [name]: fields };
  if (!fields) delete nodes[name];
  return { ...data, [section]: nodes };
}

function withReferences(data: Fields, old: string, name: string): Fields {
  return nodesOf(data).reduce((result, node) => {
    const { from, sql, filter } = node.fields;
    const followed = {
      ...(textOf(from).toLowerCase() === old.toLowerCase() && { from: name }),
      ...(typeof sql === 'string' && { sql: renamedIn(sql, old, name) }),
      ...(typeof filter === 'string' && { filter: renamedIn(filter, old, name) }),
    };
    return Object.keys(followed).length > 0 ? withNode(result, node, { ...node.fields, ...followed }) : result;
  }, data);
}

/** The name changes where it stands, so that the node keeps its place and its comments. */
function withNewName(draft: Draft, { section, name }: NodeName, to: string): Draft {
  const at = draft.asWritten([section, name]);
  const parent = collectionAt(draft, at.slice(0, -1));
  const pair = isMap(parent) && (itemOf(parent, name) as Pair | undefined);
  const own = nameKeyOf(valueAt(draft.written, at)) ?? (isMap(parent) ? undefined : 'referenceName');
  const named = own ? changed(draft, [{ path: [...at, own], value: to }]) : draft;
  if (!pair) return named;
  const now = itemOf(collectionAt(named, at.slice(0, -1)) ?? parent, name) as Pair;
  return readDraft(spliced(named.text, [renamingKey(now, to)]));
}

function rename(draft: Draft, node: NodeName, to: string): Draft {
  const fields = fieldsOf(draft.data, node);
  if (to === node.name) return draft;
  requireFree(draft.data, { ...node, name: to }, node.name);
  const moved = withNode(withNode(draft.data, node, undefined), { ...node, name: to }, fields);
  return rewrite(withNewName(draft, node, to), node.section === 'sinks' ? moved : withReferences(moved, node.name, to));
}

function withEdit(data: Fields, edit: Exclude<Edit, { kind: 'rename' }>): Fields {
  if (edit.kind === 'remove') return withNode(data, edit.node, undefined);
  if (edit.kind === 'add') {
    requireFree(data, edit.node);
    return withNode(data, edit.node, edit.fields);
  }
  const { node, key, value } = edit;
  return node ? withNode(data, node, { ...fieldsOf(data, node), [key]: value }) : { ...data, [key]: value };
}

/** Makes the edits in order, or none of them. Between renames, the text is rewritten once for all. */
export function edited(draft: Draft, edits: readonly Edit[]): Draft {
  const [doubled] = draft.doubled;
  if (doubled && edits.length > 0) throw critical(`${doubled.message}.`, { hint: 'Mend that in the YAML first.' });
  let [current, wanted] = [draft, draft.data];
  for (const edit of edits) {
    if (edit.kind === 'rename') {
      current = rename(rewrite(current, wanted), edit.node, edit.to);
      wanted = current.data;
    } else wanted = withEdit(wanted, edit);
  }
  return rewrite(current, wanted);
}
