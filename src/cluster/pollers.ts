// Where Temporal hands work to this process.
import { fileURLToPath } from 'node:url';
import type { Context } from '@temporalio/activity';
import type { NativeConnection, Worker } from '@temporalio/worker';
import { systemClock } from '../base/clock.ts';
import { critical, isTransient, messageOf } from '../base/errors.ts';
import { COMMON_QUEUE, type Member } from './member.ts';
import { causeOf, installed } from './temporal.ts';

/** Temporal stores what an activity is given and what it answers, so both hold names and numbers only. */
export type Activities = Record<string, (...given: never[]) => Promise<unknown>>;

type Libraries = typeof import('@temporalio/worker') &
  Pick<typeof import('@temporalio/activity'), 'Context' | 'ApplicationFailure'>;

const CONNECT_EVERY_MS = 1000;
const HEARTBEAT_MS = 1000;

export class Pollers {
  /** Rejects if Temporal turns this process away for good. */
  readonly failure: Promise<never>;
  readonly #member: Member;
  readonly #libraries: Libraries;
  readonly #connection: NativeConnection;
  readonly #running = new Map<string, { worker: Worker; ended: Promise<void> }>();
  #fail!: (error: Error) => void;

  private constructor(member: Member, libraries: Libraries, connection: NativeConnection) {
    this.#member = member;
    this.#libraries = libraries;
    this.#connection = connection;
    this.failure = new Promise<never>((_, reject) => {
      this.#fail = reject;
    });
    this.failure.catch(() => undefined);
  }

  /** Waits for Temporal to answer. Null if `stop` aborts first. */
  static async open(member: Member, stop: AbortSignal): Promise<Pollers | null> {
    const [library, { Context, ApplicationFailure }] = await installed(
      Promise.all([import('@temporalio/worker'), import('@temporalio/activity')]),
    );
    const logger = new library.DefaultLogger('ERROR', ({ message }) => member.report(`Temporal: ${message}`));
    const logging = { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } as const;
    library.Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging } });
    const { namespace: _, ...access } = member.access;
    for (let tries = 0; !stop.aborted; tries++) {
      try {
        const connection = await library.NativeConnection.connect(access);
        return new Pollers(member, { ...library, Context, ApplicationFailure }, connection);
      } catch (error) {
        if (tries === 0) member.report(`Waiting for Temporal at ${access.address}: ${causeOf(error)}`);
        await systemClock.sleep(CONNECT_EVERY_MS, stop);
      }
    }
    return null;
  }

  /** Of the activity that is calling. */
  context(): Context {
    return this.#libraries.Context.current();
  }

  /** Takes up to `slots` activities at once from a queue. The common queue has the workflows too. */
  async serve(queue: string, activities: Activities, slots: number): Promise<void> {
    const { id, access } = this.#member;
    const workflowBundle = { codePath: fileURLToPath(new URL('workflows.cjs', import.meta.url)) };
    const refused = (error: unknown): Error =>
      critical(`Temporal at ${access.address} refuses this worker: ${causeOf(error)}`, {
        hint: `Check that it has the namespace ${access.namespace}, and the CHAINMIRROR_TEMPORAL variables.`,
      });
    const worker = await this.#libraries.Worker.create({
      ...(queue === COMMON_QUEUE && { workflowBundle }),
      connection: this.#connection,
      namespace: access.namespace,
      identity: id,
      taskQueue: this.#member.queue(queue),
      activities: Object.fromEntries(Object.entries(activities).map(([name, work]) => [name, this.#mute(name, work)])),
      maxConcurrentActivityTaskExecutions: slots,
      // A cached workflow would wait for the very worker that has been lost.
      maxCachedWorkflows: 0,
      // Each open poll of a frozen worker swallows one task, which then has to time out.
      maxConcurrentActivityTaskPolls: 1,
      maxConcurrentWorkflowTaskPolls: 1,
      maxHeartbeatThrottleInterval: HEARTBEAT_MS,
    }).catch((error: unknown) => Promise.reject(refused(error)));
    this.#running.set(queue, { worker, ended: worker.run().catch((error: unknown) => this.#fail(refused(error))) });
  }

  /** Takes no more from these queues, cancels their activities, and waits for those to end. */
  async stop(queues: readonly string[] = [...this.#running.keys()]): Promise<void> {
    const stopping = queues.flatMap((queue) => this.#running.get(queue) ?? []);
    for (const { worker } of stopping) if (worker.getState() === 'RUNNING') worker.shutdown();
    await Promise.all(stopping.map(({ ended }) => ended));
  }

  /** An error's text may quote a row or an address, so Temporal learns only that there was one. */
  #mute(name: string, work: Activities[string]): Activities[string] {
    return (...given) =>
      work(...given).catch((error: unknown) => {
        const isExpected = isTransient(error) || this.context().cancellationSignal.aborted;
        if (!isExpected) this.#member.report(`Cannot ${name}: ${messageOf(error)}`);
        const type = isExpected ? 'transient' : 'critical';
        throw Object.assign(this.#libraries.ApplicationFailure.create({ message: type, type }), { stack: '' });
      });
  }
}
