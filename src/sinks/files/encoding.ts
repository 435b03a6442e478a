// How rows become files, and how they are read back: types, partitions and names.
import { randomUUID } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { clamp } from '../../base/lists.ts';
import { type Column, type ColumnType, POSITION, storageType } from '../../engine/columns.ts';
import { readParquet } from '../../engine/parquet.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';
import { encodingFailure } from '../common/row-file.ts';
import { asJson, asText, isNested } from '../common/values.ts';
import type { Position, SinkContext } from '../sink.ts';
import type { Draft } from './journal.ts';

export interface Layout {
  format: 'parquet' | 'csv';
  partitionColumns: string[];
  fileBytes: number;
}

const NULL_PARTITION = '__HIVE_DEFAULT_PARTITION__';
/** What file systems take for one folder's name, and what leaves room for the rest in S3's 1,024. */
const FOLDER_BYTES_MAX = { each: 255, all: 700 };
const CSV_LINE_BYTES_MAX = 2 ** 27;
const PART = '_cm_part';

const NAME = /^((?:[^/=]+=[^/]*\/)*)part-(\d+)-(\d+)-(\d+)-(\d+)-[\da-f]{8}\.(?:parquet|csv)$/;

/** What a data file's name says. Its rows were made by blocks `from` to `to`. */
export interface DataFile extends Pick<Position, 'epoch' | 'entry'> {
  name: string;
  folder: string;
  from: number;
  to: number;
}

export const dataFilesIn = (names: readonly string[]): DataFile[] =>
  names.flatMap((name) => {
    const [, folder, ...numbers] = NAME.exec(name) ?? [];
    const [from = 0, to = 0, epoch = 0, entry = 0] = numbers.map(Number);
    return folder === undefined ? [] : { name, folder, from, to, epoch, entry };
  });

/** The text of each partition column, for the rows of a folder. */
export function partitionsOf(folder: string): Map<string, string | null> {
  const pairs = folder.split('/').slice(0, -1);
  return new Map(
    pairs.map((pair) => {
      const [name = '', value = ''] = pair.split('=');
      return [decodeURIComponent(name), value === NULL_PARTITION ? null : decodeURIComponent(value)];
    }),
  );
}

function nestedType(type: ColumnType): string {
  if (type.kind === 'list') return `${nestedType(type.item)}[]`;
  if (type.kind === 'struct')
    return `STRUCT(${type.fields.map((field) => `${quoteName(field.name)} ${nestedType(field.type)}`).join(', ')})`;
  return type.kind === 'binary' ? 'VARCHAR' : storageType(type);
}

/** A value of a Parquet file, or any that is no list or struct, as text. */
export function textOf(value: string, type: ColumnType): string {
  if (isNested(type)) return `to_json(${value})::VARCHAR`;
  return type.kind === 'binary' ? asText(value, type, false) : `${value}::VARCHAR`;
}

/** A column of our row `b`, as a file holds it. */
function written({ name, type }: Column, format: Layout['format']): string {
  const value = `b.${quoteName(name)}`;
  if (format === 'csv') return isNested(type) ? asJson(value, type) : textOf(value, type);
  return isNested(type) ? `${value}::JSON::${nestedType(type)}` : value;
}

/** A column of our row `b`, as the text that it has when read back. */
export const ourText = (column: Column, { format }: Layout): string =>
  format === 'csv' ? written(column, format) : textOf(written(column, format), column.type);

function folderOf(columns: readonly Column[], layout: Layout): string {
  const limited = (text: string, bytes: number): string =>
    `CASE WHEN strlen(${text}) > ${bytes} THEN error('a partition''s name takes more than ${bytes} bytes') ELSE ${text} END`;
  const parts = layout.partitionColumns.map((name) => {
    const column = columns.find((one) => one.name === name);
    const text = column ? ourText(column, layout) : 'NULL::VARCHAR';
    // Readers take these two words for NULL, unless a letter of them is escaped.
    const value = `CASE WHEN ${text} IS NULL THEN '${NULL_PARTITION}'
      WHEN upper(${text}) IN ('NULL', '${NULL_PARTITION}') THEN '%' || hex(left(${text}, 1)) || url_encode(substr(${text}, 2))
      ELSE url_encode(${text}) END`;
    return `${limited(`${quoteText(`${encodeURIComponent(name)}=`)} || ${value}`, FOLDER_BYTES_MAX.each)} || '/'`;
  });
  return parts.length > 0 ? limited(parts.join(' || '), FOLDER_BYTES_MAX.all) : "''";
}

export function copyOptions({ format, fileBytes }: Layout): string {
  if (format === 'csv') return 'FORMAT csv, HEADER true';
  // A file can end only where a group of rows does.
  const groupRows = clamp(Math.round(fileBytes / 2000), 2048, 122_880);
  return `FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE ${groupRows}`;
}

/** A table function for the rows of a local copy of a data file. */
export async function readerOf(path: string, { format }: Layout): Promise<string> {
  if (format === 'parquet') return readParquet([path]);
  const bytes = clamp((await stat(path)).size + 1, 2 ** 16, CSV_LINE_BYTES_MAX);
  return String.raw`read_csv(${quoteText(path)}, header = true, delim = ',', quote = '"', escape = '"', comment = '', skip = 0,
    new_line = '\n', all_varchar = true, allow_quoted_nulls = false, hive_partitioning = false,
    max_line_size = ${bytes}, buffer_size = ${bytes})`;
}

/** Writes a query's rows under `into`, a path that is not in use: a file or more for each partition. */
export async function writeDataFiles(
  { engine }: SinkContext,
  layout: Layout,
  { query, columns, position }: { query: string; columns: readonly Column[]; position: Omit<Position, 'checkpoint'> },
  into: string,
): Promise<Draft[]> {
  const folder = folderOf(columns, layout);
  const isPartitioned = layout.partitionColumns.length > 0;
  const selected = columns
    .filter(({ name }) => !layout.partitionColumns.includes(name))
    .map((column) => `${written(column, layout.format)} AS ${quoteName(column.name)}`);
  // The engine's own folders are named by a hash, so that chain text never reaches a local path.
  if (isPartitioned) selected.push(`md5(${folder}) AS ${PART}`);
  try {
    const groups = await engine.all<{ part: string; folder: string; blocks: string }>(
      `SELECT md5(folder) AS part, folder, printf('%010d-%010d', min(block), max(block)) AS blocks
      FROM (SELECT ${folder} AS folder, ${POSITION.block} AS block FROM (${query}) b) GROUP BY folder`,
    );
    if (groups.length === 0) return [];
    const [copied] = await engine.all<{ Files: string[] }>(
      `COPY (SELECT ${selected.join(', ')} FROM (${query}) b) TO ${quoteText(into)} (${copyOptions(layout)},
      FILE_SIZE_BYTES ${layout.fileBytes}, RETURN_FILES${isPartitioned ? `, PARTITION_BY (${PART})` : ''})`,
    );
    const byPart = new Map(groups.map((group) => [isPartitioned ? group.part : undefined, group]));
    return (copied?.Files ?? []).map((path) => {
      const group = byPart.get(/=([\da-f]{32})/.exec(path.slice(into.length))?.[1]) as (typeof groups)[number];
      const origin = `${position.epoch}-${position.entry}-${randomUUID().slice(0, 8)}`;
      return { path, name: `${group.folder}part-${group.blocks}-${origin}.${layout.format}` };
    });
  } catch (cause) {
    throw encodingFailure(cause);
  }
}
