import pLimit from 'p-limit';
import { systemClock } from '../base/clock.ts';
import { critical, isTransient } from '../base/errors.ts';
import type { Catalog } from '../catalog/schema.ts';
import { type Address, addressesOf, endpointsInEnvironment, parseEndpoints } from '../chain/addresses.ts';
import { chainNamed } from '../chain/known-chains.ts';
import { ChainNode } from '../chain/node.ts';
import {
  type ChainSettings,
  DEFAULT_SETTINGS,
  parseHeadInterval,
  parseVerify,
  settingsOf,
  variableOf,
} from '../chain/settings.ts';
import { finite } from '../chain/standing.ts';
import { httpTransport } from '../chain/transport.ts';
import type { Engine } from '../engine/engine.ts';
import type { Chain } from '../lake/chain-service.ts';
import type { Crew } from '../lake/hand.ts';
import { LocalChain } from '../lake/local-chain.ts';
import { concurrencyOf, crewOf } from './concurrency.ts';
import { pardonEndpoints } from './endpoint-records.ts';
import { EndpointWatch } from './endpoint-watch.ts';
import { type Estimate, estimateChain, type Stretch } from './estimate.ts';
import type { Store } from './store.ts';

/** A chain's endpoints, from its variable or else from the catalog. */
export async function endpointsOf({ vault, env }: Store, name: string): Promise<URL[]> {
  const given = endpointsInEnvironment(chainNamed(name), env);
  if (given) return given;
  const stored = await vault.open('chain', name);
  if (stored) return (JSON.parse(stored) as string[]).map((url) => new URL(url));
  throw critical(`Chain ${name} has no endpoint.`, {
    hint: `Add one: chainmirror chain add ${name} --rpc https://your-node\nOr set it: export ${variableOf(name)}=https://your-node`,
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

/** What is being done with a chain that is in use. */
export interface ChainActivity {
  isBackfilling: boolean;
  /** Since it was opened. */
  calls: { endpoint: string; method: string; count: number }[];
}

/** The way to every chain, whether this process follows them or a cluster's workers do. */
export interface ChainAccess {
  readonly activity: ReadonlyMap<string, ChainActivity>;
  /** Fails if the chain has no endpoint. */
  get(name: string): Promise<Chain>;
  estimate(name: string, stretches: readonly Stretch[]): Promise<Estimate>;
  /** Stores the calls made so far, and how each endpoint stands. */
  record(): Promise<void>;
  /** Stores how far each chain was last seen to be final. */
  noteFinality(): Promise<void>;
  /** The next `get` reads the chain's endpoints anew. */
  forget(name: string): Promise<void>;
  close(): Promise<void>;
}

/** What differs where a worker follows a chain for its cluster. */
interface Following {
  crew: Crew;
  /** Takes no write once another worker has taken over. */
  catalog: Catalog;
}

/** One service for each chain, which all the pipelines of a process share. */
export class Chains implements ChainAccess {
  readonly #store: Store;
  readonly #engine: Engine;
  readonly #scratch: string;
  readonly #warn: (message: string) => void;
  readonly #following: Following | undefined;
  readonly #crew: Crew | undefined;
  readonly #open = new Map<string, LocalChain>();
  readonly #watches = new Map<string, EndpointWatch>();
  /** A chain is opened once, and not while it is being closed. */
  readonly #inTurn = pLimit(1);

  constructor(
    store: Store,
    engine: Engine,
    scratch: string,
    warn: (message: string) => void = console.warn,
    following?: Following,
  ) {
    const width = following ? null : concurrencyOf(store.env);
    this.#crew = width ? crewOf(width) : following?.crew;
    this.#following = following;
    this.#warn = warn;
    this.#store = store;
    this.#engine = engine;
    this.#scratch = scratch;
  }

  get activity(): ReadonlyMap<string, ChainActivity> {
    const activityOf = ({ node, isBackfilling }: LocalChain): ChainActivity => ({
      isBackfilling,
      calls: node.endpoints.flatMap(({ label, meter }) =>
        [...meter.calls].map(([method, count]) => ({ endpoint: label, method, count })),
      ),
    });
    return new Map([...this.#open].map(([name, chain]) => [name, activityOf(chain)]));
  }

  async get(name: string): Promise<LocalChain> {
    return this.#open.get(name) ?? this.#inTurn(() => this.#open.get(name) ?? this.#openOne(name));
  }

  async estimate(name: string, stretches: readonly Stretch[]): Promise<Estimate> {
    return estimateChain(await this.get(name), stretches);
  }

  async noteFinality(): Promise<void> {
    for (const chain of this.#open.values()) await chain.noteFinality();
  }

  async record(): Promise<void> {
    await Promise.all([...this.#watches.values()].map((watch) => watch.sync()));
  }

  forget(name: string): Promise<void> {
    return this.#inTurn(async () => {
      const [chain, watch] = [this.#open.get(name), this.#watches.get(name)];
      for (const map of [this.#open, this.#watches]) map.delete(name);
      await chain?.close();
      await watch?.close();
    });
  }

  async close(): Promise<void> {
    await Promise.all([...this.#open.keys()].map((name) => this.forget(name)));
  }

  async #openOne(name: string): Promise<LocalChain> {
    const { home } = this.#store;
    const { catalog } = this.#following ?? this.#store;
    const node = nodeOf(await setupOf(this.#store, name));
    const watch = new EndpointWatch(this.#store, node, this.#warn);
    await watch.start();
    const folders = { lake: home.lake, scratch: this.#scratch };
    const chain = new LocalChain({
      node,
      catalog,
      engine: this.#engine,
      clock: systemClock,
      crew: this.#crew,
      folders,
      files: home.files,
    });
    this.#open.set(name, chain);
    this.#watches.set(name, watch);
    return chain;
  }
}
