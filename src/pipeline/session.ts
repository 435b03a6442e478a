import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { allFinished, scoped } from '../base/changes.ts';
import { retrying } from '../base/retry.ts';
import { Heads } from '../chain/heads.ts';
import type { ChainNode } from '../chain/node.ts';
import type { Definition, SinkDefinition } from '../definition/definition.ts';
import { Lake } from '../lake/lake.ts';
import { ChainReader } from '../lake/reader.ts';
import { boundsOf, trackOf } from './checkpoint.ts';
import { Courier, type Stored } from './courier.ts';
import { type ChainAccess, Follower } from './follower.ts';
import type { Lane } from './lane.ts';
import type { ChainProgress, Progress } from './progress.ts';
import { resumeLanes } from './resume.ts';
import type { Surroundings } from './surroundings.ts';
import type { Workbench } from './workbench.ts';

export type Outcome = 'delivered' | 'stopped';

/** One failure of a node is usually a race with a reorg, and not worth a line. */
const QUIET_FAILURES = 1;
const FAILURES_A_REMINDER = 10;

/** One spell of a pipeline: connects, resumes, and runs its followers and couriers until something ends it. */
export class Session {
  readonly #world: Surroundings;
  readonly #definition: Definition;
  readonly #bench: Workbench;
  readonly #nodes: ChainNode[];
  readonly #couriers: Courier[];
  readonly #reading = new AbortController();
  readonly #sending = new AbortController();
  /** What is failing now, and why. */
  readonly #troubles = new Map<string, string>();
  readonly #errors: unknown[] = [];
  #chains = new Map<string, ChainAccess & { id: number }>();
  #lanes: Lane[] = [];
  #followers: Follower[] = [];

