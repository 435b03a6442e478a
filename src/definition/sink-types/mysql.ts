import type { Winner } from '../definition.ts';
import { text } from '../keys.ts';
import { parseName } from '../values.ts';
import { secretKey } from './common-keys.ts';
import { type SinkBase, sinkKind } from './kind.ts';
import { UPSERT_KEYS, winnerOf } from './postgres.ts';

export interface MySqlSinkDefinition extends SinkBase {
  type: 'mysql';
  secretName: string;
  /** Null for the secret's database. */
  schema: string | null;
  table: string;
  /** Null for the last row. */
  winner: Winner | null;
}

export const mysql = sinkKind({
  about: 'A table in MySQL or MariaDB.',
  keys: {
    secret_name: secretKey,
    schema: text(parseName)
      .nullish()
      .describe("The table's database, by default the secret's. It is created if missing."),
    table: text(parseName).describe('The name of the table. It is created if missing.'),
    ...UPSERT_KEYS,
  },
  define: (node, base, making): MySqlSinkDefinition => ({
    ...base,
    type: 'mysql',
    secretName: node.secret_name,
    schema: node.schema ?? null,
    table: node.table,
    winner: winnerOf(node, making),
  }),
  destination: ({ secretName, schema, table }: MySqlSinkDefinition) => [secretName, schema, table],
});
