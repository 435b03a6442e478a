import { randomUUID } from 'node:crypto';
import type pg from 'pg';
import { MirrorError, stopped, transient } from '../base/errors.ts';
import { groupBy } from '../base/lists.ts';
import { duration } from '../base/units.ts';
import { type PackedError, packError, unpackError } from '../control/hosts/channel.ts';
import { Wire } from './wire.ts';

/** The address that every process hears, the sender too. */
export const EVERYONE = '*';

/** A call got no answer. It may or may not have been carried out. */
export class Unreachable extends MirrorError {
  constructor(message: string) {
    super('transient', message, { hint: "Check that the cluster's processes are running, and can reach the catalog." });
  }
}

export type Reached<Calls, Answers extends boolean = true> = {
  [Name in keyof Calls]: Calls[Name] extends (...given: infer Given) => infer Result
    ? (...given: Given) => Answers extends true ? Promise<Awaited<Result>> : undefined
    : never;
};

/** Calls that some process answers for the time being. It is plain data, to be handed to the one who is to make them. */
export interface Offer<Calls> {
  address: string;
  service: string;
  /** Never set; it only carries the type. */
  calls?: Calls;
}

export interface BusOptions {
  connection: pg.ClientConfig;
  key: string;
  /** No two processes may have the same. */
  address?: string;
  tickMs?: number;
}

export interface Patience {
  /** Without one, a call lasts for as long as the other process says that it is working on it. */
  deadlineMs?: number;
  signal?: AbortSignal;
}

type Packet =
  | { type: 'call'; from: string; id: string | null; service: string; method: string; given: unknown[] }
  | { type: 'answer'; id: string; result?: unknown; error?: PackedError }
  | { type: 'probe'; from: string; ids: string[] }
  | { type: 'status'; working: string[]; unknown: string[] };

interface Waiting {
  id: string;
  address: string;
  silentTicks: number;
  resolve(result: unknown): void;
  reject(error: Error): void;
}

const TICK_MS = 1000;
const SILENT_TICKS_MAX = 6;
/** Each way. */
const CALLS_AT_ONCE_MAX = 10_000;

const proxyOf = <Calls>(call: (method: string, given: unknown[]) => unknown): Calls =>
  new Proxy(
    {},
    { get: (_, name) => (name === 'then' ? undefined : (...given: unknown[]) => call(String(name), given)) },
  ) as Calls;

/** Calls between the processes of a cluster, through the catalog's server. An error keeps its kind and its hint. */
export class Bus {
  readonly address: string;
  readonly #wire: Wire;
  readonly #services = new Map<string, object>();
  readonly #waiting = new Map<string, Waiting>();
  readonly #working = new Map<string, { from: string; calls: object }>();
  #timer: NodeJS.Timeout | undefined;

  private constructor({ connection, key, address = randomUUID(), tickMs = TICK_MS }: BusOptions) {
    this.address = address;
    const onPacket = (packet: unknown): void => this.#receive(packet as Packet);
    this.#wire = new Wire({ connection, key, tickMs, addresses: [address, EVERYONE], onPacket });
  }

  static async open(options: BusOptions): Promise<Bus> {
    const bus = new Bus(options);
    await bus.#wire.open();
    bus.#timer = setInterval(() => bus.#probe(), options.tickMs ?? TICK_MS).unref();
    return bus;
  }

