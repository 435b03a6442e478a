// A mark tells a table from an earlier one of its name. A table that a sink creates has a random one as its comment.
import { randomUUID } from 'node:crypto';
import type { WriterRow } from '../common/position.ts';

const PREFIX = 'chainmirror ';

export interface MarkedRow extends WriterRow {
  table_mark: string;
}

export interface Marked {
  mark: string;
  isCreated: boolean;
}

export const newMark = (): string => `${PREFIX}${randomUUID()}`;

/** `identity` is the best that the server has for a table that a sink found. */
export const markOf = (comment: string, identity: string): Marked =>
  comment.startsWith(PREFIX) ? { mark: comment, isCreated: true } : { mark: identity, isCreated: false };

/** The rows of bookkeeping that are about an earlier table. A copy with rows in it, as from a restore, keeps them. */
export async function voidRows<Row extends MarkedRow>(
  rows: readonly Row[],
  table: Marked & { isEmpty(): Promise<boolean> },
): Promise<Row[]> {
  const older = rows.filter(({ table_mark }) => table_mark !== table.mark);
  return older.length > 0 && (table.isCreated || (await table.isEmpty())) ? older : [];
}
