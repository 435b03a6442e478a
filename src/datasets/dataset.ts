import type { LogFilter } from '../chain/log-filter.ts';
import { type Column, type ColumnType, POSITION } from '../engine/columns.ts';
import { quoteName } from '../engine/quote.ts';
import type { TableName } from '../lake/tables.ts';

/** What a column says of its row's place or of its log, which is what a filter can be pushed down through. */
export type Meaning = 'block_number' | 'block_hash' | 'address' | 'topics' | { addressInTopic: number };

export interface DatasetColumn extends Column {
  /** An expression over the raw table. */
  sql: string;
  meaning?: Meaning;
  /** Any other text is lowercase: hex, an id made of it, or a keyword. */
  hasCapitals?: true;
  /** A filter that compares it with anything else is refused. */
  isAddress?: true;
}

/** One of Goldsky's datasets, as a typed view over a raw table of the lake. */
export interface Dataset {
  name: string;
  aliases: readonly string[];
  table: TableName;
  /** The logs that the view is made from; `ALL_LOGS` for other tables. */
  logFilter: LogFilter;
  /** Which raw rows belong to it. */
  where: string;
  /** Which raw rows look like its own and cannot be decoded, where a pipeline is to count them. */
  misfit?: string;
  /** Named `unnest` expressions, where a raw row gives several rows. Columns can read them. */
  items?: readonly string[];
  columns: readonly DatasetColumn[];
  /** Columns that each tell any two rows of one chain apart. */
  unique: readonly string[];
  /** Whether `id` holds the block's hash, and so differs between chains that share no history. */
  idHoldsBlockHash: boolean;
  /** The row's place in its block, as expressions over the raw table. */
  place: { transaction: string; item: string };
}

const define =
  (type: ColumnType, read: (raw: string) => string) =>
  (name: string, raw = name, meaning?: Meaning): DatasetColumn => ({
    name,
    type,
    sql: read(quoteName(raw)),
    ...(meaning && { meaning }),
  });

export const text = define({ kind: 'text' }, (raw) => raw);
export const long = define({ kind: 'int64' }, (raw) => raw);
export const longFromHex = define({ kind: 'int64' }, (raw) => `TRY_CAST(${raw} AS BIGINT)`);
export const wideFromHex = define({ kind: 'wide' }, (raw) => `_cm_hex_to_wide(${raw})`);
export const doubleFromHex = define({ kind: 'double' }, (raw) => `_cm_hex_to_wide(${raw})::VARCHAR::DOUBLE`);

export const address = (name: string, raw = name): DatasetColumn => ({ ...text(name, raw), isAddress: true });

export const computedText = (name: string, sql: string, meaning?: Meaning): DatasetColumn => ({
  ...text(name, name, meaning),
  sql,
});

export const BLOCK_NUMBER = long('block_number', 'block_number', 'block_number');
export const BLOCK_HASH = text('block_hash', 'block_hash', 'block_hash');

/** The dataset's rows out of a relation with its raw table's columns, followed by their hidden position. */
export function selectDataset(dataset: Dataset, relation: string): string {
  const columns = dataset.columns.map(({ name, sql }) => `${sql} AS ${quoteName(name)}`);
  const position = [
    `block_timestamp AS ${POSITION.time}`,
    `block_number AS ${POSITION.block}`,
    `(${dataset.place.transaction})::BIGINT AS ${POSITION.transaction}`,
    `(${dataset.place.item})::BIGINT AS ${POSITION.item}`,
    `0::BIGINT AS ${POSITION.branch}`,
  ];
  const kept = `${relation} WHERE ${dataset.where}`;
  const rows = dataset.items ? `(SELECT *, ${dataset.items.join(', ')} FROM ${kept})` : kept;
  return `SELECT ${[...columns, ...position].join(', ')} FROM ${rows}`;
}
