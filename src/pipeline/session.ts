import { setMaxListeners } from 'node:events';
import { abandonable, allFinished, scoped } from '../base/changes.ts';
import { isTransient } from '../base/errors.ts';
import type { Lock } from '../catalog/locks.ts';
import type { Definition, SinkDefinition } from '../definition/definition.ts';
import { type ChainService, callService, routedService } from '../lake/chain-service.ts';
import { newWriter } from '../sinks/common/position.ts';
import { Courier, type Stored } from './delivery/courier.ts';
import { type Lane, shapeOf } from './lane.ts';
import { chainProgress, deliveryProgress, notAnswering, type Progress } from './progress.ts';
import { Retries } from './retries.ts';
import { Stages } from './stages/stages.ts';
import type { Order } from './start/order.ts';
import { resumeLanes } from './start/resume.ts';
import { Follower } from './step/follower.ts';
import type { Surroundings } from './surroundings.ts';
import { startTotalsAnew } from './totals/start-anew.ts';
import type { Workbench } from './workbench.ts';

export type Outcome = 'delivered' | 'stopped';

/** One spell of a pipeline: connects, resumes, and runs its followers and couriers until something ends it. */
export class Session {
  readonly #world: Surroundings;
  readonly #definition: Definition;
  readonly #bench: Workbench;
  readonly #lost: AbortSignal;
  readonly #couriers: Courier[];
  readonly #reading = new AbortController();
  readonly #sending = new AbortController();
  readonly #retries: Retries;
  readonly #errors: unknown[] = [];
  #lanes: Lane[] = [];
  #followers: Follower[] = [];

  constructor(world: Surroundings, definition: Definition, bench: Omit<Workbench, 'chains' | 'stages'>, lock: Lock) {
    const { plan, engine, scratch } = bench;
    const lease = lock.token > 0 ? lock : undefined;
    const writer = newWriter(lease);
    this.#world = world;
    this.#lost = lock.lost;
    this.#definition = definition;
    this.#retries = new Retries(world, () => bench.outbox.changes.notify());
    const serviceOf = (chain: string): ChainService => {
      const shared = world.chain(chain);
      // A stop never waits for a node.
      return routedService((method, given) => abandonable(callService(shared, method, given), this.#reading.signal));
    };
    const { answers } = world.home.pipeline(definition.name);
    const stages = new Stages(
      { ...bench, pipeline: definition.name, lease, secret: world.secret, answers },
      this.#reading.signal,
    );
    this.#bench = { ...bench, stages, chains: new Map(plan.sources.map(({ chain }) => [chain, serviceOf(chain)])) };
    this.#couriers = plan.outputs.map((output) => {
      const { sink } = output;
      const own = definition.sinks.find(({ name }) => name === sink) as SinkDefinition;
      const context = { ...shapeOf(output), pipeline: definition.name, writer, lease, engine, scratch, notes: {} };
      return new Courier(
        sink,
        () => world.createSink({ ...own, name: bench.firstNames.get(sink) ?? sink }, context),
        this.#bench,
        lock.confirm,
      );
    });
    setMaxListeners(0, this.#reading.signal, this.#sending.signal);
  }

  async run(stop: AbortSignal, order: Order | null): Promise<Outcome> {
    return scoped(stop, async (scope) => {
      if (stop.aborted) return 'stopped';
      scope.signal.addEventListener('abort', () => this.#reading.abort());
      // What was in memory may be wrong by now, and another owner may be at work, so nothing more is sent.
      const abandon = (): void => {
        this.#errors.unshift(this.#lost.reason);
        this.#reading.abort();
        this.#sending.abort();
        void this.#closeSinks();
      };
      this.#lost.throwIfAborted();
      this.#lost.addEventListener('abort', abandon);
      try {
        const delivered = (await this.#resume(order)) && (await this.#stream());
        if (this.#errors.length > 0) throw this.#errors[0];
        return delivered ? 'delivered' : 'stopped';
      } finally {
        this.#lost.removeEventListener('abort', abandon);
        this.#bench.stages.close();
        await this.#closeSinks();
      }
    });
  }

  get stages(): Stages {
    return this.#bench.stages;
  }

  get lanes(): readonly Lane[] {
    return this.#lanes;
  }

  progress(): Omit<Progress, 'received'> {
    const { clock, tuning } = this.#world;
    const silent = this.#couriers.filter(
      ({ busySince }) => clock.now() - (busySince ?? Number.POSITIVE_INFINITY) >= tuning.silenceMs,
    );
    const chains = this.#followers.map((follower) => chainProgress(this.#lanes, follower));
    return {
      ...deliveryProgress(chains, this.#lanes, this.#couriers),
      troubles: [
        ...this.#retries.troubles,
        ...this.#bench.stages.troubles(tuning.silenceMs),
        ...silent.map(({ name }) => notAnswering(name)),
        ...this.#followers.flatMap(({ shortfall }) => shortfall.trouble ?? []),
      ],
    };
  }

  /** Answers false if it was stopped first. */
  async #resume(order: Order | null): Promise<boolean> {
    const { clock, log } = this.#world;
    const { signal } = this.#reading;
    const stored = new Map<string, Stored>();
    const chains = new Map<string, { id: number; service: ChainService }>();
    const cutOff = (): void => void this.#closeSinks();
    signal.addEventListener('abort', cutOff);
    await allFinished([
      ...[...this.#bench.chains].map(([chain, service]) =>
        this.#persist(
          `chain ${chain}`,
          signal,
          async () => void chains.set(chain, { id: await service.identify(), service }),
        ),
      ),
      ...this.#couriers.map((courier) =>
        this.#persist(
          `sink ${courier.name}`,
          signal,
          async () => void stored.set(courier.name, await this.#takeOver(courier)),
        ),
      ),
    ]);
    if (signal.aborted) return false;
    await this.#persist('the start', signal, async () => {
      const { plan, outbox, catalog } = this.#bench;
      this.#lanes = await resumeLanes({
        definition: this.#definition,
        plan,
        catalog,
        outbox,
        chains,
        stored,
        sightings: new Map(this.#couriers.map(({ name, sighting }) => [name, sighting])),
        writers: new Map(this.#couriers.map(({ name, writers }) => [name, writers])),
        order,
        clock,
        log,
      });
      for (const lane of this.#lanes) await startTotalsAnew(this.#bench, lane);
    });
    signal.removeEventListener('abort', cutOff);
    return !signal.aborted;
  }

