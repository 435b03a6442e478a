import { hash } from 'node:crypto';
import { type RawBuilder, sql } from 'kysely';
import { chunked } from '../../base/lists.ts';
import type { Catalog } from '../../catalog/schema.ts';
import type { Track } from '../checkpoint.ts';
import { type Candidate, latestByKey, SETTLED_SLOT } from './candidates.ts';

const ROWS_A_STATEMENT = 1000;

/** Spelled out, so that the database can tell that its partial index applies. */
const IS_UNSETTLED = sql<boolean>`slot >= 0`;

/** An index of Postgres takes about 2,700 bytes, and a character has up to four. */
const KEY_CHARS_MAX = 500;

/** What a key is stored under. Keys are JSON arrays, so none looks like a digest. */
const handleOf = (key: string): string => (key.length > KEY_CHARS_MAX ? hash('sha256', key) : key);
const groupsOf = (keys: Iterable<string>): string[][] => chunked(Array.from(keys, handleOf), ROWS_A_STATEMENT);

const WHOLE_KEY = sql<string>`coalesce(long_key, key)`.as('key');
const CANDIDATE = [WHOLE_KEY, 'chain', 'slot', 'block', 'rank', 'row'] as const;

/** Postgres refuses a statement that writes one row twice. Of two that tie, the later wins. */
function oneASlot(candidates: readonly Candidate[]): Candidate[] {
  const best = new Map<string, Candidate>();
  for (const candidate of candidates) {
    const place = `${candidate.slot} ${candidate.chain} ${candidate.key}`;
    if (candidate.rank >= (best.get(place)?.rank ?? '')) best.set(place, candidate);
  }
  return [...best.values()];
}

/** One lane's keyed state in the catalog: candidates for the latest row, or an aggregate's parts. */
export class KeyedStore {
  readonly #db: Catalog;
  readonly #lane: number;

  constructor(db: Catalog, lane: number) {
    this.#db = db;
    this.#lane = lane;
  }

  async of(keys: readonly string[]): Promise<Candidate[]> {
    const held: Candidate[][] = [];
    for (const group of groupsOf(new Set(keys))) {
      held.push(
        await this.#db
          .selectFrom('keyed_rows')
          .select(CANDIDATE)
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
      .select(WHOLE_KEY)
      .where((is) => is.and({ lane: this.#lane, chain }));
    const above = block < settled ? own.where('block', '>', block) : own.where(IS_UNSETTLED).where('slot', '>', block);
    return (await above.execute()).map(({ key }) => key);
  }

  async remove(keys: readonly string[], chain: string, from: number, to: number): Promise<void> {
    for (const group of groupsOf(keys)) {
      await this.#db
        .deleteFrom('keyed_rows')
        .where((is) => is.and({ lane: this.#lane, chain }).and(is.between('block', from, to)))
        .where('key', 'in', group)
        .execute();
    }
  }

  /** A slot keeps the later of its own row and the new one. */
  async add(candidates: readonly Candidate[]): Promise<void> {
    for (const group of chunked(oneASlot(candidates), ROWS_A_STATEMENT)) {
      await this.#db
        .insertInto('keyed_rows')
        .values(
          group.map(({ key, chain, slot, block, rank, row }) => ({
            lane: this.#lane,
            key: handleOf(key),
            long_key: key.length > KEY_CHARS_MAX ? key : null,
            chain,
            slot,
            block,
            rank,
            row,
          })),
        )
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

  async removeSettled(keys: readonly string[], chain: string): Promise<void> {
    for (const group of groupsOf(keys)) {
      await this.#db
        .deleteFrom('keyed_rows')
        .where((is) => is.and({ lane: this.#lane, chain, slot: SETTLED_SLOT }))
        .where('key', 'in', group)
        .execute();
    }
  }

  /** Every key, some at a time. */
  async *keys(limit: number): AsyncGenerator<string[]> {
    const own = this.#db.selectFrom('keyed_rows').select(['key', 'long_key']).distinct().where('lane', '=', this.#lane);
    for (let after: string | undefined = ''; after !== undefined; ) {
      const page: { key: string; long_key: string | null }[] = await own
        .where('key', '>', after)
        .orderBy('key')
        .limit(limit)
        .execute();
      if (page.length > 0) yield page.map(({ key, long_key }) => long_key ?? key);
      after = page.at(-1)?.key;
    }
  }

  async forget(keys: readonly string[]): Promise<void> {
    for (const group of groupsOf(keys))
      await this.#db.deleteFrom('keyed_rows').where('lane', '=', this.#lane).where('key', 'in', group).execute();
  }

  /** The keys with a slot of their own for a block that has since settled. */
  due(track: Track): Promise<{ key: string }[]> {
    return this.#db.selectFrom('keyed_rows').select(WHOLE_KEY).where(this.#isDue(track)).execute();
  }

  removeDue(track: Track): Promise<Candidate[]> {
    return this.#db.deleteFrom('keyed_rows').where(this.#isDue(track)).returning(CANDIDATE).execute();
  }

  #isDue({ chain, settled }: Track): RawBuilder<boolean> {
    return sql`lane = ${this.#lane} AND chain = ${chain} AND ${IS_UNSETTLED} AND slot <= ${settled}`;
  }

  /** Of each key's rows in settled blocks, keeps only the latest. */
  async settle(track: Track): Promise<void> {
    const due = await this.removeDue(track);
    await this.add([...latestByKey(due).values()].map((candidate) => ({ ...candidate, slot: SETTLED_SLOT })));
  }
}
