import { abandonable } from '../../base/changes.ts';
import type { Estimate, Stretch } from '../../control/apply/estimate.ts';
import type { ChainAccess, ChainActivity } from '../../control/chains/chains.ts';
import { setupOf } from '../../control/chains/setup.ts';
import { type Chain, routedService } from '../../lake/chain-service.ts';
import type { Member } from '../member.ts';
import { readRoster } from '../roster.ts';
import { Borrower } from './borrower.ts';
import { activityIn } from './follower.ts';
import type { Loan } from './lending.ts';
import { Router } from './router.ts';
import { shareVariables } from './variables.ts';

const LOOK_EVERY_MS = 1000;
const COURTESY_MS_MAX = 2000;

/** The chains of a cluster, for its leading server. Each is followed by some worker. */
export class RoutedChains implements ChainAccess {
  activity: ReadonlyMap<string, ChainActivity> = new Map();
  readonly #member: Member;
  readonly #router: Router;
  readonly #borrower: Borrower;
  readonly #timer = setInterval(() => this.#look().catch(() => undefined), LOOK_EVERY_MS).unref();

  private constructor(member: Member) {
    this.#member = member;
    this.#router = new Router(member);
    this.#borrower = new Borrower(member.bus, member.store.catalog);
  }

  static async open(member: Member): Promise<RoutedChains> {
    const isNews = await shareVariables(member.store);
    const chains = new RoutedChains(member);
    if (isNews) await chains.#tellAll('forget');
    return chains;
  }

  async get(name: string): Promise<Chain> {
    const [router, { bus, store }] = [this.#router, this.#member];
    await setupOf(store, name);
    return {
      ...routedService((method, given) => router.ask(name, (follower) => follower.call(method, given))),
      cutIfOrphaned: (segment) => router.ask(name, (follower) => follower.cutIfOrphaned(segment)),
      fetching: (errand, work) =>
        router.ask(name, async (follower) => {
          // The result stays here, as it may name this machine's files.
          let result!: Awaited<ReturnType<typeof work>>;
          const use = (loan: Loan) =>
            this.#borrower.use(loan, async (asking) => {
              result = await work(asking);
            });
          await bus.offer({ use }, (offer) => follower.lend(errand, offer));
          return result;
        }),
    };
  }

  estimate(name: string, stretches: readonly Stretch[]): Promise<Estimate> {
    return this.#router.ask(name, (follower) => follower.estimate(stretches));
  }

  record(): Promise<void> {
    return this.#tellAll('record');
  }

  /** Followers do that by themselves. */
  async noteFinality(): Promise<void> {}

  forget(name: string): Promise<void> {
    return this.#tell(name, 'forget');
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    this.#router.close();
    this.#borrower.close();
  }

  /** A follower that does not hear this comes to the same within a second. */
  async #tell(name: string, what: 'record' | 'forget'): Promise<void> {
    const telling = this.#router.ifFollowed(name, (follower) => follower[what]());
    await abandonable(telling, AbortSignal.timeout(COURTESY_MS_MAX)).catch(() => undefined);
  }

  async #tellAll(what: 'record' | 'forget'): Promise<void> {
    await Promise.all((await this.#router.followed()).map((name) => this.#tell(name, what)));
  }

  async #look(): Promise<void> {
    this.activity = activityIn(await readRoster(this.#member));
  }
}
