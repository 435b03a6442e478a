import { join } from 'node:path';
import type { Catalog, Tables } from '../../catalog/schema.ts';
import type { Link } from '../../chain/headers.ts';
import type { Cursor } from '../lane.ts';

/** The blocks that an entry was made from, as far as its rows still stand. */
export interface Span {
  from: number;
  to: number;
  links: Link[];
  sources: string[];
  /** The lake's revision when they were read. */
  revision: number;
}

export interface StandingEntry extends Span {
  version: number;
  /** Zero only if its blocks gave none. */
  rows: number;
  /** Null when there are no rows, or once the entry is settled or some of its blocks have been made again. */
  path: string | null;
}

/** How many entries one query over the past reads. */
export const ENTRIES_A_QUERY = 64;

/** Begins an update of the entries that hold any block of a range. */
export const updateEntries = (db: Catalog, { id }: Cursor, chain: string, { from, to }: { from: number; to: number }) =>
  db
    .updateTable('entries')
    .where((is) => is.and({ lane: id, chain }))
    .where('standing_to', '>=', from)
    .where('from_block', '<=', to);

/** Reads the outbox as a record of which blocks each sink has been given. */
export class Ledger {
  readonly #catalog: Catalog;
  readonly #folder: string;

  constructor(catalog: Catalog, folder: string) {
    this.#catalog = catalog;
    this.#folder = folder;
  }

  /** A lane's entries with rows of a chain that still stand above a block, highest page first. */
  async *standing(cursor: Cursor, chain: string, above: number): AsyncGenerator<StandingEntry[]> {
    const all = this.#standing(cursor, chain)
      .where('standing_to', '>', above)
      .orderBy('standing_to', 'desc')
      .orderBy('entry', 'desc');
    for (let [offset, size] = [0, 4]; ; offset += size, size = Math.min(ENTRIES_A_QUERY, size * 4)) {
      const rows = await all.limit(size).offset(offset).execute();
      if (rows.length === 0) return;
      yield rows.map((row) => this.#toStanding(row));
    }
  }

  /** The standing entries that begin in a range, lowest first. */
  async beginningIn(
    cursor: Cursor,
    chain: string,
    from: number,
    to: number,
    limit = Number.MAX_SAFE_INTEGER,
  ): Promise<StandingEntry[]> {
    const rows = await this.#standing(cursor, chain)
      .where((is) => is.between('from_block', from, to))
      .orderBy('from_block')
      .orderBy('entry')
      .limit(limit)
      .execute();
    return rows.map((row) => this.#toStanding(row));
  }

  async firstStanding(cursor: Cursor, chain: string): Promise<number> {
    return (await this.beginningIn(cursor, chain, 0, Number.MAX_SAFE_INTEGER, 1))[0]?.from ?? Number.POSITIVE_INFINITY;
  }

  /** The standing entries that hold a block. There are several where it has been read again for a changed source. */
  async holding(cursor: Cursor, chain: string, block: number): Promise<StandingEntry[]> {
    const rows = await this.#standing(cursor, chain)
      .where('standing_to', '>=', block)
      .where('from_block', '<=', block)
      .orderBy('entry')
      .execute();
    return rows.map((row) => this.#toStanding(row));
  }

  /** The parts of a range that some entry holds, cut wherever one begins or ends. */
  async *stretches(
    cursor: Cursor,
    chain: string,
    first: number,
    last: number,
  ): AsyncGenerator<{ from: number; to: number; entries: StandingEntry[] }> {
    for (let from = first; from <= last; ) {
      const entries = await this.holding(cursor, chain, from);
      const [next] = await this.beginningIn(cursor, chain, from + 1, last, 1);
      const to = Math.min(next ? next.from - 1 : last, ...entries.map((entry) => entry.to));
      if (entries.length > 0) yield { from, to, entries };
      from = to + 1;
    }
  }

  /**
   * The highest block, up to this one, that no standing entry reaches across. A settled entry is cut in two for that,
   * its upper part under a number below all others, which no sink ever sees.
   */
  async makeSeam(cursor: Cursor, chain: string, block: number): Promise<number> {
    const across = this.#standing(cursor, chain).where('standing_to', '>', block).where('from_block', '<=', block);
    const found = await across.limit(1).executeTakeFirst();
    if (!found) return block;
    if (found.parcel !== null) return this.makeSeam(cursor, chain, found.from_block - 1);
    await this.#catalog.transaction().execute(async (db) => {
      const { lane, entry } = found;
      const own = db.selectFrom('entries').where('lane', '=', lane);
      const { lowest } = await own.select(({ fn }) => fn.min('entry').as('lowest')).executeTakeFirstOrThrow();
      await db
        .insertInto('entries')
        .values({ ...found, entry: Math.min(0, lowest) - 1, from_block: block + 1 })
        .execute();
      await db
        .updateTable('entries')
        .set({ standing_to: block })
        .where((is) => is.and({ lane, entry }))
        .execute();
    });
    return this.makeSeam(cursor, chain, block);
  }

  /** Records that the entries in a range have taken in all that was retired of their blocks, up to a revision. */
  async bringUpTo(
    cursor: Cursor,
    chain: string,
    blocks: { from: number; to: number },
    revision: number,
  ): Promise<void> {
    await updateEntries(this.#catalog, cursor, chain, blocks)
      .set({ revision })
      .where('revision', '<', revision)
      .execute();
  }

  #standing({ id }: Cursor, chain: string) {
    return this.#catalog
      .selectFrom('entries')
      .selectAll()
      .where((is) => is.and({ lane: id, chain }))
      .whereRef('standing_to', '>=', 'from_block');
  }

  #toStanding(row: Tables['entries']): StandingEntry {
    return {
      from: row.from_block,
      to: row.standing_to,
      links: (JSON.parse(row.links) as Link[]).filter(({ number }) => number <= row.standing_to),
      sources: JSON.parse(row.sources) as string[],
      revision: row.revision,
      version: row.version,
      rows: row.rows,
      path: row.file && join(this.#folder, row.file),
    };
  }
}
