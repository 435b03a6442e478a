import { quoteText } from '../../engine/quote.ts';
import {
  BOOKKEEPING_PREFIX,
  checkClaim,
  FORMAT,
  isDue,
  type PositionRow,
  positionIn,
  type WriterRow,
} from '../common/position.ts';
import type { Position } from '../sink.ts';
import type { Database } from './table.ts';

export const POSITIONS = `${BOOKKEEPING_PREFIX}positions`;

/** One row for each value of a saved row. `value` has no affinity, so it keeps whatever it is given. */
export const DISPLACED = `${BOOKKEEPING_PREFIX}displaced`;

const IDENTITY = 'table_name, pipeline, sink';
const IDENTITY_COLUMNS = 'table_name TEXT COLLATE NOCASE, pipeline TEXT, sink TEXT';

type Names = Record<'table' | 'pipeline' | 'sink' | 'writer', string>;

const CREATE = `
  CREATE TABLE IF NOT EXISTS ${POSITIONS} (${IDENTITY_COLUMNS}, format INTEGER NOT NULL, writer TEXT NOT NULL,
    epoch INTEGER, entry INTEGER, checkpoint TEXT, PRIMARY KEY (${IDENTITY}));
  CREATE TABLE IF NOT EXISTS ${DISPLACED} (${IDENTITY_COLUMNS}, key TEXT, column_name TEXT COLLATE NOCASE, value,
    overwritten INTEGER NOT NULL, PRIMARY KEY (${IDENTITY}, key, column_name))`;

/** The rows of every sink that writes a table. The driver refuses to read 2^53 as a number. */
export const readWriters = (database: Database, table: string): WriterRow[] =>
  database
    .prepare(`SELECT pipeline, sink, format, writer, CAST(epoch AS TEXT) AS epoch, entry, checkpoint
      FROM ${POSITIONS} WHERE table_name = ?`)
    .all(table);

/** One sink's row of bookkeeping. Each method runs inside the caller's transaction. */
export class Bookkeeping {
  /** The table, pipeline and sink, as SQL values. */
  readonly identity: string;
  /** The condition for this sink's rows. */
  readonly mine: string;

  readonly #database: Database;
  readonly #names: Names;

  constructor(database: Database, names: Names) {
    this.#database = database;
    this.#names = names;
    this.identity = [names.table, names.pipeline, names.sink].map(quoteText).join(', ');
    this.mine = `(${IDENTITY}) = (${this.identity})`;
  }

  claim(claim: 'take' | 'keep'): void {
    this.#database.exec(CREATE);
    const row = this.#read();
    if (row) checkClaim(row, claim, this.#names.writer);
    this.#database
      .prepare(`INSERT INTO ${POSITIONS} (${IDENTITY}, format, writer) VALUES (${this.identity}, ${FORMAT}, ?)
        ON CONFLICT DO UPDATE SET writer = excluded.writer`)
      .run(this.#names.writer);
  }

  /** Forgets what any pipeline has recorded about an earlier table of this name. */
  voidAll(): void {
    const ofTable = `table_name = ${quoteText(this.#names.table)}`;
    this.#database.exec(`UPDATE ${POSITIONS} SET epoch = NULL, entry = NULL, checkpoint = NULL WHERE ${ofTable};
      DELETE FROM ${DISPLACED} WHERE ${ofTable}`);
  }

  position(): Position | null {
    return positionIn(this.#read() as PositionRow);
  }

  /** Moves the row to `position`. False if it is there already. */
  advance(position: Position): boolean {
    if (!isDue(this.#read(), this.#names.writer, position)) return false;
    this.#database
      .prepare(`UPDATE ${POSITIONS} SET epoch = ?, entry = ?, checkpoint = ? WHERE ${this.mine}`)
      .run(position.epoch, position.entry, position.checkpoint);
    return true;
  }

  #read(): PositionRow | undefined {
    const own = this.#names;
    return readWriters(this.#database, own.table).find((row) => row.pipeline === own.pipeline && row.sink === own.sink);
  }
}
