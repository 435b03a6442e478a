import { within } from '../base/errors.ts';
import { sumOf } from '../base/lists.ts';
import type { Endpoint } from '../chain/endpoints/endpoint.ts';
import { RpcFault } from '../chain/endpoints/faults.ts';
import type { CanonicalCheck } from '../chain/fork.ts';
import type { ChainView } from '../chain/heads.ts';
import type { ChainNode } from '../chain/node.ts';
import type { Prover } from '../chain/proof/prover.ts';
import { TRACE_METHODS } from '../chain/traces.ts';
import type { Planned, Recipe, Slice } from './chain-service.ts';
import type { Asking } from './convert.ts';
import { Followed } from './followed.ts';
import { type Crew, type Hand, RANGES_A_PLACE, type StoredBlocks } from './hand.ts';
import type { Lake } from './lake.ts';
import { Pace } from './pace.ts';
import type { Range } from './ranges.ts';
import { revisionOf } from './retired.ts';
import { brings, Interests, isEnough, type Route, routeOf } from './route.ts';
import { anchorOf, coverageFrom, type Need, piecesOf, type Segment } from './segment.ts';
import { vouchFor } from './vouch.ts';

/** Blocks that are wanted, and about how many rows to take at once. */
interface Wish {
  needs: readonly Need[];
  from: number;
  to: number;
  rows: number;
  recipe?: Recipe | undefined;
}

/** The start of a wish, in which each need is either wholly in the lake or wholly missing. */
interface Job extends Wish {
  held: Map<Need, Segment[]>;
  missing: Need[];
  route: Route;
}

interface ReaderParts {
  lake: Lake;
  node: ChainNode;
  prover: Prover;
  hand: Hand;
  crew: Crew | undefined;
  closed: AbortSignal;
  areCanonical: CanonicalCheck;
}

const WHOLE_BLOCKS_MAX = 1000;
/** With fewer final blocks than this left to read, there is no backfill to share out. */
const BLOCKS_TO_SPREAD = 16;

/** What a job finds out. */
type Read = Omit<Slice, 'revision' | 'caveats'>;

/** Serves ranges of one chain from the lake, and fetches only what it lacks and nobody else is fetching. */
export class ChainReader {
  readonly #parts: ReaderParts;
  readonly #paces = new Map<string, Pace>();
  readonly #underWay = new Map<Job, Promise<unknown>>();
  readonly #interests: Record<'head' | 'history', Interests>;
  readonly #followed = new Followed();
  #repeatsLogIndex: boolean;

  constructor(parts: ReaderParts) {
    this.#parts = parts;
    this.#interests = { head: new Interests(parts.lake.clock), history: new Interests(parts.lake.clock) };
    this.#repeatsLogIndex = parts.node.profile.repeatsLogIndex ?? false;
  }

