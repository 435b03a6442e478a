import * as z from 'zod';
import { endpointsInEnvironment } from '../../chain/endpoints/addresses.ts';
import { dayOf } from '../../chain/endpoints/meter.ts';
import { CONDITIONS } from '../../chain/endpoints/standing.ts';
import { chainNamed } from '../../chain/known-chains.ts';
import { readRulebook } from '../../chain/proof/prover.ts';
import { settingsOf } from '../../chain/settings.ts';
import { callsBy, readEndpoint } from '../../control/chains/endpoint-records.ts';
import { type ShownEndpoint, type StoredChain, shownOf, storedChains } from '../../control/chains/setup.ts';
import type { Store } from '../../control/store.ts';
import { chainsInLake } from '../../lake/lake.ts';
import { named, time, toTime } from '../operation.ts';

const limit = z.number().nullable();
const sums = z.record(z.string(), z.number());

const endpointView = z.object({
  label: z.string().describe('Its origin, and a name or number where that is not enough.'),
  role: z.enum(['any', 'archive', 'head']),
  ceilings: z.object({ blocks: limit, second: limit, day: limit, month: limit }),
  health: z.enum([...CONDITIONS, 'unused']),
  cause: z.string().nullable(),
  seen_at: time.nullable().describe('When it last stood so.'),
  head: limit,
  lacks: z.array(z.string()).describe('Methods that it does not have.'),
  limits: z
    .object({ blocks: limit, results: limit, addresses: limit, batch: limit })
    .nullable()
    .describe('As learned.'),
  calls: z
    .object({ day: z.number(), month: z.number(), by_method: sums, by_purpose: sums })
    .describe('Of this day and month in UTC; by method and purpose, of the month.'),
});

export const chainView = named.extend({
  chain_id: z.number().nullable(),
  head: limit.describe('As last seen.'),
  final: limit,
  verify: z.string(),
  head_interval_ms: limit,
  waived: z.array(z.string()).describe('The checks that some of its blocks may fail.'),
  endpoints: z.array(endpointView),
  set_by: z.enum(['chain add', 'variable']),
});

export type ChainView = z.output<typeof chainView>;

async function viewEndpoint(store: Store, chain: string, shown: ShownEndpoint): Promise<z.output<typeof endpointView>> {
  const { standing, tallies, spent } = await readEndpoint(
    store.catalog,
    { chain, endpoint: shown.label },
    dayOf(Date.now()),
  );
  const { at, ...seen } = standing ?? {
    at: null,
    health: 'unused' as const,
    cause: null,
    head: null,
    lacks: [],
    limits: null,
  };
  const calls = { ...spent, by_method: callsBy(tallies, 'method'), by_purpose: callsBy(tallies, 'purpose') };
  return { ...shown, ...seen, seen_at: at === null ? null : toTime(at), calls };
}

/** Every chain that has endpoints, by a variable or else by `chain add`. */
export async function viewChains(store: Store): Promise<ChainView[]> {
  const stored = await storedChains(store);
  const inVariables = Object.keys(store.env).flatMap((variable) => /^CHAINMIRROR_RPC_(\w+)$/.exec(variable)?.[1] ?? []);
  const held = await chainsInLake(store.catalog);
  const views: ChainView[] = [];
  for (const name of new Set([...stored.keys(), ...inVariables.map((typed) => chainNamed(typed).name)])) {
    const [profile, added] = [chainNamed(name), stored.get(name)];
    const given = endpointsInEnvironment(profile, store.env);
    const chain: Omit<StoredChain, 'settings'> | undefined = given
      ? { id: profile.id, endpoints: shownOf(given) }
      : added;
    if (!chain) continue;
    const { verify, headIntervalMs } = settingsOf(profile, store.env, added?.settings);
    const id = chain.id ?? held.findLast((one) => one.name === name)?.id;
    const endpoints = await Promise.all(chain.endpoints.map((shown) => viewEndpoint(store, name, shown)));
    const heads = endpoints.flatMap(({ head }) => head ?? []);
    const seen = await store.catalog
      .selectFrom('upkeep')
      .select('final')
      .where((is) => is.and({ chain: name, chain_id: id ?? -1 }))
      .executeTakeFirst();
    views.push({
      name,
      chain_id: id ?? null,
      head: heads.length > 0 ? Math.max(...heads) : null,
      final: seen?.final ?? null,
      verify,
      head_interval_ms: headIntervalMs,
      waived: id === undefined ? [] : (await readRulebook(store.catalog, { chain: name, chain_id: id })).waivers,
      endpoints,
      set_by: given ? 'variable' : 'chain add',
    });
  }
  return views;
}
