// The follower's side of a backfill: each range is a workflow, whose activity brings a worker to do it.
import { randomUUID } from 'node:crypto';
import pLimit, { type LimitFunction } from 'p-limit';
import { scoped } from '../../base/changes.ts';
import { stopped } from '../../base/errors.ts';
import { clamp } from '../../base/lists.ts';
import { type Chore, type Crew, type Hand, RANGES_A_PLACE } from '../../lake/hand.ts';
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
  /** For ranges that the follower does itself. */
  readonly #here: LimitFunction;
  /** For ranges that Temporal has. */
  readonly #out = pLimit(1);
  readonly #waiting = new Map<string, (offer: Offer<HandCalls>) => Promise<void>>();
  #width = 1;

  /** `concurrency` is this worker's own. */
  constructor(member: Member, chain: string, concurrency: number) {
    this.#member = member;
    this.#chain = chain;
    this.#here = pLimit(concurrency);
  }

  get width(): number {
    return this.#width;
  }

  /** Chains that backfill side by side each keep to a share of all the places, so that a slow one holds up no other. */
  resize(places: number, otherChains: number): void {
    this.#width = clamp(Math.ceil(places / (otherChains + 1)), 1, WIDTH_MAX);
    this.#out.concurrency = otherChains > 0 ? this.#width : RANGES_A_PLACE * this.#width;
  }

  run<T>({ work, own, stop, ...range }: Chore<T>): Promise<T> {
    const ticket = randomUUID();
    // Temporal may send a second worker before the first has been found lost.
    const inTurn = pLimit(1);
    const untilDone = (scope: AbortController): Promise<T> =>
      new Promise((resolve, reject) => {
        const { signal } = scope;
        const attempt = async (hand: Hand): Promise<void> => {
          if (signal.aborted) throw stopped();
          resolve(await work(hand));
          scope.abort();
        };
        const doHere = (): Promise<void> => inTurn(() => (signal.aborted ? attempt(own) : this.#here(attempt, own)));
        // A failure may be that worker's alone, such as a full disk.
        const onFailure = (error: unknown): void => {
          if (error instanceof Unreachable) throw error;
          doHere()
            .catch(reject)
            .finally(() => scope.abort());
        };
        this.#waiting.set(ticket, (offer) => inTurn(attempt, this.#handOf(offer, signal)).catch(onFailure));
        // A workflow that ends before its range is done has been given up, or Temporal is away.
        this.#out(() => this.#schedule(range, ticket, signal).then(doHere, doHere)).catch(reject);
      });
    return scoped(stop, untilDone).finally(() => this.#waiting.delete(ticket));
  }

  /** Does a range with a worker's hand, if it is still waiting. Fails only if that worker is lost. */
  async take(ticket: string, offer: Offer<HandCalls>): Promise<void> {
    await this.#waiting.get(ticket)?.(offer);
  }

  #handOf(offer: Offer<HandCalls>, signal: AbortSignal): Hand {
    const { bus } = this.#member;
    const worker = bus.takeUp(offer, { signal });
    return {
      logs: (asking, ...given) => lend(bus, asking, (loan) => worker.logs(loan, ...given)),
      blocks: (asking, wanted) => lend(bus, asking, (loan) => worker.blocks(loan, wanted)),
      transform: worker.transform,
    };
  }

  /** Resolves when the range's workflow has ended. */
  async #schedule({ from, to }: Range, ticket: string, signal: AbortSignal): Promise<void> {
    const { temporal, queue } = this.#member;
    signal.throwIfAborted();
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
