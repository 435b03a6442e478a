import { scoped } from '../../base/changes.ts';
import { transient } from '../../base/errors.ts';
import { sumOf } from '../../base/lists.ts';
import type { Link } from '../../chain/headers.ts';
import type { ChainService, ChainState, Slice } from '../../lake/chain-service.ts';
import type { Feed } from '../../lake/feed.ts';
import { revisionOf } from '../../lake/retired.ts';
import { boundsOf, tipOf, trackOf } from '../checkpoint.ts';
import type { Lane } from '../lane.ts';
import { ENTRIES_A_QUERY } from '../outbox/ledger.ts';
import { requireLegacies } from '../past/legacies.ts';
import { followMembers, replayAside, takeInRepairs } from '../past/rebuild.ts';
import { findLaneFork, retract } from '../past/retract.ts';
import { Shortfall } from '../past/rollback.ts';
import { Pacer } from '../stages/pacer.ts';
import type { Workbench } from '../workbench.ts';
import { type Convoy, convoysOf, hasRoom, isFinished, sourcesAt } from './convoys.ts';
import { feedFor } from './premade.ts';
import { step } from './step.ts';

const REPLACED_IN_ENTRIES = 4;

/** Moves a pipeline's lanes along one chain: backfill, live and recovery are the same loop. */
export class Follower {
  readonly chain: string;
  /** The last view of the chain. */
  view: ChainState | null = null;
  /** Every lane is at its last block, which the node has been seen to hold. */
  finished = false;
  /** Repairs or replays may have yet to be carried into the lanes' past. */
  rebuilding = true;
  readonly shortfall: Shortfall;

  readonly #bench: Workbench;
  readonly #service: ChainService;
  readonly #lanes: readonly Lane[];
  readonly #pacer = new Pacer();
  readonly #feeds = new Map<string, Feed>();
  /** For each lane, the head and tip that were last found to agree. */
  readonly #agreed = new Map<Lane, string>();
  readonly #told = new Set<string>();
  /** The lake's repairs up to this revision are in every lane. */
  #repairedThrough = 0;

  constructor(bench: Workbench, chain: string, service: ChainService, lanes: readonly Lane[]) {
    this.chain = chain;
    this.shortfall = new Shortfall(chain, bench.log);
    this.#bench = bench;
    this.#service = service;
    this.#lanes = lanes.filter((lane) => boundsOf(lane.checkpoint, this.chain));
  }

