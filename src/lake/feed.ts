import pLimit from 'p-limit';
import { clamp } from '../base/lists.ts';
import type { ChainService, Premade, Slice } from './chain-service.ts';
import { hashAt, type Need } from './segment.ts';

interface Task {
  /** Where it is planned to end, and then where it did. */
  to: number;
  rows: number;
  slice: Promise<Slice>;
  done?: Slice;
}

/** How many slices' worth of rows are read ahead: more while the node is what is being waited for. */
const SLICES_AHEAD = { min: 1.9, first: 3.9, max: 6 };
const TASKS_MAX = 16;

export type Source = Pick<ChainService, 'plan' | 'load'>;

/** Hands out one slice after another, while the following ones are already being fetched. */
export class Feed {
  readonly #chain: Source;
  readonly #sliceRows: number;
  readonly #needs: readonly Need[];
  readonly #tasks = new Map<number, Task>();
  readonly #planning = pLimit(1);
  #slicesAhead = SLICES_AHEAD.first;
  /** As the chain has last asked. */
  #tasksAhead = 0;
  #wanted: { from: number; limit: number } | null = null;

  constructor(chain: Source, needs: readonly Need[], sliceRows: number) {
    this.#chain = chain;
    this.#sliceRows = sliceRows;
    this.#needs = needs;
  }

  /** The slice that starts at `from`, which is where the last one ended. `limit` never falls between calls. */
  async next(from: number, limit: number): Promise<Slice> {
    const wanted = { from, limit };
    this.#wanted = wanted;
    const task =
      this.#tasks.get(from) ?? (await this.#planning(() => this.#tasks.get(from) ?? this.#start(from, limit)));
    this.#topUpSoon();
    this.#slicesAhead = clamp(this.#slicesAhead + (task.done ? -1 : 0.5), SLICES_AHEAD.min, SLICES_AHEAD.max);
    let slice = await task.slice;
    // Where a node allows only narrow ranges, several make one step.
    const taken = [from];
    for (let next = this.#tasks.get(slice.to + 1)?.done; next; next = this.#tasks.get(slice.to + 1)?.done) {
      const linked = hashAt(next.links, slice.to) === hashAt(slice.links, slice.to);
      if (!linked || slice.rows + next.rows > this.#sliceRows) break;
      taken.push(next.from);
      slice = joined(slice, next);
    }
    for (const start of taken) this.#tasks.delete(start);
    wanted.from = slice.to + 1;
    this.#topUpSoon();
    return slice;
  }

  /** Resolves when nothing is in flight. What was fetched stays in the lake. */
  async close(): Promise<void> {
    this.#wanted = null;
    await this.#topUp();
    await Promise.allSettled([...this.#tasks.values()].map(({ slice }) => slice));
  }

  /** A failure here comes again, and is reported, when `next` plans the same range. */
  #topUpSoon(): void {
    this.#topUp().catch(() => undefined);
  }

  /** Starts the lowest ranges that nothing covers, which includes what a task left over when it ended short. */
  #topUp(): Promise<void> {
    return this.#planning(async () => {
      const wanted = this.#wanted;
      if (!wanted) return;
      let [from, rows] = [wanted.from, 0];
      const isShort = (count: number): boolean =>
        count < this.#tasksAhead || (count < TASKS_MAX && rows < this.#slicesAhead * this.#sliceRows);
      for (let count = 0; isShort(count); count++) {
        if (from > wanted.limit || from < wanted.from || !this.#wanted) return;
        const task = this.#tasks.get(from) ?? (await this.#start(from, wanted.limit));
        [from, rows] = [task.to + 1, rows + task.rows];
      }
    });
  }

  async #start(from: number, limit: number): Promise<Task> {
    const later = [...this.#tasks.keys()].filter((start) => start > from);
    const {
      to,
      rows,
      ahead = 0,
    } = await this.#chain.plan(this.#needs, from, Math.min(limit, Math.min(...later) - 1), this.#sliceRows);
    this.#tasksAhead = ahead;
    const task: Task = { to, rows, slice: this.#chain.load(this.#needs, from, to, this.#sliceRows) };
    this.#tasks.set(from, task);
    task.slice.then(
      (slice) => {
        Object.assign(task, { to: slice.to, rows: slice.rows, done: slice });
        this.#topUpSoon();
      },
      () => undefined,
    );
    return task;
  }
}

/** Only a query that was run over both is of use. */
const joinedPremade = (first: Premade, second: Premade = {}): Premade =>
  Object.fromEntries(
    Object.entries(first).flatMap(([key, files]) => (second[key] ? [[key, [...files, ...second[key]]]] : [])),
  );

const joined = (first: Slice, second: Slice): Slice => ({
  from: first.from,
  to: second.to,
  links: [...first.links, ...second.links.slice(1)],
  pieces: first.pieces.map((pieces, index) => [...pieces, ...(second.pieces[index] ?? [])]),
  rows: first.rows + second.rows,
  revision: Math.min(first.revision, second.revision),
  caveats: [...new Set([...first.caveats, ...second.caveats])],
  ...(first.premade && { premade: joinedPremade(first.premade, second.premade) }),
});
