// The SQL that applies staged rows. They are a relation `s` of text columns: c0, c1, … and perhaps `op`.
import type { Winner } from '../../definition/definition.ts';
import { quoteName } from '../../engine/quote.ts';
import { nameList } from '../common/table-fit.ts';
import type { Bookkeeping } from './bookkeeping.ts';
import { literal } from './connection.ts';
import type { PostgresColumn, Table } from './inspect.ts';
import { belongsTo, IDENTITY_COLUMNS, identityValues } from './shelves.ts';

/** A column that a batch writes. */
export interface Field {
  column: PostgresColumn;
  /** Its name among the staged columns. */
  staged: string;
  isKey: boolean;
}

export interface Staging {
  table: Table;
  fields: readonly Field[];
  /** What follows FROM to give `s`. */
  source: string;
}

const typed = ({ staged, column }: Field): string => `s.${staged}::${column.type.sql}`;
const namesOf = (fields: readonly Field[]): string[] => fields.map(({ column }) => column.name);
const keyOf = (fields: readonly Field[]): Field[] => fields.filter(({ isKey }) => isKey);
const textArray = (values: readonly string[]): string => `ARRAY[${values.join(', ')}]::text[]`;
const nameArray = (names: readonly string[]): string => textArray(names.map((name) => literal(name)));

export const sameKey = (fields: readonly Field[]): string =>
  keyOf(fields)
    .map((field) => `t.${quoteName(field.column.name)} = ${typed(field)}`)
    .join(' AND ');

/** A digest, since a key that fits the table's index may not fit ours beside four names. */
function imageKey(fields: readonly Field[]): string {
  const key = keyOf(fields);
  const values = textArray(key.map(({ staged }) => `s.${staged}`));
  return `sha256(convert_to(jsonb_object(${nameArray(namesOf(key))}, ${values})::text, 'UTF8'))`;
}

export const copyInto = (table: string, names: readonly string[], isPlain: boolean): string =>
  `COPY ${table} (${nameList(names)}) FROM STDIN (FORMAT ${isPlain ? 'text' : 'csv'}, DELIMITER '\t', NULL '')`;

/** A row that is there already is left alone, so sending it again fires no update trigger and leaves no dead row. */
export function upsert({ table, fields, source }: Staging, conditions: readonly string[]): string {
  const others = namesOf(fields.filter(({ isKey }) => !isKey)).map(quoteName);
  const rowOf = (alias: string): string => `ROW(${others.map((name) => `${alias}.${name}`).join(', ')})`;
  const update = `UPDATE SET (${others.join(', ')}) = ${rowOf('excluded')}
    WHERE record_image_ne(${rowOf('t')}, ${rowOf('excluded')})`;
  return `INSERT INTO ${table.sql} AS t (${nameList(namesOf(fields))}) OVERRIDING SYSTEM VALUE
    SELECT ${fields.map(typed).join(', ')} FROM ${source} WHERE ${['true', ...conditions].join(' AND ')}
    ON CONFLICT (${nameList(namesOf(keyOf(fields)))}) DO ${others.length > 0 ? update : 'NOTHING'}`;
}

/** True of a staged row that loses to the image `d`, which is a row that was in the table before any of ours. */
export function losesToImage({ fields }: Staging, { identity }: Bookkeeping, { by, tie }: Winner): string {
  const isItsImage = `${belongsTo(identity)} AND d.key = ${imageKey(fields)}`;
  const field = fields.find(({ column }) => column.name.toLowerCase() === by?.column.toLowerCase());
  if (!by || !field) return isItsImage;
  const [ours, theirs] = [typed(field), `(d.image ->> ${literal(field.column.name)})::${field.column.type.sql}`];
  const beats = `${ours} ${by.wins === 'highest' ? '>' : '<'}${tie === 'last' ? '=' : ''} ${theirs}`;
  const beatsNull = `${theirs} IS NULL${tie === 'last' ? '' : ` AND ${ours} IS NOT NULL`}`;
  return `${isItsImage} AND NOT coalesce(${beats}, ${beatsNull})`;
}

