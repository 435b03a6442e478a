import { readWholeLines, removeRowFile, writeRowFile } from '../common/row-file.ts';
import { keysIn, type Texts, where } from '../remote/texts.ts';
import type { SinkContext } from '../sink.ts';
import { type Connection, identifier } from './connection.ts';
import type { Table } from './table.ts';
import { isBinary, type MySqlColumn } from './types.ts';

/** The rows to upsert as a file, each line a row of VALUES with a comma after it. */
export interface Load {
  texts: Texts;
  path: string;
  hasDeletes: boolean;
}

const STATEMENT_BYTES = 1024 * 1024;
const BARE_LINES = "FORMAT csv, HEADER false, QUOTE '', ESCAPE ''";

const escaped = (text: string): string =>
  String.raw`CASE WHEN contains(${text}, '\') OR contains(${text}, '''') OR contains(${text}, chr(10))
    THEN replace(replace(replace(${text}, '\', '\\'), '''', '\'''), chr(10), '\n') ELSE ${text} END`;

export async function writeLoad(context: SinkContext, table: Table, texts: Texts, hasDeletes = true): Promise<Load> {
  const values = texts.names.map((name, at) => {
    const value = isBinary(table.held(name) as MySqlColumn) ? `'x''' || c${at}[3:]` : `'''' || ${escaped(`c${at}`)}`;
    return `coalesce(${value} || '''', 'NULL')`;
  });
  const query = `SELECT concat('(', ${values.join(", ',', ")}, '),') FROM (${texts.query}) WHERE op <> 'd'`;
  return { texts, hasDeletes, path: await writeRowFile(context, query, BARE_LINES) };
}

/** `LOAD DATA` is not used: servers often forbid it, and it turns errors into warnings. */
export async function applyLoad(connection: Connection, context: SinkContext, table: Table, load: Load): Promise<void> {
  for await (const keys of load.hasDeletes ? keysIn(context, where(load.texts, "op = 'd'")) : []) {
    for (const condition of table.keyConditions(keys))
      await connection.run(`DELETE FROM ${table.name} WHERE ${condition}`);
  }
  const { names } = load.texts;
  const others = names.filter((name) => !context.key.includes(name));
  const assignments = (others.length > 0 ? others : names).map(identifier).map((name) => `${name} = VALUES(${name})`);
  const start = `INSERT INTO ${table.name} (${names.map(identifier).join(', ')}) VALUES`;
  const end = `ON DUPLICATE KEY UPDATE ${assignments.join(', ')}`;
  const bytes = Math.min(STATEMENT_BYTES, Math.floor(connection.packetBytes / 2));
  for (const piece of readWholeLines(load.path, bytes)) {
    // A piece that grew to fit a long line may have outgrown the server's packet.
    const lines = piece.toString('utf8', 0, piece.length - 1);
    for (const rows of piece.length > connection.packetBytes / 2 ? lines.split('\n') : [lines])
      await connection.insert(`${start} ${rows.slice(0, -1)} ${end}`);
  }
}

export async function applyAll(
  connection: Connection,
  context: SinkContext,
  table: Table,
  parts: readonly Texts[],
): Promise<void> {
  for (const texts of parts) {
    const load = await writeLoad(context, table, texts);
    await applyLoad(connection, context, table, load).finally(() => removeRowFile(load.path));
  }
}
