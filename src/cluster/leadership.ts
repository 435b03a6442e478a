// Of a cluster's servers one leads. The others pass calls on to it, and one of them takes over when it goes.
import { once } from 'node:events';
import { Changes, scoped } from '../base/changes.ts';
import { systemClock } from '../base/clock.ts';
import { messageOf, transient } from '../base/errors.ts';
import { LEADER, type Lock, type LockName } from '../catalog/locks.ts';
import type { Store } from '../control/store.ts';
import { Vault } from '../control/vault.ts';
import { Unreachable } from './bus.ts';
import type { Member } from './member.ts';

/** All that a server does only while it leads. */
export interface Term<Call, Answer> {
  answer(call: Call): Promise<Answer>;
  close(): Promise<void>;
}

interface LeaderCalls<Call, Answer> {
  isLeading(): boolean;
  /** Null if it does not lead. */
  answer(call: Call): Promise<Answer | null>;
}

const LEASE_MS = 6000;
const TRY_EVERY_MS = 500;
const GREETING_MS_MAX = 2000;
/** Long enough for a lost leader's lease to run out, and its successor to start. */
const WAIT_MS_MAX = 20_000;

/** Does `work` whenever this process has a lease, until `stop` aborts. `work` is to return once `ended` resolves. */
export async function whileHolding(
  { store, report }: Member,
  { name, holder, stop }: { name: LockName; holder: string; stop: AbortSignal },
  work: (lock: Lock, ended: Promise<unknown>) => Promise<unknown>,
): Promise<void> {
  let lock = null as Lock | null;
  let told = '';
  for (; !stop.aborted; await systemClock.sleep(TRY_EVERY_MS, stop)) {
    try {
      lock = (await lock?.regain()) ?? (await store.locks.take(name, { holder, leaseMs: LEASE_MS }));
      if (!lock) continue;
      const held = lock;
      await scoped(stop, (scope) => {
        held.lost.addEventListener('abort', () => scope.abort());
        return work(held, scope.signal.aborted || held.lost.aborted ? Promise.resolve() : once(scope.signal, 'abort'));
      });
      told = '';
    } catch (error) {
      if (messageOf(error) !== told && name === LEADER) report(`Cannot lead: ${messageOf(error)}`);
      told = messageOf(error);
      await lock?.release();
      lock = null;
    }
  }
  await lock?.release();
}

export class Leadership<Call, Answer> {
  readonly #member: Member;
  readonly #changes = new Changes();
  #term: Term<Call, Answer> | null = null;

  constructor(member: Member) {
    this.#member = member;
    member.bus.serve(LEADER, {
      isLeading: () => this.isLeading,
      answer: async (call) => this.#term?.answer(call) ?? null,
    } satisfies LeaderCalls<Call, Answer>);
  }

  get isLeading(): boolean {
    return this.#term !== null;
  }

  /** Leads whenever it can, until `stop` aborts. Nothing that a term writes to its store counts once the term is over. */
  stand(stop: AbortSignal, begin: (store: Store) => Promise<Term<Call, Answer>>): Promise<void> {
    const { id, store, report } = this.#member;
    return whileHolding(this.#member, { name: LEADER, holder: id, stop }, async ({ catalog, lost }, ended) => {
      const term = await begin({ ...store, catalog, vault: new Vault(catalog, store.home, store.env) });
      this.#term = term;
      this.#changes.notify();
      report('This server leads the cluster.');
      await ended;
      this.#term = null;
      if (lost.aborted) report(`This server no longer leads: ${messageOf(lost.reason)}`);
      await term.close();
    });
  }

  /** Has the leader answer, once there is one. A call that may have been carried out is repeated only if that is safe. */
  async ask(call: Call, isRepeatable: boolean): Promise<Answer> {
    const { id, store } = this.#member;
    for (const until = Date.now() + WAIT_MS_MAX; Date.now() < until; ) {
      if (this.#term) return this.#term.answer(call);
      const changed = this.#changes.next(AbortSignal.timeout(TRY_EVERY_MS));
      const [leader] = await store.locks.holdings(LEADER);
      const answer = leader && leader.holder !== id && (await this.#pass(leader.holder, call, isRepeatable));
      if (answer) return answer;
      await changed;
    }
    throw transient('No server leads the cluster at present.', { hint: "See the servers' logs, and try again." });
  }

  async #pass(address: string, call: Call, isRepeatable: boolean): Promise<Answer | null> {
    const reach = (deadlineMs?: number) =>
      this.#member.bus.reach<LeaderCalls<Call, Answer>>(address, LEADER, { deadlineMs });
    // A leader that has died keeps its lease for a while, and what is sent to it would be left in doubt.
    const greeting = reach(GREETING_MS_MAX).isLeading();
    if (!(await greeting.catch(() => false))) return null;
    try {
      return await reach().answer(call);
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      if (isRepeatable) return null;
      throw transient('The leading server has not answered, and may or may not have carried this out.', {
        hint: 'Another takes over within seconds. See how things stand, and give the command again if need be.',
      });
    }
  }
}
