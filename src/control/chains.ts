import { systemClock } from '../base/clock.ts';
import { critical } from '../base/errors.ts';
import { chainNamed } from '../chain/known-chains.ts';
import { ChainNode, endpointsInEnvironment, parseEndpoints, variableOf } from '../chain/node.ts';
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

/** Keeps a chain's endpoints, unless one of them answers for another chain. Answers the chain id, if any answered. */
export async function saveChain({ vault }: Store, name: string, texts: readonly string[]): Promise<number | null> {
  const urls = parseEndpoints(texts, '--rpc');
  const node = new ChainNode(chainNamed(name), urls, systemClock);
  const id = await node
    .identify()
    .catch((error: { kind?: string }) => {
      if (error.kind !== 'transient') throw error;
      return null;
    })
    .finally(() => node.close());
  await vault.put('chain', name, JSON.stringify(urls), { id, endpoints: urls.map(({ origin }) => origin) });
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
    const urls = this.#open.has(name) ? [] : await endpointsOf(this.#store, name);
    const { catalog, home } = this.#store;
    const chain =
      this.#open.get(name) ??
      new LocalChain({
        node: new ChainNode(chainNamed(name), urls, systemClock),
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
