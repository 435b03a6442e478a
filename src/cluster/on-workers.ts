// The leading server's side of pipelines that run on workers.
import { Changes } from '../base/changes.ts';
import { messageOf } from '../base/errors.ts';
import { CatalogLost, pipelineLock } from '../catalog/locks.ts';
import { claimOf } from '../control/budget.ts';
import type { RunSpec } from '../control/hosts/channel.ts';
import type { Hosts } from '../control/hosts/hosts.ts';
import type { Placement, PlacementListener } from '../control/hosts/placement.ts';
import type { Exit } from '../control/lifecycle/lifecycle.ts';
import type { Store } from '../control/store.ts';
import { NO_PROGRESS, type Trouble } from '../pipeline/progress.ts';
import { Contact } from './contact.ts';
import type { Member } from './member.ts';
import { PIPELINE, type PipelineCalls, type PipelineReport } from './pipeline-runner.ts';
import {
  addDuty,
  type Duty,
  isOver,
  LOST_MS,
  type Roster,
  readRoster,
  SILENT_MS,
  startKeeping,
  type Worker,
} from './roster.ts';
import { causeOf } from './temporal.ts';
import { lackOfRoom, UNCLAIMED, unreachable } from './waiting.ts';

interface Run {
  /** Until it has a duty. */
  spec: RunSpec | null;
  isHalted: boolean;
  end(exit: Exit): void;
  /** Only while it is running there. */
  at: { worker: Worker; processId: number | null } | null;
  /** When it last was running, or had no room. */
  excusedAt: number;
  /** When Temporal was last asked to keep it, and what came of that. */
  asked: { at: number; trouble: Trouble | null };
}

export interface OnWorkersParts extends PlacementListener {
  member: Member;
  /** Fenced by the leader's lease. */
  store: Store;
  /** The server's own pool, which has only audits. */
  hosts: Hosts;
}

const LOOK_MS = 250;
const ASK_EVERY_MS = 3000;
const UNCLAIMED_MS = 30_000;

/** Gives each run a duty, and follows it in the catalog. So any server can pick up where another has left off. */
export class OnWorkers implements Placement {
  readonly #parts: OnWorkersParts;
  readonly #runs = new Map<string, Run>();
  readonly #contact = new Contact();
  readonly #news = new Changes();
  #isClosed = false;

  constructor(parts: OnWorkersParts) {
    this.#parts = parts;
  }

