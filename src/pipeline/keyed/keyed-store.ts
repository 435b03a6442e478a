import { hash } from 'node:crypto';
import { type RawBuilder, sql } from 'kysely';
import { chunked } from '../../base/lists.ts';
import type { Catalog } from '../../catalog/schema.ts';
import type { Track } from '../checkpoint.ts';
import { type Candidate, SETTLED_SLOT } from './candidates.ts';

const ROWS_A_STATEMENT = 1000;

/** Spelled out, so that the database can tell that its partial index applies. */
const IS_UNSETTLED = sql<boolean>`slot >= 0`;

/** An index of Postgres takes about 2,700 bytes, and a character has up to four. */
const KEY_CHARS_MAX = 500;

/** What a key is stored under. Keys are JSON arrays, so none looks like a digest. */
const handleOf = (key: string): string => (key.length > KEY_CHARS_MAX ? hash('sha256', key) : key);

/** In the index's order, so that each of its pages is visited once. That halves the time of scattered keys. */
const groupsOf = (keys: readonly string[]): string[][] =>
  chunked(
    keys
      .map(handleOf)
      .sort()
      .filter((key, index, all) => key !== all[index + 1]),
    ROWS_A_STATEMENT,
  );

const WHOLE_KEY = sql<string>`coalesce(long_key, key)`.as('key');
const CANDIDATE = [WHOLE_KEY, 'chain', 'slot', 'block', 'rank', 'row'] as const;
const AS_LINES = sql<string>`string_agg(chain || '\t' || slot || '\t' || block || '\t' || rank || '\t' || "row", '\n')`;

const byText = (a: string, b: string): number => (a === b ? 0 : a < b ? -1 : 1);
const byPlace = (a: Candidate, b: Candidate): number =>
  byText(a.key, b.key) || byText(a.chain, b.chain) || a.slot - b.slot;

/** Also in the index's order. Postgres refuses a statement that writes one row twice. Of two that tie, the later wins. */
const oneASlot = (candidates: readonly Candidate[]): Candidate[] =>
  candidates
    .toSorted((a, b) => byPlace(a, b) || byText(a.rank, b.rank))
    .filter((one, index, all) => index === all.length - 1 || byPlace(one, all[index + 1] as Candidate) !== 0);

/** One lane's keyed state in the catalog: candidates for the latest row, or an aggregate's parts. */
export class KeyedStore {
  readonly #db: Catalog;
  readonly #lane: number;

  constructor(db: Catalog, lane: number) {
    this.#db = db;
    this.#lane = lane;
  }

  async of(keys: readonly string[]): Promise<Candidate[]> {
    return [...(await this.#sumUp(keys, AS_LINES))].flatMap(([key, lines]) =>
      lines.split('\n').map((line) => {
        const [chain = '', slot, block, rank = '', row = ''] = line.split('\t');
        return { key, chain, slot: Number(slot), block: Number(block), rank, row };
      }),
    );
  }

  /** The best rank of each of these keys that has a candidate. */
  ranksOf(keys: readonly string[]): Promise<Map<string, string>> {
    return this.#sumUp(keys, sql`max(rank)`);
  }

  /** One text for each key. A busy key has a candidate for each block that has not settled, too many to fetch as rows. */
  async #sumUp(keys: readonly string[], aggregate: RawBuilder<string>): Promise<Map<string, string>> {
    const own = this.#db
      .selectFrom('keyed_rows')
      .select([sql<string>`coalesce(max(long_key), key)`.as('whole'), aggregate.as('text')])
      .where('lane', '=', this.#lane)
      .groupBy('key');
    const texts = new Map<string, string>();
    for (const group of groupsOf(keys))
      for (const { whole, text } of await own.where('key', 'in', group).execute()) texts.set(whole, text);
    return texts;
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
    await this.add(due.map((candidate) => ({ ...candidate, slot: SETTLED_SLOT })));
  }
}
