// Plans a handler or a script. Its relation joins its input to its stored answers, so a sink is still one query.

import { hash } from 'node:crypto';
import type {
  DeclaredType,
  Definition,
  HandlerTransformDefinition,
  ScriptTransformDefinition,
} from '../../definition/definition.ts';
import { DefinitionError } from '../../definition/problem.ts';
import { didYouMean } from '../../definition/values.ts';
import { type Column, HIDDEN_PREFIX } from '../../engine/columns.ts';
import { blockQuery, columnsOf } from '../output.ts';
import type { Surroundings } from '../relations/reading.ts';
import { type Relation, sameName } from '../relations/relation.ts';
import { OPERATION } from '../relations/row-scope.ts';
import { selectAnswered, selectQuestions, selectTypedAnswers } from './answer-sql.ts';
import type { AnswerColumn, Handler, Script } from './stage.ts';

type Answering = HandlerTransformDefinition | ScriptTransformDefinition;
type Shared = Pick<Handler, 'name' | 'input' | 'columns'>;

const refuse = ({ name }: Answering, key: string, message: string, hint: string): DefinitionError =>
  new DefinitionError([{ path: ['transforms', name, key], message, hint }]);

const named = (name: string) => (other: { name: string }) => sameName(name, other.name);

function find(transform: Answering, key: string, name: string, columns: readonly Column[]): Column {
  const column = columns.find(named(name));
  if (column) return column;
  const names = columns.map((one) => one.name);
  const hint = didYouMean(name, names) ?? `Its columns are ${names.join(', ')}.`;
  throw refuse(transform, key, `There is no column ${name}.`, hint);
}

function declare(transform: Answering, inputs: readonly Column[]): AnswerColumn[] {
  const [key, declared]: [string, Record<string, DeclaredType | null> | null] =
    transform.type === 'handler' ? ['schema_override', transform.schemaOverride] : ['schema', transform.schema];
  const kept = transform.type === 'script' && declared ? [] : inputs;
  const columns = new Map(kept.map((column) => [column.name.toLowerCase(), { ...column, notNull: false }]));
  for (const [name, type] of Object.entries(declared ?? {}).filter(([name]) => !sameName(name, OPERATION))) {
    if (name === '' || name.toLowerCase().startsWith(HIDDEN_PREFIX))
      throw refuse(transform, key, `"${name}" cannot be the name of a column.`, 'Rename it.');
    if (type) columns.set(name.toLowerCase(), { name, ...type });
    else columns.delete(find(transform, key, name, inputs).name.toLowerCase());
  }
  if (columns.size === 0) throw refuse(transform, key, 'No column is left.', 'Keep at least the key.');
  return [...columns.values()];
}

const identityOf = (...parts: unknown[]): string => hash('sha256', JSON.stringify(parts)).slice(0, 24);

function handlerOf(
  transform: HandlerTransformDefinition,
  shared: Shared,
  { inputs, key, pipeline }: { inputs: Column[]; key: readonly string[]; pipeline: Definition },
): Handler {
  const { name, url, payloadColumns, payloadVersion, schemaOverride, oneRowPerRequest, batchSize } = transform;
  const sent = payloadColumns?.map((column) => find(transform, 'payload_columns', column, inputs).name) ?? null;
  const isFixed = (column: Column): boolean =>
    key.some((one) => sameName(one, column.name)) &&
    ![...(sent ?? [column.name]), ...Object.keys(schemaOverride)].some((one) => sameName(one, column.name));
  return {
    ...shared,
    kind: 'handler',
    definition: transform,
    sent,
    fixed: inputs.filter(isFixed).map((column) => column.name),
    inOrder: pipeline.sources.some((source) => source.inOrder && shared.input.sources.includes(source.name)),
    rowsMax: oneRowPerRequest ? 1 : batchSize,
    retriesAll: pipeline.dialect !== 'turbo',
    // Headers are left out, so that a new token has nothing asked again.
    identity: identityOf(name, url, sent, payloadVersion, shared.columns),
  };
}

async function scriptOf(transform: ScriptTransformDefinition, shared: Shared): Promise<Script> {
  const identity = identityOf(transform.name, transform.script, shared.columns);
  const { compileScript } = await import('./script-code.ts');
  return { ...shared, kind: 'script', code: compileScript(transform), identity };
}

export async function planAnswering(
  transform: Answering,
  input: Relation,
  { binder, newName }: Surroundings,
  pipeline: Definition,
): Promise<Relation> {
  const { name, primaryKey } = transform;
  const inputs = columnsOf(input, ['transforms', name, 'from']);
  const key = primaryKey ?? input.key;
  const declared = declare(transform, inputs);
  for (const column of primaryKey ?? []) find(transform, 'primary_key', column, declared);
  // An answer without its key would be kept, and fail for good.
  const columns = declared.map((one) =>
    key?.some((part) => sameName(part, one.name)) ? { ...one, notNull: true } : one,
  );
  const questions = selectQuestions(input.name, input.fields);
  const shared = { name, columns, input: blockQuery(input, questions) };
  const stage =
    transform.type === 'handler'
      ? handlerOf(transform, shared, { inputs, key: key ?? [], pipeline })
      : await scriptOf(transform, shared);
  const [fixed, repeats] = stage.kind === 'handler' ? [stage.fixed, false] : [[], true];
  const fields = await binder.describe(selectTypedAnswers('(SELECT NULL::VARCHAR AS "row")', columns));
  return {
    name: newName(),
    sql: selectAnswered(name, questions, columns, repeats),
    inputs: [input],
    fields: fields.map((field) => ({ ...field, hex: input.fields.find(named(field.name))?.hex && 'some' })),
    branches: input.branches.map((branch) => ({
      ...branch,
      origins: columns.map((column) =>
        fixed.includes(column.name) ? (branch.origins[input.fields.findIndex(named(column.name))] ?? null) : null,
      ),
      repeats: repeats || !!branch.repeats,
    })),
    key,
    size: input.size + 5,
    depth: input.depth + 3,
    stages: [stage],
  };
}
