import { Changes, scoped } from '../base/changes.ts';
import type { Clock } from '../base/clock.ts';
import { clamp } from '../base/lists.ts';
import type { Endpoint } from './endpoints/endpoint.ts';
import { isFault, isRefusal } from './endpoints/faults.ts';
import { fetchHeader, type Header, type Link } from './headers.ts';
import type { ChainNode } from './node.ts';

/** The head, with the `final` and `settled` blocks that go with it. */
export interface ChainView {
  head: Header;
  final: number;
  settled: number;
}

export interface Depths {
  /** Bounds on how far `final` trails the head: a node behind a balancer may lag, and some never finalize. */
  finalMin: number;
  finalMax: number;
  /** For a node that has no `finalized` tag. */
  finalAssumed: number;
  /** How far `settled` trails `final`. */
  settling: number;
}

export const DEPTHS: Depths = { finalMin: 32, finalMax: 20_000, finalAssumed: 256, settling: 1024 };

const POLL_MS = { min: 100, max: 2000, withSocket: 3000 };
/** Longer than any pause between polls, so that a pipeline at the head makes no call of its own. */
const VIEW_AGE_MS_MAX = 4000;
/** An endpoint whose head has stood still for both of these gives the next one a turn. */
const QUIET = { ms: 5000, blocks: 5 };
const FINAL_AGE = { ms: 60_000, blocks: 32 };
const SOCKET_RETRY_MS = { dropped: 5000, refused: 3_600_000 };

export const pollIntervalMs = (blockTimeMs: number): number => clamp(blockTimeMs / 4, POLL_MS.min, POLL_MS.max);

/** Knows the head of one chain: by WebSocket where there is one, else by polling at the chain's pace. */
export class Heads {
  readonly #node: ChainNode;
  readonly #clock: Clock;
  readonly #depths: Depths;
  readonly #announced = new Changes();
  readonly #closed = new AbortController();
  #view: ChainView | undefined;
  #viewAt = 0;
  #asking: Promise<ChainView> | undefined;
  #polling: Promise<void> | undefined;
  #finalized = { number: null as number | null, at: 0, head: Number.NEGATIVE_INFINITY };
  #blockTimeMs: number;
  #highest: Link | undefined;
  #movedAt = 0;
  #turnedAt = 0;
  #unread = false;
  #socketLive = false;
  #socketDueAt = 0;

  constructor(node: ChainNode, clock: Clock, depths: Depths = DEPTHS) {
    this.#node = node;
    this.#clock = clock;
    this.#depths = depths;
    this.#blockTimeMs = node.profile.blockTimeMs ?? 1000;
  }

  /** When the head last changed. */
  get movedAt(): number {
    return this.#movedAt;
  }

  async recent(): Promise<ChainView> {
    const ageMax = VIEW_AGE_MS_MAX + (this.#node.settings.headIntervalMs ?? 0);
    return this.#view && this.#clock.now() - this.#viewAt < ageMax ? this.#view : this.fresh();
  }

  /** Callers at the same time share one call. */
  fresh(): Promise<ChainView> {
    this.#asking ??= this.#ask().finally(() => {
      this.#asking = undefined;
    });
    return this.#asking;
  }

  /** Resolves when the head is another, or has been asked for once more. All callers share one poll. */
  async change(knownHash: string): Promise<void> {
    if (this.#view?.head.hash !== knownHash) return;
    this.#polling ??= this.#poll().finally(() => {
      this.#polling = undefined;
    });
    return this.#polling;
  }

  close(): void {
    this.#closed.abort();
  }

  async #ask(): Promise<ChainView> {
    this.#unread = false;
    const view = await this.#node.using(
      async (endpoint) => {
        const isFirst = this.#finalized.head === Number.NEGATIVE_INFINITY;
        const [head, first] = await Promise.all([
          fetchHeader(endpoint, 'latest'),
          isFirst && this.#askFinalized(endpoint),
        ]);
        if (first !== false) this.#finalized = { number: first, at: this.#clock.now(), head: head.number };
        const { finalMin, finalMax, finalAssumed, settling } = this.#depths;
        const finalized = (await this.#finalizedAt(endpoint, head.number)) ?? head.number - finalAssumed;
        const final = clamp(finalized, head.number - finalMax, head.number - finalMin);
        this.#node.gaveHead(endpoint, head.number);
        return { head, final, settled: final - settling };
      },
      { purpose: 'head', isHarmless: true },
    );
    this.#viewAt = this.#clock.now();
    this.#notice(view.head);
    this.#view = view;
    return view;
  }

  async #poll(): Promise<void> {
    const { headIntervalMs } = this.#node.settings;
    if (headIntervalMs === null) this.#listen();
    if (!this.#unread) {
      const polling = pollIntervalMs(this.#blockTimeMs);
      // Polling goes on beside a socket, which can die in silence and says nothing of a rollback.
      const ms = headIntervalMs ?? (this.#socketLive ? POLL_MS.withSocket : polling);
      await scoped(this.#closed.signal, (scope) =>
        Promise.race([this.#clock.sleep(ms, scope.signal), this.#announced.next(scope.signal)]),
      );
    }
    await this.fresh();
  }

  /** Going back and forth between endpoints at different heights is no movement of the chain. */
  #notice(head: Link): void {
    const now = this.#clock.now();
    const blocks = head.number - (this.#highest?.number ?? Number.NEGATIVE_INFINITY);
    const isOwnFork = this.#node.endpoints.length === 1 && head.hash !== this.#view?.head.hash;
    if (isOwnFork || (blocks >= 0 && head.hash !== this.#highest?.hash)) {
      if (blocks > 0 && this.#highest)
        this.#blockTimeMs = 0.75 * this.#blockTimeMs + (0.25 * (now - this.#movedAt)) / blocks;
      [this.#highest, this.#movedAt, this.#turnedAt] = [head, now, now];
    } else if (now - this.#turnedAt >= Math.max(QUIET.ms, QUIET.blocks * this.#blockTimeMs)) {
      this.#turnedAt = now;
      this.#node.tryAnother();
    }
  }

  async #finalizedAt(endpoint: Endpoint, head: number): Promise<number | null> {
    const known = this.#finalized;
    const moved = Math.abs(head - known.head);
    const stale = moved >= FINAL_AGE.blocks || (moved > 0 && this.#clock.now() - known.at >= FINAL_AGE.ms);
    if (!stale) return known.number;
    const number = await this.#askFinalized(endpoint);
    this.#finalized = { number, at: this.#clock.now(), head };
    return number;
  }

  #askFinalized(endpoint: Endpoint): Promise<number | null> {
    return fetchHeader(endpoint, 'finalized').then(
      (header) => header.number,
      (error: unknown) => {
        if (isRefusal(error) || isFault(error, 'unsupported') || isFault(error, 'pruned')) return null;
        throw error;
      },
    );
  }

  #listen(): void {
    if (this.#clock.now() < this.#socketDueAt) return;
    this.#socketDueAt = Number.POSITIVE_INFINITY;
    const onHead = (): void => {
      this.#socketLive = this.#unread = true;
      this.#announced.notify();
    };
    void this.#node
      .first({ purpose: 'head' })
      .transport.watchHeads(onHead)
      .then((subscribed) => {
        const worked = subscribed || this.#socketLive;
        this.#socketLive = false;
        this.#socketDueAt = this.#clock.now() + (worked ? SOCKET_RETRY_MS.dropped : SOCKET_RETRY_MS.refused);
      });
  }
}
