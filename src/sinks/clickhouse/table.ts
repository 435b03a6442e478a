import { critical } from '../../base/errors.ts';
import type { Column } from '../../engine/columns.ts';
import { quoteText } from '../../engine/quote.ts';
import { refuseMismatches, type TableColumn, typeMismatch } from '../common/table-fit.ts';
import { type Field, wireOf } from '../remote/fields.ts';
import { markOf } from '../remote/marks.ts';
import type { ReadableTable } from '../remote/remote-view.ts';
import type { Pages, RemoteTable, Text } from '../remote/texts.ts';
import type { SinkContext } from '../sink.ts';
import { type Connection, identifier, literal } from './connection.ts';
import { blankOf, type Codec, codecOf, isNullable, targetOf, typeFor, unwrapped } from './types.ts';

/** In a second. */
export const MICROSECONDS = 1_000_000;

const NAME = '`(?:[^`\\\\]|\\\\.)*`|\\w+';
const REPLACING = new RegExp(
  String.raw`^\w*ReplacingMergeTree\((?:'(?:[^'\\]|\\.)*'(?:, )?)*(${NAME})?(?:, (${NAME}))?\)`,
);

const unquoted = (name: string): string => (name.startsWith('`') ? name.slice(1, -1).replace(/\\(.)/g, '$1') : name);

interface Description {
  engine: string;
  sortingKey: string;
  comment: string;
  uuid: string;
  columns: (TableColumn & { isSorting: boolean })[];
}

/** A column of the table's own that orders the rows of a key, and one that marks a row as deleted. */
export interface Versioning {
  version: string;
  deleted: string;
  /** The version, as SQL for microseconds since 1970, or for its own number. */
  asNumber: string;
  fromNumber(version: bigint): string;
  /** The least by which a version can rise. */
  step: bigint;
}

