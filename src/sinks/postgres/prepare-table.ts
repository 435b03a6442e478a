import { randomUUID } from 'node:crypto';
import { critical, isTransient } from '../../base/errors.ts';
import type { PostgresSinkDefinition } from '../../definition/definition.ts';
import type { Column } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import { findMismatches, type Mismatch, nameList, refuseMismatches } from '../common/table-fit.ts';
import type { SinkContext } from '../sink.ts';
import { type Connection, literal } from './connection.ts';
import { convert, postgresTypeFor } from './convert.ts';
import { inspectTable, MARK_PREFIX, qualified, type Table } from './inspect.ts';

/** What a sink writes, and where. */
export interface Destination extends PostgresSinkDefinition, Pick<SinkContext, 'columns' | 'key'> {}

const PLAIN_TEXT = /^(text|varchar|character varying) *(\(\d+\))?$/i;

/** Whether the role may create tables in a schema, which it creates if it must and can. */
export async function mayCreateIn(connection: Connection, schema: string): Promise<boolean> {
  const [row] = await connection.query<{ usable: boolean | null; creatable: boolean }>(
    `SELECT has_database_privilege(current_database(), 'CREATE') AS creatable,
      (SELECT has_schema_privilege(oid, 'CREATE') AND has_schema_privilege(oid, 'USAGE')
        FROM pg_namespace WHERE nspname = $1) AS usable`,
    [schema],
  );
  if (row?.usable === null && row.creatable) await connection.query(`CREATE SCHEMA ${quoteName(schema)}`);
  return row?.usable ?? row?.creatable ?? false;
}

/** An override goes into DDL as it is, so it must be a type and nothing more. */
async function checkOverride(connection: Connection, name: string, type: string): Promise<void> {
  await connection.query('SELECT $1::text::regtype', [type]).catch((error: unknown) => {
    if (isTransient(error)) throw error;
    throw critical(`The schema_override of ${name}, ${type}, is not a type that this server has.`, {
      hint: 'Give only a type, such as jsonb, text[] or numeric(78,0).',
      cause: error,
    });
  });
}

async function defineColumns(
  connection: Connection,
  { schemaOverride, key }: Destination,
  columns: readonly Column[],
): Promise<string[]> {
  const overrides = new Map(Object.entries(schemaOverride));
  const definitions: string[] = [];
  for (const { name, type } of columns) {
    const override = overrides.get(name)?.trim();
    if (override) await checkOverride(connection, name, override);
    const declared = override ?? postgresTypeFor(type);
    // Comparing bytes makes the key's index far quicker to fill.
    const collation = key.includes(name) && PLAIN_TEXT.test(declared) ? ' COLLATE "C"' : '';
    definitions.push(`${quoteName(name)} ${declared}${collation}`);
  }
  return definitions;
}

async function createTable(connection: Connection, destination: Destination): Promise<void> {
  const { schema, table, columns, key } = destination;
  const name = qualified(schema, table);
  const definitions = await defineColumns(connection, destination, columns);
  const create = `CREATE TABLE ${name} (${definitions.join(', ')}, PRIMARY KEY (${nameList(key)}))`;
  if (!(await mayCreateIn(connection, schema))) {
    throw critical(`There is no table ${name}, and the role may not create it.`, {
      hint: `Have an administrator grant USAGE and CREATE on the schema ${quoteName(schema)}, or run: ${create};`,
    });
  }
  connection.queue(create);
  const [primary] = await connection.query<{ conname: string }>(
    "SELECT conname FROM pg_constraint WHERE conrelid = $1::text::regclass AND contype = 'p'",
    [name],
  );
  const mark = literal(MARK_PREFIX + randomUUID());
  connection.queue(`COMMENT ON CONSTRAINT ${quoteName(primary?.conname ?? '')} ON ${name} IS ${mark}`);
}

/** Postgres folds unquoted names, so a column that differs only in case is the one meant, and no new one. */
function* caseMismatches(table: Table, columns: readonly Column[], gained: readonly Column[]): Generator<Mismatch> {
  const unwritten = table.columns.filter((held) => !columns.some(({ name }) => name === held.name));
  for (const { name } of gained) {
    const twin = unwritten.find((held) => held.name.toLowerCase() === name.toLowerCase());
    if (!twin) continue;
    const cause = `it spells the column ${name} as ${twin.name}`;
    yield { cause, remedy: `Rename the column, or select it AS ${quoteName(twin.name)}.` };
  }
}

function checkFit(table: Table, { columns, key }: Destination, gained: readonly Column[]): void {
  const held = table.columns.map((column) => ({
    ...column,
    generated: column.generated || (column.identity && !key.includes(column.name)),
  }));
  const mismatches = findMismatches({
    table: table.sql,
    shape: { ...table, columns: held },
    columns,
    key,
    fold: (name) => name,
    takes: ({ name, type: to }, type) => convert({ value: 'NULL', type, column: name, isKey: false }, to) !== null,
    typeFor: postgresTypeFor,
  });
  refuseMismatches(table.sql, [...mismatches, ...caseMismatches(table, columns, gained)]);
}

async function addColumns(
  connection: Connection,
  destination: Destination,
  table: Table,
  gained: readonly Column[],
): Promise<void> {
  const definitions = await defineColumns(connection, destination, gained);
  const alter = `ALTER TABLE ${table.sql} ${definitions.map((definition) => `ADD COLUMN ${definition}`).join(', ')}`;
  if (!table.owned) {
    const names = gained.map(({ name }) => name).join(', ');
    throw critical(`The table ${table.sql} lacks the column ${names}, and only its owner can add one.`, {
      hint: `Have the owner run: ${alter};`,
    });
  }
  connection.queue(alter);
}

/** Creates the table or adds what it lacks, and refuses one that does not fit. The caller keeps other sinks out. */
export async function prepareTable(
  connection: Connection,
  destination: Destination,
): Promise<{ table: Table; created: boolean }> {
  const inspect = (): Promise<Table | null> => inspectTable(connection, destination.schema, destination.table);
  const found = await inspect();
  if (found) {
    const gained = destination.columns.filter(({ name }) => !found.columns.some((held) => held.name === name));
    checkFit(found, destination, gained);
    if (gained.length === 0) return { table: found, created: false };
    await addColumns(connection, destination, found, gained);
  } else await createTable(connection, destination);
  const table = (await inspect()) as Table;
  // An override may have chosen a type that cannot take the column.
  checkFit(table, destination, []);
  return { table, created: !found };
}