function doomed({ fields }: Staging, images: Bookkeeping | null): string {
  const deleted = `s.op = 'd' AND ${sameKey(fields)}`;
  if (!images) return deleted;
  return `${deleted} AND NOT EXISTS (
    SELECT FROM ${images.shelf.displaced} d WHERE ${belongsTo(images.identity)} AND d.key = ${imageKey(fields)})`;
}

/** Deletes the rows that have no image to go back to. */
export const remove = (staging: Staging, images: Bookkeeping | null): string =>
  `DELETE FROM ${staging.table.sql} t USING ${staging.source} WHERE ${doomed(staging, images)}`;

export const findUnremoved = (staging: Staging, images: Bookkeeping | null): string =>
  `SELECT FROM ${staging.table.sql} t, ${staging.source} WHERE ${doomed(staging, images)} LIMIT 1`;

/** Each value is kept as its own text, which every type reads back exactly. */
export function saveImages({ table, fields, source }: Staging, { shelf, identity }: Bookkeeping): string {
  const names = table.columns.map(({ name }) => name);
  const image = `jsonb_object(${nameArray(names)}, ${textArray(names.map((name) => `t.${quoteName(name)}::text`))})`;
  return `INSERT INTO ${shelf.displaced} (${IDENTITY_COLUMNS}, key, image, overwritten)
    SELECT ${identityValues(identity)}, ${imageKey(fields)}, ${image}, ${nameArray(namesOf(fields))}
    FROM ${table.sql} t, ${source} WHERE s.op = 'i' AND ${sameKey(fields)}
    ON CONFLICT (${IDENTITY_COLUMNS}, key) DO UPDATE SET image = excluded.image, overwritten = excluded.overwritten`;
}

/** Puts back the columns that we wrote, then or now. What the user has since done to the others stays. */
function assignmentsFromImage({ table, fields }: Staging): string[] {
  const key = namesOf(keyOf(fields));
  const written = namesOf(fields);
  return table.columns
    .filter(({ name, generated, identity: counted }) => !generated && !counted && !key.includes(name))
    .map(({ name, type, notNull }) => {
      const ours = written.includes(name) ? 'true' : `${literal(name)} = ANY (s.overwritten)`;
      const known = notNull ? `s.image ? ${literal(name)}` : 'true';
      const saved = `(s.image ->> ${literal(name)})::${type.sql}`;
      return `${quoteName(name)} = CASE WHEN ${ours} AND ${known} THEN ${saved} ELSE t.${quoteName(name)} END`;
    });
}

export const forgetImages = ({ fields, source }: Staging, { shelf, identity }: Bookkeeping): string =>
  `DELETE FROM ${shelf.displaced} d USING ${source}
    WHERE s.op = 'd' AND ${belongsTo(identity)} AND d.key = ${imageKey(fields)}`;

/** `images` answers staged rows, each with the columns of its image. */
function restore(staging: Staging, images: string): string {
  const assignments = assignmentsFromImage(staging);
  if (assignments.length === 0) return images;
  return `WITH images AS (${images})
    UPDATE ${staging.table.sql} t SET ${assignments.join(', ')} FROM images s WHERE ${sameKey(staging.fields)}`;
}

export const restoreImages = (staging: Staging, images: Bookkeeping): string =>
  restore(staging, `${forgetImages(staging, images)} RETURNING s.*, d.image, d.overwritten`);

/** Brings back the images that a row of ours had beaten, where the one that takes its place does not. */
export const yieldToImages = (staging: Staging, { shelf }: Bookkeeping, loses: string, repeat: boolean): string =>
  restore(
    staging,
    `SELECT s.*, d.image, d.overwritten FROM ${shelf.displaced} d, ${staging.source}
    WHERE s.op ${repeat ? "<> 'd'" : "= 'u'"} AND ${loses}`,
  );
