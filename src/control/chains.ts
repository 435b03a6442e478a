import { systemClock } from '../base/clock.ts';
import { critical, isTransient } from '../base/errors.ts';
import { addressesOf, endpointsInEnvironment, parseEndpoints } from '../chain/addresses.ts';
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
import { httpTransport } from '../chain/transport.ts';
import type { Engine } from '../engine/engine.ts';
import { LocalChain } from '../lake/local-chain.ts';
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

/** What may be shown of a chain that was added. */
export interface StoredChain {
  id: number | null;
  endpoints: string[];
  settings: ChainSettings;
}

export interface ChainChange {
  rpc?: string[] | undefined;
  verify?: string | undefined;
  head_interval?: string | undefined;
}

const storedChain = async ({ vault }: Store, name: string): Promise<StoredChain | undefined> =>
  (await vault.list<StoredChain>('chain')).find((item) => item.name === name)?.shown;

/** The chain id, if any endpoint answers. It fails if one answers for another chain. */
async function askForId(name: string, urls: readonly URL[]): Promise<number | null> {
  const node = new ChainNode(chainNamed(name), urls, systemClock);
  try {
    return await node.identify();
  } catch (error) {
    if (isTransient(error)) return null;
    throw error;
  } finally {
    node.close();
  }
}

/** Keeps what is given, and leaves the rest as it was. Answers the chain id, if it is known. */
export async function saveChain(store: Store, name: string, change: ChainChange): Promise<number | null> {
  const before = await storedChain(store, name);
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
  const id = change.rpc ? await askForId(name, urls) : (before?.id ?? null);
  const shown: StoredChain = { id, endpoints: addressesOf(urls).map(({ label }) => label), settings };
  await store.vault.put('chain', name, JSON.stringify(urls), shown);
  return id;
}

/** One service for each chain, which all the pipelines of a process share. */
export class Chains {
  readonly #store: Store;
  readonly #engine: Engine;
  readonly #scratch: string;
  readonly #open = new Map<string, LocalChain>();

  constructor(store: Store, engine: Engine, scratch: string) {
    this.#store = store;
    this.#engine = engine;
    this.#scratch = scratch;
  }

  get opened(): ReadonlyMap<string, LocalChain> {
    return this.#open;
  }

  async get(name: string): Promise<LocalChain> {
    const known = this.#open.get(name);
    if (known) return known;
    const { catalog, home, env } = this.#store;
    const [profile, urls] = [chainNamed(name), await endpointsOf(this.#store, name)];
    const settings = settingsOf(profile, env, (await storedChain(this.#store, name))?.settings);
    const chain =
      this.#open.get(name) ??
      new LocalChain({
        node: new ChainNode(profile, urls, systemClock, httpTransport, settings),
        catalog,
        engine: this.#engine,
        clock: systemClock,
        folders: { lake: home.lake, scratch: this.#scratch },
      });
    this.#open.set(name, chain);
    return chain;
  }

  /** The next `get` reads the chain's endpoints anew. */
  async forget(name: string): Promise<void> {
    const chain = this.#open.get(name);
    this.#open.delete(name);
    await chain?.close();
  }

  async close(): Promise<void> {
    await Promise.all([...this.#open.keys()].map((name) => this.forget(name)));
  }
}