  async plan(wish: Wish, view: ChainView): Promise<Planned> {
    const { from, to: limit, route } = await this.#survey(wish, view);
    const caps = this.#parts.node.current.logLimits;
    const paces = route.ranged.map((need) => this.#paceOf(need));
    await Promise.all(paces.map(({ sounding }) => sounding));
    const spans = paces.map((pace) => pace.spanUnder(caps, wish.rows));
    if (route.tables.length > 0) {
      const pace = this.#paceOf(['kept', route.tables, route.filter]);
      paces.push(pace);
      spans.push(Math.min(WHOLE_BLOCKS_MAX, pace.span(wish.rows)));
    }
    const to = Math.min(limit, from - 1 + Math.min(...spans));
    // A range of unknown density counts as a full one, so that few go out before the first has come back.
    const isKnown = paces.length > 0 && !paces.some((pace) => pace.isGuess);
    const rows = isKnown ? Math.max(...paces.map((pace) => pace.rowsIn(to - from + 1))) : wish.rows;
    const { crew } = this.#parts;
    const isSettled = paces.every((pace) => !pace.isGuess && !pace.isOutgrowing(to - from + 1));
    return crew && isSettled && from <= view.final ? { to, rows, ahead: RANGES_A_PLACE * crew.width } : { to, rows };
  }

  async load(wish: Wish, view: ChainView): Promise<Slice> {
    const revision = await revisionOf(this.#parts.lake.catalog);
    for (;;) {
      const earlier = [...this.#underWay];
      const job = await this.#survey(wish, view);
      const others = [...earlier, ...this.#underWay].filter(
        ([other]) => other.to >= job.from && job.missing.some((need) => brings(other.route, need)),
      );
      const bringing = others.find(([other]) => other.from <= job.from);
      if (bringing) {
        await Promise.allSettled([bringing[1]]);
        continue;
      }
      job.to = Math.min(job.to, ...others.map(([other]) => other.from - 1));
      const slice = this.#do(job, view).finally(() => this.#underWay.delete(job));
      this.#underWay.set(job, slice);
      return { ...(await slice), revision, caveats: this.#caveatsOf(job) };
    }
  }

  /** The prover knows only of the blocks that this process has fetched. */
  #caveatsOf({ held }: Job): string[] {
    const { prover, node } = this.#parts;
    const { name } = node.profile;
    if (![...held.values()].flat().some(({ level }) => level === 'linked')) return prover.caveats;
    return [
      ...prover.caveats,
      `Some blocks of ${name} in the lake are not proven, and have passed the structural checks only. \`chainmirror chain list\` shows the checks that are waived, and \`chainmirror dataset check ${name} --deep --repair\` tries again.`,
    ];
  }

  async #survey(wish: Wish, view: ChainView): Promise<Job> {
    const { needs, from, rows } = wish;
    const { settings } = this.#parts.node;
    const isFollowing = this.#followed.goesOn(needs, from, view);
    const history = isFollowing ? from - 1 : view.final;
    // Up to here, filtered logs may be read at the checked level.
    const checkable = settings.verify === 'full' ? -1 : settings.headIntervalMs === null ? history : view.head.number;
    const held = new Map<Need, Segment[]>();
    const reach = (segment: Segment): number => anchorOf(segment, view.head.number).number;
    let { to } = wish;
    for (const need of needs) {
      const usable = (await this.#parts.lake.segmentsFrom(need, from)).filter(
        (segment) => reach(segment) >= Math.max(from, segment.from) && isEnough(segment, settings),
      );
      const coverage = coverageFrom(usable, from, to, rows);
      if ('run' in coverage) held.set(need, coverage.run);
      to = Math.min(to, 'run' in coverage ? reach(coverage.run.at(-1) as Segment) : coverage.heldFrom - 1);
    }
    const missing = needs.filter((need) => !held.has(need));
    const isDistrusted = this.#parts.node.current.health.distrusted !== null;
    const wanted = this.#interests[isFollowing ? 'head' : 'history'].with(needs);
    const route = routeOf(missing, from > checkable || this.#repeatsLogIndex || isDistrusted, wanted);
    return { ...wish, to: route.ranged.length > 0 ? Math.min(to, checkable) : to, held, missing, route };
  }

  #do(job: Job, view: ChainView): Promise<Read> {
    const { hand: own, crew, closed } = this.#parts;
    const { from, to, missing, held, recipe } = job;
    const hasWork = missing.length > 0 || (recipe && [...held.values()].flat().some(({ rows }) => rows > 0));
    if (!crew || !hasWork || view.final - from < BLOCKS_TO_SPREAD) return this.#read(job, view, own);
    const work = async (hand: Hand): Promise<Read> => {
      const read = await this.#read(job, view, hand);
      return recipe && hand.transform ? { ...read, premade: await hand.transform(recipe, read.pieces) } : read;
    };
    return crew.run({ from, to, work, own, stop: closed });
  }

  #read(job: Job, view: ChainView, hand: Hand): Promise<Read> {
    const { lake, node, prover, areCanonical } = this.#parts;
    const { needs, from } = job;
    const work = async (endpoint: Endpoint): Promise<Read> => {
      const { found, to, fetches } = await this.#fetch(hand, { endpoint, prover, view }, job);
      const runs = needs.map((need) => (found.get(need) ?? []).filter((segment) => segment.from <= to));
      // One fetch vouches for itself; anything more has to be shown to lie on one fork.
      const fresh = fetches === 1 && job.held.size === 0 ? runs[0]?.[0] : undefined;
      const links =
        fresh?.links ?? (await vouchFor({ lake, endpoint, areCanonical, head: view.head.number }, runs, from, to));
      const pieces = runs.map((run) => piecesOf(run, from, to));
      return { from, to, links, pieces, rows: sumOf(runs.flat(), ({ weight }) => weight) };
    };
    const methods = job.route.tables.includes('traces') ? TRACE_METHODS : undefined;
    return node.using(work, { purpose: from > view.final ? 'head' : 'backfill', methods }).catch((error: unknown) => {
      throw error instanceof RpcFault && !error.message.startsWith('block') ? within(`block ${from}`, error) : error;
    });
  }

  async #fetch(
    hand: Hand,
    asking: Asking,
    job: Job,
  ): Promise<{ found: Map<Need, Segment[]>; to: number; fetches: number }> {
    const { lake } = this.#parts;
    const { from } = job;
    const found = new Map(job.held);
    let { tables } = job.route;
    let [to, fetches] = [job.to, 0];

    for (const need of job.route.ranged) {
      const outcome = await this.#fetchLogs(hand, asking, need, { from, to });
      if (typeof outcome === 'string') {
        if (outcome === 'log indexes repeat') this.#repeatsLogIndex = true;
        [to, tables] = [outcome === 'the endpoint is distrusted' ? to : from, ['blocks', 'logs']];
        break;
      }
      found.set(need, await lake.add([outcome]));
      [to, fetches] = [outcome.to, fetches + 1];
    }
    if (tables.length === 0) return { found, to, fetches };

    const missing = job.needs.filter((need) => !found.has(need));
    const fetched = await this.#fetchWhole(hand, asking, { ...job, to, missing, route: { ...job.route, tables } });
    for (const [index, segment] of (await lake.add(fetched.drafts)).entries()) {
      for (const need of missing) if (need.table === fetched.drafts[index]?.need.table) found.set(need, [segment]);
    }
    return { found, to: fetched.to, fetches: fetches + 1 };
  }

