// ClickHouse has no transactions. So a write is announced, then made, then recorded, and can be made again.
import { BOOKKEEPING_PREFIX, checkClaim, FORMAT, tableReplaced } from '../common/position.ts';
import type { ImageStore } from '../remote/images.ts';
import { type MarkedRow, markOf, voidRows } from '../remote/marks.ts';
import { type Connection, literal } from './connection.ts';
import type { Table } from './table.ts';

const POSITIONS = `${BOOKKEEPING_PREFIX}positions`;
const DISPLACED = `${BOOKKEEPING_PREFIX}displaced`;

const IDENTITY = 'table_name, pipeline, sink';
const IDENTITY_COLUMNS = 'table_name String, pipeline String, sink String';
const COLUMNS = ['pipeline', 'sink', 'format', 'writer', 'epoch', 'entry', 'checkpoint'].concat([
  'table_mark',
  'version',
  'next_version',
  'next_batch',
  'revision',
]) as (keyof Standing)[];

const CREATE = {
  [POSITIONS]: `(${IDENTITY_COLUMNS}, format UInt32, writer String, epoch Nullable(UInt64), entry Nullable(UInt64),
    checkpoint Nullable(String), table_mark String, version UInt256, next_version UInt256, next_batch String,
    revision UInt64) ENGINE = ReplacingMergeTree(revision) ORDER BY (${IDENTITY})`,
  [DISPLACED]: `(${IDENTITY_COLUMNS}, key String, image String) ENGINE = ReplacingMergeTree ORDER BY (${IDENTITY}, key)`,
};

/** A takeover raises the revision so far that nothing which the old writer still stores can replace its row. */
const TAKEOVER = 2n ** 32n;

const NO_POSITION = { epoch: null, entry: null, checkpoint: null, next_batch: '' };

export interface Standing extends MarkedRow {
  /** That of the last batch which was written whole. */
  version: string;
  /** That of the last batch which was begun. */
  next_version: string;
  /** Names that batch, until it is whole. */
  next_batch: string;
  revision: string;
}

export interface Identity {
  table: string;
  pipeline: string;
  sink: string;
}

export class Bookkeeping implements ImageStore {
  readonly #connection: Connection;
  readonly #identity: Identity;
  readonly #ofTable: string;

  constructor(connection: Connection, identity: Identity) {
    this.#connection = connection;
    this.#identity = identity;
    this.#ofTable = `table_name = ${literal(identity.table)}`;
  }

  /** The rows of every sink that writes the table. */
  async writers(): Promise<Standing[]> {
    return (await this.#existing()).includes(POSITIONS) ? (await this.#read()).map(({ row }) => row) : [];
  }

  isOwn({ pipeline, sink }: Standing): boolean {
    return pipeline === this.#identity.pipeline && sink === this.#identity.sink;
  }

  async claim(claim: 'take' | 'keep', writer: string, table: Table): Promise<Standing> {
    const existing = await this.#existing();
    for (const [name, rest] of Object.entries(CREATE))
      if (!existing.includes(name)) await this.#connection.run(`CREATE TABLE IF NOT EXISTS ${name} ${rest}`);
    const rows = (await this.#read()).map(({ row }) => row);
    let own = rows.find((row) => this.isOwn(row));
    if (own) checkClaim(own, claim, writer);
    for (const row of await voidRows(rows, table)) {
      await this.#forget(this.#whose(row));
      const voided = await this.store(row, { ...NO_POSITION, table_mark: table.mark });
      if (row === own) own = voided;
    }
    const { pipeline, sink } = this.#identity;
    const fresh = { ...NO_POSITION, pipeline, sink, format: FORMAT, version: '0', next_version: '0', revision: '0' };
    const row = { ...(own ?? fresh), writer, table_mark: table.mark };
    return this.store(row, {}, claim === 'take' ? TAKEOVER : 1n);
  }

  /** This sink's row, and the server's time in microseconds. Throws if the table is not the one that was claimed. */
  async look(table: Table): Promise<{ row: Standing | undefined; now: bigint }> {
    const own = (await this.#read()).find(({ row }) => this.isOwn(row));
    if (own?.mark !== table.mark) throw tableReplaced();
    return own;
  }

  async store(row: Standing, changes: Partial<Standing>, rise = 1n): Promise<Standing> {
    const next = { ...row, ...changes, revision: `${BigInt(row.revision) + rise}` };
    const values = [this.#identity.table, ...COLUMNS.map((name) => next[name])];
    await this.#insert(`${POSITIONS} (table_name, ${COLUMNS.join(', ')})`, [values]);
    return next;
  }

  async save(images: [string, string][]): Promise<void> {
    const { table, pipeline, sink } = this.#identity;
    await this.#insert(
      DISPLACED,
      images.map((image) => [table, pipeline, sink, ...image]),
    );
  }

  load(keys: string[]): ReturnType<ImageStore['load']> {
    return this.#connection.pages(
      `SELECT key, image FROM ${DISPLACED} FINAL WHERE ${this.#under(keys)} AND image <> ''`,
    );
  }

  forget(keys: string[]): Promise<void> {
    return this.#forget(this.#under(keys));
  }

  #forget(condition: string): Promise<void> {
    return this.#connection.run(
      `INSERT INTO ${DISPLACED} SELECT ${IDENTITY}, key, '' FROM ${DISPLACED} FINAL WHERE ${condition} AND image <> ''`,
    );
  }

  #insert(into: string, rows: (string | number | null)[][]): Promise<void> {
    const tuples = rows.map((row) => `(${row.map((value) => literal(value === null ? null : `${value}`)).join(', ')})`);
    return this.#connection.run(`INSERT INTO ${into} VALUES ${tuples.join(', ')}`);
  }

  #whose({ pipeline, sink }: Omit<Identity, 'table'>): string {
    return `${this.#ofTable} AND pipeline = ${literal(pipeline)} AND sink = ${literal(sink)}`;
  }

  #under(keys: string[]): string {
    return `${this.#whose(this.#identity)} AND key IN (${keys.map(literal).join(', ')})`;
  }

  async #existing(): Promise<unknown[]> {
    const names = Object.keys(CREATE).map(literal).join(', ');
    const query = `SELECT name FROM system.tables WHERE database = currentDatabase() AND name IN (${names})`;
    return (await this.#connection.all(query)).flat();
  }

  async #read(): Promise<{ row: Standing; now: bigint; mark: string }[]> {
    const table = `SELECT (any(comment), toString(any(uuid)), count()) FROM system.tables
      WHERE database = currentDatabase() AND name = ${literal(this.#identity.table)}`;
    const rows =
      await this.#connection.all(`WITH (${table}) AS found SELECT found.1, if(found.3 = 0, '', found.2), toString(toUnixTimestamp64Micro(now64(6))),
        ${COLUMNS.map((name) => `toString(${name})`).join(', ')} FROM ${POSITIONS} FINAL WHERE ${this.#ofTable}
        ORDER BY pipeline, sink`);
    return rows.map(([comment, uuid, now, ...values]) => {
      const row = Object.fromEntries(COLUMNS.map((name, at) => [name, values[at]])) as unknown as Standing;
      const { mark } = markOf(comment ?? '', uuid ?? '');
      return { row: { ...row, format: Number(row.format) }, now: BigInt(now ?? 0), mark };
    });
  }
}
