import { randomBytes } from 'node:crypto';
import type { Catalog } from '../../catalog/schema.ts';
import type { BlockQuery } from '../../transforms/plan.ts';
import { type Lookup, lookups } from '../../transforms/stages/membership.ts';
import type { DynamicTable } from '../../transforms/stages/stage.ts';
import type { Lane } from '../lane.ts';
import { Members } from './members.ts';
import type { PostgresSet, SetAccess } from './postgres-set.ts';

const NONE: ReadonlySet<string> = new Set();

export const tablesOf = ({ stages }: BlockQuery): DynamicTable[] => stages.filter((stage) => stage.kind === 'table');

/** A table keeps its members for as long as it keeps its name. */
export const keyOf = ({ name }: DynamicTable): string => name.toLowerCase();

/** A pipeline's dynamic tables: each lane's members, and the tables in Postgres. */
export class DynamicTables {
  readonly #catalog: Catalog | null;
  readonly #accessTo: (table: DynamicTable) => SetAccess;
  readonly #members = new Map<string, Promise<Members>>();
  readonly #sets = new Map<string, PostgresSet>();
  /** For each table whose copy in Postgres has been made, the values that have come or gone since. */
  readonly #uncopied = new Map<string, Set<string>>();
  readonly #handles = new Map<string, string>();
  #isCopying = false;

  /** Without a catalog, every table starts empty. */
  constructor(catalog: Catalog | null, accessTo: (table: DynamicTable) => SetAccess) {
    this.#catalog = catalog;
    this.#accessTo = accessTo;
  }

  membersOf(lane: number, chain: string): Promise<Members> {
    const name = `${lane} ${chain}`;
    const load = async (): Promise<Members> => {
      const own = this.#catalog?.selectFrom('members').where((is) => is.and({ lane, chain }));
      const facts = await own?.select(['table', 'value', 'block', 'kind', 'born', 'died', 'mends']).execute();
      return new Members({ lane, chain }, facts ?? [], ({ table, value }) => this.#uncopied.get(table)?.add(value));
    };
    const members = this.#members.get(name) ?? load();
    this.#members.set(name, members);
    members.catch(() => this.#members.delete(name));
    return members;
  }

  /** Lets queries reach a set, until another takes its name. */
  lend(name: string, lookup: Lookup): string {
    // It comes back with each row, and DuckDB hands over a text of up to twelve bytes for far less than a longer one.
    const handle = this.#handles.get(name) ?? randomBytes(9).toString('base64url');
    this.#handles.set(name, handle);
    lookups.set(handle, lookup);
    return handle;
  }

  /** What others have put in a table. */
  async listed(table: DynamicTable): Promise<ReadonlySet<string>> {
    return table.postgres ? (await this.#setOf(table)).listed() : NONE;
  }

  /** Copies to Postgres what the lanes' queries have found, and takes out what a reorg has taken back. */
  async copyOut(lanes: readonly Lane[]): Promise<void> {
    // Each chain's follower calls this, and two copies under way could pass each other.
    if (this.#isCopying) return;
    this.#isCopying = true;
    try {
      for (const table of new Set(lanes.flatMap(({ output }) => tablesOf(output)))) {
        const own = lanes.filter(({ output }) => output.stages.includes(table));
        while (table.postgres && table.input && this.#uncopied.get(keyOf(table))?.size !== 0)
          await this.#copy(table, own);
      }
    } finally {
      this.#isCopying = false;
    }
  }

  close(): void {
    for (const set of this.#sets.values()) set.close();
    for (const handle of this.#handles.values()) lookups.delete(handle);
  }

  async #copy(table: DynamicTable, lanes: readonly Lane[]): Promise<void> {
    const key = keyOf(table);
    const all = await Promise.all(lanes.flatMap(({ id }) => table.chains.map((chain) => this.membersOf(id, chain))));
    const changed = this.#uncopied.get(key);
    const values = [...(changed ?? new Set(all.flatMap((members) => [...members.values(key)])))];
    const isPresent = (value: string): boolean => all.some((members) => members.isFilledWith(key, value));
    const [present, gone] = [values.filter(isPresent), changed ? values.filter((value) => !isPresent(value)) : null];
    this.#uncopied.set(key, new Set());
    try {
      await (await this.#setOf(table)).copy(present, gone);
    } catch (error) {
      this.#uncopied.delete(key);
      throw error;
    }
  }

  async #setOf(table: DynamicTable): Promise<PostgresSet> {
    const { PostgresSet } = await import('./postgres-set.ts');
    const set = this.#sets.get(table.name) ?? new PostgresSet(table, this.#accessTo(table));
    this.#sets.set(table.name, set);
    return set;
  }
}
