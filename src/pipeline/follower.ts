import { transient } from '../base/errors.ts';
import { sumOf } from '../base/lists.ts';
import { areCanonical, type Link } from '../chain/headers.ts';
import type { ChainView, Heads } from '../chain/heads.ts';
import type { ChainNode } from '../chain/node.ts';
import { Feed } from '../lake/feed.ts';
import type { ChainReader, Slice } from '../lake/reader.ts';
import { boundsOf, tipOf, trackOf } from './checkpoint.ts';
import { type Convoy, convoysOf, isFinished } from './convoys.ts';
import type { Lane } from './lane.ts';
import type { Log } from './progress.ts';
import { findLaneFork, retract } from './retract.ts';
import { step } from './step.ts';
import type { Workbench } from './workbench.ts';

export interface ChainAccess {
  node: ChainNode;
  heads: Heads;
  reader: ChainReader;
}

/** The outbox is full when any sink is this far behind. */
const OUTBOX_MAX = { entries: 10_000, rowsInEntries: 40 };
/** Reading further ahead of the fastest sink, in entries' worth of rows, would only take its processor time. */
const LEAD_IN_ENTRIES = 2;

/** Moves a pipeline's lanes along one chain: backfill, live and recovery are the same loop. */
export class Follower {
  readonly chain: string;
  /** The last view of the chain. */
  view: ChainView | null = null;
  /** Every lane is at its last block, which the node has been seen to hold. */
  finished = false;
  waitingOn: string | null = null;

  readonly #bench: Workbench;
  readonly #access: ChainAccess;
  readonly #lanes: readonly Lane[];
  readonly #log: Log;
  readonly #feeds = new Map<string, Feed>();
  /** For each lane, the head and tip that were last found to agree. */
  readonly #agreed = new Map<Lane, string>();

  constructor(bench: Workbench, access: ChainAccess, lanes: readonly Lane[], log: Log) {
    this.chain = access.node.profile.name;
    this.#bench = bench;
    this.#access = access;
    this.#lanes = lanes.filter((lane) => boundsOf(lane.checkpoint, this.chain));
    this.#log = log;
  }

  /** Runs until the signal aborts. After an error it can be called again. */
  async follow(signal: AbortSignal, succeeded: () => void): Promise<void> {
    const { heads } = this.#access;
    try {
      // The chain may have changed while nobody was looking.
      await this.#mend(await heads.recent());
      while (!signal.aborted) {
        const view = await heads.recent();
        this.view = view;
        const moved = await this.#round(view, signal);
        succeeded();
        if (!moved) await heads.pause(signal);
      }
    } finally {
      heads.forget();
      await this.#closeFeeds([]);
    }
  }