  readonly workers = {
    rejoin: async (): Promise<Map<string, Promise<Exit>>> => {
      const duties = await this.#parts.store.catalog
        .selectFrom('duties')
        .select('name')
        .where('kind', '=', PIPELINE)
        .execute();
      const ends = new Map(duties.map(({ name }) => [name, this.#follow(name, null)]));
      void this.#keepLooking();
      return ends;
    },
    nameOf: (name: string): string | null => this.#runs.get(name)?.at?.worker.name ?? null,
  };

  run(spec: RunSpec): Promise<Exit> {
    return this.#follow(spec.definition.name, spec);
  }

  halt(name: string): void {
    Object.assign(this.#runs.get(name) ?? {}, { isHalted: true });
    this.#news.notify();
  }

  inspect: Placement['inspect'] = async (name, ...asked) =>
    this.#reach(name)?.inspect(name, ...asked) ?? { cursor: 0, rows: [] };

  rates: Placement['rates'] = async (name, nodes) => this.#reach(name)?.rates(name, nodes) ?? [];

  audit: Placement['audit'] = (...given) => this.#parts.hosts.audit(...given);

  /** A worker does that itself, whenever it halts a pipeline. */
  pardon(): void {}

  processOf(name: string): number | null {
    return this.#runs.get(name)?.at?.processId ?? null;
  }

  /** The pipelines go on. */
  close(): void {
    this.#isClosed = true;
    this.#parts.hosts.close();
  }

  #reach(name: string): PipelineCalls | undefined {
    const worker = this.#runs.get(name)?.at?.worker;
    return worker && this.#parts.member.bus.reach<PipelineCalls>(worker.id, PIPELINE);
  }

  #follow(name: string, spec: RunSpec | null): Promise<Exit> {
    return new Promise((end) => {
      const asked = { at: Number.NEGATIVE_INFINITY, trouble: null };
      this.#runs.set(name, { spec, end, asked, isHalted: false, at: null, excusedAt: performance.now() });
      this.#news.notify();
    });
  }

  async #keepLooking(): Promise<void> {
    const { member } = this.#parts;
    while (!this.#isClosed) {
      const next = this.#news.next(AbortSignal.timeout(LOOK_MS));
      try {
        const roster = await readRoster(member);
        this.#contact.made();
        for (const [name, run] of [...this.#runs]) if (!this.#isClosed) await this.#attend(name, run, roster);
      } catch (error) {
        if (!(error instanceof CatalogLost) && !this.#isClosed)
          member.report(`Cannot follow the workers: ${messageOf(error)}`);
      }
      await next;
    }
  }

  async #attend(name: string, run: Run, roster: Roster): Promise<void> {
    const { catalog } = this.#parts.store;
    const duty = roster.duties.find((one) => one.kind === PIPELINE && one.name === name);
    if (!duty)
      return run.spec && !run.isHalted ? this.#begin(run, run.spec) : this.#end(name, run, { kind: 'stopped' });

    const worker = roster.workers.find(({ id }) => id === duty.worker);
    const isRunning = Boolean(duty.running && worker && worker.silentMs < LOST_MS);
    const { progress = NO_PROGRESS, processId = null }: Partial<PipelineReport> = JSON.parse(duty.report ?? '{}');
    run.at = isRunning && worker ? { worker, processId } : null;
    if (isRunning) [run.excusedAt, run.asked.trouble] = [performance.now(), null];
    if (isRunning || duty.exit)
      this.#parts.onProgress(name, { ...progress, ...(!isRunning && { troubles: [], flowing: false }) });
    if (isOver(duty)) return this.#end(name, run, duty.exit as Exit);

    if (duty.halted) {
      if (!duty.running || (!isRunning && this.#contact.isSteady())) await this.#end(name, run, { kind: 'stopped' });
    } else if (run.isHalted) {
      await catalog.updateTable('duties').set({ halted: 1 }).where('id', '=', duty.id).execute();
    } else if (!isRunning) {
      this.#ask(run, duty);
      const trouble = this.#troubleOf(run, duty, roster);
      if (trouble) this.#parts.onProgress(name, { ...progress, troubles: [trouble] });
    }
  }

  #troubleOf(run: Run, duty: Duty, roster: Roster): Trouble | null {
    // A silent worker may only be slow, or just back from an outage of the catalog.
    const isInDoubt = roster.workers.some(
      ({ silentMs }) => silentMs >= SILENT_MS && (silentMs < LOST_MS || !this.#contact.isSteady()),
    );
    const lack = isInDoubt ? null : lackOfRoom(roster, duty);
    if (lack) run.excusedAt = performance.now();
    const isOverdue = performance.now() - run.excusedAt > UNCLAIMED_MS;
    const waiting = lack ?? run.asked.trouble ?? (isOverdue ? UNCLAIMED : null);
    return waiting ?? (duty.exit?.kind === 'transient' ? duty.exit.trouble : null);
  }

  async #begin(run: Run, { definition: { name, resourceSize }, secrets }: RunSpec): Promise<void> {
    const { vault, catalog } = this.#parts.store;
    await vault.put('run', name, JSON.stringify(secrets), {});
    this.#ask(run, await addDuty(catalog, { kind: PIPELINE, name, bytes: claimOf(resourceSize) }));
    run.spec = null;
  }

  /** Again and again while it waits, in case Temporal was down or has lost its state. */
  #ask(run: Run, duty: Duty): void {
    const { member } = this.#parts;
    if (performance.now() - run.asked.at < ASK_EVERY_MS) return;
    run.asked.at = performance.now();
    void startKeeping(member, duty)
      .then(
        () => null,
        (error: unknown) => unreachable(member.access.address, causeOf(error)),
      )
      .then((trouble) => Object.assign(run.asked, { trouble }));
  }

  async #end(name: string, run: Run, exit: Exit): Promise<void> {
    const { catalog, locks, vault } = this.#parts.store;
    await vault.remove('run', name);
    // A worker that was cut off may still take the pipeline for its own.
    await locks.assign(pipelineLock(name));
    await catalog
      .deleteFrom('duties')
      .where((is) => is.and({ kind: PIPELINE, name }))
      .execute();
    this.#runs.delete(name);
    run.end(exit);
  }
}
