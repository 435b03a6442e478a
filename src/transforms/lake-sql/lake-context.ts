import type { DuckDBType } from '@duckdb/node-api';
import { HIDDEN_PREFIX } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import { selectTyped } from '../expressions/types.ts';
import type { Binder } from '../expressions/value.ts';
import { kindOfFunction } from '../functions/names.ts';
import { select, star, subquery } from '../syntax/build.ts';
import { printQuery } from '../syntax/syntax.ts';
import type { ColumnRef, Query, Table } from '../syntax/tree.ts';
import type { ColumnBounds } from './lake-bounds.ts';

export type Columns = { name: string; type: DuckDBType }[];

/** Gives the query behind a table's name. It may leave out the rows that lie outside the bounds. */
export type Resolve = (name: string, bounds: ColumnBounds) => Promise<string>;

const PROBE = `${HIDDEN_PREFIX}probe`;

/** The lake's tables that one query reads. Each gets a name of ours, so DuckDB never sees the user's. */
export class LakeTables {
  readonly binder: Binder;
  readonly #resolve: Resolve;
  readonly #written = new Set<string>();
  readonly #tables = new Map<string, { name: string; sql: string; standIn: string }>();
  readonly #kinds = new Map<string, string | undefined>();
  #namesGiven = 0;

  constructor(binder: Binder, resolve: Resolve) {
    this.binder = binder;
    this.#resolve = resolve;
  }

  newName(): string {
    return `${HIDDEN_PREFIX}table_${this.#namesGiven++}`;
  }

  async nameOf(written: string, bounds: ColumnBounds): Promise<string> {
    const key = JSON.stringify([written.toLowerCase(), bounds]);
    const known = this.#tables.get(key);
    if (known) return known.name;
    const [name, sql] = [this.newName(), await this.#resolve(written, bounds)];
    this.#written.add(written.toLowerCase());
    this.#tables.set(key, { name, sql, standIn: selectTyped(await this.binder.describe(sql)) });
    return name;
  }

  /** `base.logs.id` is `logs.id`, since a table goes by the last part of its name. */
  shorten(node: ColumnRef): ColumnRef {
    const parts = node.column_names;
    const namesTable = parts.length > 2 && this.#written.has(parts.slice(0, 2).join('.').toLowerCase());
    return namesTable ? { ...node, column_names: parts.slice(1) } : node;
  }

  async kindOf(name: string): Promise<string | undefined> {
    if (!this.#kinds.has(name)) this.#kinds.set(name, await kindOfFunction(this.binder.engine, name));
    return this.#kinds.get(name);
  }

  /** The query as text, over the real tables or over stand-ins that open no file. */
  async print(query: Query, over: 'sql' | 'standIn'): Promise<string> {
    const text = await printQuery(this.binder.engine, query);
    const tables = [...this.#tables.values()].map(
      (held) => `${quoteName(held.name)} AS NOT MATERIALIZED (${held[over]})`,
    );
    return tables.length === 0 ? text : `WITH ${tables.join(', ')} SELECT * FROM (${text})`;
  }
}

/** Where in a query a part stands. */
export interface Context {
  tables: LakeTables;
  /** Our name for each WITH name in sight, by the user's in lowercase. */
  withNames: ReadonlyMap<string, string>;
  /** Puts a part among what it may refer to, so that it can be bound alone. */
  enclose(query: Query): Query;
}

export const columnsOf = async (query: Query, { tables, enclose }: Context): Promise<Columns> =>
  tables.binder.describe(await tables.print(enclose(query), 'standIn'));

/** For parts that may read the columns of `from`. */
export function beside(from: Table, context: Context): Context {
  if (from.type === 'EMPTY') return context;
  const joined = (query: Query): Table => ({
    type: 'JOIN',
    join_type: 'INNER',
    ref_type: 'CROSS',
    left: from,
    right: subquery(query, PROBE),
  });
  return { ...context, enclose: (query) => context.enclose(select([star(PROBE)], joined(query))) };
}

/** For parts that follow some WITH entries. */
export function after(entries: Query['cte_map']['map'], withNames: Context['withNames'], context: Context): Context {
  const enclose = (query: Query): Query =>
    context.enclose({ ...select([star()], subquery(query, PROBE)), cte_map: { map: entries } });
  return { ...context, withNames, enclose };
}
