import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import type { Clock } from '../base/clock.ts';
import { Spool } from '../base/files.ts';
import type { Catalog } from '../catalog/schema.ts';
import { Ancestry } from '../chain/ancestry.ts';
import type { Errand } from '../chain/endpoints/choice.ts';
import { findFork } from '../chain/fork.ts';
import { firstBlockAt, type Link, parentOf } from '../chain/headers.ts';
import { type ChainView, type Depths, Heads } from '../chain/heads.ts';
import type { ChainNode } from '../chain/node.ts';
import { Prover } from '../chain/proof/prover.ts';
import type { Engine } from '../engine/engine.ts';
import type { SharedFiles } from '../storage/shared/shared-files.ts';
import type { Chain, ChainState, Planned, Recipe, Slice } from './chain-service.ts';
import { type Asking, forConversions } from './convert.ts';
import { type Crew, ownHand, RANGES_A_PLACE } from './hand.ts';
import { Lake } from './lake.ts';
import { cutOrphans } from './orphans.ts';
import { ChainReader } from './reader.ts';
import type { Need, Segment } from './segment.ts';

export interface LocalChainParts {
  node: ChainNode;
  catalog: Catalog;
  engine: Engine;
  clock: Clock;
  depths?: Depths;
  crew?: Crew | undefined;
  folders: { lake: string; scratch: string };
  files: SharedFiles;
}

interface Opened {
  id: number;
  lake: Lake;
  prover: Prover;
  reader: ChainReader;
}

/** Fewer than an endpoint's requests at once, so that the head never queues behind history. */
const BACKFILLS_AT_ONCE = 12;
const REQUESTS_A_RANGE = 4 / 3;
/** A backfill that waits for its sink still counts as one for so long. */
const BACKFILL_LULL_MS = 2000;

/** A chain's service in the process that talks to its endpoints: one head, one fetcher, one lake. */
export class LocalChain implements Chain {
  readonly node: ChainNode;
  readonly #parts: LocalChainParts;
  readonly #heads: Heads;
  readonly #spool: Spool;
  readonly #ancestry = new Ancestry();
  readonly #backfills = pLimit(BACKFILLS_AT_ONCE);
  readonly #loads = new Map<Promise<unknown>, 'live' | 'backfill'>();
  readonly #closing = new AbortController();
  #lake: Lake | undefined;
  #lastSeen: ChainState | undefined;
  #backfilledAt = Number.NEGATIVE_INFINITY;
  #opened: Promise<Opened> | undefined;
  #swept: { when: string; done: Promise<void> } | undefined;

