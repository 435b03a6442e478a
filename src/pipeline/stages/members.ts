import { chunked, groupBy } from '../../base/lists.ts';
import type { Catalog } from '../../catalog/schema.ts';
import type { Lookup } from '../../transforms/stages/membership.ts';
import type { Track } from '../checkpoint.ts';
import { difference, type Fact, isFilled, isListed, isMember, type News, PRESENT, standsIn } from './facts.ts';

const ROWS_A_STATEMENT = 1000;

/** Blocks that are made for the first time, again on the way to the tip as in a restore, or again in place. */
export type Pass = 'first' | 'again' | 'in place';

export const passOf = ({ earlier }: Track): Pass => (earlier ? 'again' : 'first');

/** State that changes with an entry: in the catalog as part of its commit, and in memory once that has succeeded. */
export interface Change {
  alongside(db: Catalog): Promise<void>;
  committed(): void;
}

/** The dynamic tables as they will be once some blocks are committed. */
export interface Draft extends Change {
  /** Takes in the first block at which each value was found, and the outside table's values, if they count. */
  revise(table: string, found: ReadonlyMap<string, number>, listed: ReadonlySet<string> | null): void;
  lookup(table: string): Lookup;
}

/**
 * One lane's dynamic tables on one chain. Making blocks again can change facts on which later rows already rest. Such a
 * change opens a generation, and the earlier ones are kept, to tell what was sent, until those rows have been made again.
 */
export class Members {
  readonly #own: { lane: number; chain: string };
  readonly #onFilled: (fact: Fact) => void;
  readonly #facts = new Map<string, Map<string, Fact[]>>();
  /** Those that came or went in an open generation. */
  #marked = new Set<Fact>();
  #generation = 0;
  /** The last block made in the latest generation. A change above it needs no new one. */
  #reached = Number.POSITIVE_INFINITY;
  /** For each table, the outside values that its facts are known to end with. */
  readonly #agreed = new Map<string, ReadonlySet<string>>();

  /** `onFilled` hears of each value that a query has added or taken back. */
  constructor(own: { lane: number; chain: string }, facts: readonly Fact[], onFilled: (fact: Fact) => void) {
    this.#own = own;
    this.#onFilled = onFilled;
    for (const fact of facts) this.#add(fact);
  }

