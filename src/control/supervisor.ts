import { rm } from 'node:fs/promises';
import pLimit from 'p-limit';
import { Changes } from '../base/changes.ts';
import { isDiskFull, messageOf } from '../base/errors.ts';
import type { Catalog } from '../catalog/schema.ts';
import { callService } from '../lake/chain-service.ts';
import { type Progress, RATE_WINDOW_MS } from '../pipeline/progress.ts';
import { alertText } from './alert-text.ts';
import { queueAlert, sendDue } from './alerts.ts';
import type { Chains } from './chains.ts';
import { healthOf } from './health.ts';
import { exitOf, Hosts } from './hosts.ts';
import { type Effect, type Event, type Lifecycle, type Rules, transition } from './lifecycle.ts';
import { MetricsRecorder } from './metrics-history.ts';
import {
  appendLog,
  type Change,
  commitChange,
  type Kept,
  loadPipelines,
  removePipeline,
  savePipeline,
} from './pipelines.ts';
import { missing } from './refusal.ts';
import { readSecretsOf } from './secrets.ts';
import { SetAsideWatch } from './set-aside-watch.ts';
import { readRules } from './settings.ts';
import { takeSnapshot } from './snapshots.ts';
import type { Store } from './store.ts';
import { keptVariables } from './variables.ts';

export interface Sample {
  at: number;
  progress: Progress;
}

export interface SupervisorOptions {
  store: Store;
  chains: Chains;
  program: [string, ...string[]];
  /** The server's own log. */
  report(message: string): void;
}

const TICK_MS = 500;
const EVENTS_WAITING_A_PIPELINE = 4;

/** Keeps each pipeline as its lifecycle wants it: feeds the state machine, and carries out its effects. */
export class Supervisor {
  readonly changes = new Changes();
  readonly hosts: Hosts;
  readonly setAside: SetAsideWatch;
  /** Commands and events take turns, so that each sees what the last one left. */
  readonly inTurn = pLimit(1);
  readonly #options: SupervisorOptions;
  readonly #metrics: MetricsRecorder;
  readonly #kept = new Map<string, Kept>();
  readonly #samples = new Map<string, Sample[]>();
  readonly #runs = new Map<string, { halted: boolean; ended: Promise<void> }>();
  readonly #closing = new AbortController();
  #rules!: Rules & { stallAfter: number };
  #ticker: NodeJS.Timeout | undefined;
  #alerting: Promise<void> | undefined;

  constructor(options: SupervisorOptions) {
    const { store, chains, program } = options;
    this.#options = options;
    this.#metrics = new MetricsRecorder(store.catalog, Date.now());
    this.setAside = new SetAsideWatch(store);
    this.hosts = new Hosts({
      program,
      env: store.env,
      chain: async (name, method, given) => callService(await chains.get(name), method, given),
      log: (name, level, message) => this.#guard(this.#log(store.catalog, name, level, message)),
      onProgress: (name, progress) => this.#observe(name, progress),
    });
  }

