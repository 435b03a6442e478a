import * as z from 'zod';
import type { Winner } from '../definition.ts';
import { batching, checked, choice, deduplicate, text } from '../keys.ts';
import type { Making } from '../nodes.ts';
import { parseName, parsePostgresName, parsePostgresType } from '../values.ts';
import { parseUpdateWhere } from '../winner.ts';
import { secretKey } from './common-keys.ts';
import { type SinkBase, sinkKind } from './kind.ts';

export interface PostgresSinkDefinition extends SinkBase {
  type: 'postgres';
  secretName: string;
  schema: string;
  table: string;
  /** Column to Postgres type, for columns that the sink creates. */
  schemaOverride: Record<string, string>;
  /** Null for the last row. */
  winner: Winner | null;
}

export const UPSERT_KEYS = {
  on_conflict: choice(['update', 'nothing'])
    .nullish()
    .describe('Which row of a key the table holds: the last with update (the default), the first with nothing.'),
  conditional_upsert_column: text(parseName)
    .nullish()
    .describe('A column of numbers or times. Of the rows that share a key, the one with the highest value wins.'),
  update_where: z
    .record(z.string(), z.string('must be one of >, >=, <, <='), 'must be a map of a column to a comparison')
    .transform(checked(parseUpdateWhere))
    .nullish()
    .describe('How a new row must compare with the held one to replace it, such as block_number: ">=".'),
  deduplicate,
  scan_autocommit: batching,
  rewrite_batched_inserts: batching,
};

const keys = {
  secret_name: secretKey,
  schema: text(parsePostgresName).describe('The schema of the table, such as public. It is created if missing.'),
  table: text(parsePostgresName).describe('The name of the table. It is created if missing.'),
  schema_override: z
    .record(z.string(), text(parsePostgresType), 'must be a map of columns to types')
    .nullish()
    .describe('The Postgres type of each new column that should not get the usual one, such as "data: jsonb".'),
  ...UPSERT_KEYS,
};

export function winnerOf(node: z.output<z.ZodObject<typeof UPSERT_KEYS>>, { refuse }: Making): Winner | null {
  const column = node.conditional_upsert_column;
  const rules: Record<string, Winner | null | undefined> = {
    on_conflict: node.on_conflict === 'nothing' ? { by: null, tie: 'first' } : null,
    conditional_upsert_column: column
      ? { by: { column, wins: 'highest', key: 'conditional_upsert_column' }, tie: 'last' }
      : null,
    update_where: node.update_where,
  };
  const [first, second] = Object.keys(rules).filter((key) => rules[key]);
  if (second) refuse(second, `it and ${first} both say which row of a key wins`, 'Keep one of them.');
  return rules[first ?? ''] ?? null;
}

export const postgres = sinkKind({
  about: 'A table in PostgreSQL.',
  keys,
  define: (node, base, making): PostgresSinkDefinition => ({
    ...base,
    type: 'postgres',
    secretName: node.secret_name,
    schema: node.schema,
    table: node.table,
    schemaOverride: node.schema_override ?? {},
    winner: winnerOf(node, making),
  }),
  destination: ({ secretName, schema, table }: PostgresSinkDefinition) => [secretName, schema, table],
});
