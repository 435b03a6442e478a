import { critical } from '../../base/errors.ts';
import { chunked } from '../../base/lists.ts';
import type { Column } from '../../engine/columns.ts';
import { refuseMismatches, typeMismatch } from '../common/table-fit.ts';
import { type Field, wireOf } from '../remote/fields.ts';
import { type Marked, markOf } from '../remote/marks.ts';
import type { ReadableTable } from '../remote/remote-view.ts';
import type { Pages, RemoteTable, Text } from '../remote/texts.ts';
import type { SinkContext } from '../sink.ts';
import { type Connection, identifier, literal } from './connection.ts';
import { isBinary, isNumber, type MySqlColumn, targetOf, typeFor } from './types.ts';

/** MariaDB turns a longer list into a subquery, for which a DELETE scans the table. */
export const KEYS_A_LIST = 500;

export interface Place {
  schema: string;
  table: string;
}

export const fold = (name: string): string => name.toLowerCase();

export const nameOf = ({ schema, table }: Place): string => `${identifier(schema)}.${identifier(table)}`;

/** Some text columns of one of the server's tables about tables. */
function lookUp(connection: Connection, { schema, table }: Place, view: string, columns: string, rest = '') {
  const texts = columns.split(', ').map((column) => `CAST(${column} AS CHAR)`);
  return connection.all(`SELECT ${texts.join(', ')} FROM information_schema.${view}
    WHERE table_schema = ${literal(schema)} AND table_name = ${literal(table)} ${rest}`);
}

export async function findMark(connection: Connection, place: Place): Promise<(Marked & { engine: Text }) | null> {
  const [found] = await lookUp(connection, place, 'tables', 'engine, table_comment, create_time');
  const [engine = null, comment, created] = found ?? [];
  return found ? { ...markOf(comment ?? '', created ?? ''), engine } : null;
}

async function columnsAt(connection: Connection, place: Place): Promise<MySqlColumn[]> {
  const wanted = 'column_name, column_type, data_type, character_maximum_length, collation_name, extra, is_nullable';
  const rows = await lookUp(connection, place, 'columns', `${wanted}, column_default`, 'ORDER BY ordinal_position');
  return rows.map(([name, declared, type, length, collation, extra, nullable, fallback]) => {
    const [generated, isCounted] = [/(virtual|stored) generated/i.test(`${extra}`), /auto_increment/i.test(`${extra}`)];
    return {
      name: `${name}`,
      declared: `${declared}`,
      type: fold(`${type}`),
      generated,
      isCounted,
      length: Number(length),
      collation: collation ?? '',
      required: nullable === 'NO' && fallback === null && !generated && !isCounted,
    };
  });
}

export class Table implements ReadableTable {
  readonly name: string;
  readonly mark: string;
  readonly isCreated: boolean;
  readonly engine: string;
  readonly columns: MySqlColumn[];
  /** These two spell a column's name as the pipeline does. An index has null for a prefix or an expression. */
  readonly writable: string[];
  readonly uniqueIndexes: Text[][];

  readonly #connection: Connection;
  readonly #context: SinkContext;

  constructor(
    connection: Connection,
    context: SinkContext,
    found: Marked & { name: string; engine: string; columns: MySqlColumn[]; indexes: Text[][] },
  ) {
    this.#connection = connection;
    this.#context = context;
    ({
      name: this.name,
      mark: this.mark,
      isCreated: this.isCreated,
      engine: this.engine,
      columns: this.columns,
    } = found);
    const ours = (name: string): string => context.columns.find((one) => fold(one.name) === fold(name))?.name ?? name;
    this.writable = found.columns.flatMap(({ name, generated }) => (generated ? [] : ours(name)));
    this.uniqueIndexes = found.indexes.map((names) => names.map((name) => name && ours(name)));
  }

