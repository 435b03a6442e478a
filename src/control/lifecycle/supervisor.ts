import { rm } from 'node:fs/promises';
import pLimit from 'p-limit';
import { Changes } from '../../base/changes.ts';
import { isDiskFull, messageOf } from '../../base/errors.ts';
import { CatalogLost } from '../../catalog/locks.ts';
import type { Catalog } from '../../catalog/schema.ts';
import { type Progress, RATE_WINDOW_MS, type Sample } from '../../pipeline/progress.ts';
import { sendDue } from '../alerts/alerts.ts';
import { SetAsideWatch } from '../alerts/set-aside-watch.ts';
import { missing } from '../declined.ts';
import type { Placement, PlacementListener } from '../hosts/placement.ts';
import { readRules } from '../settings.ts';
import type { Store } from '../store.ts';
import { MetricsRecorder } from '../watching/metrics-history.ts';
import { commitTurn } from './effects.ts';
import { healthOf } from './health.ts';
import { type Event, type Exit, type Rules, transition } from './lifecycle.ts';
import { appendLog, type Change, type Kept, loadPipelines } from './pipelines.ts';
import { Runs } from './runs.ts';

export interface SupervisorOptions {
  store: Store;
  place(listener: PlacementListener): Placement;
  /** The server's own log. */
  report(message: string): void;
}

const TICK_MS = 500;
const EVENTS_WAITING_A_PIPELINE = 4;

/** Keeps each pipeline as its lifecycle wants it: feeds the state machine, and carries out its effects. */
export class Supervisor {
  readonly changes = new Changes();
  readonly hosts: Placement;
  readonly setAside: SetAsideWatch;
  /** Commands and events take turns, so that each sees what the last one left. */
  readonly inTurn = pLimit(1);
  readonly #options: SupervisorOptions;
  readonly #metrics: MetricsRecorder;
  readonly #kept = new Map<string, Kept>();
  readonly #samples = new Map<string, Sample[]>();
  readonly #runs: Runs;
  readonly #closing = new AbortController();
  #rules!: Rules & { stallAfter: number };
  #ticker: NodeJS.Timeout | undefined;
  #alerting: Promise<unknown> | undefined;

  constructor(options: SupervisorOptions) {
    const { store, place, report } = options;
    this.#options = options;
    this.#metrics = new MetricsRecorder(store.catalog, Date.now());
    this.setAside = new SetAsideWatch(store);
    this.hosts = place({
      log: (name, level, message) => this.#guard(this.#log(store.catalog, name, level, message)),
      onProgress: (name, progress) => this.#observe(name, progress),
    });
    const onExit = (name: string, exit: Exit): Promise<void> => this.dispatch(name, { kind: 'exit', exit });
    this.#runs = new Runs({ store, report, onExit, placement: this.hosts });
  }

