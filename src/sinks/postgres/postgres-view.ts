import { quoteName } from '../../engine/quote.ts';
import { hasIndexOn, lineOf, noBlockColumn, notBlockNumbers, requireKey, WEIGHT_DIGITS } from '../audit/reading.ts';
import type { Digest, HeldRow, Pair, Probe, Scope, TableView } from '../audit/table-reader.ts';
import { removeRowFile } from '../common/row-file.ts';
import type { SinkContext } from '../sink.ts';
import type { Connection } from './connection.ts';
import { sqlStateOf } from './errors.ts';
import type { PostgresType, Table } from './inspect.ts';
import { fieldsOf, type Load, stage, writeLoad } from './load.ts';
import { type Field, sameKey } from './statements.ts';

export const PARAMETER_BYTES = 2 * 1024 * 1024;
const ROWS_A_FETCH = 10_000;

const NUMBERS = ['int2', 'int4', 'int8', 'numeric', 'float4', 'float8'];
/** A column of these rounds what it is given to its declared precision. */
const ROUNDING = ['numeric', 'timestamp', 'timestamptz', 'time', 'timetz', 'interval'];

const INVALID_TEXT = '22P02';

/** One text for a value, however it was spelt. */
function textOf(value: string, { name, element }: PostgresType): string {
  if (name === 'numeric') return `trim_scale(${value})::text`;
  if (name === 'citext') return `lower(${value}::text)`;
  if ((element?.name ?? name) === 'json') return `${value}::jsonb${element ? '[]' : ''}::text`;
  return `${value}::text`;
}

/** From the text that the sink sends, to the one that `textOf` is likely to give. */
function guess(sent: string, { name }: PostgresType): string {
  if (name === 'numeric')
    return `CASE WHEN contains(${sent}, '.') THEN rtrim(rtrim(${sent}, '0'), '.') ELSE ${sent} END`;
  if (name === 'timestamptz') return `(${sent}) || '+00'`;
  return ['bytea', 'uuid', 'citext'].includes(name) ? `lower(${sent})` : sent;
}

const theirText = ({ column }: Field): string => textOf(`t.${quoteName(column.name)}`, column.type);

const ourText = ({ staged, column: { type, declared } }: Field): string =>
  textOf(`s.${staged}::${ROUNDING.includes((type.element ?? type).name) ? declared : type.sql}`, type);

const hashOf = (fields: readonly Field[], text: (field: Field) => string): string => `md5(${lineOf(fields.map(text))})`;

/** Of the table's row `t`. */
export const heldHash = (fields: readonly Field[]): string => hashOf(fields, theirText);

/** The rows of a query as a file, with their tag as `op`. */
export const writeTagged = (context: SinkContext, table: Table, query: string): Promise<Load> =>
  writeLoad({ ...context, keyRepeats: true }, table, { query, columns: context.columns, rows: 0, deletes: 0 }, 'json');

/** Each method runs inside the caller's transaction. */
export class PostgresView implements Omit<TableView, 'position' | 'otherWriters'> {
  readonly name: string;
  readonly columns: string[];
  readonly isIndexed: boolean;
  readonly isCreated: boolean;
  readonly guesses: string[];

  readonly #connection: Connection;
  readonly #context: SinkContext;
  readonly #table: Table;
  readonly #fields: Field[];
  readonly #key: Field[];

  constructor(connection: Connection, context: SinkContext, table: Table) {
    const fields = fieldsOf(table, context, context.key);
    this.name = table.sql;
    this.columns = fields.map(({ column }) => column.name);
    requireKey(table.sql, context.key, (name) => this.columns.includes(name));
    this.isIndexed = hasIndexOn(table.uniqueKeys, context.key);
    this.isCreated = table.mark !== null;
    this.guesses = fields.map(({ text, column }) => guess(text, column.type));
    this.#connection = connection;
    this.#context = context;
    this.#table = table;
    this.#fields = fields;
    this.#key = fields.filter(({ isKey }) => isKey);
  }

