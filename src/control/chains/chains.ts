import pLimit from 'p-limit';
import { systemClock } from '../../base/clock.ts';
import type { Catalog } from '../../catalog/schema.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Chain } from '../../lake/chain-service.ts';
import type { Crew } from '../../lake/hand.ts';
import { LocalChain } from '../../lake/local-chain.ts';
import { type Estimate, estimateChain, type Stretch } from '../apply/estimate.ts';
import type { Store } from '../store.ts';
import { concurrencyOf, crewOf } from './concurrency.ts';
import { EndpointWatch } from './endpoint-watch.ts';
import { nodeOf, setupOf } from './setup.ts';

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
