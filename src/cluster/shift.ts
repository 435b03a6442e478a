// One worker's time in the cluster: the duties that it holds, and its reports to the catalog.
import type { Context } from '@temporalio/activity';
import { sql } from 'kysely';
import { Changes } from '../base/changes.ts';
import { systemClock } from '../base/clock.ts';
import { messageOf, transient } from '../base/errors.ts';
import { exitOf } from '../control/hosts/channel.ts';
import { type Exit, RESPAWN_MS } from '../control/lifecycle/lifecycle.ts';
import { Contact } from './contact.ts';
import type { DutyActivities } from './keep-workflow.ts';
import type { Member } from './member.ts';
import { CATALOG_NOW, chooseWorker, isOver, readRoster, SILENT_MS } from './roster.ts';

/**
 * Does a duty until it ends or `stop` aborts. What it gives `show` is kept in the duty's row. `isStillOurs` asks the
 * catalog, as this worker may have stood still while the duty went elsewhere.
 */
export type Runner = (
  name: string,
  stop: AbortSignal,
  show: (report: unknown) => void,
  isStillOurs: () => Promise<boolean>,
) => Promise<Exit>;

interface Held {
  stop: AbortController;
  /** Its kind and name, once the catalog has it as running here. */
  title?: string;
  report: string | null;
  stored: string | null;
  exit?: Exit;
}

export interface ShiftOptions {
  member: Member;
  name: string;
  capacityBytes: number;
  concurrency: number;
  /** By kind of duty. */
  runners: Record<string, Runner>;
}

const REPORT_MS = 250;
/** A lost worker is listed for this long. */
const LISTED_MS = 600_000;

export const queueOf = (worker: string): string => `worker/${worker}`;

/** Only the work itself can end a duty for good. What fails around it is tried again. */
const setback = (error: unknown): Exit => ({ ...exitOf(error), kind: 'transient' });

export class Shift {
  readonly #options: ShiftOptions;
  readonly #held = new Map<string, Held>();
  /** The last run of each kind and name, which the next must wait for. */
  readonly #lastRuns = new Map<string, Promise<unknown>>();
  readonly #reported = new Changes();
  readonly #contact = new Contact();
  readonly #ending = new AbortController();
  readonly #startedAt = Date.now();
  #isDraining = false;
  #reporting: Promise<void> | undefined;

  constructor(options: ShiftOptions) {
    this.#options = options;
  }

  /** From now on the worker is given duties. */
  async start(): Promise<void> {
    const { store } = this.#options.member;
    await store.catalog
      .deleteFrom('workers')
      .where('seen_at', '<', sql<number>`${CATALOG_NOW} - ${LISTED_MS}`)
      .execute();
    await this.#report();
    this.#reporting = this.#keepReporting();
  }