  async blocks(column: string, atMost = Number.MAX_SAFE_INTEGER): ReturnType<TableView['blocks']> {
    const block = this.#blockIn(column);
    const [row] = await this.#connection
      .query<{ lowest: number | null; highest: number }>(
        `SELECT min(${block})::float8 AS lowest, max(${block})::float8 AS highest FROM ${this.name} t
        WHERE ${block} <= ${atMost}`,
      )
      .catch((error: Error) => {
        throw sqlStateOf(error.cause) === INVALID_TEXT ? notBlockNumbers(this.name, column, error) : error;
      });
    return row && row.lowest !== null ? { lowest: row.lowest, highest: row.highest } : null;
  }

  digests(scope: Scope, digits: number): Promise<Digest[]> {
    const weight = `('x' || left(${heldHash(this.#fields)}, ${WEIGHT_DIGITS}))::bit(${4 * WEIGHT_DIGITS})::bigint`;
    // The planner takes each row for a bucket of its own, and would sort the table.
    this.#connection.queue('SET LOCAL enable_sort = off');
    return this.#connection.query<Digest>(
      `SELECT left(${heldHash(this.#key)}, ${digits}) COLLATE "C" AS bucket, count(*)::float8 AS rows,
        sum(${weight})::text AS sum FROM ${this.name} t WHERE ${this.#within(scope)} GROUP BY 1`,
    );
  }

  async *rowsIn(scope: Scope, buckets: readonly string[]): AsyncGenerator<HeldRow[]> {
    const key = heldHash(this.#key);
    this.#connection.queue(`DECLARE held NO SCROLL CURSOR FOR
      SELECT ${key} AS key, ${heldHash(this.#fields)} AS row, t.ctid::text AS locator,
        to_json(ARRAY[${this.#key.map((field) => `${theirText(field)} COLLATE "C"`).join(', ')}])::text AS shown
      FROM ${this.name} t WHERE ${this.#within(scope)}
        AND '${JSON.stringify(Object.fromEntries(buckets.map((bucket) => [bucket, true])))}'::jsonb
          ? left(${key}, ${buckets[0]?.length})`);
    for (let isFull = true; isFull; ) {
      const rows = await this.#connection.query<HeldRow>(`FETCH ${ROWS_A_FETCH} FROM held`);
      isFull = rows.length === ROWS_A_FETCH;
      yield rows;
    }
    this.#connection.queue('CLOSE held');
  }

  probe(query: string, scope: Scope): AsyncGenerator<Probe[]> {
    const held = `SELECT ${heldHash(this.#fields)} AS held, ${this.#within(scope)} AS inside FROM ${this.name} t
      WHERE ${this.isIndexed ? sameKey(this.#fields) : 'false'} LIMIT 1`;
    return this.#over<Probe>(
      query,
      (source) => `SELECT s.op AS tag, ${hashOf(this.#key, ourText)} AS key, ${hashOf(this.#fields, ourText)} AS row,
        held, coalesce(inside, false) AS "inScope" FROM ${source} LEFT JOIN LATERAL (${held}) found ON true`,
    );
  }

  pairs(query: string): AsyncGenerator<Pair[]> {
    const all = (text: (field: Field) => string): string =>
      `ARRAY[${this.#fields.map((field) => `${text(field)} COLLATE "C"`).join(', ')}]`;
    return this.#over<Pair>(
      query,
      (source) => `SELECT s.op AS tag, ${all(ourText)} AS ours, ${all(theirText)} AS theirs
        FROM ${source} LEFT JOIN ${this.name} t ON ${sameKey(this.#fields)}`,
    );
  }

  /** Our rows go as parameters, since a temporary table takes a privilege and a server that can write. */
  async *#over<Row>(query: string, select: (source: string) => string): AsyncGenerator<Row[]> {
    const load = await writeTagged(this.#context, this.#table, query);
    try {
      for await (const { source, values } of stage(this.#connection, load, PARAMETER_BYTES)) {
        yield await this.#connection.query<Row>(select(source), values);
      }
    } finally {
      await removeRowFile(load.path);
    }
  }

  #within(scope: Scope): string {
    return scope ? `${this.#blockIn(scope.column)} BETWEEN ${scope.from} AND ${scope.to}` : 'true';
  }

  /** A number is left bare, so that an index on it serves. */
  #blockIn(name: string): string {
    const column = this.#table.columns.find((held) => held.name === name);
    if (!column) throw noBlockColumn(this.name, name);
    const value = `t.${quoteName(name)}`;
    return NUMBERS.includes(column.type.name) ? value : `nullif(${value}::text, '')::numeric`;
  }
}