  /** Runs until the signal aborts. After an error it can be called again. */
  async follow(signal: AbortSignal, succeeded: () => void): Promise<void> {
    const service = this.#service;
    try {
      // The chain may have changed while nobody was looking.
      const hasPast = (lane: Lane): boolean =>
        Boolean(this.#tip(lane) ?? trackOf(lane.checkpoint, this.chain).legacies?.length);
      await this.#mend(this.#lanes.some(hasPast) ? 'fresh' : 'recent');
      await requireLegacies(this.#bench, this.#lanes, this.chain, (await service.state('recent')).head.number);
      while (!signal.aborted) {
        const view = await service.state('recent');
        this.view = view;
        const moved = await this.#round(view, signal);
        succeeded();
        if (!moved) await service.awaitHead(view.head.hash);
      }
    } finally {
      await this.#closeFeeds([]);
    }
  }

  /** Gives each convoy one step. Answers whether anything changed. */
  async #round(view: ChainState, signal: AbortSignal): Promise<boolean> {
    const head = view.head.number;
    const convoys = convoysOf(this.#bench.plan, this.#lanes, this.chain, view);
    await this.#closeFeeds(convoys);
    const tipsOf = (lanes: readonly Lane[]): number[] => lanes.map((lane) => this.#tip(lane)?.number ?? -1);
    const moving = convoys.filter(({ from, limit, lanes }) => from <= limit && Math.max(...tipsOf(lanes)) <= head);

    // No next block will show a lane at rest that its own have been replaced.
    const resting = this.#lanes.filter((lane) => !moving.some(({ lanes }) => lanes.includes(lane)));
    if (resting.some((lane) => this.#needsALook(lane, view)) && (await this.#mend())) return true;
    const ahead = Math.max(...tipsOf(this.#lanes));
    if (ahead <= head && !(await this.#rebuild(signal))) return true;
    const finished = convoys.length === 0;
    if (finished !== this.finished) {
      this.finished = finished;
      this.#bench.outbox.changes.notify();
    }
    this.shortfall.observe(view, ahead, this.#bench.clock.now());
    if (ahead > head) await this.#service.tryAnother();

    if (moving.length === 0) return false;
    // A slow sink must not keep the news of a block from one that waits for it.
    const others = convoys.length > moving.length;
    const canMove = (): boolean => moving.some(({ lanes }) => hasRoom(lanes, this.#bench.entryRows));
    if (!canMove()) {
      const slowest = moving
        .flatMap(({ lanes }) => lanes)
        .reduce((a, b) => (b.pending.length > a.pending.length ? b : a));
      await this.#bench.gauges.during({ for: 'sink', node: slowest.sink }, () =>
        scoped(signal, (scope) =>
          Promise.race([
            this.#bench.outbox.changes.until(canMove, scope.signal),
            ...(others ? [this.#service.awaitHead(view.head.hash)] : []),
          ]),
        ),
      );
    }
    for (const convoy of moving.filter(({ lanes }) => hasRoom(lanes, this.#bench.entryRows)))
      if (signal.aborted || !(await this.#advance(convoy, view, signal))) break;
    return true;
  }

  /** Carries repairs and replays into the lanes' past. Answers false if it was stopped first. */
  async #rebuild(signal: AbortSignal): Promise<boolean> {
    const [bench, chain] = [this.#bench, this.chain];
    const latest = await revisionOf(bench.catalog, 'repair');
    const isRepaired = latest > this.#repairedThrough;
    this.rebuilding ||= isRepaired;
    // What has been read ahead may be the faulty copy.
    if (isRepaired) await this.#closeFeeds([]);
    for (const lane of this.#lanes) {
      const room = () => bench.outbox.changes.until(() => hasRoom([lane], bench.entryRows), signal);
      const rebuilding = { bench, lane, chain, room };
      if (isRepaired && !(await takeInRepairs(rebuilding, this.#repairedThrough))) return false;
      await replayAside(rebuilding);
      await followMembers(rebuilding);
    }
    await bench.stages.tables.copyOut(this.#lanes);
    this.#repairedThrough = Math.max(latest, this.#repairedThrough);
    this.rebuilding = signal.aborted;
    return !signal.aborted;
  }

  /** One step. Answers false if it met a reorg instead. */
  async #advance(convoy: Convoy, view: ChainState, signal: AbortSignal): Promise<boolean> {
    const feed = this.#feeds.get(convoy.identity) ?? feedFor(this.#bench, this.chain, this.#service, convoy);
    this.#feeds.set(convoy.identity, feed);
    // Blocks that are not final are not read ahead of history, as they may be gone before their turn.
    const reach = convoy.from <= view.final ? view.final : view.head.number;
    const limit = Math.min(convoy.limit, reach, await this.#replaceLimit(convoy));
    const [source] = sourcesAt(this.#bench.plan, convoy.lanes[0] as Lane, this.chain, convoy.from);
    const wait = { for: 'fetch', node: source?.name ?? this.chain } as const;
    const read = await this.#bench.gauges.during(wait, () => feed.next(convoy.from, limit));
    const slice = await this.#pacer.admit(this.#bench, this.chain, convoy, read, signal);
    for (const caveat of slice.caveats) if (!this.#told.has(caveat)) this.#tell(caveat);
    if (await this.#continues(convoy, slice)) {
      await requireLegacies(this.#bench, convoy.lanes, this.chain, slice.to);
      await step(this.#bench, this.chain, slice, view, convoy.inputsOf(slice));
      for (const lane of convoy.lanes.filter(({ confirmations }) => confirmations)) this.#agree(lane, view);
      return true;
    }
    if (await this.#mend()) return false;
    throw transient(`Block ${slice.from} from the node does not link to its block ${slice.from - 1}.`);
  }

  #tell(caveat: string): void {
    this.#told.add(caveat);
    this.#bench.log('warn', caveat);
  }

  /** Keeps the rows that one step replaces to a few entries' worth, however few the new ones are. */
  async #replaceLimit({ lanes, from }: Convoy): Promise<number> {
    const { outbox, entryRows } = this.#bench;
    let limit = Number.POSITIVE_INFINITY;
    for (const lane of lanes.filter(({ checkpoint }) => trackOf(checkpoint, this.chain).earlier?.replaced)) {
      const entries = await outbox.ledger.beginningIn(lane, this.chain, from, Number.MAX_SAFE_INTEGER, ENTRIES_A_QUERY);
      const enough = entries.find(
        (_, index) => sumOf(entries.slice(0, index + 1), ({ rows }) => rows) >= REPLACED_IN_ENTRIES * entryRows,
      );
      limit = Math.min(limit, (enough ?? entries[ENTRIES_A_QUERY - 1])?.to ?? limit);
    }
    return limit;
  }

  /** Whether a slice lies on the same fork as all that the lanes have sent. */
  async #continues({ lanes }: Convoy, { links }: Slice): Promise<boolean> {
    const [parent, end] = [links[0], links.at(-1)] as [Link, Link];
    const places = lanes.map((lane) => ({ ...trackOf(lane.checkpoint, this.chain).position, tip: this.#tip(lane) }));
    if (places.some(({ hash }) => hash !== null && hash !== parent.hash)) return false;
    const earlierTips = places.flatMap(({ number, tip }) => (tip && tip.number > number ? [tip] : []));
    if (earlierTips.length === 0) return true;
    return (await this.#service.areCanonical([...earlierTips, end])).every(Boolean);
  }

  /** Takes every lane, and the lake, back to the canonical chain. Answers whether any lane had left it. */
  async #mend(age: 'recent' | 'fresh' = 'fresh'): Promise<boolean> {
    const service = this.#service;
    await this.#closeFeeds([]);
    const view = await service.state(age);
    await service.dropOrphans();
    let mended = false;
    for (const lane of this.#lanes) {
      const tip = this.#tip(lane);
      const fork = await findLaneFork(this.#bench, service.areCanonical, lane, this.chain, view.head.number);
      if (!fork) {
        this.#agree(lane, view);
        continue;
      }
      [mended, this.finished] = [true, false];
      const { block, rows } = await retract(this.#bench, lane, this.chain, fork);
      if (tip && tip.hash === this.#tip(lane)?.hash)
        throw transient(`The node gives conflicting answers about block ${tip.number}.`);
      const depth = Math.max(0, (tip?.number ?? block) - block);
      this.#bench.log(
        'info',
        `Reorg on ${this.chain}, ${depth} deep: sink ${lane.sink} goes back to block ${block}, retracting ${rows} ${rows === 1 ? 'row' : 'rows'}.`,
      );
    }
    if (mended) this.#bench.gauges.reorgs++;
    return mended;
  }

  #agree(lane: Lane, { head }: ChainState): void {
    this.#agreed.set(lane, `${head.hash} ${this.#tip(lane)?.hash}`);
  }

  #needsALook(lane: Lane, { head, final }: ChainState): boolean {
    const tip = this.#tip(lane);
    if (!tip || tip.hash === head.hash || this.#agreed.get(lane) === `${head.hash} ${tip.hash}`) return false;
    return tip.number > final || !(isFinished(lane, this.chain) || lane.confirmations);
  }

  #tip(lane: Lane): Link | null {
    return tipOf(trackOf(lane.checkpoint, this.chain));
  }

  async #closeFeeds(except: readonly Convoy[]): Promise<void> {
    for (const [identity, feed] of this.#feeds) {
      if (except.some((convoy) => convoy.identity === identity)) continue;
      this.#feeds.delete(identity);
      await feed.close();
    }
  }
}
