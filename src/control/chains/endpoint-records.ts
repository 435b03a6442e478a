import { sql } from 'kysely';
import { groupBy, sumOf } from '../../base/lists.ts';
import type { Catalog } from '../../catalog/schema.ts';
import type { Mark } from '../../chain/endpoints/health.ts';
import { type Period, prefixOf, type Tally } from '../../chain/endpoints/meter.ts';
import type { Standing } from '../../chain/endpoints/standing.ts';

export interface Place {
  chain: string;
  endpoint: string;
}

/** What all the processes of a home have recorded of one endpoint. */
export interface EndpointRecord {
  /** As the last process to use it saw it. */
  standing: (Standing & { at: number }) | null;
  distrusted: Mark | null;
  /** The calls of this month. */
  tallies: Tally[];
  spent: Record<Period, number>;
}

export async function readEndpoint(db: Catalog, place: Place, today: string): Promise<EndpointRecord> {
  const row = await db
    .selectFrom('endpoints')
    .selectAll()
    .where((is) => is.and(place))
    .executeTakeFirst();
  const tallies = (await db
    .selectFrom('calls')
    .select(['day', 'method', 'purpose', 'calls'])
    .where((is) => is.and(place))
    .where('day', '>=', prefixOf('month', today))
    .execute()) as Tally[];
  const total = (some: Tally[]): number => sumOf(some, ({ calls }) => calls);
  return {
    standing: JSON.parse(row?.standing ?? 'null'),
    distrusted: JSON.parse(row?.distrusted ?? 'null'),
    tallies,
    spent: { day: total(tallies.filter(({ day }) => day === today)), month: total(tallies) },
  };
}

/** The most called first. */
export function callsBy(tallies: readonly Tally[], key: 'method' | 'purpose'): Record<string, number> {
  const sums = [...groupBy(tallies, (tally) => tally[key])].map(
    ([name, own]) => [name, sumOf(own, ({ calls }) => calls)] as const,
  );
  return Object.fromEntries(sums.sort((a, b) => b[1] - a[1]));
}

/** One statement, so that processes which count side by side lose nothing. */
export async function addCalls(db: Catalog, place: Place, tallies: readonly Tally[]): Promise<void> {
  await db
    .insertInto('calls')
    .values(tallies.map((tally) => ({ ...place, ...tally })))
    .onConflict((conflict) =>
      conflict
        .columns(['chain', 'endpoint', 'day', 'method', 'purpose'])
        .doUpdateSet({ calls: sql`calls.calls + excluded.calls` }),
    )
    .execute();
}

export async function dropEarlierMonths(db: Catalog, today: string): Promise<void> {
  await db.deleteFrom('calls').where('day', '<', prefixOf('month', today)).execute();
}

export async function recordEndpoint(
  db: Catalog,
  place: Place,
  values: { standing?: string; distrusted?: string; alerted?: string },
): Promise<void> {
  await db
    .insertInto('endpoints')
    .values({ ...place, ...values })
    .onConflict((conflict) => conflict.columns(['chain', 'endpoint']).doUpdateSet(values))
    .execute();
}

/** Forgets all but the calls, which count against a ceiling whatever else changes. */
export async function pardonEndpoints(db: Catalog, chain: string): Promise<void> {
  await db.deleteFrom('endpoints').where('chain', '=', chain).execute();
}
