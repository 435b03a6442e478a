import type { Column } from '../../engine/columns.ts';
import { tableReplaced } from '../common/position.ts';
import { findMismatches, type Mismatch, refuseMismatches } from '../common/table-fit.ts';
import { wireOf } from '../remote/fields.ts';
import { newMark } from '../remote/marks.ts';
import type { SinkContext } from '../sink.ts';
import { type Connection, identifier, literal } from './connection.ts';
import { findMark, fold, nameOf, type Place, Table } from './table.ts';
import { ignoresCase, keyTypeFor, targetOf, typeFor } from './types.ts';

/** The one that compares letter case and trailing spaces, under MariaDB's name or else MySQL's. */
async function exactCollation(connection: Connection): Promise<string> {
  const found = await connection.all("SHOW COLLATION LIKE 'utf8mb4_nopad_bin'");
  return found.length > 0 ? 'utf8mb4_nopad_bin' : 'utf8mb4_0900_bin';
}

function* lossesIn(table: Table, { key, columns }: SinkContext, collation: string): Generator<Mismatch> {
  if (/^(MyISAM|Aria|MEMORY|CSV|ARCHIVE|BLACKHOLE|MRG_MyISAM)$/i.test(table.engine))
    yield {
      cause: `its engine, ${table.engine}, has no transactions`,
      remedy: `Run: ALTER TABLE ${table.name} ENGINE = InnoDB;`,
    };
  for (const { name, type } of columns) {
    const held = table.held(name);
    if (!held || !key.includes(name) || !ignoresCase(held) || type.kind !== 'text') continue;
    yield {
      cause: `the key column ${held.name} is compared by ${held.collation}, to which some different keys are one`,
      remedy: `Run: ALTER TABLE ${table.name} MODIFY ${identifier(held.name)} ${held.declared} COLLATE ${collation} NOT NULL;`,
    };
  }
  const isUnwritten = (name: string | null): boolean =>
    name !== null && Boolean(table.held(name)?.isCounted) && !columns.some((column) => column.name === name);
  for (const names of table.uniqueIndexes) {
    if (key.every((name) => names.includes(name)) || names.some(isUnwritten)) continue;
    yield {
      cause: `by its unique index on (${names.map((name) => name ?? 'a part of a column').join(', ')}), a row would overwrite one with another key`,
      remedy: 'Drop that index, or make it the key.',
    };
  }
}

async function createTable(
  connection: Connection,
  place: Place,
  context: SinkContext,
  collation: string,
): Promise<void> {
  const { columns, key } = context;
  const keyColumns = columns.filter(({ name }) => key.includes(name));
  const define = ({ name, type }: Column): string =>
    `${identifier(name)} ${key.includes(name) ? `${keyTypeFor(type, keyColumns, collation)} NOT NULL` : typeFor(type)}`;
  const schemas = `SELECT '' FROM information_schema.schemata WHERE schema_name = ${literal(place.schema)}`;
  if ((await connection.all(schemas)).length === 0)
    await connection.run(`CREATE DATABASE IF NOT EXISTS ${identifier(place.schema)}`);
  await connection.run(`CREATE TABLE IF NOT EXISTS ${nameOf(place)}
    (${columns.map(define).join(', ')}, PRIMARY KEY (${key.map(identifier).join(', ')}))
    ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4 COMMENT ${literal(newMark())}`);
}

/** Creates the table or adds what it lacks, and refuses one that does not fit. */
export async function prepareTable(connection: Connection, place: Place, context: SinkContext): Promise<Table> {
  const { columns, key } = context;
  const collation = await exactCollation(connection);
  const find = async (): Promise<Table> =>
    (await Table.find(connection, context, place)) ?? Promise.reject(tableReplaced());
  if (!(await findMark(connection, place))) await createTable(connection, place, context, collation);
  const table = await find();
  refuseMismatches(table.name, [
    ...findMismatches({
      table: table.name,
      shape: table,
      columns,
      key,
      fold,
      typeFor,
      takes: (held, type) => wireOf({ name: held.name, type }, targetOf(held, type, false), false) !== null,
    }),
    ...lossesIn(table, context, collation),
  ]);
  const additions = columns
    .filter(({ name }) => !table.held(name))
    .map(
      ({ name, type }) =>
        `ADD COLUMN ${identifier(name)} ${typeFor(type)}${type.kind === 'text' ? ' CHARACTER SET utf8mb4' : ''}`,
    );
  if (additions.length === 0) return table;
  await connection.run(`ALTER TABLE ${table.name} ${additions.join(', ')}`);
  return find();
}