  constructor(world: Surroundings, definition: Definition, bench: Workbench) {
    const { plan, engine, scratch, outbox } = bench;
    const writer = randomUUID();
    this.#world = world;
    this.#definition = definition;
    this.#bench = bench;
    this.#nodes = [...new Set(plan.sources.map(({ chain }) => chain))].map(world.createNode);
    this.#couriers = plan.outputs.map(({ sink, columns, key, keyScope }) => {
      const own = definition.sinks.find(({ name }) => name === sink) as SinkDefinition;
      const context = {
        pipeline: definition.name,
        writer,
        columns,
        key,
        keyRepeats: keyScope === 'history',
        engine,
        scratch,
      };
      return new Courier(sink, () => world.createSink(own, context), outbox);
    });
    setMaxListeners(0, this.#reading.signal, this.#sending.signal);
  }

  async run(stop: AbortSignal, startOver: boolean): Promise<Outcome> {
    return scoped(stop, async (scope) => {
      if (stop.aborted) return 'stopped';
      scope.signal.addEventListener('abort', () => this.#reading.abort());
      // Whatever is being fetched is cut off, so that a stop never waits for a node.
      this.#reading.signal.addEventListener(
        'abort',
        () => void Promise.allSettled(this.#nodes.map((node) => node.close())),
      );
      try {
        const delivered = (await this.#resume(startOver)) && (await this.#stream());
        if (this.#errors.length > 0) throw this.#errors[0];
        return delivered ? 'delivered' : 'stopped';
      } finally {
        await this.#closeSinks();
      }
    });
  }

  progress(): Progress {
    const written = this.#couriers.map((courier) => courier.written);
    const waits = this.#followers.flatMap(({ waitingOn }) => waitingOn ?? []);
    return {
      chains: this.#followers.map((follower) => this.#progressOf(follower)),
      rows: written.reduce((sum, { rows }) => sum + rows, 0),
      deletes: written.reduce((sum, { deletes }) => sum + deletes, 0),
      waitingOn: [...this.#troubles.values(), ...waits],
    };
  }

  /** Answers false if it was stopped first. */
  async #resume(startOver: boolean): Promise<boolean> {
    const { clock, log } = this.#world;
    const { signal } = this.#reading;
    const stored = new Map<string, Stored>();
    const cutOff = (): void => void this.#closeSinks();
    signal.addEventListener('abort', cutOff);
    await allFinished([
      ...this.#nodes.map((node) => this.#persist(`chain ${node.profile.name}`, signal, () => this.#connect(node))),
      ...this.#couriers.map((courier) =>
        this.#persist(
          `sink ${courier.name}`,
          signal,
          async () => void stored.set(courier.name, await courier.takeOver()),
        ),
      ),
    ]);
    if (signal.aborted) return false;
    await this.#persist('the start', signal, async () => {
      const { plan, outbox } = this.#bench;
      this.#lanes = await resumeLanes({
        definition: this.#definition,
        plan,
        outbox,
        chains: this.#chains,
        stored,
        startOver,
        clock,
        log,
      });
    });
    signal.removeEventListener('abort', cutOff);
    return !signal.aborted;
  }

  async #connect(node: ChainNode): Promise<void> {
    const { catalog, engine, clock, tuning } = this.#world;
    const chain = { name: node.profile.name, id: await node.identify() };
    const lake = new Lake(catalog, this.#bench.lake, chain, clock);
    const reader = new ChainReader({ lake, node, engine, scratch: this.#bench.scratch, sliceRows: tuning.entryRows });
    this.#chains.set(chain.name, { id: chain.id, node, reader, heads: new Heads(node, clock, tuning.depths) });
  }

  /** Answers whether every bounded range was delivered. */
  async #stream(): Promise<boolean> {
    const { outbox, inTurn } = this.#bench;
    const [reading, sending] = [this.#reading.signal, this.#sending.signal];
    this.#followers = [...this.#chains.values()].map(
      (access) => new Follower(this.#bench, access, this.#lanes, this.#world.log),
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
    if (this.#errors.length === 0) for (const lane of this.#lanes) await inTurn(() => outbox.settle(lane));
    return delivered && isDone();
  }

  /** Lets the sinks that are well take what has been committed. */
  #drain(): Promise<unknown> {
    const { clock, tuning } = this.#world;
    const isDrained = (): boolean =>
      this.#lanes.every(({ sink, pending }) => pending.length === 0 || this.#troubles.has(`sink ${sink}`));
    return scoped(this.#sending.signal, ({ signal }) =>
      Promise.race([this.#bench.outbox.changes.until(isDrained, signal), clock.sleep(tuning.drainMs, signal)]),
    );
  }

  /** Retries work through transient errors. Any other error is kept, and stops the reading. */
  async #persist(what: string, signal: AbortSignal, work: (succeeded: () => void) => Promise<void>): Promise<void> {
    const { clock, log, tuning } = this.#world;
    const trouble = (cause: string): void => {
      this.#troubles.set(what, cause);
      this.#bench.outbox.changes.notify();
    };
    try {
      await retrying(
        {
          clock,
          signal,
          patienceMs: tuning.patienceMs,
          onFailure({ message, hint }, failures) {
            trouble(message);
            if (failures % FAILURES_A_REMINDER === QUIET_FAILURES + 1)
              log('warn', [`Retrying ${what}. ${message}`, hint ?? []].flat().join('\n'));
          },
          onRecovery: (failures) => {
            this.#troubles.delete(what);
            if (failures > QUIET_FAILURES) log('info', `Recovered: ${what}.`);
          },
        },
        work,
      );
    } catch (error) {
      if (!signal.aborted) this.#errors.push(error);
      trouble('stopped by an error');
      this.#reading.abort();
    }
  }

  async #closeSinks(): Promise<void> {
    await Promise.all(this.#couriers.map((courier) => courier.close()));
  }

  #progressOf({ chain, view }: Follower): ChainProgress {
    const lanes = this.#lanes.flatMap(({ checkpoint, acked, pending }) => {
      const bounds = boundsOf(checkpoint, chain);
      if (!bounds) return [];
      const { number: read, hash } = trackOf(checkpoint, chain).position;
      const sent = acked?.checkpoint.tracks.find((track) => track.chain === chain)?.position.number ?? bounds.first - 1;
      const atHead = pending.length === 0 && hash === view?.head.hash;
      return { ...bounds, atHead, delivered: pending.length === 0 ? read : Math.min(read, sent) };
    });
    const unfinished = lanes.filter(({ delivered, last }) => delivered < last);
    const last = Math.max(...lanes.map((lane) => lane.last));
    return {
      chain,
      first: Math.min(...lanes.map(({ first }) => first)),
      delivered: unfinished.length > 0 ? Math.min(...unfinished.map(({ delivered }) => delivered)) : last,
      target: view && Math.min(view.head.number, last),
      atHead: lanes.every(({ atHead }) => atHead),
      headMovedAt: this.#chains.get(chain)?.heads.movedAt ?? 0,
    };
  }
}