  constructor(parts: LocalChainParts) {
    this.node = parts.node;
    this.#parts = parts;
    setMaxListeners(0, this.#closing.signal);
    this.#spool = new Spool(parts.folders.scratch);
    this.#heads = new Heads(parts.node, parts.clock, parts.depths);
    for (const { health, label } of parts.node.endpoints)
      health.onDistrust = async () => (await this.lake()).doubt(label);
  }

  async identify(): Promise<number> {
    const opening = this.#open();
    // The head is wanted next. Among several endpoints, the id first shows which of them answer.
    const ready = this.node.endpoints.length > 1 ? opening : Promise.resolve();
    ready.then(() => this.#heads.recent()).catch(() => undefined);
    return (await opening).id;
  }

  async lake(): Promise<Lake> {
    return (await this.#open()).lake;
  }

  async state(age: 'recent' | 'fresh'): Promise<ChainState> {
    const { head, final, settled } = await this.#heads[age]();
    const { number, hash, timestamp } = head;
    this.#lastSeen = {
      head: { number, hash, timestamp },
      final,
      settled,
      movedAt: this.#heads.movedAt,
      highest: this.node.highest,
    };
    return this.#lastSeen;
  }

  /** Keeps how far the chain was last seen to be final, for upkeep in any process. It asks nothing of the node. */
  async noteFinality(): Promise<void> {
    const seen = this.#lastSeen;
    if (seen) await this.#lake?.remember({ final: seen.final, settled: seen.settled });
  }

  async fetching<T>(errand: Errand, work: (parts: Asking) => Promise<T>): Promise<T> {
    const [{ prover }, view] = [await this.#open(), await this.#heads.recent()];
    return this.node.using((endpoint) => work({ endpoint, view, prover }), errand);
  }

  get isBackfilling(): boolean {
    return (
      [...this.#loads.values()].includes('backfill') || this.#parts.clock.now() - this.#backfilledAt < BACKFILL_LULL_MS
    );
  }

  awaitHead(knownHash: string): Promise<void> {
    return this.#heads.change(knownHash);
  }

  async plan(needs: readonly Need[], from: number, limit: number, rows: number): Promise<Planned> {
    return (await this.#open()).reader.plan({ needs, from, to: limit, rows }, await this.#heads.recent());
  }

  async load(needs: readonly Need[], from: number, to: number, rows: number, recipe?: Recipe): Promise<Slice> {
    const [{ reader }, view] = [await this.#open(), await this.#heads.recent()];
    const live = from > view.final;
    if (this.#parts.crew) this.#widen(this.#parts.crew.width);
    const loading = live
      ? reader.load({ needs, from, to, rows }, view)
      : this.#backfills(async () => {
          await Promise.allSettled([...this.#loads].flatMap(([other, kind]) => (kind === 'live' ? other : [])));
          return reader.load({ needs, from, to, rows, recipe }, await this.#heads.recent());
        });
    this.#loads.set(loading, live ? 'live' : 'backfill');
    const slice = await loading.finally(() => this.#loads.delete(loading));
    if (live) this.#ancestry.learn(slice.links);
    else this.#backfilledAt = this.#parts.clock.now();
    if (this.#loads.size === 0 && live) await this.#spool.clear();
    return slice;
  }

  /** The head's own ancestors need no call, so pipelines that follow it together cost no more than one. */
  async areCanonical(links: readonly Link[]): Promise<boolean[]> {
    const { head } = await this.#heads.recent();
    this.#ancestry.learn([parentOf(head), head]);
    if (links.every((link) => this.#ancestry.leadsTo(head, link))) return links.map(() => true);
    return this.node.areCanonical(links);
  }

  async firstBlockAt(seconds: number): Promise<number> {
    const { head } = await this.#heads.recent();
    return this.node.using((endpoint) => firstBlockAt(endpoint, seconds, head.number));
  }

  async dropOrphans(): Promise<void> {
    const [{ lake }, view] = [await this.#open(), await this.#heads.recent()];
    const when = `${view.head.hash} ${lake.added}`;
    if (this.#swept?.when !== when) this.#swept = { when, done: this.#sweep(lake, view) };
    await this.#swept.done.catch((error: unknown) => {
      this.#swept = undefined;
      throw error;
    });
  }

  async cutIfOrphaned(segment: Segment): Promise<boolean> {
    const [{ lake }, { head }] = [await this.#open(), await this.#heads.fresh()];
    const fork = await findFork((links) => this.areCanonical(links), [segment.links], head.number);
    if (fork) await lake.cut(segment, fork.ancestor?.number);
    return fork !== null;
  }

  async dropAbove(block: number): Promise<void> {
    const lake = await this.lake();
    for (const { id } of await lake.collections()) {
      const above: Segment[] = [];
      for await (const page of lake.newestFirst(id)) above.push(...page.filter(({ to }) => to > block));
      for (const segment of above) await lake.cut(segment, block);
    }
  }

  async tryAnother(): Promise<void> {
    this.node.tryAnother();
  }

  /** Cuts off what is being fetched, and resolves when nothing is. */
  async close(): Promise<void> {
    this.#closing.abort();
    this.#heads.close();
    this.node.close();
    await Promise.allSettled([...this.#loads.keys(), this.#swept?.done]);
    await this.#spool.clear();
  }

  #widen(width: number): void {
    this.#backfills.concurrency = Math.max(BACKFILLS_AT_ONCE, RANGES_A_PLACE * width);
    for (const { gate } of this.node.endpoints) gate.widen(Math.ceil(width * REQUESTS_A_RANGE));
  }

  async #sweep(lake: Lake, view: ChainView): Promise<void> {
    const since = lake.unsweptFrom - 1;
    lake.unsweptFrom = view.head.number + 1;
    await cutOrphans(lake, (links) => this.areCanonical(links), view, since).catch((error: unknown) => {
      lake.unsweptFrom = 0;
      throw error;
    });
  }

  #open(): Promise<Opened> {
    const { node, catalog, engine, clock, folders, files } = this.#parts;
    this.#opened ??= node.identify().then(
      async (id) => {
        const prover = await Prover.open(node, catalog, id);
        const lake = new Lake(catalog, { lake: folders.lake, files }, { name: node.profile.name, id }, clock);
        this.#lake = lake;
        const check = (links: readonly Link[]): Promise<boolean[]> => this.areCanonical(links);
        return {
          id,
          lake,
          prover,
          reader: new ChainReader({
            prover,
            lake,
            node,
            hand: ownHand({
              lake,
              engine: forConversions(engine),
              scratch: folders.scratch,
              spool: this.#spool,
            }),
            crew: this.#parts.crew,
            closed: this.#closing.signal,
            areCanonical: check,
          }),
        };
      },
      (error: unknown) => {
        this.#opened = undefined;
        throw error;
      },
    );
    return this.#opened;
  }
}
