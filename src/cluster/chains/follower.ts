// The duty of following one chain for the whole cluster: one head, one reader, one say over its endpoints.
import { abandonable, scoped } from '../../base/changes.ts';
import { systemClock } from '../../base/clock.ts';
import { isTransient, messageOf } from '../../base/errors.ts';
import { sumOf } from '../../base/lists.ts';
import type { Lock, LockName } from '../../catalog/locks.ts';
import type { Errand } from '../../chain/endpoints/choice.ts';
import type { Estimate, Stretch } from '../../control/apply/estimate.ts';
import { type ChainActivity, Chains } from '../../control/chains/chains.ts';
import { setupOf } from '../../control/chains/setup.ts';
import { packError, unpackError } from '../../control/hosts/channel.ts';
import type { Engine } from '../../engine/engine.ts';
import { type Chain, type ChainCall, callService } from '../../lake/chain-service.ts';
import type { Segment } from '../../lake/segment.ts';
import type { Offer } from '../bus.ts';
import type { Member } from '../member.ts';
import { isOpen, type Roster, readRoster } from '../roster.ts';
import type { Runner } from '../shift.ts';
import { ClusterCrew } from './crew.ts';
import { type Loan, lend, type Settlement } from './lending.ts';
import type { HandCalls } from './ranges.ts';
import { sharedVariables } from './variables.ts';

export interface FollowerCalls {
  call: ChainCall;
  cutIfOrphaned(segment: Segment): Promise<boolean>;
  estimate(stretches: readonly Stretch[]): Promise<Estimate>;
  lend(errand: Errand, borrower: Offer<{ use(loan: Loan): Promise<Settlement<void>> }>): Promise<void>;
  take(ticket: string, hand: Offer<HandCalls>): Promise<void>;
  record(): Promise<void>;
  forget(): Promise<void>;
}

export interface FollowerParts {
  member: Member;
  /** Its name. */
  worker: string;
  engine: Engine;
  scratch: string;
  concurrency: number;
}

/** The kind of its duty. */
export const CHAIN = 'chain';

/** Also the name of its service on the bus. */
export const followerLease = (chain: string): LockName => `chains/${chain}`;

/** What each follower has last shown in its duty's row. */
export function activityIn({ duties }: Roster): Map<string, ChainActivity> {
  const shown = duties.filter(({ kind, running, report }) => kind === CHAIN && running && report && report !== 'null');
  return new Map(shown.map(({ name, report }) => [name, JSON.parse(report as string)]));
}

const LOOK_EVERY_MS = 1000;
const LOOKS_A_NOTE = 15;
/** Pipelines wait for the next follower meanwhile, and what this one does later is fenced. */
const CLOSE_MS_MAX = 1000;
/** A chain that nobody has asked about for so long is no longer followed. */
const IDLE_MS_MAX = 300_000;

/** One holding of a chain's lease. */
class Following {
  readonly #member: Member;
  readonly #worker: string;
  readonly #name: string;
  readonly #chains: Chains;
  readonly #crew: ClusterCrew;
  readonly #stop: AbortSignal;
  /** With the server's variables in place of this worker's. */
  readonly #store: Member['store'];
  #setup: string | undefined;
  #calls = 0;
  #calledAt = performance.now();

  constructor(parts: FollowerParts, name: string, lock: Lock, stop: AbortSignal) {
    const { member, worker, engine, scratch, concurrency } = parts;
    this.#member = member;
    this.#worker = worker;
    this.#name = name;
    this.#stop = stop;
    this.#store = { ...member.store, env: {} };
    this.#crew = new ClusterCrew(member, name, concurrency);
    this.#chains = new Chains(this.#store, engine, scratch, member.report, { crew: this.#crew, catalog: lock.catalog });
  }

