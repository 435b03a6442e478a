import * as z from 'zod';
import { SECTIONS } from '../../definition/definition.ts';
import { pipelineSchema, type Section, schemasOf } from '../../definition/schema.ts';
import { secretKindFor } from '../../sinks/create-sink.ts';

type Schema = z.core.JSONSchema.JSONSchema;

/** One key of a pipeline or of a node, as a form shows it. */
export interface FormField {
  key: string;
  about: string;
  required: boolean;
  kind: 'text' | 'choice' | 'flag' | 'list' | 'map';
  /** All that a choice allows, or examples for a text. */
  options: string[];
  /** For a map whose values have keys of their own. */
  inner: FormField[];
}

export interface Form {
  section: Section;
  type: string;
  about: string;
  /** Another spelling of a type that is listed before it. */
  is_alias: boolean;
  /** The type of sink whose secrets it connects with, or `httpauth`. */
  secret_for: string | null;
  /** The types of secret that its `secret_name` takes. */
  secret_types: string[];
  fields: FormField[];
}

const alternativesOf = (schema: Schema): Schema[] => [schema, ...(schema.anyOf ?? []).flatMap(alternativesOf)];

function fieldOf(key: string, schema: Schema, required: boolean): FormField {
  const all = alternativesOf(schema);
  const having = (type: string) => all.find((one) => [one.type].flat().includes(type as never));
  const examples = all.flatMap((one) => one.examples ?? []);
  // Examples that are all words come from `choice`, which takes no other.
  const isChoice = examples.length > 0 && examples.every((one) => /^[a-z]\w*(\.[a-z]{1,3})?$/i.test(String(one)));
  const map = having('object');
  const values = alternativesOf(Object(map?.additionalProperties)).find(({ properties }) => properties);
  const plain = isChoice ? 'choice' : having('boolean') ? 'flag' : having('array') ? 'list' : 'text';
  return {
    key,
    about: schema.description ?? '',
    required,
    kind: map ? 'map' : plain,
    options: examples.map(String),
    inner: values ? fieldsOf(values) : [],
  };
}

function fieldsOf({ properties = {}, required = [] }: Schema): FormField[] {
  return Object.entries(properties as Record<string, Schema>)
    .filter(([, { description }]) => !description?.startsWith('Accepted and not used'))
    .map(([key, schema]) => fieldOf(key, schema, required.includes(key)));
}

const formOf = (schema: z.ZodObject): FormField[] => fieldsOf(z.toJSONSchema(schema, { io: 'input' }));

export const settingsForm = (): FormField[] =>
  formOf(pipelineSchema.pick({ name: true, description: true, resource_size: true, job: true }));

/** A form for each type of node, from the schemas that check it. */
export function nodeForms(): Form[] {
  const seen = new Set<string>();
  return SECTIONS.flatMap((section) =>
    Object.entries(schemasOf(section)).map(([type, schema]) => {
      const [{ about }, ...fields] = formOf(schema) as [FormField, ...FormField[]];
      const is_alias = seen.has(about);
      seen.add(about);
      const driver = type === 'dynamic_table' ? 'postgres' : type.replace(/(?<!s3)_(sink|aggregate)$/, '');
      const secret_types = 'headers' in schema.shape ? ['httpauth'] : (secretKindFor(driver)?.types ?? []);
      const secret_for = 'headers' in schema.shape ? 'httpauth' : secret_types.length > 0 ? driver : null;
      return { section, type, about, is_alias, secret_for, secret_types, fields };
    }),
  );
}
