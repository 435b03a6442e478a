// Copies an embedded catalog into a cluster's.
import { type Kysely, sql } from 'kysely';
import type { Catalog, Tables } from './schema.ts';

type Row = Record<string, unknown>;
type AnyTables = Kysely<Record<string, Row>>;

const ROWS_A_STATEMENT = 1000;

/** The cluster has its own. */
const LEFT_BEHIND: readonly string[] = ['format', 'sessions'] satisfies (keyof Tables)[];

/** Rows that someone would miss. The other tables only describe these, or the cluster's processes. */
const OF_VALUE = ['pipelines', 'versions', 'lanes', 'deleted', 'vault', 'tokens', 'segments'] as const;

export async function isUnused(db: Catalog): Promise<boolean> {
  for (const table of OF_VALUE) if (await db.selectFrom(table).selectAll().limit(1).executeTakeFirst()) return false;
  return true;
}

async function copyTable(from: AnyTables, to: AnyTables, table: string): Promise<void> {
  const all = from.selectFrom(table).selectAll().select(sql<number>`rowid`.as('place')).orderBy('rowid');
  for (let after = 0; ; ) {
    const page = await all.where('rowid', '>', after).limit(ROWS_A_STATEMENT).execute();
    if (page.length === 0) return;
    if (after === 0) await to.deleteFrom(table).execute();
    await to
      .insertInto(table)
      .values(page.map(({ place, ...row }) => row))
      .execute();
    after = page.at(-1)?.place as number;
  }
}

/** Call it in a transaction of `postgres`. Ids stay as they are, and none that was ever used is used again. */
export async function copyCatalog(sqlite: Catalog, postgres: Catalog): Promise<void> {
  for (const { name } of await sqlite.introspection.getTables())
    if (!LEFT_BEHIND.includes(name))
      await copyTable(sqlite as unknown as AnyTables, postgres as unknown as AnyTables, name);
  const counters = await sql<{
    name: string;
    seq: number;
  }>`SELECT name, seq FROM sqlite_sequence WHERE seq > 0`.execute(sqlite);
  for (const { name, seq } of counters.rows)
    await sql`SELECT setval(pg_get_serial_sequence(${name}, 'id'), ${seq})`.execute(postgres);
}
