import { checkClaim, FORMAT, isDue, type PositionRow, positionIn, tableReplaced } from '../common/position.ts';
import type { Position } from '../sink.ts';
import { type Connection, literal } from './connection.ts';
import { hasRows, type Table } from './inspect.ts';
import { belongsTo, IDENTITY_COLUMNS, type Identity, identityValues, type Shelf } from './shelves.ts';

interface StoredRow extends PositionRow {
  table_oid: number;
  table_mark: string | null;
}

/** One sink's row on a shelf. Each method runs inside the caller's transaction. */
export class Bookkeeping {
  readonly shelf: Shelf;
  readonly identity: Identity;

  readonly #connection: Connection;
  readonly #table: Table;
  readonly #writer: string;

  constructor(connection: Connection, shelf: Shelf, identity: Identity, table: Table, writer: string) {
    this.#connection = connection;
    this.shelf = shelf;
    this.identity = identity;
    this.#table = table;
    this.#writer = writer;
  }

  /** Forgets what any pipeline has recorded about an earlier table of this name. */
  voidAll(): void {
    const { schema, table } = this.identity;
    this.#void(`(table_schema, table_name) = (${literal(schema)}, ${literal(table)})`);
  }

  /** Locks the row, and so waits for a transaction that a lost connection left behind. */
  async claim(claim: 'take' | 'keep'): Promise<Position | null> {
    const { positions } = this.shelf;
    const { oid, mark } = this.#table;
    const mine = belongsTo(this.identity);
    this.#connection.queue(`INSERT INTO ${positions} (${IDENTITY_COLUMNS}, format, writer)
      VALUES (${identityValues(this.identity)}, ${FORMAT}, ${literal(this.#writer)}) ON CONFLICT DO NOTHING`);
    const [row] = await this.#connection.query<StoredRow>(`SELECT * FROM ${positions} WHERE ${mine} FOR UPDATE`);
    if (!row) throw tableReplaced();
    checkClaim(row, claim, this.#writer);

    const outdated = row.checkpoint !== null && (await this.#isForEarlierTable(row));
    if (outdated) this.#void(mine);
    this.#connection.queue(`UPDATE ${positions} SET writer = ${literal(this.#writer)}, table_oid = ${oid},
      table_mark = ${mark === null ? 'NULL' : literal(mark)} WHERE ${mine}`);
    return outdated ? null : positionIn(row);
  }

  /** Locks the row, does `apply` and moves the row to `position`, unless it is there already. */
  async advance(position: Position, apply: () => Promise<void>): Promise<void> {
    const { positions } = this.shelf;
    const mine = belongsTo(this.identity);
    const [row] = await this.#connection.query<StoredRow & { present_oid: number | null }>(
      `SELECT *, to_regclass(${literal(this.#table.sql)})::oid AS present_oid FROM ${positions} WHERE ${mine} FOR UPDATE`,
    );
    const due = isDue(row, this.#writer, position);
    if (row?.present_oid !== this.#table.oid) throw tableReplaced();
    if (!due) return;
    await apply();
    // Last, so that it rides with the commit.
    const { epoch, entry, checkpoint } = position;
    this.#connection.queue(
      `UPDATE ${positions} SET epoch = ${epoch}, entry = ${entry}, checkpoint = ${literal(checkpoint)} WHERE ${mine}`,
    );
  }

  /** Another role's sink, or the user, may have made the table anew. A restored dump has a new oid too, but has rows. */
  async #isForEarlierTable(row: StoredRow): Promise<boolean> {
    const { oid, mark } = this.#table;
    if (mark !== null && mark !== row.table_mark) return true;
    return oid !== row.table_oid && !(await hasRows(this.#connection, this.#table));
  }

  /** The writer stays, so that one who was shut out stays out. */
  #void(condition: string): void {
    const { positions, displaced } = this.shelf;
    this.#connection.queue(`UPDATE ${positions} SET epoch = NULL, entry = NULL, checkpoint = NULL WHERE ${condition}`);
    this.#connection.queue(`DELETE FROM ${displaced} WHERE ${condition}`);
  }
}