  /** Answers calls until it is stopped, or else until the chain is in use no more. */
  async serve(show: (activity: ChainActivity | null) => void): Promise<'stopped' | 'idle'> {
    const stop = this.#stop;
    await this.#look();
    const hangUp = this.#member.bus.serve(followerLease(this.#name), this.#service());
    stop.addEventListener('abort', hangUp);
    try {
      for (let looks = 1; !stop.aborted; looks++) {
        if (this.#calls === 0 && performance.now() - this.#calledAt > IDLE_MS_MAX) return 'idle';
        show(this.#chains.activity.get(this.#name) ?? null);
        await systemClock.sleep(LOOK_EVERY_MS, stop);
        // A catalog that fails here soon ends the lease too.
        if (!stop.aborted) await this.#look().catch(() => undefined);
        if (looks % LOOKS_A_NOTE === 0) await this.#chains.noteFinality().catch(() => undefined);
      }
      return 'stopped';
    } finally {
      hangUp();
    }
  }

  async close(): Promise<void> {
    await this.#chains.noteFinality().catch(() => undefined);
    await this.#chains.close();
  }

  /** A change of endpoints is also announced, but that may have been lost, or made with no server. */
  async #look(): Promise<void> {
    const roster = await readRoster(this.#member);
    const others = [...activityIn(roster)].filter(([name, { isBackfilling }]) => isBackfilling && name !== this.#name);
    const places = sumOf(roster.workers.filter(isOpen), ({ concurrency }) => concurrency);
    this.#crew.resize(places, others.length);
    const [before, now] = [this.#setup, await this.#readSetup()];
    if (before !== undefined && now !== before) await this.#chains.forget(this.#name);
  }

  async #readSetup(): Promise<string> {
    this.#store.env = await sharedVariables(this.#store);
    this.#setup = await setupOf(this.#store, this.#name).then(JSON.stringify, (error: unknown) => {
      if (isTransient(error)) throw error;
      return messageOf(error);
    });
    return this.#setup;
  }

  /** The cause may lie with this machine alone, and it shows on pipelines that run on others. */
  #signed(thrown: unknown): Error {
    const error = packError(thrown);
    const where = `The chain ${this.#name} is followed by worker ${this.#worker}.`;
    return unpackError({ ...error, hint: error.hint ? `${error.hint}\n${where}` : where });
  }

  #service(): FollowerCalls {
    const [chains, name, { bus }] = [this.#chains, this.#name, this.#member];
    const using = <T>(work: (chain: Chain) => Promise<T>): Promise<T> => {
      this.#calls++;
      return chains
        .get(name)
        .then(work)
        .catch((error: unknown) => Promise.reject(this.#signed(error)))
        .finally(() => {
          this.#calls--;
          this.#calledAt = performance.now();
        });
    };
    return {
      call: (method, given) => using((chain) => callService(chain, method, given)),
      cutIfOrphaned: (segment) => using((chain) => chain.cutIfOrphaned(segment)),
      estimate: (stretches) => using(() => chains.estimate(name, stretches)),
      lend: (errand, borrower) =>
        using((chain) => chain.fetching(errand, (asking) => lend(bus, asking, bus.takeUp(borrower).use))),
      take: (ticket, hand) => this.#crew.take(ticket, hand),
      record: () => chains.record(),
      forget: () => this.#readSetup().then(() => chains.forget(name)),
    };
  }
}

async function follow(
  parts: FollowerParts,
  name: string,
  stop: AbortSignal,
  show: (report: unknown) => void,
): Promise<void> {
  const { id, store, atOnce } = parts.member;
  const ticket = await store.locks.assign(followerLease(name));
  let lock = await store.locks.take(followerLease(name), { holder: id, ticket });
  while (lock) {
    const held = lock;
    const end = await scoped(stop, async (scope) => {
      held.lost.addEventListener('abort', () => scope.abort());
      const following = new Following(parts, name, held, scope.signal);
      try {
        return await following.serve(show);
      } finally {
        await abandonable(following.close(), AbortSignal.timeout(CLOSE_MS_MAX)).catch(() => undefined);
        if (!held.lost.aborted) await held.release();
      }
    });
    const duty = { kind: CHAIN, name, worker: id };
    if (end === 'idle') await atOnce(store.catalog.deleteFrom('duties').where((is) => is.and(duty)));
    // After an outage of the catalog it goes on, unless another worker has taken over.
    lock = end === 'idle' || stop.aborted ? null : await held.regain();
  }
}

/** No failure is final, since no command would start a follower again. */
export const followerRunner =
  (parts: FollowerParts): Runner =>
  (name, stop, show) =>
    follow(parts, name, stop, show).then(
      () => ({ kind: 'stopped' }),
      (error: unknown) => {
        parts.member.report(`Cannot follow the chain ${name}: ${messageOf(error)}`);
        return { kind: 'transient', trouble: { cause: messageOf(error), patient: true } };
      },
    );
