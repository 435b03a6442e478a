import { hash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import type { Column } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import { hasIndexOn, lineOf, noBlockColumn, notBlockNumbers, requireKey, WEIGHT_DIGITS } from '../audit/reading.ts';
import type { Digest, HeldRow, Pair, Probe, Scope, TableView } from '../audit/table-reader.ts';
import { removeRowFile } from '../common/row-file.ts';
import { asText } from '../common/values.ts';
import type { SinkContext } from '../sink.ts';
import { type Change, parameter, readChanges, writeLoad } from './rows.ts';
import {
  CREATED_MARK_PREFIX,
  type Database,
  findMark,
  fold,
  type SqliteColumn,
  sqliteTypeFor,
  type UnmarkedTable,
} from './table.ts';

/** In memory, and gone with the connection. It holds one page of our rows at a time. */
const OURS = 'temp._chainmirror_ours';
const ROWS_A_PAGE = 2000;

export const md5 = (line: string): string => hash('md5', line);

/** SQLite works on the main thread, which others get a turn on between pages. */
async function* paged<T>(items: Iterable<T>): AsyncGenerator<T[]> {
  let page: T[] = [];
  for (const item of items) {
    if (page.push(item) < ROWS_A_PAGE) continue;
    yield page;
    page = [];
    await setImmediate();
  }
  yield page;
}

const asShown = (value: string): string =>
  `CASE typeof(${value}) WHEN 'blob' THEN '0x' || lower(hex(${value})) WHEN 'real' THEN quote(${value})
    ELSE CAST(${value} AS TEXT) END`;

const allShown = (values: readonly string[]): string => `json_array(${values.map(asShown).join(', ')})`;

/** A column may hold values of any type, so each text starts with the type's initial. */
const lineIn = (values: readonly string[]): string =>
  lineOf(values.map((value) => `substr(typeof(${value}), 1, 1) || ${asShown(value)}`));

function guess({ name, type }: Column, { affinity }: SqliteColumn, isKey: boolean): string {
  const value = `b.${quoteName(name)}`;
  const stored = affinity === 'TEXT' && type.kind !== 'binary' ? affinity : sqliteTypeFor(type);
  return `'${stored[0]?.toLowerCase()}' || (${asText(type.kind === 'boolean' ? `${value}::INTEGER` : value, type, isKey)})`;
}

/** Each method runs inside the caller's transaction. */
export class SqliteView implements Omit<TableView, 'position' | 'otherWriters'> {
  readonly name: string;
  readonly columns: string[];
  readonly isIndexed: boolean;
  readonly isCreated: boolean;
  readonly guesses: string[];
  /** The context's columns that the table has. */
  readonly compared: Column[];
  /** SQL for the line of the table's row `t`. */
  readonly heldLine: string;

  readonly #database: Database;
  readonly #context: SinkContext;
  readonly #table: UnmarkedTable;
  /** SQL for the values of the table's row `t`, and of our row `s`. */
  readonly #theirs: string[];
  readonly #ours: string[];
  /** The driver's iterator does not keep its statement from being collected. */
  #scanning: ReturnType<Database['prepare']> | undefined;

  constructor(database: Database, context: SinkContext, table: UnmarkedTable) {
    const { key } = context;
    this.#database = database;
    this.#context = context;
    this.#table = table;
    this.name = quoteName(table.name);
    requireKey(this.name, key, (name) => this.#held(name));
    this.compared = context.columns.filter(({ name }) => this.#held(name));
    this.columns = this.compared.map(({ name }) => name);
    const uniqueKeys = table.uniqueKeys.map((names) => names.map(fold));
    this.isIndexed = hasIndexOn(uniqueKeys, key.map(fold));
    this.isCreated = findMark(database, table.name)?.startsWith(CREATED_MARK_PREFIX) ?? false;
    this.guesses = this.compared.map((one) => guess(one, this.#held(one.name) as SqliteColumn, key.includes(one.name)));
    this.#theirs = this.columns.map((name) => `t.${quoteName(name)}`);
    this.#ours = this.columns.map((_, at) => `s.c${at}`);
    this.heldLine = lineIn(this.#theirs);
  }

  async blocks(column: string, atMost = Number.MAX_SAFE_INTEGER): ReturnType<TableView['blocks']> {
    const [name, block] = [quoteName(column), this.#blockIn(column)];
    // CAST would read any other text as 0.
    const malformed = `SELECT 1 FROM ${this.name} WHERE ${name} > '' AND CAST(${name} AS TEXT) GLOB '*[^0-9.]*'`;
    if (this.#database.prepare(malformed).get()) throw notBlockNumbers(this.name, column);
    const { lowest, highest } = this.#database
      .prepare(
        `SELECT min(${block}) AS lowest, max(${block}) AS highest FROM ${this.name} t WHERE ${block} <= ${atMost}`,
      )
      .get();
    return lowest === null ? null : { lowest, highest };
  }

  async digests(scope: Scope, digits: number): Promise<Digest[]> {
    const sums = new Map<string, { rows: number; sum: bigint }>();
    for await (const page of this.#scan(scope, '')) {
      for (const { key, row } of page) {
        const bucket = md5(key).slice(0, digits);
        const { rows, sum } = sums.get(bucket) ?? { rows: 0, sum: 0n };
        sums.set(bucket, { rows: rows + 1, sum: sum + BigInt(`0x${md5(row).slice(0, WEIGHT_DIGITS)}`) });
      }
    }
    return [...sums].map(([bucket, { rows, sum }]) => ({ bucket, rows, sum: String(sum) }));
  }

  async *rowsIn(scope: Scope, buckets: readonly string[]): AsyncGenerator<HeldRow[]> {
    const [wanted, digits] = [new Set(buckets), buckets[0]?.length];
    const locator = this.isCreated ? 'CAST(t._rowid_ AS TEXT)' : 'NULL';
    const more = `, ${allShown(this.#ofKey(this.#theirs))} AS shown, ${locator} AS locator`;
    for await (const page of this.#scan(scope, more)) {
      yield page.flatMap((held) => {
        const key = md5(held.key);
        return wanted.has(key.slice(0, digits)) ? { ...held, key, row: md5(held.row) } : [];
      });
    }
  }

  async *probe(query: string, scope: Scope): AsyncGenerator<Probe[]> {
    const found = this.isIndexed ? this.#sameKey() : '0';
    const lookUp = (value: string): string => `(SELECT ${value} FROM ${this.name} t WHERE ${found})`;
    const select = `SELECT tag, ${lineIn(this.#ofKey(this.#ours))} AS key, ${lineIn(this.#ours)} AS row,
      ${lookUp(this.heldLine)} AS held, ${lookUp(this.#within(scope))} AS inScope FROM ${OURS} s`;
    for await (const page of this.#over<Probe>(query, select)) {
      yield page.map(({ tag, key, row, held, inScope }) => ({
        tag,
        key: md5(key),
        row: md5(row),
        held: held && md5(held),
        inScope: Boolean(inScope),
      }));
    }
  }

  async *pairs(query: string): AsyncGenerator<Pair[]> {
    const select = `SELECT s.tag, ${allShown(this.#ours)} AS ours, ${allShown(this.#theirs)} AS theirs
      FROM ${OURS} s LEFT JOIN ${this.name} t ON ${this.#sameKey()}`;
    for await (const page of this.#over<Record<keyof Pair, string>>(query, select)) {
      yield page.map(({ tag, ours, theirs }) => ({ tag, ours: JSON.parse(ours), theirs: JSON.parse(theirs) }));
    }
  }

  /** The rows of a query as the sink would bind them, each with its tag as `op`. */
  async *changes(query: string): AsyncGenerator<Change[]> {
    const load = await writeLoad(this.#context, this.#table, { query, columns: this.compared, rows: 0, deletes: 0 });
    try {
      yield* paged(readChanges(load));
    } finally {
      await removeRowFile(load.path);
    }
  }

  /** Our rows go into columns of the table's own affinities, which convert them as the table would. */
  async *#over<Row>(query: string, select: string): AsyncGenerator<Row[]> {
    const database = this.#database;
    const definitions = this.columns.map((name, at) => `c${at} ${this.#held(name)?.affinity}`);
    database.exec(`CREATE TABLE IF NOT EXISTS ${OURS} (${definitions.join(', ')}, tag TEXT)`);
    const insert = database.prepare(`INSERT INTO ${OURS} VALUES (${this.compared.map(parameter).join(', ')}, ?)`);
    for await (const page of this.changes(query)) {
      database.exec(`DELETE FROM ${OURS}`);
      for (const { op, values } of page) insert.run(...values, op);
      yield database.prepare(select).all();
    }
  }

  /** Gives lines in place of hashes, as SQLite has no MD5. */
  #scan(scope: Scope, more: string): AsyncGenerator<HeldRow[]> {
    const select = `SELECT ${lineIn(this.#ofKey(this.#theirs))} AS key, ${this.heldLine} AS row${more}
      FROM ${this.name} t WHERE ${this.#within(scope)}`;
    this.#scanning = this.#database.prepare(select);
    return paged(this.#scanning.iterate());
  }

  #ofKey(values: readonly string[]): string[] {
    return values.filter((_, at) => this.#context.key.includes(this.columns[at] as string));
  }

  #sameKey(): string {
    return `(${this.#ofKey(this.#theirs).join(', ')}) = (${this.#ofKey(this.#ours).join(', ')})`;
  }

  #held(wanted: string): SqliteColumn | undefined {
    return this.#table.columns.find(({ name }) => fold(name) === fold(wanted));
  }

  #within(scope: Scope): string {
    return scope ? `${this.#blockIn(scope.column)} BETWEEN ${scope.from} AND ${scope.to}` : '1';
  }

  /** A number is left bare, so that an index on it serves. */
  #blockIn(name: string): string {
    const column = this.#held(name);
    if (!column) throw noBlockColumn(this.name, name);
    const value = `t.${quoteName(name)}`;
    return ['TEXT', 'BLOB'].includes(column.affinity) ? `CAST(nullif(${value}, '') AS NUMERIC)` : value;
  }
}