  /** Gives each convoy one step. Answers whether anything changed. */
  async #round(view: ChainView, signal: AbortSignal): Promise<boolean> {
    const head = view.head.number;
    const convoys = convoysOf(this.#bench.plan, this.#lanes, this.chain);
    await this.#closeFeeds(convoys);
    const tipsOf = (lanes: readonly Lane[]): number[] => lanes.map((lane) => this.#tip(lane)?.number ?? -1);
    const moving = convoys.filter(({ from, lanes }) => Math.max(from, ...tipsOf(lanes)) <= head);

    // No next block will show a lane at rest that its own have been replaced.
    const resting = this.#lanes.filter((lane) => !moving.some(({ lanes }) => lanes.includes(lane)));
    if (resting.some((lane) => this.#needsALook(lane, view)) && (await this.#mend(view))) return true;
    const finished = convoys.length === 0;
    if (finished !== this.finished) {
      this.finished = finished;
      this.#bench.outbox.changes.notify();
    }
    const ahead = Math.max(...tipsOf(this.#lanes));
    this.waitingOn = ahead > head ? `the endpoint, which is at block ${head}, behind our block ${ahead}` : null;
    if (ahead > head) this.#access.node.tryAnother();

    for (const convoy of moving) {
      if (!(await this.#room(convoy, signal))) return true;
      if (!(await this.#advance(convoy, view))) break;
    }
    return moving.length > 0;
  }

  /** One step. Answers false if it met a reorg instead. */
  async #advance(convoy: Convoy, view: ChainView): Promise<boolean> {
    const feed = this.#feeds.get(convoy.identity) ?? new Feed(this.#access.reader, convoy.needs);
    this.#feeds.set(convoy.identity, feed);
    const slice = await feed.next(convoy.from, Math.min(convoy.limit, view.head.number), view);
    if (await this.#continues(convoy, slice)) {
      await step(this.#bench, this.chain, slice, view, convoy.inputsOf(slice));
      return true;
    }
    if (await this.#mend(await this.#access.heads.fresh())) return false;
    throw transient(`Block ${slice.from} from the node does not link to its block ${slice.from - 1}.`);
  }

  /** Whether a slice lies on the same fork as all that the lanes have sent. */
  async #continues({ lanes }: Convoy, { links }: Slice): Promise<boolean> {
    const [parent, end] = [links[0], links.at(-1)] as [Link, Link];
    const places = lanes.map((lane) => ({ ...trackOf(lane.checkpoint, this.chain).position, tip: this.#tip(lane) }));
    if (places.some(({ hash }) => hash !== null && hash !== parent.hash)) return false;
    const earlierTips = places.flatMap(({ number, tip }) => (tip && tip.number > number ? [tip] : []));
    if (earlierTips.length === 0) return true;
    return (await this.#access.node.using((endpoint) => areCanonical(endpoint, [...earlierTips, end]))).every(Boolean);
  }

  /** Takes every lane, and the lake, back to the canonical chain. Answers whether any lane had left it. */
  async #mend(view: ChainView): Promise<boolean> {
    const { node, reader, heads } = this.#access;
    await this.#closeFeeds([]);
    await reader.dropOrphans(view);
    let mended = false;
    for (const lane of this.#lanes) {
      const tip = this.#tip(lane);
      const fork = await node.using((endpoint) =>
        findLaneFork(this.#bench, endpoint, lane, this.chain, view.head.number),
      );
      if (!fork) {
        this.#agreed.set(lane, `${view.head.hash} ${tip?.hash}`);
        continue;
      }
      [mended, this.finished] = [true, false];
      const { block, rows } = await retract(this.#bench, lane, this.chain, fork);
      const depth = (tip?.number ?? block) - block;
      this.#log(
        'info',
        `Reorg on ${this.chain}, ${depth} deep: sink ${lane.sink} goes back to block ${block}, retracting ${rows} ${rows === 1 ? 'row' : 'rows'}.`,
      );
      heads.forget();
    }
    return mended;
  }

  #needsALook(lane: Lane, { head, final }: ChainView): boolean {
    const tip = this.#tip(lane);
    if (!tip || tip.hash === head.hash || this.#agreed.get(lane) === `${head.hash} ${tip.hash}`) return false;
    return !isFinished(lane, this.chain) || tip.number > final;
  }

  #tip(lane: Lane): Link | null {
    return tipOf(trackOf(lane.checkpoint, this.chain));
  }

  /** Waits until the outbox has room, which is how a slow sink slows the source. */
  #room({ lanes }: Convoy, signal: AbortSignal): Promise<boolean> {
    const { outbox, entryRows } = this.#bench;
    const entriesBehind = (lane: Lane): number => sumOf(lane.pending, ({ rows }) => rows) / entryRows;
    const isFull = (lane: Lane): boolean =>
      lane.pending.length >= OUTBOX_MAX.entries || entriesBehind(lane) >= OUTBOX_MAX.rowsInEntries;
    return outbox.changes.until(
      () => !lanes.some(isFull) && lanes.some((lane) => entriesBehind(lane) < LEAD_IN_ENTRIES),
      signal,
    );
  }

  async #closeFeeds(except: readonly Convoy[]): Promise<void> {
    for (const [identity, feed] of this.#feeds) {
      if (except.some((convoy) => convoy.identity === identity)) continue;
      this.#feeds.delete(identity);
      await feed.close();
    }
  }
}
