import { mkdir, rm } from 'node:fs/promises';
import pLimit from 'p-limit';
import { critical } from '../base/errors.ts';
import type { Lock } from '../catalog/locks.ts';
import type { Catalog } from '../catalog/schema.ts';
import type { Definition } from '../definition/definition.ts';
import { prefetching } from '../lake/prefetch.ts';
import type { BlockQuery, Plan } from '../transforms/plan.ts';
import { planPipeline } from '../transforms/planner.ts';
import { SinkWentBack } from './delivery/courier.ts';
import { Gauges } from './gauges.ts';
import { Outbox } from './outbox/outbox.ts';
import { asOwner } from './owner.ts';
import { NO_PROGRESS, type Progress, type Trouble } from './progress.ts';
import { type Outcome, Session } from './session.ts';
import { tablesOf } from './stages/tables.ts';
import type { Order } from './start/order.ts';
import { followRenames } from './start/renames.ts';
import { dropHeldTables } from './step/revise.ts';
import type { Surroundings, Tuning } from './surroundings.ts';
import { readVersion, recordVersion } from './versions.ts';
import type { Read, Workbench } from './workbench.ts';

export const TUNING: Tuning = { entryRows: 40_000, silenceMs: 60_000, patienceMs: 6 * 3_600_000, drainMs: 20_000 };

const RESUMES_MAX = 100;
const RECENT_STEPS = 32;

/** `serial` rises from 1, `rows` were read, and `at` is when it ended. */
export type RecentStep = Read & { serial: number; rows: number; at: number };

/** A pipeline that runs in this process. */
export class Pipeline {
  readonly #world: Surroundings;
  readonly #definition: Definition;
  readonly #plan: Plan;
  #session: Session | null = null;
  #received = 0;
  /** Why the catalog is out of reach. */
  #trouble: Trouble | null = null;
  readonly gauges: Gauges;
  /** What the last few steps read, oldest first. */
  recentSteps: RecentStep[] = [];

  constructor(world: Surroundings, definition: Definition, plan: Plan) {
    this.#world = { ...world, chain: (name) => prefetching(world.chain(name), world.home) };
    this.#definition = definition;
    this.#plan = plan;
    this.gauges = new Gauges(world.clock.now());
  }

  progress(): Progress {
    const outage = this.#trouble && { flowing: false, troubles: [this.#trouble] };
    const readings = this.gauges.read();
    // While the outbox has room, no step waits for a sink that is behind.
    const behind = this.#session?.lanes.find(({ pending, holding }) => pending.length > 0 && !holding);
    if (behind) readings.waiting ??= { for: 'sink', node: behind.sink };
    const own = { received: this.#received, readings };
    return { ...NO_PROGRESS, ...this.#session?.progress(), ...outage, ...own };
  }

  /** Binds a query of this definition to what the stages gave in a recent step. */
  async held(query: BlockQuery, { chain, from, to }: Read): Promise<BlockQuery> {
    const { stages, lanes } = this.#session as Session;
    const hasTables = ({ stages: own }: BlockQuery): boolean =>
      tablesOf(query).every(({ name }) => own.some((stage) => stage.name === name));
    const lane = lanes.find(({ output }) => hasTables(output))?.id ?? 0;
    return stages.held(query, { lane, chain, from, to });
  }

  /** Goes on from where the pipeline of this name was, until all is delivered or `stop` aborts. */
  run(stop: AbortSignal, order: Order | null = null): Promise<Outcome> {
    return asOwner(this.#world, this.#definition.name, stop, {
      work: (lock) => this.#runUnder(lock, stop, order),
      onTrouble: (trouble) => {
        this.#trouble = trouble;
      },
    });
  }

  async #runUnder(lock: Lock, stop: AbortSignal, order: Order | null): Promise<Outcome> {
    const bench = await this.#setUp(lock.catalog);
    for (let resumes = 0; resumes < RESUMES_MAX; resumes++) {
      this.#session = new Session(this.#world, this.#definition, bench, lock);
      const outcome = await this.#session.run(stop, order).catch((error: unknown) => {
        if (!(error instanceof SinkWentBack)) throw error;
      });
      if (outcome) return outcome;
    }
    throw critical(`A sink has lost writes that it had acknowledged, ${RESUMES_MAX} times.`, {
      hint: 'Check that its address always leads to the same database.',
    });
  }

  async #setUp(catalog: Catalog): Promise<Omit<Workbench, 'chains' | 'stages'>> {
    const { home, engine, clock, log, tuning } = this.#world;
    const { name } = this.#definition;
    const { scratch, outbox } = home.pipeline(name);
    // After a lost lease, a fetch of this process may still be at work in the scratch folder.
    if (this.#session) await dropHeldTables({ engine });
    else await rm(scratch, { recursive: true, force: true });
    await mkdir(scratch, { recursive: true });
    const version = await recordVersion(catalog, this.#definition, clock.now());
    const plans = new Map([[version, this.#plan]]);
    return {
      catalog,
      engine,
      clock,
      log,
      scratch,
      lake: home.lake,
      files: home.files,
      plan: this.#plan,
      version,
      firstNames: await followRenames(catalog, this.#definition),
      entryRows: tuning.entryRows,
      outbox: new Outbox(catalog, { folder: outbox, files: home.files }, { name, version }, clock),
      inTurn: pLimit(1),
      gauges: this.gauges,
      onStep: (read, rows) => {
        this.#received += rows;
        if (!read?.inputs.length) return;
        const serial = (this.recentSteps.at(-1)?.serial ?? 0) + 1;
        this.recentSteps = [...this.recentSteps.slice(1 - RECENT_STEPS), { ...read, serial, at: clock.now() }];
      },
      async planOf(earlier) {
        const plan = plans.get(earlier) ?? (await planPipeline(await readVersion(catalog, name, earlier), engine));
        plans.set(earlier, plan);
        return plan;
      },
    };
  }
}
