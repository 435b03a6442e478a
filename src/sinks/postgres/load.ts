import { quoteName } from '../../engine/quote.ts';
import { deletesFirst, holdsAny, JSON_LINES, NEWLINE, readWholeLines, writeRowFile } from '../common/row-file.ts';
import { refuseMismatches, typeMismatch } from '../common/table-fit.ts';
import { OP, type Rows, type SinkContext } from '../sink.ts';
import type { Connection } from './connection.ts';
import { convert, postgresTypeFor } from './convert.ts';
import type { Table } from './inspect.ts';
import { copyInto, type Field } from './statements.ts';

/** A batch as a file: CSV for `COPY`, or JSON lines for a parameter. */
export interface Load {
  path: string;
  format: 'csv' | 'json';
  /** A CSV file with nothing quoted or escaped is in COPY's text format too, which the server reads a fifth faster. */
  isPlain: boolean;
  fields: Field[];
  /** The names of the file's columns. */
  staged: string[];
}

const STAGE = 'pg_temp._chainmirror_stage';
const COMMA = 0x2c;

/** A column that only an earlier version had, and the table lacks, is left out. */
export function fieldsOf(
  table: Table,
  { columns }: Pick<Rows, 'columns'>,
  key: readonly string[],
): (Field & { text: string })[] {
  return columns.flatMap(({ name, type }, index) => {
    const column = table.columns.find((held) => held.name === name);
    if (!column) return [];
    const isKey = key.includes(name);
    const text = convert({ value: `b.${quoteName(name)}`, type, column: name, isKey }, column.type);
    if (text === null) refuseMismatches(table.sql, [typeMismatch({ name, type }, column, postgresTypeFor(type))]);
    return { column, staged: `c${index}`, isKey, text: text as string };
  });
}

export async function writeLoad(
  context: SinkContext,
  table: Table,
  batch: Rows,
  format: Load['format'],
): Promise<Load> {
  const fields = fieldsOf(table, batch, context.key);
  // Only a delete's key matters, and its other values may be ones that the table could never take.
  const selected = fields.map(({ staged, text, isKey }) => ({
    staged,
    text: batch.deletes === 0 || isKey ? text : `CASE WHEN b.${OP} <> 'd' THEN ${text} END`,
  }));
  if (batch.deletes > 0 || context.keyRepeats) selected.push({ staged: 'op', text: `b.${OP}` });
  const list = selected.map(({ staged, text }) => `${text} AS ${staged}`).join(', ');
  // Unquoted and alone on a line, `\.` would end the COPY.
  const csv = `FORMAT csv, DELIMITER '\t', HEADER false, NEW_LINE '\\n'${selected.length === 1 ? ', FORCE_QUOTE *' : ''}`;
  const query = `SELECT ${list} FROM (${batch.query}) b ${deletesFirst(batch)}`;
  const path = await writeRowFile(context, query, format === 'csv' ? csv : JSON_LINES);
  return {
    path,
    format,
    isPlain: format === 'csv' && !holdsAny(path, '"\\'),
    fields,
    staged: selected.map(({ staged }) => staged),
  };
}

/** JSON text has no raw newline but those between its lines. */
function asJsonArray(lines: Buffer): Buffer {
  const items = lines.subarray(0, -1);
  for (let at = items.indexOf(NEWLINE); at >= 0; at = items.indexOf(NEWLINE, at)) items[at] = COMMA;
  return Buffer.concat([Buffer.from('['), items, Buffer.from(']')]);
}

const textColumns = (staged: readonly string[]): string => staged.map((name) => `${name} text`).join(', ');

const fromLines = (staged: readonly string[], lines: Buffer): { source: string; values: Buffer[] } => ({
  source: `jsonb_to_recordset($1::text::jsonb) s (${textColumns(staged)})`,
  values: [asJsonArray(lines)],
});

/** Brings a load to the server in one or more parts, each as a relation `s` and the parameters that it needs. */
export async function* stage(
  connection: Connection,
  { path, format, isPlain, staged }: Load,
  parameterBytes: number,
): AsyncGenerator<{ source: string; values?: Buffer[] }> {
  if (format === 'csv') {
    connection.queue(`CREATE TEMPORARY TABLE ${STAGE} (${textColumns(staged)}) ON COMMIT DROP`);
    await connection.copy(copyInto(STAGE, staged, isPlain), path);
    yield { source: `${STAGE} s` };
    return;
  }
  for (const lines of readWholeLines(path, parameterBytes)) yield fromLines(staged, lines);
}