  /** Answers calls to a service until the function that this returns is called. Those under way then count as lost. */
  serve(service: string, calls: object): () => void {
    this.#services.set(service, calls);
    return () => {
      if (this.#services.get(service) === calls) this.#services.delete(service);
      for (const [id, call] of this.#working) {
        if (call.calls !== calls) continue;
        this.#working.delete(id);
        this.#send(call.from, { type: 'status', working: [], unknown: [id] });
      }
    };
  }

  /** Answers some calls for as long as `work` lasts. */
  async offer<Calls extends object, T>(calls: Calls, work: (offer: Offer<Calls>) => Promise<T>): Promise<T> {
    const service = randomUUID();
    const withdraw = this.serve(service, calls);
    try {
      return await work({ address: this.address, service });
    } finally {
      withdraw();
    }
  }

  takeUp<Calls>({ address, service }: Offer<Calls>, patience: Patience = {}): Reached<Calls> {
    return this.reach(address, service, patience);
  }

  reach<Calls>(address: string, service: string, patience: Patience = {}): Reached<Calls> {
    return proxyOf((method, given) => this.#call(address, { service, method, given }, patience));
  }

  /** Calls that want no answer, and may be lost. */
  tell<Calls>(address: string, service: string): Reached<Calls, false> {
    return proxyOf((method, given) => {
      this.#send(address, { type: 'call', from: this.address, id: null, service, method, given });
    });
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    this.#services.clear();
    for (const call of this.#waiting.values()) call.reject(new Unreachable('This process is stopping.'));
    await this.#wire.close();
  }

  #send(address: string, packet: Packet): boolean {
    if (address !== this.address) return this.#wire.send(address, packet);
    const copy = structuredClone(packet);
    queueMicrotask(() => this.#receive(copy));
    return true;
  }

  async #call(
    address: string,
    call: { service: string; method: string; given: unknown[] },
    { deadlineMs, signal }: Patience,
  ): Promise<unknown> {
    if (this.#waiting.size >= CALLS_AT_ONCE_MAX) throw transient('Too many calls wait for other processes.');
    const id = randomUUID();
    const stop = (): void => this.#waiting.get(id)?.reject(stopped());
    let timer: NodeJS.Timeout | undefined;
    try {
      return await new Promise((resolve, reject) => {
        this.#waiting.set(id, { id, address, silentTicks: 0, resolve, reject });
        if (signal?.aborted) return stop();
        signal?.addEventListener('abort', stop);
        const late = (ms: number): void => reject(new Unreachable(`${call.service} took over ${duration(ms)}.`));
        if (deadlineMs !== undefined) timer = setTimeout(late, deadlineMs, deadlineMs);
        if (!this.#send(address, { type: 'call', from: this.address, id, ...call }))
          reject(new Unreachable('The catalog cannot be reached.'));
      });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', stop);
      this.#waiting.delete(id);
    }
  }

  /** Asks after slow calls, since the call, its answer or the other process may have been lost. */
  #probe(): void {
    const slow = [...this.#waiting.values()].filter((call) => call.silentTicks++ > 0);
    for (const [address, calls] of groupBy(slow, (call) => call.address)) {
      const cause = this.#wire.isUp ? 'A process of the cluster does not answer.' : 'The catalog cannot be reached.';
      for (const call of calls) if (call.silentTicks > SILENT_TICKS_MAX) call.reject(new Unreachable(cause));
      this.#send(address, { type: 'probe', from: this.address, ids: calls.map(({ id }) => id) });
    }
  }

  #receive(packet: Packet): void {
    if (packet.type === 'call') void this.#answer(packet);
    else if (packet.type === 'answer') {
      const call = this.#waiting.get(packet.id);
      if (packet.error) call?.reject(unpackError(packet.error));
      else call?.resolve(packet.result);
    } else if (packet.type === 'probe') {
      const working = packet.ids.filter((id) => this.#working.has(id));
      this.#send(packet.from, { type: 'status', working, unknown: packet.ids.filter((id) => !this.#working.has(id)) });
    } else {
      for (const id of packet.working) Object.assign(this.#waiting.get(id) ?? {}, { silentTicks: 0 });
      for (const id of packet.unknown)
        this.#waiting.get(id)?.reject(new Unreachable('A call to another process of the cluster was lost.'));
    }
  }

  async #answer({ from, id, service, method, given }: Packet & { type: 'call' }): Promise<void> {
    const calls = this.#services.get(service) as Record<string, (...given: unknown[]) => unknown> | undefined;
    if (!calls?.[method] || this.#working.size >= CALLS_AT_ONCE_MAX) {
      if (id) this.#send(from, { type: 'status', working: [], unknown: [id] });
      return;
    }
    if (id) this.#working.set(id, { from, calls });
    try {
      const result = await calls[method](...given);
      if (id && this.#working.has(id)) this.#send(from, { type: 'answer', id, result });
    } catch (error) {
      if (id && this.#working.has(id)) this.#send(from, { type: 'answer', id, error: packError(error) });
    } finally {
      if (id) this.#working.delete(id);
    }
  }
}