  /**
   * A sink that is down does not keep the others from starting, if the outbox knows it. It is taken to be where the
   * outbox says; if it turns out to be elsewhere, the session starts again.
   */
  async #takeOver(courier: Courier): Promise<Stored> {
    try {
      return await courier.takeOver();
    } catch (error) {
      if (!isTransient(error) || this.#couriers.length === 1) throw error;
      const known = await this.#bench.catalog
        .selectFrom('lanes')
        .select('id')
        .where((is) => is.and({ pipeline: this.#definition.name, sink: courier.name }))
        .executeTakeFirst();
      if (!known) throw error;
      return 'unkept';
    }
  }

  /** Answers whether every bounded range was delivered. */
  async #stream(): Promise<boolean> {
    const { outbox, inTurn, entryRows } = this.#bench;
    const [reading, sending] = [this.#reading.signal, this.#sending.signal];
    this.#followers = [...this.#bench.chains].map(
      ([chain, service]) => new Follower(this.#bench, chain, service, this.#lanes),
    );
    const following = this.#followers.map((follower) =>
      this.#persist(`chain ${follower.chain}`, reading, (succeeded) => follower.follow(reading, succeeded)),
    );
    const delivering = this.#couriers.map((courier, index) =>
      this.#persist(`sink ${courier.name}`, sending, (succeeded) =>
        courier.deliver(this.#lanes[index] as Lane, sending, succeeded),
      ),
    );

    const isDone = (): boolean =>
      this.#followers.every(({ finished }) => finished) && this.#lanes.every(({ pending }) => pending.length === 0);
    const delivered = await outbox.changes.until(isDone, reading);
    this.#reading.abort();
    await Promise.all(following);
    await this.#drain();
    this.#sending.abort();
    await this.#closeSinks();
    await Promise.all(delivering);
    if (this.#errors.length === 0) for (const lane of this.#lanes) await inTurn(() => outbox.settle(lane, entryRows));
    return delivered && isDone();
  }

  /** Lets the sinks that are well take what has been committed. */
  #drain(): Promise<unknown> {
    const { clock, tuning } = this.#world;
    for (const lane of this.#lanes) lane.draining = true;
    this.#bench.outbox.changes.notify();
    const isDrained = (): boolean =>
      this.#lanes.every(({ sink, pending }) => pending.length === 0 || this.#retries.isFailing(`sink ${sink}`));
    return scoped(this.#sending.signal, ({ signal }) =>
      Promise.race([this.#bench.outbox.changes.until(isDrained, signal), clock.sleep(tuning.drainMs, signal)]),
    );
  }

  /** Retries work through transient errors. Any other error is kept, and stops the reading. */
  #persist(what: string, signal: AbortSignal, work: (succeeded: () => void) => Promise<void>): Promise<void> {
    return this.#retries.run(what, signal, work, (error) => {
      if (!signal.aborted) this.#errors.push(error);
      this.#reading.abort();
    });
  }

  async #closeSinks(): Promise<void> {
    await Promise.all(this.#couriers.map((courier) => courier.close()));
  }
}