  /** Each generation that rows in the sink may have been made in. */
  generations(): number[] {
    return [...new Set([0, ...[...this.#marked].flatMap(({ born, died }) => [born, died])])];
  }

  /** The first block whose rows may rest on facts that a mend has since changed; infinite if there is none. */
  staleFrom(): number {
    return [...this.#marked].reduce((least, { mends, block }) => (mends ? Math.min(least, block) : least), Infinity);
  }

  lookup(table: string, generation: number): Lookup {
    return (value, block) => isMember(this.#of(table, value, generation), block);
  }

  values(table: string): Iterable<string> {
    return this.#facts.get(table)?.keys() ?? [];
  }

  isFilledWith(table: string, value: string): boolean {
    return this.#of(table, value).some(isFilled);
  }

  draft({ from, to }: { from: number; to: number }, pass: Pass): Draft {
    const isNew = this.#generation === 0 || from <= this.#reached;
    const generation = pass === 'first' ? 0 : this.#generation + Number(isNew);
    const mends = Number(pass === 'in place');
    const [going, coming] = [new Set<Fact>(), new Map<string, Map<string, Fact[]>>()];
    const agreed = new Map<string, ReadonlySet<string>>();
    const arrivals = (): Fact[] => [...coming.values()].flatMap((values) => [...values.values()].flat());
    return {
      revise: (table, found, listed) => {
        const edits = listed === this.#agreed.get(table) ? null : listed;
        const all = pass !== 'first' || edits ? this.#all(table).filter((fact) => standsIn(fact, PRESENT)) : [];
        const held = all.filter((fact) => fact.block >= from && (isFilled(fact) ? fact.block <= to : edits));
        const changes = difference(held, [...this.#firstFound(table, found, from), ...this.#edits(table, edits, from)]);
        for (const fact of changes.going) going.add(fact);
        const facts = changes.coming.map(({ value, block, kind }) => ({
          table,
          value,
          block,
          kind,
          born: generation,
          died: 0,
          mends,
        }));
        coming.set(
          table,
          groupBy(facts, ({ value }) => value),
        );
        if (edits) agreed.set(table, edits);
      },
      lookup: (table) => (value, block) => {
        const staying = this.#of(table, value).filter((fact) => !going.has(fact));
        return isMember([...staying, ...(coming.get(table)?.get(value) ?? [])], block);
      },
      alongside: async (db) => {
        const { lane, chain } = this.#own;
        for (const { table, value, block, kind, born, mends: mended } of going) {
          await db
            .updateTable('members')
            .set({ died: generation, mends: mends || mended })
            .where((is) => is.and({ lane, chain, block, table, value, kind, born, died: 0 }))
            .execute();
        }
        for (const group of chunked(arrivals(), ROWS_A_STATEMENT)) {
          await db
            .insertInto('members')
            .values(group.map((fact) => ({ lane, chain, ...fact })))
            .execute();
        }
      },
      committed: () => {
        for (const fact of going) this.#mark(Object.assign(fact, { died: generation, mends: mends || fact.mends }));
        const added = arrivals();
        for (const fact of added) this.#add(fact);
        for (const fact of [...going, ...added].filter(isFilled)) this.#onFilled(fact);
        for (const [table, listed] of agreed) this.#agreed.set(table, listed);
        this.#reached = generation === this.#generation ? to : Math.max(this.#reached, to);
      },
    };
  }

  retractAbove(block: number): Change {
    return {
      alongside: async (db) => void (await this.#delete(db).where('block', '>', block).execute()),
      committed: () => {
        for (const table of this.#facts.keys())
          for (const fact of this.#all(table).filter((one) => one.block > block)) this.#remove(fact);
        this.#agreed.clear();
      },
    };
  }

  /** Forgets the earlier generations, once no row rests on them. */
  async closeGenerations(catalog: Catalog): Promise<void> {
    if (this.#generation === 0) return;
    await catalog.transaction().execute(async (db) => {
      await this.#delete(db).where('died', '>', 0).execute();
      const own = db.updateTable('members').where((is) => is.and(this.#own));
      await own.set({ born: 0, mends: 0 }).where('born', '>', 0).execute();
    });
    for (const fact of this.#marked) {
      if (fact.died > 0) this.#remove(fact);
      else Object.assign(fact, { born: 0, mends: 0 });
    }
    [this.#marked, this.#generation] = [new Set(), 0];
  }

  #firstFound(table: string, found: ReadonlyMap<string, number>, from: number): News[] {
    return [...found]
      .filter(([value]) => !this.#of(table, value).some((fact) => isFilled(fact) && fact.block < from))
      .map(([value, block]) => ({ value, block, kind: 'filled' }));
  }

  /** How the outside table differs from what it was before a block. */
  #edits(table: string, listed: ReadonlySet<string> | null, block: number): News[] {
    return [...new Set(listed ? [...listed, ...this.values(table)] : [])]
      .filter((value) => isListed(this.#of(table, value), block - 1) !== listed?.has(value))
      .map((value) => ({ value, block, kind: listed?.has(value) ? 'added' : 'removed' }));
  }

  #of(table: string, value: string, generation = PRESENT): Fact[] {
    return (
      this.#facts
        .get(table)
        ?.get(value)
        ?.filter((fact) => standsIn(fact, generation)) ?? []
    );
  }

  #all(table: string): Fact[] {
    return [...(this.#facts.get(table)?.values() ?? [])].flat();
  }

  #add(fact: Fact): void {
    const values = this.#facts.get(fact.table) ?? new Map<string, Fact[]>();
    this.#facts.set(fact.table, values.set(fact.value, [...(values.get(fact.value) ?? []), fact]));
    this.#mark(fact);
  }

  #mark(fact: Fact): void {
    if (fact.born + fact.died > 0) this.#marked.add(fact);
    this.#generation = Math.max(this.#generation, fact.born, fact.died);
  }

  #remove(fact: Fact): void {
    const values = this.#facts.get(fact.table) as Map<string, Fact[]>;
    const others = (values.get(fact.value) ?? []).filter((other) => other !== fact);
    if (others.length > 0) values.set(fact.value, others);
    else values.delete(fact.value);
    this.#marked.delete(fact);
    if (isFilled(fact)) this.#onFilled(fact);
  }

  #delete(db: Catalog) {
    return db.deleteFrom('members').where((is) => is.and(this.#own));
  }
}