  place: DutyActivities['place'] = (id, failedOn) => {
    const { member } = this.#options;
    // Transactions take turns, so two placements never both take the last room.
    return member.store.catalog.transaction().execute(async (db) => {
      const roster = await readRoster(member);
      const duty = roster.duties.find((one) => one.id === id);
      if (!duty || isOver(duty) || duty.halted) return null;
      const isHolderSilent = roster.workers.some((one) => one.id === duty.worker && one.silentMs >= SILENT_MS);
      const chosen = chooseWorker(roster, duty, failedOn);
      if (!chosen || (isHolderSilent && !this.#contact.isSteady())) throw transient('No worker can take it yet.');
      if (chosen.id !== duty.worker)
        await db.updateTable('duties').set({ worker: chosen.id, running: 0 }).where('id', '=', id).execute();
      return { worker: chosen.id, queue: member.queue(queueOf(chosen.id)) };
    });
  };

  /** The duty outlives the activity, so that it goes on through an outage of Temporal. */
  async hold(id: string, activity: Context): Promise<number> {
    if (this.#isDraining && !this.#held.has(id)) return REPORT_MS;
    const held = this.#held.get(id) ?? this.#take(id);
    while (this.#held.get(id) === held) {
      // Only after each report, as a worker that cannot reach the catalog is of no use.
      activity.heartbeat();
      await this.#reported.next(activity.cancellationSignal);
      if (activity.cancellationSignal.aborted) throw transient('Temporal no longer waits for it.');
    }
    return held.exit?.kind === 'transient' ? RESPAWN_MS : 0;
  }

  /** Halts every duty, and resolves when the catalog knows of that, or `patience` aborts. */
  async drain(patience: AbortSignal): Promise<void> {
    this.#isDraining = true;
    await this.#reported.next(AbortSignal.timeout(2 * REPORT_MS));
    for (const { stop } of this.#held.values()) stop.abort();
    await this.#reported.until(() => this.#held.size === 0, patience);
  }

  async end(): Promise<void> {
    const { store, id, atOnce } = this.#options.member;
    this.#ending.abort();
    await this.#reporting;
    await atOnce(store.catalog.deleteFrom('workers').where('id', '=', id));
  }

  #take(id: string): Held {
    const held: Held = { stop: new AbortController(), report: null, stored: null };
    this.#held.set(id, held);
    void this.#run(id, held)
      .catch(setback)
      .then((exit) => {
        held.exit = exit;
      });
    return held;
  }

  async #run(id: string, held: Held): Promise<Exit> {
    const { member, runners } = this.#options;
    const [duty] = await member.atOnce(
      member.store.catalog
        .updateTable('duties')
        .set({ running: 1, exit: null, report: null })
        .where((is) => is.and({ id, worker: member.id, halted: 0 }))
        .returning(['kind', 'name']),
    );
    if (!duty) return { kind: 'stopped' };
    const title = `${duty.kind} ${duty.name}`;
    held.title = title;
    const show = (report: unknown): void => {
      held.report = JSON.stringify(report);
    };
    const run = Promise.resolve(this.#lastRuns.get(title))
      .then((): Exit | Promise<Exit> => {
        if (held.stop.signal.aborted) return { kind: 'stopped' };
        member.report(`Took ${title}.`);
        return (runners[duty.kind] as Runner)(duty.name, held.stop.signal, show, async () =>
          (await this.#wanted()).includes(id),
        );
      })
      .catch(setback);
    this.#lastRuns.set(title, run);
    const exit = await run;
    if (this.#lastRuns.get(title) === run) this.#lastRuns.delete(title);
    return exit;
  }

  /** The duties that should be running here. */
  async #wanted(): Promise<string[]> {
    const { id: worker, store, atOnce } = this.#options.member;
    const isOwn = { worker, running: 1 };
    const own = await atOnce(
      store.catalog
        .selectFrom('duties')
        .select(['id', 'halted'])
        .where((is) => is.and(isOwn)),
    );
    // A catalog that has lost its last commits, as in a failover, may take a duty for running that has ended.
    for (const { id } of own.filter((duty) => !this.#held.has(duty.id))) {
      const ended = store.catalog.updateTable('duties').set({ running: 0, report: null });
      await atOnce(ended.where((is) => is.and({ ...isOwn, id })));
    }
    return own.flatMap(({ id, halted }) => (halted ? [] : id));
  }

  async #keepReporting(): Promise<void> {
    const { signal } = this.#ending;
    const { report } = this.#options.member;
    for (let isCutOff = false; !signal.aborted; await systemClock.sleep(REPORT_MS, signal)) {
      try {
        await this.#report();
        if (isCutOff) report('The catalog answers again.');
        isCutOff = false;
      } catch (error) {
        if (!isCutOff) report(`Cannot report to the catalog: ${messageOf(error)}`);
        isCutOff = true;
      }
    }
  }

  async #report(): Promise<void> {
    const { member, name, capacityBytes, concurrency } = this.#options;
    const { catalog } = member.store;
    const news = { seen_at: CATALOG_NOW, draining: Number(this.#isDraining) };
    await member.atOnce(
      catalog
        .insertInto('workers')
        .values({ id: member.id, name, capacity: capacityBytes, concurrency, started_at: this.#startedAt, ...news })
        .onConflict((conflict) => conflict.column('id').doUpdateSet(news)),
    );
    this.#contact.made();

    // One that is taken while the catalog is being asked is not in its answer.
    const taken = [...this.#held].filter(([, { title, exit }]) => title || exit);
    const wanted = await this.#wanted();
    for (const [id, held] of taken) {
      if (!wanted.includes(id)) held.stop.abort();
      const { report, exit, title } = held;
      if (report === held.stored && !exit) continue;
      // Once the duty is another worker's, this changes nothing.
      await member.atOnce(
        catalog
          .updateTable('duties')
          .set({ report, ...(exit && { running: 0, exit: JSON.stringify(exit) }) })
          .where((is) => is.and({ id, worker: member.id })),
      );
      held.stored = report;
      if (exit && this.#held.delete(id) && title) member.report(`Left ${title}.`);
    }
    this.#reported.notify();
  }
}
