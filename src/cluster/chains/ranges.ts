// A worker's side of a backfill.
import type { Context } from '@temporalio/activity';
import { systemClock } from '../../base/clock.ts';
import { explained, messageOf } from '../../base/errors.ts';
import { Spool } from '../../base/files.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Asking } from '../../lake/convert.ts';
import { type Hand, ownHand } from '../../lake/hand.ts';
import { Lake } from '../../lake/lake.ts';
import { Unreachable } from '../bus.ts';
import type { Member } from '../member.ts';
import { Borrower } from './borrower.ts';
import type { Loan, Settlement } from './lending.ts';
import type { Router } from './router.ts';

export const BACKFILL_QUEUE = 'backfill';

/** A hand's method, with a loan in place of its endpoint. */
type Lent<Method> = Method extends (asking: Asking, ...given: infer Given) => Promise<infer Result>
  ? (loan: Loan, ...given: Given) => Promise<Settlement<Result>>
  : never;

export interface HandCalls extends Required<Pick<Hand, 'transform'>> {
  logs: Lent<Hand['logs']>;
  blocks: Lent<Hand['blocks']>;
}

export interface RangeParts extends Pick<HandCalls, 'transform'> {
  member: Member;
  router: Router;
  engine: Engine;
  scratch: string;
}

const HEARTBEAT_MS = 1000;
/** A worker that fails at once would otherwise be the first to ask for the next range, and get most of them. */
const REST_MS = 5000;
/** The temporary files of a backfill are kept for so long after its last range. */
const LULL_MS = 10_000;

export class Ranges {
  readonly #parts: RangeParts;
  readonly #borrower: Borrower;
  readonly #spool: Spool;
  readonly #lull: NodeJS.Timeout;

  constructor(parts: RangeParts) {
    this.#parts = parts;
    this.#borrower = new Borrower(parts.member.bus, parts.member.store.catalog);
    this.#spool = new Spool(parts.scratch);
    this.#lull = setTimeout(() => this.#spool.clear().catch(() => undefined), LULL_MS).unref();
  }

  async lendHand(chain: string, ticket: string, activity: Context): Promise<void> {
    const { member, router, transform } = this.#parts;
    let hasFailed = false;
    const fetch = <T>(loan: Loan, work: (own: Hand, asking: Asking) => Promise<T>): Promise<Settlement<T>> =>
      this.#borrower
        .use(loan, (asking) => work(this.#handFor(loan), asking))
        .catch((error: unknown) => {
          hasFailed = !(error instanceof Unreachable);
          if (hasFailed) member.report(`Cannot do a range of ${chain}: ${messageOf(explained(error))}`);
          throw error;
        });
    const hand: HandCalls = {
      logs: (loan, ...given) => fetch(loan, (own, asking) => own.logs(asking, ...given)),
      blocks: (loan, wanted) => fetch(loan, (own, asking) => own.blocks(asking, wanted)),
      transform,
    };
    const beating = setInterval(() => activity.heartbeat(), HEARTBEAT_MS);
    try {
      // A chain without a follower has no range that waits.
      await member.bus.offer(hand, (offer) =>
        router.ifFollowed(chain, (follower) => follower.take(ticket, offer), activity.cancellationSignal),
      );
      if (hasFailed) await systemClock.sleep(REST_MS, activity.cancellationSignal);
    } finally {
      clearInterval(beating);
      this.#lull.refresh();
    }
  }

  close(): void {
    this.#borrower.close();
  }

  #handFor({ setup: { name }, chainId }: Loan): Hand {
    const { member, engine, scratch } = this.#parts;
    const { catalog, home } = member.store;
    const lake = new Lake(catalog, home, { name, id: chainId }, systemClock);
    return ownHand({ lake, engine, scratch, spool: this.#spool });
  }
}
