// The follower's side of a backfill: each range is a workflow, whose activity brings a worker to do it.
import { randomUUID } from 'node:crypto';
import pLimit, { type LimitFunction } from 'p-limit';
import { scoped } from '../../base/changes.ts';
import { transient } from '../../base/errors.ts';
import type { Crew, Hand } from '../../lake/hand.ts';
import type { Range } from '../../lake/ranges.ts';
import { type Offer, Unreachable } from '../bus.ts';
import { COMMON_QUEUE, type Member } from '../member.ts';
import { lend } from './lending.ts';
import { BACKFILL_QUEUE, type HandCalls } from './ranges.ts';

const START_MS_MAX = 5000;
/** However many workers there are, since each range that waits is also a call that waits. */
const WIDTH_MAX = 256;

export class ClusterCrew implements Crew {
  readonly #member: Member;
  readonly #chain: string;
  readonly #stop: AbortSignal;
  readonly #here: LimitFunction;
  readonly #waiting = new Map<string, (hand: Hand) => Promise<void>>();
  #places = 0;

  /** `concurrency` is this worker's own. */
  constructor(member: Member, chain: string, concurrency: number, stop: AbortSignal) {
    this.#member = member;
    this.#chain = chain;
    this.#stop = stop;
    this.#here = pLimit(concurrency);
  }

  get width(): number {
    return Math.min(WIDTH_MAX, Math.max(this.#places, this.#here.concurrency));
  }

  /** How many ranges all the workers together take at once. */
  resize(places: number): void {
    this.#places = places;
  }

  run<T>(range: Range, work: (hand: Hand) => Promise<T>, own: Hand): Promise<T> {
    const ticket = randomUUID();
    // Temporal may send a second worker before the first has been found lost.
    const inTurn = pLimit(1);
    return scoped(this.#stop, (scope) =>
      new Promise<T>((resolve, reject) => {
        const attempt = (hand: Hand): Promise<void> =>
          inTurn(async () => {
            if (scope.signal.aborted) return reject(transient('Stopped.'));
            await work(hand).then(resolve, (error: unknown) => {
              if (error instanceof Unreachable) throw error;
              reject(error);
            });
            scope.abort();
          });
        this.#waiting.set(ticket, attempt);
        this.#schedule(range, ticket, scope.signal)
          .catch(() => undefined)
          // Temporal is away, or has given up. Or the range is done, and this does nothing.
          .then(() => (scope.signal.aborted ? attempt(own) : this.#here(attempt, own)))
          .catch(reject);
      }).finally(() => this.#waiting.delete(ticket)),
    );
  }

  /** Does a range with a worker's hand, if it is still waiting. Fails only if that worker is lost. */
  async take(ticket: string, offer: Offer<HandCalls>): Promise<void> {
    const { bus } = this.#member;
    const worker = bus.takeUp(offer, { signal: this.#stop });
    await this.#waiting.get(ticket)?.({
      logs: (asking, ...given) => lend(bus, asking, (loan) => worker.logs(loan, ...given)),
      blocks: (asking, wanted) => lend(bus, asking, (loan) => worker.blocks(loan, wanted)),
      transform: worker.transform,
    });
  }

  /** Resolves when the range's workflow has ended. */
  async #schedule({ from, to }: Range, ticket: string, signal: AbortSignal): Promise<void> {
    const { temporal, queue } = this.#member;
    await temporal.withAbortSignal(signal, async () => {
      const workflow = await temporal.withDeadline(Date.now() + START_MS_MAX, () =>
        temporal.workflow.start('range', {
          args: [this.#chain, ticket, queue(BACKFILL_QUEUE)],
          workflowId: queue(`range/${this.#chain}/${from}-${to}/${ticket}`),
          taskQueue: queue(COMMON_QUEUE),
          workflowTaskTimeout: '2s',
          workflowExecutionTimeout: '1d',
        }),
      );
      await workflow.result();
    });
  }
}
