import pLimit from 'p-limit';
import { systemClock } from '../base/clock.ts';
import { critical, isTransient } from '../base/errors.ts';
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
import { LocalChain } from '../lake/local-chain.ts';
import { pardonEndpoints } from './endpoint-records.ts';
import { EndpointWatch } from './endpoint-watch.ts';
import type { Store } from './store.ts';

/** A chain's endpoints, from its variable or else from the catalog. */
async function endpointsOf({ vault, env }: Store, name: string): Promise<URL[]> {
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

/** One service for each chain, which all the pipelines of a process share. */
export class Chains {
  readonly #store: Store;
  readonly #engine: Engine;
  readonly #scratch: string;
  readonly #warn: (message: string) => void;
  readonly #open = new Map<string, LocalChain>();
  readonly #watches = new Map<string, EndpointWatch>();
  /** A chain is opened once, and not while it is being closed. */
  readonly #inTurn = pLimit(1);

  constructor(store: Store, engine: Engine, scratch: string, warn: (message: string) => void = console.warn) {
    this.#warn = warn;
    this.#store = store;
    this.#engine = engine;
    this.#scratch = scratch;
  }

  get opened(): ReadonlyMap<string, LocalChain> {
    return this.#open;
  }

  async get(name: string): Promise<LocalChain> {
    return this.#open.get(name) ?? this.#inTurn(() => this.#open.get(name) ?? this.#openOne(name));
  }

  /** Stores the calls made so far, and how each endpoint stands. */
  async record(): Promise<void> {
    await Promise.all([...this.#watches.values()].map((watch) => watch.sync()));
  }

  /** The next `get` reads the chain's endpoints anew. */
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
    const { catalog, home, env } = this.#store;
    const [profile, urls] = [chainNamed(name), await endpointsOf(this.#store, name)];
    const settings = settingsOf(profile, env, (await storedChains(this.#store)).get(name)?.settings);
    const node = new ChainNode(profile, urls, systemClock, httpTransport, settings);
    const watch = new EndpointWatch(this.#store, node, this.#warn);
    await watch.start();
    const folders = { lake: home.lake, scratch: this.#scratch };
    const chain = new LocalChain({
      node,
      catalog,
      engine: this.#engine,
      clock: systemClock,
      folders,
      files: home.files,
    });
    this.#open.set(name, chain);
    this.#watches.set(name, watch);
    return chain;
  }
}