  #fetchLogs(hand: Hand, asking: Asking, need: Need, { from, to }: Range): ReturnType<Hand['logs']> {
    const pace = this.#paceOf(need);
    const onDownloaded = (blocks: number, rows: number): void => {
      if (pace.isGuess) pace.observe(blocks, rows);
    };
    const fetching = hand
      .logs({ ...asking, onDownloaded }, need.filter, { from, to, rows: pace.rowsIn(to - from + 1) })
      .then((outcome) => {
        if (typeof outcome !== 'string') pace.observe(outcome.to - from + 1, outcome.weight);
        return outcome;
      });
    pace.expect(fetching);
    return fetching;
  }

  async #fetchWhole(hand: Hand, asking: Asking, { from, to, rows, missing, route }: Job): Promise<StoredBlocks> {
    const { tables, filter } = route;
    const [kept, read] = [this.#paceOf(['kept', tables, filter]), this.#paceOf(['read', tables, filter])];
    const needed = missing.map(({ table }) => table);
    const wanted = { tables, needed, from, to, filter, rowsMax: 2 * rows, itemsABlock: read.rowsIn(1) };
    const fetched = await hand.blocks(asking, wanted).catch((error: unknown) => {
      kept.failed(to - from + 1);
      throw error;
    });
    kept.observe(fetched.to - from + 1, fetched.to - from + 1 + fetched.weight);
    read.observe(fetched.to - from + 1, fetched.items);
    this.#repeatsLogIndex ||= fetched.repeatsLogIndex;
    return fetched;
  }

  #paceOf(route: unknown): Pace {
    const key = JSON.stringify(route);
    const pace = this.#paces.get(key) ?? new Pace();
    this.#paces.set(key, pace);
    return pace;
  }
}