  static async find(connection: Connection, context: SinkContext, place: Place): Promise<Table | null> {
    const marked = await findMark(connection, place);
    if (!marked) return null;
    const name = nameOf(place);
    if (!marked.engine)
      throw critical(`${name} exists, but is not a table.`, { hint: 'Give the sink another table name.' });
    const indexes = new Map<unknown, Text[]>();
    const parts = await lookUp(
      connection,
      place,
      'statistics',
      'index_name, column_name, sub_part',
      'AND non_unique = 0',
    );
    for (const [index, column = null, prefix] of parts)
      indexes.set(index, [...(indexes.get(index) ?? []), prefix ? null : column]);
    const columns = await columnsAt(connection, place);
    return new Table(connection, context, {
      ...marked,
      name,
      engine: marked.engine,
      columns,
      indexes: [...indexes.values()],
    });
  }

  get uniqueKeys(): string[][] {
    return this.uniqueIndexes.filter((names): names is string[] => !names.includes(null));
  }

  held(name: string): MySqlColumn | undefined {
    return this.columns.find((column) => fold(column.name) === fold(name));
  }

  fieldsOf(columns: readonly Column[]): Field[] {
    return columns.flatMap((column) => {
      const held = this.held(column.name);
      if (!held) return [];
      const isKey = this.#context.key.includes(column.name);
      const wire = wireOf(column, targetOf(held, column.type, isKey), isKey);
      if (!wire) refuseMismatches(this.name, [typeMismatch(column, held, typeFor(column.type))]);
      return wire ? { ...wire, name: column.name, declared: held.declared } : [];
    });
  }

  async *select(names: readonly string[], filter: Parameters<RemoteTable['select']>[1]): Pages {
    const texts = names.map((name) => {
      const held = this.held(name) as MySqlColumn;
      if (isBinary(held)) return `CONCAT('0x', LOWER(HEX(${identifier(name)})))`;
      // A FLOAT is shown with six digits, and a DOUBLE with all.
      return `CAST(${identifier(name)}${held.type === 'float' ? ' + 0e0' : ''} AS CHAR)`;
    });
    const { scope, keys } = { scope: null, keys: null, ...filter };
    const within = scope ? `${this.#blockIn(scope.column)} BETWEEN ${scope.from} AND ${scope.to}` : 'true';
    for (const condition of keys ? this.keyConditions(keys) : [within])
      yield* this.#connection.pages(`SELECT ${texts.join(', ')} FROM ${this.name} WHERE ${condition}`);
  }

  /** A number in quotes would be compared as a float. */
  keyConditions(keys: Text[][]): string[] {
    const { key } = this.#context;
    const values = key.map((name) => {
      const held = this.held(name) as MySqlColumn;
      return (text: string): string =>
        isBinary(held) ? `x${literal(text.slice(2))}` : isNumber(held) ? text : literal(text);
    });
    return chunked(keys, KEYS_A_LIST).map((some) => {
      const tuples = some.map((texts) => `(${values.map((value, at) => value(texts[at] as string)).join(', ')})`);
      // MariaDB uses no index for a list of one row.
      if (tuples.length === 1) tuples.push(...tuples);
      return `(${key.map(identifier).join(', ')}) IN (${tuples.join(', ')})`;
    });
  }

  async extent(column: string, atMost: number): Promise<Text[]> {
    const block = this.#blockIn(column);
    const known = `CASE WHEN ${block} <= ${atMost} THEN ${block} END`;
    const strays = block === identifier(column) ? '0' : `SUM(${identifier(column)} NOT REGEXP '^[0-9]*$')`;
    const texts = [`MIN(${known})`, `MAX(${known})`, strays].map((value) => `CAST(${value} AS CHAR)`);
    return (await this.#connection.all(`SELECT ${texts.join(', ')} FROM ${this.name}`))[0] ?? [];
  }

  async isEmpty(): Promise<boolean> {
    return (await this.#connection.all(`SELECT '' FROM ${this.name} LIMIT 1`)).length === 0;
  }

  /** A number is left bare, so that an index on it serves. */
  #blockIn(name: string): string {
    return isNumber(this.held(name) as MySqlColumn)
      ? identifier(name)
      : `CAST(NULLIF(${identifier(name)}, '') AS SIGNED)`;
  }
}
