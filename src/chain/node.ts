import type { Clock } from '../base/clock.ts';
import { critical, isTransient } from '../base/errors.ts';
import { type Address, addressesOf } from './endpoints/addresses.ts';
import { type Errand, inOrderOfChoice, isHistory } from './endpoints/choice.ts';
import { Connection } from './endpoints/connection.ts';
import { Endpoint } from './endpoints/endpoint.ts';
import { isFault, RpcFault } from './endpoints/faults.ts';
import { httpTransport, type Transport } from './endpoints/transport.ts';
import { areCanonical, fetchHeader, type Link } from './headers.ts';
import { type ChainProfile, chainWithId } from './known-chains.ts';
import { type ChainSettings, DEFAULT_SETTINGS, variableOf } from './settings.ts';

export type Connect = (address: Address) => Transport;

/** An endpoint comes back when its head is this close to the highest that another has given. */
const RETURN_LAG_MAX = 2;
/** Once one endpoint has confirmed the chain, the others are waited for no longer than this. */
const STRAGGLERS_MS = 3000;

/** The endpoints of one chain. Work goes to the first that suits it and is well, and to the next if that fails. */
export class ChainNode {
  readonly profile: ChainProfile;
  readonly urls: readonly URL[];
  readonly settings: ChainSettings;
  readonly endpoints: readonly Connection[];
  readonly #clock: Clock;
  /** The endpoints that have confirmed the chain, or are being asked to. */
  readonly #identities = new Map<Connection, Promise<void>>();
  readonly #probed = new Set<Connection>();
  #id: number | null;
  #headGiver: Endpoint | undefined;

  constructor(
    profile: ChainProfile,
    urls: readonly URL[],
    clock: Clock,
    connect: Connect = httpTransport,
    settings = DEFAULT_SETTINGS,
  ) {
    this.profile = profile;
    this.urls = urls;
    this.settings = settings;
    this.#clock = clock;
    this.#id = profile.id;
    this.endpoints = addressesOf(urls).map((address) => new Connection(address, connect(address), clock));
  }

  /** Where history would be asked for now. */
  get current(): Connection {
    return this.first({ purpose: 'backfill' });
  }

  first(errand: Errand): Connection {
    return inOrderOfChoice(this.endpoints, errand)[0] as Connection;
  }

  /** Answers the chain id once an endpoint has confirmed it. One that is down is checked before its first use. */
  async identify(): Promise<number> {
    const [confirmed, failures]: [Set<Connection>, unknown[]] = [new Set(), []];
    const over = new AbortController();
    const tries = this.endpoints.map(async (connection) => {
      try {
        await this.#identify(connection);
        confirmed.add(connection);
      } catch (error) {
        if (!isTransient(error)) throw error;
        if (error instanceof RpcFault) connection.health.failed(error.fault, error.message);
        failures.push(error);
      }
    });
    const hasOne = (): Promise<void> =>
      confirmed.size > 0 && tries.length > 1
        ? this.#clock.sleep(STRAGGLERS_MS, over.signal)
        : new Promise(() => undefined);
    await Promise.race([Promise.all(tries), ...tries.map((tried) => tried.then(hasOne))]).finally(() => over.abort());
    if (confirmed.size === 0) {
      const [first] = failures;
      // A key that has never worked is a mistake, which waiting will not mend.
      const isMistake = isFault(first, 'denied') && failures.every((failure) => isFault(failure, 'denied'));
      throw isMistake ? critical(first.message, { hint: first.hint }) : first;
    }
    for (const connection of this.endpoints) {
      const { health, label } = connection;
      if (!confirmed.has(connection) && !health.out) health.failed('silent', `${label} is slow to answer`);
    }
    return this.#id as number;
  }

