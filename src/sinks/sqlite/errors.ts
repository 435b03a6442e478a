import { critical, MirrorError, messageOf, transient } from '../../base/errors.ts';
import { RowRefused } from '../sink.ts';

/** Short, because the wait stops the whole process. The pipeline does the longer waiting. */
export const BUSY_TIMEOUT_MS = 250;

const LOCKED = 'Another program is writing to the file. End its transaction.';

/** By SQLite's primary result code: BUSY, LOCKED, IOERR, FULL and PROTOCOL. */
const TRANSIENT_HINTS: Record<number, string> = {
  5: LOCKED,
  6: LOCKED,
  10: 'Check the disk.',
  13: 'Free some space on the disk.',
  15: LOCKED,
};

const CONSTRAINT = 19;

/** Extended result codes: TOOBIG, MISMATCH, and the constraints CHECK, NOTNULL, TRIGGER and DATATYPE. */
const OF_ONE_ROW = [18, 20, 275, 1299, 1811, 3091];

export function explain(path: string, error: unknown): MirrorError {
  if (error instanceof MirrorError) return error;
  const message = `SQLite file ${path}: ${messageOf(error)}`;
  const { errcode = 0 } = error as { errcode?: number };
  const hint = TRANSIENT_HINTS[errcode & 0xff];
  if (hint) return transient(message, { hint, cause: error });
  const refusal = { hint: 'The table or a trigger refused a row. Change it, or filter the row in a SQL transform.' };
  if (OF_ONE_ROW.includes(errcode)) return new RowRefused(message, { ...refusal, cause: error });
  if ((errcode & 0xff) === CONSTRAINT) return critical(message, { ...refusal, cause: error });
  return critical(message, {
    hint: 'Check that the path names a SQLite database, or a new file, in a folder that you can write to.',
    cause: error,
  });
}
