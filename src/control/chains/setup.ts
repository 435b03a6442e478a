// What each chain is read with: its endpoints and settings, from the variables or else the catalog.

import { systemClock } from '../../base/clock.ts';
import { critical, isTransient } from '../../base/errors.ts';
import { type Address, addressesOf, endpointsInEnvironment, parseEndpoints } from '../../chain/endpoints/addresses.ts';
import { finite } from '../../chain/endpoints/standing.ts';
import { httpTransport } from '../../chain/endpoints/transport.ts';
import { chainNamed } from '../../chain/known-chains.ts';
import { ChainNode } from '../../chain/node.ts';
import {
  type ChainSettings,
  DEFAULT_SETTINGS,
  parseHeadInterval,
  parseVerify,
  settingsOf,
  variableOf,
} from '../../chain/settings.ts';
import type { Store } from '../store.ts';
import { pardonEndpoints } from './endpoint-records.ts';
import { EndpointWatch } from './endpoint-watch.ts';

/** A chain's endpoints, from its variable or else from the catalog. */
async function endpointsOf({ vault, env }: Store, name: string): Promise<URL[]> {
  const given = endpointsInEnvironment(chainNamed(name), env);
  if (given) return given;
  const stored = await vault.open('chain', name);
  if (stored) return (JSON.parse(stored) as string[]).map((url) => new URL(url));
  throw critical(`Chain ${name} has no endpoint.`, {
    hint: `Add one: chainmirror chain add ${name} --rpc https://your-node\nOr, before "run" or "server start": export ${variableOf(name)}=https://your-node`,
  });
}

export interface ShownEndpoint extends Pick<Address, 'label' | 'role'> {
  ceilings: Record<keyof Address['ceilings'], number | null>;
}

export const shownOf = (urls: readonly URL[]): ShownEndpoint[] =>
  addressesOf(urls).map(({ label, role, ceilings: { blocks, second, day, month } }) => ({
    label,
    role,
    ceilings: { blocks: finite(blocks), second: finite(second), day: finite(day), month: finite(month) },
  }));

/** What may be shown of a chain that was added. */
export interface StoredChain {
  id: number | null;
  endpoints: ShownEndpoint[];
  settings: ChainSettings;
}

export interface ChainChange {
  rpc?: string[] | undefined;
  verify?: string | undefined;
  head_interval?: string | undefined;
}

export const storedChains = async ({ vault }: Store): Promise<Map<string, StoredChain>> =>
  new Map((await vault.list<StoredChain>('chain')).map(({ name, shown }) => [name, shown]));

/** The chain id, if any endpoint answers. It fails if one answers for another chain. Endpoints start with a clean record. */
async function tryEndpoints(store: Store, name: string, urls: readonly URL[]): Promise<number | null> {
  const node = new ChainNode(chainNamed(name), urls, systemClock);
  const id = await node
    .identify()
    .catch((error: unknown) => {
      if (isTransient(error)) return null;
      throw error;
    })
    .finally(() => node.close());
  await pardonEndpoints(store.catalog, name);
  await new EndpointWatch(store, node, () => undefined).sync();
  return id;
}

/** Keeps what is given, and leaves the rest as it was. Answers the chain id, if it is known. */
export async function saveChain(store: Store, name: string, change: ChainChange): Promise<number | null> {
  const before = (await storedChains(store)).get(name);
  const settings = { ...(before?.settings ?? DEFAULT_SETTINGS) };
  if (change.verify) settings.verify = parseVerify(change.verify, '--verify');
  if (change.head_interval) settings.headIntervalMs = parseHeadInterval(change.head_interval, '--head-interval');
  if (settings.verify === 'full' && settings.headIntervalMs !== null) {
    throw critical('A head interval leaves blocks unproven, and --verify full proves them all.', {
      hint: 'Add --head-interval off, or --verify default.',
    });
  }
  const texts = change.rpc ?? (JSON.parse((await store.vault.open('chain', name)) as string) as string[]);
  const urls = parseEndpoints(texts, '--rpc');
  const id = change.rpc ? await tryEndpoints(store, name, urls) : (before?.id ?? null);
  const shown: StoredChain = { id, endpoints: shownOf(urls), settings };
  await store.vault.put('chain', name, JSON.stringify(urls), shown);
  return id;
}

/** What a chain's node is made from, as plain data. The URLs may hold keys. */
export interface ChainSetup {
  name: string;
  urls: string[];
  settings: ChainSettings;
}

export async function setupOf(store: Store, name: string): Promise<ChainSetup> {
  const urls = (await endpointsOf(store, name)).map(String);
  const settings = settingsOf(chainNamed(name), store.env, (await storedChains(store)).get(name)?.settings);
  return { name, urls, settings };
}

export const nodeOf = ({ name, urls, settings }: ChainSetup, connect = httpTransport): ChainNode =>
  new ChainNode(
    chainNamed(name),
    urls.map((url) => new URL(url)),
    systemClock,
    connect,
    settings,
  );
