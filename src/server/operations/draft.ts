import * as z from 'zod';
import { declaredEvents } from '../../control/abis/events.ts';
import { edited, editSchema, nodeName } from '../../control/drafts/edits.ts';
import { type Form, type FormField, nodeForms, settingsForm } from '../../control/drafts/forms.ts';
import { textOf } from '../../control/drafts/kept-text.ts';
import { outlineOf } from '../../control/drafts/outline.ts';
import { type Draft, type PlacedProblem, placedAt, readDraft } from '../../control/drafts/reading.ts';
import { shownColumns } from '../../control/drafts/survey.ts';
import { DATASETS } from '../../datasets/datasets.ts';
import { SECTIONS } from '../../definition/definition.ts';
import { MAX_FILE_BYTES, tidyText } from '../../definition/load.ts';
import { FileError } from '../../definition/report.ts';
import { entriesOf } from '../../transforms/abi/abi.ts';
import { FUNCTIONS } from '../../transforms/functions/functions.ts';
import { PURE_FUNCTIONS } from '../../transforms/functions/names.ts';
import { name, operation, serverOf, text, whole } from '../operation.ts';
import { APPLY_OPTIONS, applied, toApplied } from './pipeline.ts';

const EDITS_MAX = 2000;
/** Each has the text read again. */
const RENAMES_MAX = 20;
const PREVIEW = { blocks: 100_000, rows: 500, seconds: 30 };

const file = z.string().max(MAX_FILE_BYTES);
const fields = z.record(z.string(), z.unknown());
const columns = z.array(z.object({ name: z.string(), type: z.string() }));
const given = {
  text: file.describe('The draft, in YAML or JSON.'),
  pipeline: name.optional().describe('The pipeline that it was opened from.'),
};
const variables = z.record(text, text).optional().describe('Values of variables, beside those that the pipeline has.');

const edits = z
  .array(editSchema)
  .max(EDITS_MAX)
  .refine((all) => all.filter(({ kind }) => kind === 'rename').length <= RENAMES_MAX, 'has too many renames');

const problem = z.object({
  path: z.array(z.union([z.string(), z.number()])),
  offset: z.number().nullable().describe('Where in its value, for SQL.'),
  at: z.number().describe('Where in the text.'),
  line: z.number(),
  message: z.string(),
  hint: z.string().nullable(),
});

const formField: z.ZodType<FormField> = z.object({
  key: z.string(),
  about: z.string(),
  required: z.boolean(),
  kind: z.enum(['text', 'choice', 'flag', 'list', 'map']),
  options: z.array(z.string()),
  inner: z.array(z.any()).describe('For a map whose values have keys of their own, their fields.'),
});

const form: z.ZodType<Form> = z.object({
  section: z.enum(SECTIONS),
  type: z.string(),
  about: z.string(),
  is_alias: z.boolean(),
  secret_for: z.string().nullable(),
  secret_types: z.array(z.string()),
  fields: z.array(formField),
});

const outline = z.object({
  settings: fields,
  dialect: z.enum(['mirror', 'turbo']),
  nodes: z.array(
    nodeName.extend({ type: z.string(), fields, inputs: z.array(z.string()), sql_name: z.string(), at: z.number() }),
  ),
});

function draftOrFault(typed: string): Draft | PlacedProblem {
  try {
    return readDraft(typed);
  } catch (error) {
    const [finding] = error instanceof FileError ? error.findings : [];
    if (!finding) throw error;
    return placedAt(tidyText(typed), finding.at, finding);
  }
}

export const DRAFT_OPERATIONS = {
  pipelineText: operation(
    "Read a pipeline's file with its comments, and its credentials masked",
    { name },
    z.object({ text: z.string() }),
    async (input, context) => ({ text: await textOf(context.store, serverOf(context).supervisor.get(input.name)) }),
  ),

  draftParts: operation(
    'List what a pipeline can be made of',
    {},
    z.object({
      settings: z.array(formField),
      forms: z.array(form),
      datasets: z.array(z.object({ name: z.string(), aliases: z.array(z.string()), columns })),
      functions: z.array(z.object({ name: z.string(), takes: z.string().nullable() })),
    }),
    async () => ({
      settings: settingsForm(),
      forms: nodeForms(),
      datasets: DATASETS.map((one) => ({
        name: one.name,
        aliases: [...one.aliases],
        columns: shownColumns(one.columns),
      })),
      functions: [...new Set([...FUNCTIONS.keys(), ...PURE_FUNCTIONS])]
        .filter((own) => /^\w/.test(own))
        .map((own) => ({ name: own, takes: FUNCTIONS.get(own)?.[0]?.kinds.join(', ') ?? null })),
    }),
  ),

  draftKey: operation(
    'Get the key with which a browser encrypts its drafts',
    {},
    z.object({ key: z.string() }),
    async (_, { store }) => ({ key: store.vault.keyFor('drafts') }),
  ),

  abiEvents: operation(
    "List an ABI's events, as sources declare them",
    { abi: file },
    z.array(z.object({ name: z.string(), event: z.string() })),
    async ({ abi }) => [...declaredEvents(entriesOf(abi, 'event'))].map(([own, event]) => ({ name: own, event })),
  ),

  editDraft: operation(
    "Change a draft's text, keeping its comments and its dialect, and read its graph",
    { text: given.text, edits },
    z.object({
      text: z.string(),
      outline: outline.nullable(),
      fault: problem.nullable().describe('Why the text cannot be read. It is then left as it is.'),
    }),
    async (input) => {
      const read = draftOrFault(input.text);
      if (!('document' in read)) return { text: input.text, outline: null, fault: read };
      const draft = edited(read, input.edits);
      return { text: draft.text, outline: outlineOf(draft), fault: null };
    },
  ),

  checkDraft: operation(
    "Find a draft's problems and the columns of its nodes, with no network",
    given,
    z.object({
      problems: z.array(problem),
      columns: z.array(z.object({ node: z.string(), columns })),
      variables: z.array(z.object({ name: z.string(), is_kept: z.boolean() })),
    }),
    (input, context) => serverOf(context).drafts.check(input),
  ),

  previewDraft: operation(
    "Read a node's rows for a few blocks. No sink is written to; handlers are asked",
    {
      ...given,
      variables,
      node: nodeName,
      blocks: whole.min(1).max(PREVIEW.blocks).default(10),
      from: whole.optional().describe('The first block. By default they are the latest.'),
      limit: whole.min(1).max(PREVIEW.rows).default(50),
      seconds: whole.min(1).max(PREVIEW.seconds).default(PREVIEW.seconds).describe('When it is stopped.'),
    },
    z.object({
      blocks: z.array(z.object({ chain: z.string(), from: z.number(), to: z.number() })),
      name: z.string(),
      kind: z.string(),
      total: z.number(),
      rows: z.array(fields),
      error: z.string().nullable(),
    }),
    ({ node, blocks, from, limit, seconds, ...input }, context) =>
      serverOf(context).drafts.preview(input, node, { blocks, from, limit }, seconds * 1000),
  ),

  deployDraft: operation(
    'Apply a draft, and keep its text',
    { ...given, variables, ...APPLY_OPTIONS },
    applied,
    async ({ text: typed, pipeline, variables: values, ...options }, context) =>
      toApplied(await serverOf(context).drafts.deploy({ text: typed, pipeline, variables: values }, options)),
  ),
};
