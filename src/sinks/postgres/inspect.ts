import { critical } from '../../base/errors.ts';
import { quoteName } from '../../engine/quote.ts';
import type { TableColumn, TableShape } from '../common/table-fit.ts';
import type { Connection } from './connection.ts';

/** A column's type, with domains looked through. */
export interface PostgresType {
  /** As in `pg_type`, such as `int8`. */
  name: string;
  /** For a cast. It has no length, since a cast would cut a longer value where an assignment refuses it. */
  sql: string;
  /** Of a `numeric` that declares one. */
  scale: number | null;
  element: PostgresType | null;
}

export interface PostgresColumn extends TableColumn {
  type: PostgresType;
  notNull: boolean;
  /** GENERATED ALWAYS AS IDENTITY: it can be inserted, but not updated. */
  identity: boolean;
}

export interface Table extends TableShape<PostgresColumn> {
  /** Schema and name, quoted. */
  sql: string;
  oid: number;
  /** Set when a sink created the table, and different each time. Unlike the oid, it survives a dump. */
  mark: string | null;
  /** The role's name, quoted. */
  role: string;
  owned: boolean;
  lacks: string[];
  rowSecurity: boolean;
  mayStage: boolean;
}

export const MARK_PREFIX = 'Created by Chainmirror as ';

export const qualified = (schema: string, name: string): string => `${quoteName(schema)}.${quoteName(name)}`;

/** The privileges that the role lacks on the `pg_class` row `c`. */
export const LACKS = `ARRAY(
  SELECT privilege FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege
  WHERE NOT CASE privilege WHEN 'DELETE' THEN has_table_privilege(c.oid, privilege)
    ELSE has_any_column_privilege(c.oid, privilege) END)`;

const COLUMNS = `
  SELECT attname AS name, format_type(atttypid, atttypmod) AS declared, atttypid::bigint AS "typeId",
    atttypmod AS modifier, attnotnull AS "notNull", attgenerated <> '' AS generated, attidentity = 'a' AS identity,
    attnotnull AND NOT atthasdef AND attidentity = '' AND typdefault IS NULL AS required
  FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
  WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum`;

const TYPES = `
  WITH RECURSIVE used (id) AS (
    SELECT atttypid FROM pg_attribute WHERE attrelid = c.oid
    UNION SELECT unnest(ARRAY[typbasetype, typelem]) FROM used JOIN pg_type ON oid = id)
  SELECT id::bigint, typname AS name, format_type(id, -1) AS sql, typtypmod AS modifier, typbasetype::bigint AS base,
    CASE typcategory WHEN 'A' THEN typelem::bigint ELSE 0 END AS element
  FROM used JOIN pg_type ON oid = id`;

const UNIQUE_KEYS = `
  SELECT ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (indkey[0:indnkeyatts - 1]))
  FROM pg_index
  WHERE indrelid = c.oid AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL AND indexprs IS NULL`;

const TABLE = `
  SELECT c.oid, c.relkind IN ('r', 'p') AS "isTable", quote_ident(current_user) AS role, ${LACKS} AS lacks,
    pg_has_role(c.relowner, 'USAGE') AS owned, row_security_active(c.oid) AS "rowSecurity",
    has_schema_privilege(n.oid, 'USAGE') AS reachable,
    has_database_privilege(current_database(), 'TEMP') AS "mayStage",
    EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgtype & 7 = 7 AND tgenabled <> 'D') AS "fillsRows",
    (SELECT min(note) FROM pg_constraint k, obj_description(k.oid, 'pg_constraint') note
      WHERE conrelid = c.oid AND starts_with(note, '${MARK_PREFIX}')) AS mark,
    (SELECT coalesce(json_agg(a), '[]') FROM (${COLUMNS}) a) AS columns,
    (SELECT json_agg(t) FROM (${TYPES}) t) AS types,
    (SELECT coalesce(json_agg(names), '[]') FROM (${UNIQUE_KEYS}) u (names)) AS "uniqueKeys"
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE nspname = $1 AND relname = $2`;

interface TypeRow {
  id: number;
  name: string;
  sql: string;
  modifier: number;
  base: number;
  element: number;
}

interface TableRow extends Omit<Table, 'sql' | 'columns'> {
  isTable: boolean;
  reachable: boolean;
  /** It has a BEFORE INSERT trigger for each row, which may set a column that has no default. */
  fillsRows: boolean;
  columns: (Omit<PostgresColumn, 'type'> & { typeId: number; modifier: number })[];
  types: TypeRow[];
}

/** The low 11 bits of a numeric's modifier, less its header, are the scale in two's complement. */
const scaleIn = (modifier: number): number => (((modifier - 4) & 0x7ff) ^ 1024) - 1024;

function resolveType(types: readonly TypeRow[], id: number, modifier: number): PostgresType {
  const { name, sql, base, element, modifier: ofDomain } = types.find((type) => type.id === id) as TypeRow;
  if (base) return resolveType(types, base, Math.max(modifier, ofDomain));
  const scale = name === 'numeric' && modifier >= 0 ? scaleIn(modifier) : null;
  return { name, sql, scale, element: element ? resolveType(types, element, modifier) : null };
}

/** Reads a table's shape from the catalog, which takes no privilege. */
export async function inspectTable(
  connection: Connection,
  schema: string,
  name: string,
  use: 'read' | 'write' = 'write',
): Promise<Table | null> {
  const [row] = await connection.query<TableRow>(TABLE, [schema, name]);
  if (!row) return null;
  const { isTable, reachable, fillsRows, types, ...table } = row;
  const sql = qualified(schema, name);
  if (!isTable) throw critical(`${sql} exists, but is not a table.`, { hint: 'Give the sink another table name.' });
  const lacks = table.lacks.filter((privilege) => use === 'write' || privilege === 'SELECT');
  if (!reachable || lacks.length > 0) {
    const grants = [
      ...(reachable ? [] : [`USAGE ON SCHEMA ${quoteName(schema)}`]),
      ...(lacks.length > 0 ? [`${lacks.join(', ')} ON ${sql}`] : []),
    ];
    throw critical(`The role ${table.role} lacks ${grants.join(' and ')}.`, {
      hint: `Have an administrator run: ${grants.map((grant) => `GRANT ${grant} TO ${table.role};`).join(' ')}`,
    });
  }
  const columns = table.columns.map(({ typeId, modifier, ...column }) => ({
    ...column,
    required: column.required && !fillsRows,
    type: resolveType(types, typeId, modifier),
  }));
  return { ...table, sql, columns };
}

export async function hasRows(connection: Connection, table: Table): Promise<boolean> {
  return (await connection.query(`SELECT FROM ${table.sql} LIMIT 1`)).length > 0;
}
