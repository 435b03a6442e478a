import { sql } from 'kysely';
import { chunked } from '../base/lists.ts';
import type { Catalog } from '../catalog/schema.ts';
import { type Candidate, latestByKey, SETTLED_SLOT } from './candidates.ts';
import type { Track } from './checkpoint.ts';

const ROWS_A_STATEMENT = 1000;

/** Spelled out, so that the database can tell that its partial index applies. */
const IS_UNSETTLED = sql<boolean>`slot >= 0`;

/** One lane's candidates in the catalog. */
export class KeyedStore {
  readonly #db: Catalog;
  readonly #lane: number;

  constructor(db: Catalog, lane: number) {
    this.#db = db;
    this.#lane = lane;
  }

  async of(keys: readonly string[]): Promise<Candidate[]> {
    const held: Candidate[][] = [];
    for (const group of chunked([...new Set(keys)], ROWS_A_STATEMENT)) {
      held.push(
        await this.#db
          .selectFrom('keyed_rows')
          .selectAll()
          .where('lane', '=', this.#lane)
          .where('key', 'in', group)
          .execute(),
      );
    }
    return held.flat();
  }

  async keysAbove({ chain, settled }: Track, block: number): Promise<string[]> {
    const own = this.#db
      .selectFrom('keyed_rows')
      .select('key')
      .where((is) => is.and({ lane: this.#lane, chain }));
    const above = block < settled ? own.where('block', '>', block) : own.where(IS_UNSETTLED).where('slot', '>', block);
    return (await above.execute()).map(({ key }) => key);
  }

  async remove(keys: readonly string[], chain: string, from: number, to: number): Promise<void> {
    for (const group of chunked(keys, ROWS_A_STATEMENT)) {
      await this.#db
        .deleteFrom('keyed_rows')
        .where((is) => is.and({ lane: this.#lane, chain }).and(is.between('block', from, to)))
        .where('key', 'in', group)
        .execute();
    }
  }

  /** A slot keeps the later of its own row and the new one. */
  async add(candidates: readonly Candidate[]): Promise<void> {
    for (const group of chunked(candidates, ROWS_A_STATEMENT)) {
      await this.#db
        .insertInto('keyed_rows')
        .values(group.map((candidate) => ({ ...candidate, lane: this.#lane })))
        .onConflict((conflict) =>
          conflict
            .columns(['lane', 'key', 'chain', 'slot'])
            .doUpdateSet(({ ref }) => ({
              block: ref('excluded.block'),
              rank: ref('excluded.rank'),
              row: ref('excluded.row'),
            }))
            .whereRef('excluded.rank', '>=', 'keyed_rows.rank'),
        )
        .execute();
    }
  }

  /** Of each key's rows in settled blocks, keeps only the latest. */
  async settle({ chain, settled }: Track): Promise<void> {
    const due = await this.#db
      .deleteFrom('keyed_rows')
      .where((is) => is.and({ lane: this.#lane, chain }))
      .where(IS_UNSETTLED)
      .where('slot', '<=', settled)
      .returningAll()
      .execute();
    await this.add([...latestByKey(due).values()].map((candidate) => ({ ...candidate, slot: SETTLED_SLOT })));
  }
}
