import { chunked } from '../../base/lists.ts';
import { BOOKKEEPING_PREFIX, checkClaim, FORMAT, isDue, positionIn, tableReplaced } from '../common/position.ts';
import type { ImageStore } from '../remote/images.ts';
import { type MarkedRow, voidRows } from '../remote/marks.ts';
import type { Pages } from '../remote/texts.ts';
import type { Position } from '../sink.ts';
import { type Connection, literal } from './connection.ts';
import { findMark, KEYS_A_LIST, nameOf, type Place, type Table } from './table.ts';

const IDENTITY = 'table_name, pipeline, sink';
const IDENTITY_COLUMNS = 'table_name VARCHAR(64), pipeline VARCHAR(255), sink VARCHAR(255)';
const COLUMNS = ['pipeline', 'sink', 'format', 'writer', 'epoch', 'entry', 'checkpoint', 'table_mark'];
/** More than any takes in a statement. */
const BYTES_A_CHARACTER = 4;

const LAYOUTS = {
  positions: `format INT NOT NULL, writer VARCHAR(255) NOT NULL, epoch BIGINT, entry BIGINT, checkpoint LONGTEXT,
    table_mark VARCHAR(255) NOT NULL, PRIMARY KEY (${IDENTITY})`,
  displaced: `key_hash CHAR(32), image LONGTEXT NOT NULL, PRIMARY KEY (${IDENTITY}, key_hash)`,
};

type Names = Pick<MarkedRow, 'pipeline' | 'sink'>;

/** One sink's bookkeeping, in its table's database. All but `create` runs inside the caller's transaction. */
export class Bookkeeping implements ImageStore {
  readonly #connection: Connection;
  readonly #place: Place;
  readonly #positions: string;
  readonly #displaced: string;
  readonly #identity: string;
  readonly #mine: string;

  constructor(connection: Connection, place: Place, names: Names) {
    this.#connection = connection;
    this.#place = place;
    this.#positions = nameOf(this.#placeOf('positions'));
    this.#displaced = nameOf(this.#placeOf('displaced'));
    this.#identity = [place.table, names.pipeline, names.sink].map(literal).join(', ');
    this.#mine = this.#whose(names);
  }

  async create(): Promise<void> {
    for (const [name, layout] of Object.entries(LAYOUTS)) {
      if (await findMark(this.#connection, this.#placeOf(name))) continue;
      await this.#connection.run(`CREATE TABLE IF NOT EXISTS ${nameOf(this.#placeOf(name))} (${IDENTITY_COLUMNS}, ${layout})
        ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4 COLLATE utf8mb4_bin`);
    }
  }

  /** A writer starts each batch by locking its row, so with `FOR UPDATE` all of the table's writers wait. */
  async writers(lock: '' | 'FOR UPDATE'): Promise<MarkedRow[]> {
    const exists = await findMark(this.#connection, this.#placeOf('positions'));
    return exists ? this.#read(`table_name = ${literal(this.#place.table)} ORDER BY pipeline, sink ${lock}`) : [];
  }

  async claim(claim: 'take' | 'keep', writer: string, table: Table): Promise<Position | null> {
    const connection = this.#connection;
    for (const row of await voidRows(await this.writers(''), table)) {
      await connection.run(`UPDATE ${this.#positions} SET epoch = NULL, entry = NULL, checkpoint = NULL,
        table_mark = ${literal(table.mark)} WHERE ${this.#whose(row)}`);
      await connection.run(`DELETE FROM ${this.#displaced} WHERE ${this.#whose(row)}`);
    }
    const row = await this.#lock();
    if (row) checkClaim(row, claim, writer);
    const held = `writer = ${literal(writer)}, table_mark = ${literal(table.mark)}`;
    await connection.run(`INSERT INTO ${this.#positions} (${IDENTITY}, format, writer, table_mark)
      VALUES (${this.#identity}, ${FORMAT}, ${literal(writer)}, ${literal(table.mark)}) ON DUPLICATE KEY UPDATE ${held}`);
    return row ? positionIn(row) : null;
  }

  /** Moves the row to `position`. False if it is there already. */
  async advance(position: Position, writer: string, table: Table): Promise<boolean> {
    const due = isDue(await this.#lock(), writer, position);
    if ((await findMark(this.#connection, this.#place))?.mark !== table.mark) throw tableReplaced();
    if (!due) return false;
    await this.#connection.run(`UPDATE ${this.#positions}
      SET epoch = ${position.epoch}, entry = ${position.entry}, checkpoint = ${literal(position.checkpoint)} WHERE ${this.#mine}`);
    return true;
  }

  async save(images: [string, string][]): Promise<void> {
    const longest = images.reduce((most, [, { length }]) => Math.max(most, length), 0);
    const count = Math.floor(
      this.#connection.packetBytes / (BYTES_A_CHARACTER * (longest + this.#identity.length + 64)),
    );
    for (const some of chunked(images, Math.max(1, count))) {
      const tuples = some.map((image) => `(${this.#identity}, ${image.map(literal).join(', ')})`);
      await this.#connection.insert(`REPLACE INTO ${this.#displaced} VALUES ${tuples.join(', ')}`);
    }
  }

  async *load(keys: string[]): Pages {
    for (const condition of this.#under(keys))
      yield await this.#connection.all(`SELECT key_hash, image FROM ${this.#displaced} WHERE ${condition}`);
  }

  async forget(keys: string[]): Promise<void> {
    for (const condition of this.#under(keys))
      await this.#connection.run(`DELETE FROM ${this.#displaced} WHERE ${condition}`);
  }

  #under(keys: string[]): string[] {
    return chunked(keys, KEYS_A_LIST).map((some) => `${this.#mine} AND key_hash IN (${some.map(literal).join(', ')})`);
  }

  #placeOf(name: string): Place {
    return { schema: this.#place.schema, table: `${BOOKKEEPING_PREFIX}${name}` };
  }

  #whose({ pipeline, sink }: Names): string {
    return `table_name = ${literal(this.#place.table)} AND pipeline = ${literal(pipeline)} AND sink = ${literal(sink)}`;
  }

  async #lock(): Promise<MarkedRow | undefined> {
    return (await this.#read(`${this.#mine} FOR UPDATE`))[0];
  }

  async #read(condition: string): Promise<MarkedRow[]> {
    const texts = COLUMNS.map((name) => `CAST(${name} AS CHAR)`);
    const rows = await this.#connection.all(`SELECT ${texts.join(', ')} FROM ${this.#positions} WHERE ${condition}`);
    return rows.map((values) => {
      const row = Object.fromEntries(COLUMNS.map((name, at) => [name, values[at]]));
      return { ...row, format: Number(row.format) } as MarkedRow;
    });
  }
}