function versioningOf(column: TableColumn, deleted: string): Versioning | null {
  const [type, value] = [unwrapped(column.declared), identifier(column.name)];
  const named = { version: column.name, deleted };
  if (type === 'UInt32') {
    const step = BigInt(MICROSECONDS);
    return { ...named, step, asNumber: `toUInt64(${value}) * ${step}`, fromNumber: (number) => `${number / step}` };
  }
  if (/^U?Int(64|128|256)$/.test(type)) return { ...named, step: 1n, asNumber: value, fromNumber: String };
  if (!type.startsWith('DateTime')) return null;
  const digits = Number(/^DateTime64\((\d)/.exec(type)?.[1] ?? 0);
  return {
    ...named,
    step: 10n ** BigInt(Math.max(0, 6 - digits)),
    asNumber: `toUnixTimestamp64Micro(toDateTime64(${value}, 6))`,
    fromNumber: (number) => `fromUnixTimestamp64Micro(toInt64(${number}))`,
  };
}

export class Table implements ReadableTable {
  readonly name: string;
  readonly columns: TableColumn[];
  readonly writable: string[];
  readonly uniqueKeys: string[][];
  readonly mark: string;
  readonly isCreated: boolean;
  readonly engine: string;
  /** The columns that the engine names, whoever writes them. */
  readonly engineColumns: string[];
  /** Null unless changes can be appended. */
  readonly versioning: Versioning | null;

  readonly #connection: Connection;
  readonly #context: SinkContext;

  constructor(connection: Connection, context: SinkContext, name: string, description: Description) {
    const { engine, sortingKey, comment, uuid, columns } = description;
    this.#connection = connection;
    this.#context = context;
    this.name = identifier(name);
    this.columns = columns;
    this.engine = /^\w*/.exec(engine)?.[0] ?? '';
    ({ mark: this.mark, isCreated: this.isCreated } = markOf(comment, uuid));

    this.engineColumns = (REPLACING.exec(engine) ?? []).slice(1).flatMap((one) => (one ? unquoted(one) : []));
    const [version, deleted] = this.engineColumns.map((one) => this.held(one));
    const isOwn = !context.columns.some((column) => this.engineColumns.includes(column.name));
    this.versioning = version && deleted && isOwn ? versioningOf(version, deleted.name) : null;
    const kept = this.versioning ? this.engineColumns : [];
    this.writable = columns.flatMap((column) => (column.generated || kept.includes(column.name) ? [] : column.name));

    // A column that is there only inside an expression does not keep two rows apart.
    const sorting = columns.filter(({ isSorting }) => isSorting).map((column) => column.name);
    const bare = [...sortingKey.matchAll(new RegExp(`(?<=^\\(?|, )(${NAME})(?=\\)?$|, )`, 'g'))].map(([one]) =>
      unquoted(one),
    );
    const isKeyed = sorting.length > 0 && sorting.every((one) => bare.includes(one));
    this.uniqueKeys = this.isReplacing ? (isKeyed ? [sorting] : []) : [[...context.key]];
  }

  static async find(connection: Connection, context: SinkContext, name: string): Promise<Table | null> {
    const named = (column: string): string => `database = currentDatabase() AND ${column} = ${literal(name)}`;
    const [found] = await connection.all(
      `SELECT engine_full, sorting_key, comment, toString(uuid) FROM system.tables WHERE ${named('name')}`,
    );
    if (!found) return null;
    const [engine = '', sortingKey = '', comment = '', uuid = ''] = found as string[];
    if (!/^(Replicated|Shared)?(Replacing)?MergeTree\b/.test(engine)) {
      throw critical(`${identifier(name)} exists, but is not a table of the MergeTree or ReplacingMergeTree engine.`, {
        hint: 'Give the sink another table name.',
      });
    }
    const rows = await connection.all(`SELECT name, type, default_kind, toString(is_in_sorting_key)
      FROM system.columns WHERE ${named('table')} ORDER BY position`);
    const columns = (rows as [string, string, string, string][]).map(([column, declared, kind, sorting]) => ({
      name: column,
      declared,
      required: false,
      generated: kind !== '' && kind !== 'DEFAULT',
      isSorting: sorting === '1',
    }));
    return new Table(connection, context, name, { engine, sortingKey, comment, uuid, columns });
  }

  get isReplacing(): boolean {
    return this.engine.includes('Replacing');
  }

  /** What follows FROM, to give each key's present row. */
  get final(): string {
    return `${this.name}${this.isReplacing ? ' FINAL' : ''}`;
  }

  held(name: string): TableColumn | undefined {
    return this.columns.find((column) => column.name === name);
  }

  fieldsOf(columns: readonly Column[]): Field[] {
    return columns.flatMap((column) => {
      const held = this.held(column.name);
      if (!held) return [];
      const { name, declared } = held;
      const target = targetOf(declared, column.type);
      const wire = wireOf(column, target, this.#context.key.includes(name));
      if (!wire || !target) refuseMismatches(this.name, [typeMismatch(column, held, typeFor(column.type))]);
      if (!wire || !target) return [];
      const blank = quoteText(blankOf(declared, target));
      return { ...wire, name, declared, sent: isNullable(declared) ? wire.sent : `coalesce(${wire.sent}, ${blank})` };
    });
  }

  codec(name: string): Codec {
    const { declared } = this.held(name) as TableColumn;
    const column = this.#context.columns.find((one) => one.name === name);
    return codecOf(declared, column ? targetOf(declared, column.type) : null);
  }

  /** Only the rows of which `condition` is true. */
  where(condition: string): RemoteTable {
    const { name, writable } = this;
    return {
      name,
      writable,
      fieldsOf: (columns) => this.fieldsOf(columns),
      select: (names, filter) => this.select(names, filter, condition),
    };
  }

  select(
    names: readonly string[],
    filter: Parameters<RemoteTable['select']>[1],
    condition = '1',
    from = this.final,
  ): Pages {
    const texts = names.map((name) => this.codec(name).toText(identifier(name)));
    const { scope, keys } = { scope: null, keys: null, ...filter };
    const within = scope ? `${this.#blockIn(scope.column)} BETWEEN ${scope.from} AND ${scope.to}` : '1';
    return this.#connection.pages(
      `SELECT ${texts.join(', ')} FROM ${from} WHERE ${keys ? this.hasKeyIn(keys) : within} AND ${condition}`,
    );
  }

  hasKeyIn(keys: Text[][]): string {
    const { key } = this.#context;
    const values = key.map((name) => {
      const [{ fromText }, type] = [this.codec(name), unwrapped((this.held(name) as TableColumn).declared)];
      const isPlain = fromText('') === '' || /^U?Int/.test(type);
      return (text: Text): string => (isPlain ? literal(text) : `CAST(${fromText(literal(text))}, ${literal(type)})`);
    });
    const tuples = keys.map((texts) => `(${values.map((value, at) => value(texts[at] ?? null)).join(', ')})`);
    return `(${key.map(identifier).join(', ')}) IN (${tuples.join(', ')})`;
  }

  async extent(column: string, atMost: number): Promise<Text[]> {
    const block = this.#blockIn(column);
    const [row = []] = await this.#connection.all(`SELECT toString(minIfOrNull(${block}, ${block} <= ${atMost})),
        toString(maxIfOrNull(${block}, ${block} <= ${atMost})),
        toString(countIf(${block} IS NULL AND toString(${identifier(column)}) <> '')) FROM ${this.final}`);
    return row;
  }

  async isEmpty(): Promise<boolean> {
    return (await this.#connection.all(`SELECT '' FROM ${this.name} LIMIT 1`)).length === 0;
  }

  async highestVersion(): Promise<bigint> {
    if (!this.versioning) return 0n;
    const [row] = await this.#connection.all(`SELECT toString(max(${this.versioning.asNumber})) FROM ${this.name}`);
    return BigInt(row?.[0] ?? 0);
  }

  /** A number is left bare, so that an index on it serves. */
  #blockIn(name: string): string {
    const isNumber = /^(U?Int|Decimal|Float)/.test(unwrapped(this.held(name)?.declared ?? ''));
    return isNumber ? identifier(name) : `toInt64OrNull(toString(${identifier(name)}))`;
  }
}
