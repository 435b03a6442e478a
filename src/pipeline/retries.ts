import { messageOf, withHint } from '../base/errors.ts';
import { retrying } from '../base/retry.ts';
import type { Trouble } from './progress.ts';
import type { Surroundings } from './surroundings.ts';

/** One failure of a node is usually a race with a reorg, and not worth a line. */
const QUIET_FAILURES = 1;
const FAILURES_A_REMINDER = 10;

type World = Pick<Surroundings, 'clock' | 'log' | 'tuning'>;

/** Retries the parts of a session through transient errors, and knows which are failing now, and why. */
export class Retries {
  readonly #world: World;
  readonly #onFailure: () => void;
  readonly #failing = new Map<string, Trouble & { failures: number }>();

  constructor(world: World, onFailure: () => void) {
    this.#world = world;
    this.#onFailure = onFailure;
  }

  get troubles(): Trouble[] {
    return [...this.#failing.values()].flatMap(({ failures, ...trouble }) =>
      failures > QUIET_FAILURES ? trouble : [],
    );
  }

  isFailing(what: string): boolean {
    return this.#failing.has(what);
  }

  /** `what` names the part in the log. `giveUp` gets any error that is not retried, and the part stays failing. */
  async run(
    what: string,
    signal: AbortSignal,
    work: (succeeded: () => void) => Promise<void>,
    giveUp: (error: unknown) => void,
  ): Promise<void> {
    const { clock, log, tuning } = this.#world;
    try {
      await retrying(
        {
          clock,
          signal,
          patienceMs: tuning.patienceMs,
          onFailure: (error, failures) => {
            this.#note(what, { cause: error.message, hint: error.hint, patient: error.patient }, failures);
            if (failures % FAILURES_A_REMINDER === QUIET_FAILURES + 1)
              log('warn', `Retrying ${what}. ${withHint(error)}`);
          },
          onRecovery: (failures) => {
            this.#failing.delete(what);
            if (failures > QUIET_FAILURES) log('info', `Recovered: ${what}.`);
          },
        },
        work,
      );
    } catch (error) {
      this.#note(what, { cause: messageOf(error), patient: false }, 1);
      giveUp(error);
    }
  }

  #note(what: string, trouble: Trouble, failures: number): void {
    this.#failing.set(what, { ...trouble, failures });
    this.#onFailure();
  }
}