  /**
   * Keeps one piece of work on one endpoint, so that its answers can vouch for each other. After an `RpcFault` the
   * work begins anew on the next.
   */
  async using<T>(work: (endpoint: Endpoint) => Promise<T>, errand: Errand = {}): Promise<T> {
    const order = inOrderOfChoice(this.endpoints, errand);
    for (const connection of this.endpoints) if (connection !== order[0]) this.#probeIfDue(connection);
    const faults: RpcFault[] = [];
    for (const connection of order) {
      const { health } = connection;
      const { era } = health;
      if (faults.length > 0 && health.isDown) continue;
      try {
        const identified = this.#identify(connection);
        if (!errand.isHarmless || this.endpoints.length > 1) await identified;
        const working = work(new Endpoint(connection, errand.purpose ?? 'other'));
        working.catch(() => undefined);
        await identified;
        const result = await working;
        // One that is behind still answers, so that shows nothing.
        if (health.era === era && health.out?.kind !== 'behind') health.out = null;
        return result;
      } catch (error) {
        if (!(error instanceof RpcFault)) throw error;
        if (error.fault === 'pruned' && isHistory(errand)) health.lacksHistory(error);
        else if (error.fault !== 'distrusted' && error.fault !== 'ceiling')
          health.failed(error.fault, error.message, era);
        faults.push(error);
      }
    }
    // An endpoint that lacks the blocks is not the one that the work waits for.
    throw faults.find(({ fault }) => fault !== 'pruned') ?? faults[0];
  }

  /** A conflict leads to deleted rows, so it counts only from an endpoint that is then seen to be of this chain. */
  areCanonical(links: readonly Link[]): Promise<boolean[]> {
    const check = async (endpoint: Endpoint): Promise<boolean[]> => {
      const answers = await areCanonical(endpoint, links);
      if (answers.includes(false)) await this.#requireId(endpoint);
      return answers;
    };
    return this.using(check, { purpose: 'verification' });
  }

  gaveHead(endpoint: Endpoint, head: number): void {
    endpoint.health.head = head;
    this.#headGiver = endpoint;
  }

  /** The highest head of the endpoints that answer; null while one of them has not been asked. */
  get highest(): number | null {
    const heads = this.endpoints.flatMap(({ health: { out, head } }) => (out && out.kind !== 'behind' ? [] : [head]));
    return heads.length === 0 || heads.includes(null) ? null : Math.max(...(heads as number[]));
  }

  /** The head stands still or is too low, so the endpoint that gave it makes way. */
  tryAnother(): void {
    if (this.endpoints.length === 1 || !this.#headGiver) return;
    const { health, label } = this.#headGiver;
    health.failed('behind', `${label} stays at block ${health.head}`);
  }

  close(): void {
    for (const connection of this.endpoints) connection.close();
  }

  /** Beside the work, so that nothing waits for an endpoint that may still be down. */
  #probeIfDue(connection: Connection): void {
    const { health, label } = connection;
    if (!health.out || this.#clock.now() < health.out.until || this.#probed.has(connection)) return;
    const highest = Math.max(...this.endpoints.map((other) => other.health.head ?? 0));
    const probe = async (): Promise<void> => {
      const endpoint = new Endpoint(connection, 'other');
      await this.#requireId(endpoint);
      health.head = (await fetchHeader(endpoint, 'latest')).number;
      if (health.head >= highest - RETURN_LAG_MAX) health.out = null;
      else health.failed('behind', `${label} is at block ${health.head}, and another at ${highest}`);
    };
    this.#probed.add(connection);
    probe()
      .catch((error: Error) => health.failed(error instanceof RpcFault ? error.fault : 'denied', error.message))
      .finally(() => this.#probed.delete(connection));
  }

  #identify(connection: Connection): Promise<void> {
    const asking =
      this.#identities.get(connection) ??
      this.#requireId(new Endpoint(connection, 'other')).catch((error: unknown) => {
        this.#identities.delete(connection);
        throw error;
      });
    this.#identities.set(connection, asking);
    return asking;
  }

  async #requireId(endpoint: Endpoint): Promise<void> {
    const id = Number((await endpoint.call('eth_chainId')) ?? Number.NaN);
    if (!Number.isSafeInteger(id)) throw endpoint.fault('refused', 'eth_chainId', 'the result is not a chain id');
    this.#id ??= id;
    if (id === this.#id) return;
    const { name } = this.profile;
    const actual = chainWithId(id)?.name;
    throw critical(
      `Endpoint ${endpoint.label} serves chain id ${id}${actual ? ` (${actual})` : ''}, but ${name} has id ${this.#id}.`,
      { hint: `Set ${variableOf(name)} to endpoints of ${name} only, or use another chain name in dataset_name.` },
    );
  }
}
