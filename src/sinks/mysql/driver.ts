import type { Problem } from '../../definition/problem.ts';
import type { MySqlSinkDefinition } from '../../definition/sink-types/mysql.ts';
import type { Column } from '../../engine/columns.ts';
import { checkTable, RENAME } from '../common/check-columns.ts';
import type { Driver } from '../driver.ts';

const LONGEST_NAME = 64;

function* checkName(key: string, name: string, hint: string): Generator<Problem> {
  if (name.length <= LONGEST_NAME && !/[\u{10000}-\u{10ffff}]|\s$/u.test(name)) return;
  const rule = `at most ${LONGEST_NAME} characters, no emoji, and no space at its end`;
  yield { path: [key], message: `MySQL cannot take the name ${name}: a name has ${rule}.`, hint };
}

function* check(definition: MySqlSinkDefinition, columns: readonly Column[]): Generator<Problem> {
  yield* checkTable(definition, columns);
  for (const key of ['schema', 'table'] as const) yield* checkName(key, definition[key] ?? '', 'Choose another name.');
  for (const { name } of columns) yield* checkName('from', name, RENAME);
}

export const mysql: Driver<MySqlSinkDefinition> = {
  sink: async (definition, context) => new (await import('./mysql-sink.ts')).MySqlSink(definition, context),
  reader: async (definition, context) => new (await import('./mysql-reader.ts')).MySqlReader(definition, context),
  check,
  secret: {
    types: ['jdbc'],
    schemes: ['mysql', 'mariadb'],
    form: 'mysql://user:password@host:3306/database',
    trial: async (name, value) => (await import('./trial.ts')).tryMySql(name, value),
  },
};
