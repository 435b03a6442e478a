import { setMaxListeners } from 'node:events';
import { abandonable } from '../../base/changes.ts';
import { systemClock } from '../../base/clock.ts';
import { stopped, transient } from '../../base/errors.ts';
import { type Reached, Unreachable } from '../bus.ts';
import type { Member } from '../member.ts';
import { ensureDuty, isOpen, readRoster } from '../roster.ts';
import { CHAIN, type FollowerCalls, followerLease } from './follower.ts';

type Follower = Reached<FollowerCalls>;

interface Route {
  follower: Follower;
  holder: string;
  /** Aborts once its lease is seen to have passed on, which ends the calls that wait for it. */
  moved: AbortController;
}

/** Twice what it takes to replace a worker that is lost. */
const PATIENCE_MS = 30_000;
const RETRY_MS = 50;
const LOOK_EVERY_MS = 1000;

/** Takes calls to the worker that follows a chain, which it knows by its lease. */
export class Router {
  readonly #member: Member;
  readonly #routes = new Map<string, Route>();
  readonly #closed = new AbortController();
  readonly #summons = new Map<string, Promise<void>>();
  #looking: Promise<void> | undefined;

  constructor(member: Member) {
    this.#member = member;
    setMaxListeners(0, this.#closed.signal);
    void this.#keepLooking();
  }

  /** Has the chain followed if it is not, and asks again if its follower is lost. */
  async ask<T>(chain: string, call: (follower: Follower) => Promise<T>): Promise<T> {
    const { signal } = this.#closed;
    for (let until: number | undefined; !signal.aborted; await systemClock.sleep(RETRY_MS, signal)) {
      const route = await this.#routeTo(chain);
      if (!route) await this.#summon(chain);
      else {
        const askedAt = performance.now();
        try {
          return await this.#follow(chain, route, call);
        } catch (error) {
          if (!(error instanceof Unreachable)) throw error;
          // A call that was worked on for long does not count against the next follower.
          if (performance.now() - askedAt > PATIENCE_MS) until = undefined;
        }
      }
      until ??= performance.now() + PATIENCE_MS;
      if (performance.now() > until) throw new Unreachable(`No worker follows the chain ${chain}.`);
    }
    throw stopped();
  }

  /** One try, if the chain has a follower. */
  async ifFollowed(
    chain: string,
    call: (follower: Follower) => Promise<void>,
    signal = this.#closed.signal,
  ): Promise<void> {
    const route = await this.#routeTo(chain);
    if (route) await abandonable(this.#follow(chain, route, call), signal);
  }

  async followed(): Promise<string[]> {
    await this.#look();
    return [...this.#routes.keys()];
  }

  close(): void {
    this.#closed.abort();
    for (const chain of this.#routes.keys()) this.#drop(chain);
  }

  async #follow<T>(chain: string, route: Route, call: (follower: Follower) => Promise<T>): Promise<T> {
    try {
      return await call(route.follower);
    } catch (error) {
      if (route.moved.signal.aborted) throw new Unreachable(`The follower of ${chain} has moved.`);
      if (error instanceof Unreachable) await this.#look();
      throw error;
    }
  }

  async #routeTo(chain: string): Promise<Route | undefined> {
    if (!this.#routes.has(chain)) await this.#look();
    return this.#routes.get(chain);
  }

  /** Many calls wait side by side, and once a second is enough for them all. */
  #summon(chain: string): Promise<void> {
    if (!this.#summons.has(chain)) {
      this.#summons.set(chain, this.#askForFollower(chain));
      setTimeout(() => this.#summons.delete(chain), LOOK_EVERY_MS).unref();
    }
    return this.#summons.get(chain) as Promise<void>;
  }

  async #askForFollower(chain: string): Promise<void> {
    if (!(await readRoster(this.#member)).workers.some(isOpen))
      throw transient(`No worker is running to follow the chain ${chain}.`, { hint: 'Start one: chainmirror worker' });
    // If Temporal is away, a follower that is only taking its lease again may still come.
    ensureDuty(this.#member, { kind: CHAIN, name: chain, bytes: 0 }).catch(() => undefined);
  }

  async #keepLooking(): Promise<void> {
    const { signal } = this.#closed;
    for (; !signal.aborted; await systemClock.sleep(LOOK_EVERY_MS, signal))
      if (this.#routes.size > 0) await this.#look().catch(() => undefined);
  }

  #look(): Promise<void> {
    this.#looking ??= this.#readLeases().finally(() => {
      this.#looking = undefined;
    });
    return this.#looking;
  }

  async #readLeases(): Promise<void> {
    const { store, bus } = this.#member;
    const prefix = followerLease('');
    const leases = await store.locks.holdings(prefix);
    const holders = new Map(leases.map(({ name, holder }) => [name.slice(prefix.length), holder]));
    for (const [chain, { holder }] of this.#routes) if (holders.get(chain) !== holder) this.#drop(chain);
    for (const [chain, holder] of holders) {
      if (this.#routes.has(chain) || this.#closed.signal.aborted) continue;
      const moved = new AbortController();
      setMaxListeners(0, moved.signal);
      const follower = bus.reach<FollowerCalls>(holder, followerLease(chain), { signal: moved.signal });
      this.#routes.set(chain, { holder, moved, follower });
    }
  }

  #drop(chain: string): void {
    this.#routes.get(chain)?.moved.abort();
    this.#routes.delete(chain);
  }
}
