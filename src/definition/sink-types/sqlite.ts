import { resolve } from 'node:path';
import { text } from '../keys.ts';
import { parseFilePath, parseName } from '../values.ts';
import { type SinkBase, sinkKind } from './kind.ts';

export interface SqliteSinkDefinition extends SinkBase {
  type: 'sqlite';
  /** Absolute: a relative path in the file is taken from the current folder. */
  path: string;
  table: string;
}

export const sqlite = sinkKind({
  about: 'A table in a SQLite file.',
  keys: {
    path: text(parseFilePath).describe(
      'The database file, such as chain.db. A relative path starts at the current folder.',
    ),
    table: text(parseName).nullish().describe("The name of the table. By default, the sink's name."),
  },
  define: (node, base, { cwd }): SqliteSinkDefinition => ({
    ...base,
    type: 'sqlite',
    path: resolve(cwd, node.path),
    table: node.table ?? base.name,
  }),
  destination: ({ path, table }: SqliteSinkDefinition) => [path, table],
});
