import { stat } from 'node:fs/promises';
import { critical } from '../../base/errors.ts';
import type { PostgresSinkDefinition } from '../../definition/definition.ts';
import { quoteName } from '../../engine/quote.ts';
import {
  type Compared,
  noTable,
  notBlockNumbers,
  requireColumns,
  summarize,
  type Tally,
  tallySql,
} from '../comparison.ts';
import { removeRowFile } from '../row-file.ts';
import type { SinkContext } from '../sink.ts';
import type { Comparison, Sample, TableReader } from '../table-reader.ts';
import { Connection, DEADLINES } from './connection.ts';
import { sqlStateOf } from './errors.ts';
import { inspectTable, type PostgresColumn, type PostgresType, qualified, type Table } from './inspect.ts';
import { asParameter, writeLoad } from './load.ts';
import { parseSecret, type Server } from './secret.ts';

/** A sample goes as one parameter, and a `jsonb` value holds at most 256 MB. */
const SAMPLE_MEGABYTES_MAX = 128;

const NUMBERS = ['int2', 'int4', 'int8', 'numeric', 'float4', 'float8'];
/** A column of these rounds what it is given to its declared precision. */
const ROUNDING = ['numeric', 'timestamp', 'timestamptz', 'time', 'timetz', 'interval'];
/** One value of these has several spellings. Others are compared as text, since not every type has `=`. */
const SPELT_FREELY = ['numeric', 'jsonb', 'bpchar', 'citext', 'interval'];

const INVALID_TEXT = '22P02';

const itemName = (type: PostgresType): string => (type.element ?? type).name;

function differ(ours: string, theirs: string, { type }: Compared & { type: PostgresType }): string {
  const name = itemName(type);
  const common = name === 'json' ? `::jsonb${type.element ? '[]' : ''}` : SPELT_FREELY.includes(name) ? '' : '::text';
  return `${ours}${common} IS DISTINCT FROM ${theirs}${common}`;
}

const show = (values: string[]): string =>
  `to_json(ARRAY[${values.map((value) => `${value}::text`).join(', ')}])::text`;

/** A number is left bare, so that an index on it serves. */
const blockIn = ({ name, type }: PostgresColumn): string =>
  NUMBERS.includes(type.name) ? quoteName(name) : `nullif(${quoteName(name)}::text, '')::numeric`;

export class PostgresReader implements TableReader {
  readonly #definition: PostgresSinkDefinition;
  readonly #context: SinkContext;
  readonly #server: Server;
  readonly #connections = new Set<Connection>();

  constructor(definition: PostgresSinkDefinition, context: SinkContext) {
    this.#definition = definition;
    this.#context = context;
    this.#server = parseSecret(definition.secretName, context.secret(definition.secretName));
  }

  highest(blockColumn: string, atMost = Number.MAX_SAFE_INTEGER): Promise<number | null> {
    return this.#reading(async (connection, table) => {
      if (!table) return null;
      const block = this.#blockOf(table, blockColumn);
      const [row] = await connection
        .query<{ highest: string | number | null }>(
          `SELECT max(${block}) AS highest FROM ${table.sql} WHERE ${block} <= ${Math.min(atMost, Number.MAX_SAFE_INTEGER)}`,
        )
        .catch((error: Error) => {
          throw sqlStateOf(error.cause) === INVALID_TEXT ? notBlockNumbers(table.sql, blockColumn, error) : error;
        });
      const highest = row?.highest ?? null;
      return highest === null ? null : Number(highest);
    });
  }

  async compare({ query, blockColumn, from, to }: Sample): Promise<Comparison> {
    // Apart, so that no transaction stays open while the engine works.
    const table = await this.#reading(async (_, found) => found);
    if (!table) throw noTable(qualified(this.#definition.schema, this.#definition.table));
    const block = this.#blockOf(table, blockColumn);
    const rows = { query, columns: this.#context.columns, rows: 0, deletes: 0 };
    const load = await writeLoad({ ...this.#context, keyRepeats: false }, table, rows, 'json');
    try {
      if ((await stat(load.path)).size > SAMPLE_MEGABYTES_MAX * 2 ** 20) {
        throw critical(
          `The rows of blocks ${from} to ${to} take over ${SAMPLE_MEGABYTES_MAX} MB, too much to compare.`,
          {
            hint: 'Choose a block with --start-at, which compares nothing.',
          },
        );
      }
      const columns = load.fields.map(({ column: { name, type, declared }, staged, isKey }) => ({
        ...{ name, type, isKey, theirs: quoteName(name) },
        ours: `s.${staged}::${ROUNDING.includes(itemName(type)) ? declared : type.sql}`,
      }));
      const { source, values } = await asParameter(load);
      const theirs = `${table.sql} WHERE ${block} BETWEEN ${from} AND ${to}`;
      const sql = tallySql({ columns, ours: source, theirs, differ, show });
      return summarize(await this.#reading((connection) => connection.query<Tally>(sql, values)), columns);
    } finally {
      await removeRowFile(load.path);
    }
  }

  async close(): Promise<void> {
    for (const connection of this.#connections) connection.close();
  }

  #blockOf(table: Table, blockColumn: string): string {
    const find = (wanted: string): PostgresColumn | undefined => table.columns.find(({ name }) => name === wanted);
    return blockIn(requireColumns(table.sql, { key: this.#context.key, blockColumn }, find));
  }

  /** On a connection of its own, as fetching a sample can take longer than a server keeps an idle one. */
  async #reading<T>(work: (connection: Connection, table: Table | null) => Promise<T>): Promise<T> {
    const { schema, table } = this.#definition;
    const connection = new Connection(this.#server, DEADLINES);
    this.#connections.add(connection);
    try {
      await connection.connect();
      return await connection.transaction(async () => {
        connection.queue('SET TRANSACTION READ ONLY');
        return work(connection, await inspectTable(connection, schema, table, 'read'));
      });
    } finally {
      this.#connections.delete(connection);
      connection.close();
    }
  }
}
