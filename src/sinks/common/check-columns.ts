import { suggest } from '../../base/suggest.ts';
import type { PostgresSinkDefinition } from '../../definition/definition.ts';
import type { Problem } from '../../definition/problem.ts';
import { POSTGRES_NAME_BYTES_MAX } from '../../definition/values.ts';
import type { Column } from '../../engine/columns.ts';
import { BOOKKEEPING_PREFIX, BOOKKEEPING_SCHEMA } from './position.ts';

const POSTGRES_SYSTEM_COLUMNS = ['tableoid', 'xmin', 'cmin', 'xmax', 'cmax', 'ctid'];
const MOST_COLUMNS = { postgres: 1600, sqlite: 2000, mysql: 1017, clickhouse: Infinity };

/** No quote, comment or semicolon can pass. The server then checks that the rest names a type. */
const TYPE_NAME = /^[\p{L}\p{N}_ ."(),[\]]+$/u;

export const RENAME = 'Give it another name with AS, in a SQL transform.';

export function* checkTable(
  { type, table }: { type: keyof typeof MOST_COLUMNS; table: string },
  columns: readonly Column[],
): Generator<Problem> {
  const prefixes = type === 'sqlite' ? [BOOKKEEPING_PREFIX, 'sqlite_'] : [BOOKKEEPING_PREFIX];
  const reserved = prefixes.find((prefix) => table.toLowerCase().startsWith(prefix));
  if (reserved) {
    yield { path: ['table'], message: `Names that start with ${reserved} are reserved.`, hint: 'Choose another name.' };
  }
  if (table.includes('\0')) yield { path: ['table'], message: 'A name cannot hold a NUL character.' };
  if (columns.length > MOST_COLUMNS[type]) {
    const message = `There are ${columns.length} columns, and a table takes at most ${MOST_COLUMNS[type]}.`;
    yield { path: ['from'], message, hint: 'Select fewer, or split them between two sinks.' };
  }
}

function* checkLength(key: string, name: string, hint: string): Generator<Problem> {
  const bytes = Buffer.byteLength(name);
  if (bytes <= POSTGRES_NAME_BYTES_MAX) return;
  const message = `The name ${name} takes ${bytes} bytes, and Postgres cuts names at ${POSTGRES_NAME_BYTES_MAX}.`;
  yield { path: [key], message, hint };
}

export function* checkOverrides(
  overrides: Record<string, string>,
  names: readonly string[],
  { server, examples, isTypeName }: { server: string; examples: string; isTypeName(type: string): boolean },
): Generator<Problem> {
  for (const [name, type] of Object.entries(overrides)) {
    const path = ['schema_override', name];
    if (!names.includes(name)) {
      const nearest = suggest(name, names);
      const hint = nearest ? `Did you mean ${nearest}?` : `Its columns are ${names.join(', ')}.`;
      yield { path, message: `This sink gets no column named ${name}.`, hint };
    } else if (!isTypeName(type)) {
      const hint = `Give only a type, such as ${examples}.`;
      yield { path, message: `${JSON.stringify(type)} is not the name of a ${server} type.`, hint };
    }
  }
}

export function* checkPostgres(definition: PostgresSinkDefinition, columns: readonly Column[]): Generator<Problem> {
  const { schema, table, schemaOverride } = definition;
  const names = columns.map(({ name }) => name);
  yield* checkTable(definition, columns);
  yield* checkLength('schema', schema, 'Choose a shorter name.');
  yield* checkLength('table', table, 'Choose a shorter name.');
  if (schema.includes('\0')) yield { path: ['schema'], message: 'A name cannot hold a NUL character.' };
  if (schema.startsWith('pg_')) {
    yield { path: ['schema'], message: 'Names that start with pg_ are reserved.', hint: 'Choose another schema.' };
  }
  if (schema === BOOKKEEPING_SCHEMA && ['positions', 'displaced'].includes(table)) {
    yield { path: ['table'], message: `${schema}.${table} holds the bookkeeping.`, hint: 'Choose another name.' };
  }
  for (const name of names) {
    yield* checkLength('from', name, RENAME);
    if (POSTGRES_SYSTEM_COLUMNS.includes(name)) {
      yield { path: ['from'], message: `Postgres keeps the column name ${name} for itself.`, hint: RENAME };
    }
  }
  yield* checkOverrides(schemaOverride, names, {
    server: 'Postgres',
    examples: 'jsonb, text[] or numeric(78,0)',
    isTypeName: (type) => TYPE_NAME.test(type),
  });
}
