import { transient } from '../base/errors.ts';
import { withDrafts } from '../base/files.ts';
import { clamp, sumOf } from '../base/lists.ts';
import type { Endpoint } from '../chain/endpoint.ts';
import { findFork } from '../chain/fork.ts';
import { areCanonical, fetchHeaders, type Header, type Link, linkOf, parentOf } from '../chain/headers.ts';
import type { ChainView } from '../chain/heads.ts';
import { ALL_LOGS, matchesAll } from '../chain/log-filter.ts';
import type { ChainNode } from '../chain/node.ts';
import type { Engine } from '../engine/engine.ts';
import { describeRange, type Fetching } from './convert.ts';
import { fetchBlocks } from './fetch-blocks.ts';
import { fetchLogs } from './fetch-logs.ts';
import type { Lake } from './lake.ts';
import { Pace } from './pace.ts';
import { coverageFrom, hashAt, mergeLinks, type Need, type Piece, piecesOf, type Segment } from './segment.ts';
import type { TableName } from './tables.ts';

/** Whole blocks of one fork, with all the data that was asked for in the lake. */
export interface Slice {
  from: number;
  to: number;
  /** Ascending, from the block before `from` up to `to`. Those between are there only near the head. */
  links: Link[];
  /** For each need, in the order asked. They may hold more than its filter lets through. */
  pieces: Piece[][];
  /** At most this many, in all the pieces. */
  rows: number;
}

/** A range in which each need is either wholly in the lake or wholly missing. */
export interface Job {
  from: number;
  to: number;
  needs: readonly Need[];
  held: (Segment[] | null)[];
  /** A guess at the rows, to bound what is in flight. */
  rows: number;
}

export interface ReaderParts {
  lake: Lake;
  node: ChainNode;
  engine: Engine;
  scratch: string;
  /** About how many rows one slice should hold. */
  sliceRows: number;
}

const WHOLE_BLOCKS_MAX = 1000;

/** Serves ranges of one chain from the lake, and fetches only what it lacks. */
export class ChainReader {
  readonly sliceRows: number;
  readonly #parts: ReaderParts;
  readonly #paces = new Map<string, Pace>();
  #repeatsLogIndex: boolean;

  constructor(parts: ReaderParts) {
    this.sliceRows = parts.sliceRows;
    this.#parts = parts;
    this.#repeatsLogIndex = parts.node.profile.repeatsLogIndex ?? false;
  }

