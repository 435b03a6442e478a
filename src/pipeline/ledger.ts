import { join } from 'node:path';
import type { Catalog, Tables } from '../catalog/schema.ts';
import type { Link } from '../chain/headers.ts';
import type { Cursor } from './lane.ts';
import type { Input } from './queries.ts';

/** The blocks that an entry was made from, as far as its rows still stand. */
export interface Span {
  from: number;
  to: number;
  links: Link[];
  inputs: Input[];
}

export interface StandingEntry extends Span {
  version: number;
  rows: number;
  /** Null when there are no rows, or once the entry is settled. */
  path: string | null;
}

/** How many entries one query over the past reads. */
export const ENTRIES_A_QUERY = 64;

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
      .limit(limit)
      .execute();
    return rows.map((row) => this.#toStanding(row));
  }

  async firstStanding(cursor: Cursor, chain: string): Promise<number> {
    return (await this.beginningIn(cursor, chain, 0, Number.MAX_SAFE_INTEGER, 1))[0]?.from ?? Number.POSITIVE_INFINITY;
  }

  /** The highest block, up to this one, that no standing entry reaches across. */
  async seamAtOrBelow(cursor: Cursor, chain: string, block: number): Promise<number> {
    const across = await this.#standing(cursor, chain)
      .where('standing_to', '>', block)
      .where('from_block', '<=', block)
      .limit(1)
      .executeTakeFirst();
    return across ? this.seamAtOrBelow(cursor, chain, across.from_block - 1) : block;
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
      inputs: JSON.parse(row.inputs) as Input[],
      version: row.version,
      rows: row.rows,
      path: row.file && join(this.#folder, row.file),
    };
  }
}
