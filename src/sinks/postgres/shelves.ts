import { hash } from 'node:crypto';
import { critical } from '../../base/errors.ts';
import { quoteName } from '../../engine/quote.ts';
import {
  BOOKKEEPING_PREFIX,
  BOOKKEEPING_SCHEMA,
  checkFormat,
  type PositionRow,
  type WriterRow,
} from '../common/position.ts';
import { type Connection, literal } from './connection.ts';
import { LACKS, qualified, type Table } from './inspect.ts';
import { mayCreateIn } from './prepare-table.ts';

/** A place for bookkeeping: a pair of tables, which many sinks can share. */
export interface Shelf {
  schema: string;
  /** Qualified and quoted. */
  positions: string;
  displaced: string;
}

/** Whose bookkeeping a row is. */
export interface Identity {
  pipeline: string;
  sink: string;
  schema: string;
  table: string;
}

export const IDENTITY_COLUMNS = 'table_schema, table_name, pipeline, sink';

export const identityValues = ({ schema, table, pipeline, sink }: Identity): string =>
  [schema, table, pipeline, sink].map((text) => literal(text)).join(', ');

export const belongsTo = (identity: Identity): string => `(${IDENTITY_COLUMNS}) = (${identityValues(identity)})`;

const shelfAt = (schema: string, prefix: string): Shelf => ({
  schema,
  positions: qualified(schema, `${prefix}positions`),
  displaced: qualified(schema, `${prefix}displaced`),
});

/** In order of preference. The last is for a role that finds the others taken. */
function placesFor(schema: string, role: string): Shelf[] {
  const own = hash('sha256', role).slice(0, 8);
  return [
    shelfAt(BOOKKEEPING_SCHEMA, ''),
    shelfAt(schema, BOOKKEEPING_PREFIX),
    shelfAt(schema, `${BOOKKEEPING_PREFIX}${own}_`),
  ];
}

function createStatements({ positions, displaced }: Shelf): string {
  const identity = 'table_schema text, table_name text, pipeline text, sink text';
  return [
    `CREATE TABLE IF NOT EXISTS ${positions} (${identity}, format integer NOT NULL, writer text NOT NULL,`,
    `epoch bigint, entry bigint, checkpoint text, table_oid oid, table_mark text, PRIMARY KEY (${IDENTITY_COLUMNS}));`,
    `CREATE TABLE IF NOT EXISTS ${displaced} (${identity}, key bytea, image jsonb NOT NULL,`,
    `overwritten text[] NOT NULL, PRIMARY KEY (${IDENTITY_COLUMNS}, key));`,
  ].join(' ');
}

/** All that an administrator must run so that a role can use a shelf, whatever of it exists. */
export const setUpStatements = (role: string, shelf = shelfAt(BOOKKEEPING_SCHEMA, '')): string =>
  `CREATE SCHEMA IF NOT EXISTS ${quoteName(shelf.schema)}; ${createStatements(shelf)} ` +
  `GRANT USAGE ON SCHEMA ${quoteName(shelf.schema)} TO ${role}; ` +
  `GRANT SELECT, INSERT, UPDATE, DELETE ON ${shelf.positions}, ${shelf.displaced} TO ${role};`;

interface Access {
  schema: string;
  name: string;
  reachable: boolean;
  owned: boolean;
  lacks: string[];
}

interface Survey {
  shelf: Shelf;
  exists: boolean;
  readable: boolean;
  usable: boolean;
  /** The role has or had a part in it. */
  involved: boolean;
}

async function survey(connection: Connection, schema: string, role: string): Promise<Survey[]> {
  const tables = await connection.query<Access>(
    `SELECT nspname AS schema, relname AS name, has_schema_privilege(n.oid, 'USAGE') AS reachable, ${LACKS} AS lacks,
      pg_has_role(c.relowner, 'USAGE') AS owned
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE nspname IN ($1, $2) AND relname ~ '(positions|displaced)$'`,
    [BOOKKEEPING_SCHEMA, schema],
  );
  return placesFor(schema, role).map((shelf) => {
    const [positions, displaced] = [shelf.positions, shelf.displaced].map((sql) =>
      tables.find((table) => qualified(table.schema, table.name) === sql),
    );
    return {
      shelf,
      exists: positions !== undefined,
      readable: positions?.reachable === true && !positions.lacks.includes('SELECT'),
      usable: [positions, displaced].every((table) => table?.reachable && table.lacks.length === 0),
      involved: positions !== undefined && (positions.owned || !positions.lacks.includes('UPDATE')),
    };
  });
}

/** The rows of every sink that writes a table, and the shelves that the role cannot read. */
export async function readWriters(
  connection: Connection,
  { schema, table: name }: Pick<Identity, 'schema' | 'table'>,
  table: Table,
  lock: '' | 'FOR UPDATE',
): Promise<{ rows: WriterRow[]; unread: Shelf[] }> {
  const surveys = await survey(connection, schema, table.role);
  const rows: WriterRow[] = [];
  for (const { shelf, usable } of surveys.filter(({ readable }) => readable)) {
    const found = await connection.query<WriterRow & { table_mark: string | null }>(
      `SELECT * FROM ${shelf.positions} WHERE (table_schema, table_name) = (${literal(schema)}, ${literal(name)})
      ORDER BY pipeline, sink ${usable ? lock : ''}`,
    );
    rows.push(...found.filter(({ table_mark }) => table.mark === null || table_mark === table.mark));
  }
  return { rows, unread: surveys.flatMap(({ shelf, exists, readable }) => (exists && !readable ? shelf : [])) };
}

/** The shelf that holds this sink's row: the one with its latest epoch, should there be two. */
async function findHolder(
  connection: Connection,
  surveys: readonly Survey[],
  identity: Identity,
): Promise<Survey | undefined> {
  const holders: { holder: Survey; epoch: number }[] = [];
  for (const holder of surveys.filter(({ readable }) => readable)) {
    const [row] = await connection.query<PositionRow>(
      `SELECT * FROM ${holder.shelf.positions} WHERE ${belongsTo(identity)}`,
    );
    if (!row) continue;
    checkFormat(row);
    holders.push({ holder, epoch: Number(row.epoch) });
  }
  const latest = holders.toSorted((a, b) => b.epoch - a.epoch)[0]?.holder;
  // One that the role has been shut out of may hold it, and starting another would hide that.
  return latest ?? surveys.find(({ involved, readable }) => involved && !readable);
}

/** Finds or creates the shelf for a sink. Null if the role can have none. The caller keeps other sinks out. */
export async function chooseShelf(connection: Connection, identity: Identity, role: string): Promise<Shelf | null> {
  const surveys = await survey(connection, identity.schema, role);
  const holder = await findHolder(connection, surveys, identity);
  if (holder?.usable) return holder.shelf;
  if (holder) {
    throw critical(`The role ${role} cannot use the bookkeeping in ${holder.shelf.positions}.`, {
      hint: `Have an administrator run: ${setUpStatements(role, holder.shelf)}`,
    });
  }
  for (const { shelf, exists, usable } of surveys) {
    if (usable) return shelf;
    if (exists || !(await mayCreateIn(connection, shelf.schema))) continue;
    connection.queue(createStatements(shelf));
    return shelf;
  }
  return null;
}