  /** Brings back each pipeline that should be running, and carries out each request that was in flight. */
  async start(): Promise<void> {
    await this.readSettings();
    for (const kept of await loadPipelines(this.#options.store.catalog)) this.#kept.set(kept.name, kept);
    await Promise.all(this.all().map(({ name }) => this.dispatch(name, { kind: 'server started' })));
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
    const { state, effects } = transition(before.lifecycle, event, this.#rules, now);
    if (
      before === this.find(name) &&
      effects.length === 0 &&
      JSON.stringify(state) === JSON.stringify(before.lifecycle)
    )
      return;

    const { catalog, home } = this.#options.store;
    const kept = await catalog
      .transaction()
      .execute((db) => this.#commit(db, before, state, effects, now))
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
      await rm(home.pipeline(name).root, { recursive: true, force: true });
    }
    for (const { kind } of effects) {
      if (kind === 'commit') this.hosts.pardon(name);
      if (kind === 'halt') this.#halt(name);
      if (kind === 'start' && kept && !this.#closing.signal.aborted) this.#run(kept);
    }
    this.changes.notify();
  }

  /** Drains every pipeline, and changes no status, so that the next start brings them back. */
  async close(): Promise<void> {
    this.#closing.abort();
    clearInterval(this.#ticker);
    await this.inTurn(() => undefined);
    for (const name of this.#runs.keys()) this.#halt(name);
    await Promise.all([...[...this.#runs.values()].map(({ ended }) => ended), this.#alerting]);
    this.hosts.close();
  }

  async #commit(
    db: Catalog,
    before: Kept,
    lifecycle: Lifecycle<Change>,
    effects: Effect<Change>[],
    now: number,
  ): Promise<Kept | null> {
    const { name } = before;
    let kept = { ...before, lifecycle };
    for (const effect of effects) {
      if (effect.kind === 'snapshot') {
        const id = await takeSnapshot(db, name, kept.version, effect.reason, now);
        await this.#log(db, name, 'info', `Took snapshot ${id} (${effect.reason}).`);
      } else if (effect.kind === 'alert') {
        await queueAlert(
          this.#options.store,
          db,
          { ...alertText(effect.alert, name, lifecycle, now), pipeline: name, kind: effect.alert },
          now,
        );
      } else if (effect.kind === 'commit' && effect.request.status === 'DELETED') {
        await removePipeline(db, name);
        return null;
      } else if (effect.kind === 'commit') kept = await commitChange(db, kept, effect.request, now);
    }
    const { status, execution, failure } = lifecycle;
    if (status !== before.lifecycle.status || execution !== before.lifecycle.execution) {
      await this.#log(
        db,
        name,
        failure ? 'warn' : 'info',
        [`${status}, ${execution}.`, failure?.cause, failure?.hint].filter(Boolean).join(' '),
      );
    }
    await savePipeline(db, kept);
    return kept;
  }

  #run({ name, definition, order }: Kept): void {
    this.#samples.delete(name);
    const run = { halted: false, ended: Promise.resolve() };
    const { store } = this.#options;
    run.ended = Promise.all([readSecretsOf(store, definition), keptVariables(store, name)])
      .then(([secrets, variables]) => ({ ...secrets, ...variables }))
      .then(
        (secrets) => (run.halted ? { kind: 'stopped' as const } : this.hosts.run({ definition, order, secrets })),
        exitOf,
      )
      .then(async (exit) => {
        this.#runs.delete(name);
        // Until this is recorded the lifecycle takes the pipeline for running, so a failure to record it is retried.
        const record = (): Promise<boolean> =>
          this.dispatch(name, { kind: 'exit', exit: run.halted ? { kind: 'stopped' } : exit }).then(
            () => true,
            (error: unknown) => {
              this.#options.report(`Cannot record that ${name} has ended: ${messageOf(error)}`);
              return false;
            },
          );
        while (!(await record())) await new Promise((resolve) => setTimeout(resolve, 10 * TICK_MS));
      });
    this.#runs.set(name, run);
  }

  #halt(name: string): void {
    const run = this.#runs.get(name);
    if (run) run.halted = true;
    this.hosts.halt(name);
  }

  #observe(name: string, progress: Progress): void {
    const at = Date.now();
    const recent = this.samplesOf(name).filter(
      (sample) => at - sample.at < RATE_WINDOW_MS && sample.progress.chains.length > 0,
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
      .catch((error: unknown) => this.#options.report(`Cannot send alerts: ${messageOf(error)}`))
      .finally(() => {
        this.#alerting = undefined;
      });
  }

  async #log(db: Catalog, name: string, level: string, message: string): Promise<void> {
    if (level === 'warn') this.#options.report(`${name}: ${message}`);
    await appendLog(db, name, level, message);
  }

  /** What fails here is tried again at the next event. Upkeep tells of a full disk, once. */
  #guard(work: Promise<unknown>): void {
    work.catch((error: unknown) => isDiskFull(error) || this.#options.report(messageOf(error)));
  }
}
