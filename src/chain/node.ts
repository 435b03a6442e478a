import type { Clock } from '../base/clock.ts';
import { critical, isTransient } from '../base/errors.ts';
import { type Address, addressesOf } from './addresses.ts';
import { Endpoint } from './endpoint.ts';
import { isFault } from './faults.ts';
import { type ChainProfile, chainWithId } from './known-chains.ts';
import { type ChainSettings, DEFAULT_SETTINGS, variableOf } from './settings.ts';
import { httpTransport, type Transport } from './transport.ts';

export type Connect = (address: Address) => Transport;

/** What calls are counted under. */
export type Purpose = 'head' | 'backfill' | 'verification' | 'check' | 'repair' | 'other';

export interface Errand {
  purpose?: Purpose;
  /** The label of an endpoint to use only if no other can do the work. */
  avoid?: string;
}

/** The endpoints of one chain. Work goes to one of them, and to the next once that has failed. */
export class ChainNode {
  readonly profile: ChainProfile;
  readonly settings: ChainSettings;
  readonly endpoints: readonly Endpoint[];
  readonly #identified = new Set<Endpoint>();
  #id: number | null;
  #turn = 0;

  constructor(
    profile: ChainProfile,
    urls: readonly URL[],
    clock: Clock,
    connect: Connect = httpTransport,
    settings = DEFAULT_SETTINGS,
  ) {
    this.settings = settings;
    this.profile = profile;
    this.#id = profile.id;
    this.endpoints = addressesOf(urls).map((address) => new Endpoint(address, connect(address), clock));
  }

  get current(): Endpoint {
    return this.endpoints[this.#turn % this.endpoints.length] as Endpoint;
  }

  /** Answers the chain id once an endpoint has confirmed it. One that is down is checked before its first use. */
  async identify(): Promise<number> {
    const failures: unknown[] = [];
    const others = this.endpoints.map((endpoint) =>
      this.#identify(endpoint).catch((error: unknown) => {
        if (!isTransient(error)) throw error;
        failures.push(error);
      }),
    );
    await Promise.all(others);
    if (this.#identified.size > 0) return this.#id as number;
    const [first] = failures;
    // A key that has never worked is a mistake, which waiting will not mend.
    if (isFault(first, 'denied') && failures.every((failure) => isFault(failure, 'denied'))) {
      throw critical(first.message, { hint: first.hint });
    }
    throw first;
  }

  /** Keeps one piece of work on one endpoint, so that its answers can vouch for each other. */
  async using<T>(work: (endpoint: Endpoint) => Promise<T>, { avoid }: Errand = {}): Promise<T> {
    const endpoint = [this.current, ...this.endpoints].find(({ label }) => label !== avoid) ?? this.current;
    try {
      await this.#identify(endpoint);
      return await work(endpoint);
    } catch (error) {
      if (isTransient(error) && endpoint === this.current) this.tryAnother();
      throw error;
    }
  }

  tryAnother(): void {
    this.#turn++;
  }

  close(): void {
    for (const endpoint of this.endpoints) endpoint.close();
  }

  async #identify(endpoint: Endpoint): Promise<void> {
    if (this.#identified.has(endpoint)) return;
    const id = Number((await endpoint.call('eth_chainId')) ?? Number.NaN);
    if (!Number.isSafeInteger(id)) throw endpoint.fault('refused', 'eth_chainId', 'the result is not a chain id');
    this.#id ??= id;
    if (id !== this.#id) {
      const { name } = this.profile;
      const actual = chainWithId(id)?.name;
      throw critical(
        `Endpoint ${endpoint.label} serves chain id ${id}${actual ? ` (${actual})` : ''}, but ${name} has id ${this.#id}.`,
        { hint: `Set ${variableOf(name)} to endpoints of ${name} only, or use another chain name in dataset_name.` },
      );
    }
    this.#identified.add(endpoint);
  }
}