  /** Brings back each pipeline that should be running, and carries out each request that was in flight. */
  async start(): Promise<void> {
    await this.readSettings();
    for (const kept of await loadPipelines(this.#options.store.catalog)) this.#kept.set(kept.name, kept);
    // In one turn, so that no news of a run comes before the lifecycle knows of that run.
    await this.inTurn(async () => {
      const running = await this.#runs.rejoin();
      for (const kept of this.all()) {
        const isRunning = running.has(kept.name);
        await this.handle(kept, { kind: isRunning ? 'rejoined' : 'server started' });
        if (isRunning && (await this.#runs.isOutdated(kept)))
          await this.handle(this.get(kept.name), { kind: 'refresh' });
      }
    });
    this.#ticker = setInterval(() => this.#tick(), TICK_MS);
  }

  async readSettings(): Promise<void> {
    this.#rules = await readRules(this.#options.store);
  }

  all(): Kept[] {
    return [...this.#kept.values()].sort((a, b) => a.name.localeCompare(b.name));
  }

  find(name: string): Kept | undefined {
    return this.#kept.get(name);
  }

  get(name: string): Kept {
    const kept = this.find(name);
    if (!kept) throw missing('pipeline', name, [...this.#kept.keys()], 'pipeline list');
    return kept;
  }

  /** The progress of a pipeline's present or last run, over the last seconds, oldest first. */
  samplesOf(name: string): readonly Sample[] {
    return this.#samples.get(name) ?? [];
  }

  dispatch(name: string, event: Event<Change>): Promise<void> {
    return this.inTurn(async () => {
      const kept = this.find(name);
      if (kept) await this.handle(kept, event);
    });
  }

  /** Commits the new state with its lasting effects, and then starts or halts. The caller must have the turn. */
  async handle(before: Kept, event: Event<Change>): Promise<void> {
    if (this.#closing.signal.aborted && event.kind !== 'request' && event.kind !== 'cancel') return;
    const { name } = before;
    const now = Date.now();
    const turn = transition(before.lifecycle, event, this.#rules, now);
    const { state, effects } = turn;
    if (
      before === this.find(name) &&
      effects.length === 0 &&
      JSON.stringify(state) === JSON.stringify(before.lifecycle)
    )
      return;

    const { store } = this.#options;
    const kept = await store.catalog
      .transaction()
      .execute((db) => commitTurn({ store, db, now, log: (...line) => this.#log(db, name, ...line) }, before, turn))
      .catch((error: unknown) => {
        // That a pipeline is failing has to show on a full disk too. It is stored with the next change.
        const isLasting =
          event.kind === 'request' ||
          event.kind === 'cancel' ||
          effects.some(({ kind }) => kind !== 'start' && kind !== 'halt');
        if (isLasting || !isDiskFull(error)) throw error;
        return { ...before, lifecycle: state };
      });
    if (kept) this.#kept.set(name, kept);
    else {
      for (const map of [this.#kept, this.#samples]) map.delete(name);
      this.#metrics.forget(name);
      await rm(store.home.pipeline(name).root, { recursive: true, force: true });
    }
    for (const { kind } of effects) {
      if (kind === 'commit') this.hosts.pardon(name);
      if (kind === 'halt') this.#runs.halt(name);
      if (kind !== 'start' || !kept || this.#closing.signal.aborted) continue;
      this.#samples.delete(name);
      this.#runs.start(kept);
    }
    this.changes.notify();
  }

  /** Changes no status, so that the next start brings each pipeline back, or finds it running. */
  async close(): Promise<void> {
    this.#closing.abort();
    clearInterval(this.#ticker);
    await this.inTurn(() => undefined);
    await Promise.all([this.#runs.close(), this.#alerting]);
  }

  #observe(name: string, progress: Progress): void {
    const at = Date.now();
    // Counts begin anew when a pipeline moves to another worker.
    const recent = this.samplesOf(name).filter(
      (sample) =>
        at - sample.at < RATE_WINDOW_MS &&
        sample.progress.chains.length > 0 &&
        sample.progress.readings?.startedAt === progress.readings?.startedAt,
    );
    this.#metrics.observe(name, progress);
    this.#samples.set(name, [...recent, { at, progress }]);
    if (this.#isBehind()) return;
    this.#guard(this.dispatch(name, { kind: 'health', health: healthOf(progress, this.#rules.stallAfter, at) }));
  }

  /** Ticks and reports come again, so they are dropped while many events wait for their turn. */
  #isBehind(): boolean {
    return this.inTurn.pendingCount > EVENTS_WAITING_A_PIPELINE * this.#kept.size;
  }

  #tick(): void {
    if (!this.#isBehind()) for (const name of this.#kept.keys()) this.#guard(this.dispatch(name, { kind: 'tick' }));
    if (!this.#isBehind()) this.#guard(this.inTurn(() => this.#metrics.flush(Date.now())));
    this.#alerting ??= this.setAside
      .look(Date.now())
      .finally(() => sendDue(this.#options.store, Date.now()))
      .catch(
        (error: unknown) =>
          error instanceof CatalogLost || this.#options.report(`Cannot send alerts: ${messageOf(error)}`),
      )
      .finally(() => {
        this.#alerting = undefined;
      });
  }

  async #log(db: Catalog, name: string, level: string, message: string): Promise<void> {
    if (level === 'warn') this.#options.report(`${name}: ${message}`);
    await appendLog(db, name, [{ at: Date.now(), level, message }]);
  }

  /** What fails here is tried again at the next event. A full disk and a lost catalog are told of elsewhere, once. */
  #guard(work: Promise<unknown>): void {
    work.catch(
      (error: unknown) => isDiskFull(error) || error instanceof CatalogLost || this.#options.report(messageOf(error)),
    );
  }
}
