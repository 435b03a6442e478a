// The audit of a table whose rows are copied here, as text, and hashed by the engine.
import type { Engine } from '../../engine/engine.ts';
import { hasIndexOn, inBuckets, noBlockColumn, notBlockNumbers, requireKey, selectDigests } from '../audit/reading.ts';
import type { Digest, HeldRow, Pair, Probe, Repair, Scope, TableView } from '../audit/table-reader.ts';
import type { SinkContext } from '../sink.ts';
import type { Field } from './fields.ts';
import {
  hashIn,
  heldUnder,
  type Pages,
  plainIn,
  type RemoteTable,
  type Spool,
  type Text,
  type Texts,
  textColumn,
  textsOf,
} from './texts.ts';

export interface ReadableTable extends RemoteTable {
  uniqueKeys: string[][];
  isCreated: boolean;
  /** The lowest and highest number in a column up to `atMost`, and how many of its values are no numbers. */
  extent(column: string, atMost: number): Promise<Text[]>;
}

async function* mapped<Row>(engine: Engine, query: string, make: (values: never[]) => Row): AsyncGenerator<Row[]> {
  for await (const page of engine.stream(query)) yield page.map((values) => make(values as never[]));
}

export class RemoteView implements Omit<TableView, 'position' | 'otherWriters'> {
  readonly name: string;
  readonly columns: string[];
  readonly isIndexed: boolean;
  readonly isCreated: boolean;
  readonly guesses: string[];

  readonly #context: SinkContext;
  readonly #table: ReadableTable;
  readonly #spool: Spool;
  readonly #fields: Field[];
  readonly #key: Field[];
  /** The copy of the last scope, as `digests` is followed by `rowsIn`. */
  #copy: { of: string; query: Promise<string> } | undefined;

  constructor(context: SinkContext, table: ReadableTable, spool: Spool) {
    this.#fields = table.fieldsOf(context.columns);
    this.name = table.name;
    this.columns = this.#fields.map(({ name }) => name);
    requireKey(table.name, context.key, (name) => this.columns.includes(name));
    this.isIndexed = hasIndexOn(table.uniqueKeys, context.key);
    this.isCreated = table.isCreated;
    this.guesses = this.#fields.map(({ sent, plain }) => plain(sent));
    this.#context = context;
    this.#table = table;
    this.#spool = spool;
    this.#key = this.#fields.filter(({ name }) => context.key.includes(name));
  }

  async blocks(column: string, atMost = Number.MAX_SAFE_INTEGER): ReturnType<TableView['blocks']> {
    this.#requireColumn(column);
    const [lowest, highest, strays] = await this.#table.extent(column, atMost);
    if (Number(strays) > 0) throw notBlockNumbers(this.name, column);
    return lowest ? { lowest: Number(lowest), highest: Number(highest) } : null;
  }

  async digests(scope: Scope, digits: number): Promise<Digest[]> {
    const copy = `SELECT key, hash AS row FROM (${await this.#within(scope)})`;
    return this.#context.engine.all<Digest>(selectDigests(copy, digits));
  }

  async *rowsIn(scope: Scope, buckets: readonly string[]): AsyncGenerator<HeldRow[]> {
    const shown = plainIn({ names: this.columns }, this.#key);
    const locator = this.#context.key.map((name) => textColumn({ names: this.columns }, name));
    const query = `SELECT key, hash, to_json([${shown.join(', ')}])::VARCHAR, to_json([${locator.join(', ')}])::VARCHAR
      FROM (${await this.#within(scope)}) WHERE ${inBuckets(buckets)}`;
    yield* mapped(this.#context.engine, query, ([key, row, shown, locator]) => ({ key, row, shown, locator }) as never);
  }

  async *probe(query: string, scope: Scope): AsyncGenerator<Probe[]> {
    const ours = textsOf(query, this.#fields, 'false');
    const block = scope && `try_cast(t.${textColumn(ours, scope.column)} AS DOUBLE)`;
    const inScope = scope ? `${block} BETWEEN ${scope.from} AND ${scope.to}` : 't.key IS NOT NULL';
    const select = `SELECT o.op, o.key, o.hash, t.hash, coalesce(${inScope}, false)
      FROM ${await this.#beside(ours, this.isIndexed)}`;
    yield* mapped(
      this.#context.engine,
      select,
      ([tag, key, row, held, inScope]) => ({ tag, key, row, held, inScope }) as never,
    );
  }

  async *pairs(query: string): AsyncGenerator<Pair[]> {
    const ours = textsOf(query, this.#fields, 'false');
    const all = (row: string): string[] => this.#fields.map(({ plain }, at) => plain(`${row}.c${at}`));
    const select = `SELECT o.op, [${all('o').join(', ')}], [${all('t').join(', ')}] FROM ${await this.#beside(ours, true)}`;
    yield* mapped(this.#context.engine, select, ([tag, ours, theirs]) => ({ tag, ours, theirs }) as never);
  }

  /** The deletes and the writes of a repair, less those of rows that have changed since they were seen. */
  async changesFor({ rows, removals }: Repair): Promise<Texts[]> {
    const { key } = this.#context;
    const names = this.columns;
    const values = (row: string): string => names.map((_, at) => `${row}.c${at}`).join(', ');
    async function* located(): Pages {
      for await (const page of removals) yield page.map(({ locator, row }) => [...JSON.parse(locator as string), row]);
    }
    const seen = await this.#spool([...key, ''], located());
    const held = seen && (await this.#hashed(heldUnder(this.#context, this.#table, seen, names)));
    const deletes = `SELECT 'd' AS op, ${values('t')} FROM (${held}) t WHERE hash IN (SELECT c${key.length} FROM (${seen?.query}))`;
    const writes = `SELECT 'u' AS op, ${values('o')} FROM ${await this.#beside(textsOf(rows, this.#fields, 'true'), true)}
      WHERE o.op = coalesce(t.hash, '')`;
    return [...(seen ? [deletes] : []), writes].map((query) => ({ names, query }));
  }

  /** What follows FROM, to give our rows `o` and the table's rows `t` with their keys. */
  async #beside(ours: Texts, looksUp: boolean): Promise<string> {
    const held = await this.#hashed(looksUp ? heldUnder(this.#context, this.#table, ours) : null);
    // A plain MergeTree may have a key twice.
    const once = `SELECT DISTINCT ON (key) * FROM (${held}) ORDER BY hash`;
    return `(${this.#withHashes(ours.query)}) o LEFT JOIN (${once}) t ON o.key = t.key`;
  }

  #within(scope: Scope): Promise<string> {
    if (scope) this.#requireColumn(scope.column);
    const of = JSON.stringify(scope);
    if (this.#copy?.of !== of) this.#copy = { of, query: this.#hashed(this.#table.select(this.columns, { scope })) };
    return this.#copy.query;
  }

  async #hashed(pages: Pages | null): Promise<string> {
    const none = `SELECT ${this.columns.map((_, at) => `NULL::VARCHAR AS c${at}`).join(', ')} WHERE false`;
    return this.#withHashes((pages && (await this.#spool(this.columns, pages)))?.query ?? none);
  }

  #withHashes(query: string): string {
    const texts = { names: this.columns };
    return `SELECT *, ${hashIn(texts, this.#key)} AS key, ${hashIn(texts, this.#fields)} AS hash FROM (${query})`;
  }

  #requireColumn(name: string): void {
    if (!this.columns.includes(name)) throw noBlockColumn(this.name, name);
  }
}