  /** Chooses the next range, from `from` and at most to `limit`. It asks nothing of the node. */
  async plan(needs: readonly Need[], from: number, limit: number, view: ChainView): Promise<Job> {
    const { lake, node } = this.#parts;
    const held: Job['held'] = [];
    let to = limit;
    for (const need of needs) {
      const usable = (await lake.segmentsFrom(need, from)).filter(
        (segment) => anchorOf(segment, view).number >= Math.max(from, segment.from),
      );
      const coverage = coverageFrom(usable, from, to, this.sliceRows);
      held.push('run' in coverage ? coverage.run : null);
      to = Math.min(
        to,
        'run' in coverage ? anchorOf(coverage.run.at(-1) as Segment, view).number : coverage.heldFrom - 1,
      );
    }
    const missing = needs.filter((_, index) => !held[index]);
    const { ranged, tables } = this.#routes(missing, from, view);
    const { blocks, rows: rowsMax } = node.current.logLimits;
    const paces = ranged.map((need) => this.#paceOf(need));
    const spans = paces.map((pace) => Math.min(blocks, pace.span(Math.min(this.sliceRows, rowsMax * 0.7))));
    if (ranged.length > 0) to = Math.min(to, view.final);
    if (tables.length > 0) {
      paces.push(this.#paceOf(tables));
      spans.push(clamp(this.#paceOf(tables).span(this.sliceRows), 1, WHOLE_BLOCKS_MAX));
    }
    to = Math.min(to, from - 1 + Math.min(...spans));
    const rows = paces.length > 0 ? Math.max(...paces.map((pace) => pace.rowsIn(to - from + 1))) : this.sliceRows;
    return { from, to, needs, held, rows };
  }

  /** Does a job, or as much of its start as the node will give at once. */
  load(job: Job, view: ChainView): Promise<Slice> {
    const { node, engine, scratch } = this.#parts;
    return node.using((endpoint) =>
      withDrafts(scratch, async (draft) => {
        const { segments, to, fetches } = await this.#fetchMissing({ endpoint, engine, view, draft }, job);
        // One fetch vouches for itself; anything more has to be shown to lie on one fork.
        const fresh = fetches === 1 && job.held.every((run) => !run) ? segments[0]?.[0] : undefined;
        const runs = segments.map((run) => run.filter((segment) => segment.from <= to));
        const links = fresh?.links ?? (await this.#verify(endpoint, runs, job.from, to, view));
        const pieces = runs.map((run) => piecesOf(run, job.from, to));
        return { from: job.from, to, links, pieces, rows: sumOf(runs.flat(), ({ rows }) => rows) };
      }),
    );
  }

  /** Stops serving whatever a reorg has taken off the canonical chain. */
  async dropOrphans(view: ChainView): Promise<void> {
    const { lake, node } = this.#parts;
    for (const { id } of await lake.collections()) {
      const seen: Segment[] = [];
      async function* pages(): AsyncGenerator<Link[]> {
        for await (const page of lake.newestFirst(id)) {
          seen.push(...page);
          yield page.flatMap(({ links, from }) => links.filter(({ number }) => number >= from));
        }
      }
      const fork = await node.using((endpoint) => findFork(endpoint, pages(), view.head.number));
      if (!fork) continue;
      const last = fork.ancestor?.number ?? -1;
      for (const segment of seen) if (segment.to > last) await lake.cut(segment, last);
    }
  }

  /** Filtered logs of final blocks come by range, unless their receipts are being fetched anyway. */
  #routes(missing: readonly Need[], from: number, view: ChainView): { ranged: Need[]; tables: TableName[] } {
    const logs = missing.filter(({ table }) => table === 'logs');
    const has = (wanted: TableName): boolean => missing.some(({ table }) => table === wanted);
    const unranged = from > view.final || this.#repeatsLogIndex || logs.some(({ filter }) => matchesAll(filter));
    if (has('transactions')) return { ranged: [], tables: ['blocks', 'logs', 'transactions'] };
    if (has('logs') && unranged) return { ranged: [], tables: ['blocks', 'logs'] };
    return { ranged: logs, tables: has('blocks') ? ['blocks'] : [] };
  }

  async #fetchMissing(fetching: Fetching, job: Job): Promise<{ segments: Segment[][]; to: number; fetches: number }> {
    const { lake } = this.#parts;
    const { from, needs } = job;
    const found = new Map(needs.map((need, index) => [need, job.held[index] ?? null]));
    const missing = (): Need[] => needs.filter((need) => !found.get(need));
    let { ranged, tables } = this.#routes(missing(), from, fetching.view);
    let [to, fetches] = [job.to, 0];

    for (const need of ranged) {
      const outcome = await fetchLogs(fetching, need.filter, from, to);
      if (typeof outcome === 'string') {
        if (outcome === 'log indexes repeat') this.#repeatsLogIndex = true;
        [to, tables] = [from, ['blocks', 'logs']];
        break;
      }
      this.#paceOf(need).observe(outcome.to - from + 1, outcome.rows);
      found.set(need, [await lake.add(outcome)]);
      [to, fetches] = [outcome.to, fetches + 1];
    }
    if (tables.length > 0) {
      const pace = this.#paceOf(tables);
      const range = { from, to, itemsMax: 2 * this.sliceRows, itemsABlock: pace.rowsIn(1) };
      const fetched = await fetchBlocks(fetching, tables, range);
      [to, fetches] = [fetched.to, fetches + 1];
      pace.observe(to - from + 1, fetched.items);
      this.#repeatsLogIndex ||= fetched.repeatsLogIndex;
      for (const draft of fetched.drafts) {
        const wanting = missing().filter(({ table }) => table === draft.need.table);
        // What came along unasked is kept too, so that no other pipeline has to fetch these blocks.
        if (wanting.length === 0 && (await this.#holdsAny(draft.need.table, from, to))) continue;
        const segment = await lake.add(draft);
        for (const need of wanting) found.set(need, [segment]);
      }
    }
    return { segments: needs.map((need) => found.get(need) ?? []), to, fetches };
  }

  async #holdsAny(table: TableName, from: number, to: number): Promise<boolean> {
    return (await this.#parts.lake.segmentsFrom({ table, filter: ALL_LOGS }, from)).some((held) => held.from <= to);
  }

  /** Shows that all the segments lie on the node's canonical chain, and answers the links of the range. */
  async #verify(endpoint: Endpoint, runs: Segment[][], from: number, to: number, view: ChainView): Promise<Link[]> {
    const { lake } = this.#parts;
    const known = runs.flat().flatMap(({ links }) => links);
    const lacking = [...new Set([hashAt(known, from - 1) ? [] : from, hashAt(known, to) ? [] : to].flat())];
    const ends: Header[] = await fetchHeaders(endpoint, lacking);
    const lasts = runs.map((run) => run.at(-1) as Segment);
    // Asked last, so that a reorg during any of the earlier calls shows.
    const canonical = await areCanonical(endpoint, [...lasts.map((last) => anchorOf(last, view)), ...ends]);
    const intact = await Promise.all(runs.flat().map((segment) => lake.isIntact(segment)));
    const links = mergeLinks([...known, ...ends.flatMap((header) => [parentOf(header), linkOf(header)])]);
    if (links && [...canonical, ...intact].every(Boolean)) {
      return links.filter(({ number }) => number >= from - 1 && number <= to);
    }
    for (const [index, segment] of runs.flat().entries()) {
      const fork = await findFork(endpoint, [segment.links], view.head.number);
      if (!intact[index]) await lake.cut(segment);
      else if (fork) await lake.cut(segment, fork.ancestor?.number);
    }
    throw transient(`The lake's copy of ${describeRange(from, to)} is out of date, and will be fetched again.`);
  }

  #paceOf(route: Need | TableName[]): Pace {
    const key = JSON.stringify(route);
    const pace = this.#paces.get(key) ?? new Pace();
    this.#paces.set(key, pace);
    return pace;
  }
}

/** The highest link of a segment that the node can be asked about. */
function anchorOf(segment: Segment, view: ChainView): Link {
  return segment.links.findLast(({ number }) => number <= view.head.number) ?? { number: -1, hash: '' };
}
