import type { Clock } from '../base/clock.ts';
import { critical, isTransient } from '../base/errors.ts';
import { Endpoint } from './endpoint.ts';
import { isFault } from './faults.ts';
import { type ChainProfile, chainWithId } from './known-chains.ts';
import { httpTransport, type Transport } from './transport.ts';

export type Connect = (url: URL, socketUrl?: URL) => Transport;

export const variableOf = (name: string): string => `CHAINMIRROR_RPC_${name.toUpperCase().replaceAll('-', '_')}`;

/** Reads endpoint URLs. `origin` names where they came from; the URLs themselves are never shown. */
export function parseEndpoints(texts: readonly string[], origin: string): URL[] {
  const urls = texts
    .flatMap((text) => text.split(','))
    .filter((text) => text.trim() !== '')
    .map((text, index) => {
      if (/^\s*(http|ws)s?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
      throw critical(`Endpoint ${index + 1} of ${origin} is not a URL.`, {
        hint: 'Write each as http://, https://, ws:// or wss:// and an address, with commas between them.',
      });
    });
  if (urls.every(isSocket)) {
    throw critical(`${origin} has no HTTP endpoint, and a WebSocket is used only to hear of new blocks.`, {
      hint: "Add the node's http:// or https:// URL, after a comma.",
    });
  }
  return urls;
}

/** A chain's endpoints from the variable of its name or of any alias, if one is set. */
export function endpointsInEnvironment(profile: ChainProfile, env: NodeJS.ProcessEnv): URL[] | undefined {
  const variable = [profile.name, ...profile.aliases].map(variableOf).find((name) => env[name]?.trim());
  return variable ? parseEndpoints([String(env[variable])], variable) : undefined;
}

const isSocket = (url: URL): boolean => url.protocol.startsWith('ws');

/** The endpoints of one chain. Work goes to one of them, and to the next once that has failed. */
export class ChainNode {
  readonly profile: ChainProfile;
  readonly endpoints: readonly Endpoint[];
  readonly #identified = new Set<Endpoint>();
  #id: number | null;
  #turn = 0;

  constructor(profile: ChainProfile, urls: readonly URL[], clock: Clock, connect: Connect = httpTransport) {
    this.profile = profile;
    this.#id = profile.id;
    this.endpoints = urls
      .filter((url) => !isSocket(url))
      .map((url) => new Endpoint(url, connect(url, urls.find(isSocket)), clock));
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
  async using<T>(work: (endpoint: Endpoint) => Promise<T>): Promise<T> {
    const endpoint = this.current;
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
