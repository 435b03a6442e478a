import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../base/errors.ts';
import { exitOf, type RunSpec } from '../hosts/channel.ts';
import type { Placement } from '../hosts/placement.ts';
import { secretsAndVariablesOf } from '../secrets/secrets.ts';
import type { Store } from '../store.ts';
import type { Exit } from './lifecycle.ts';
import type { Kept } from './pipelines.ts';

interface RunsParts {
  store: Store;
  placement: Placement;
  onExit(name: string, exit: Exit): Promise<void>;
  report(message: string): void;
}

type Secrets = RunSpec['secrets'];

const RECORD_AGAIN_MS = 5000;

/** What the server has left, sealed, for the worker of a running pipeline. Some may be only in its own environment. */
export const handedSecrets = async ({ vault }: Store, name: string): Promise<Secrets | null> =>
  JSON.parse((await vault.open('run', name)) ?? 'null');

/** Starts and halts pipelines, and sees to it that the end of each run is recorded. */
export class Runs {
  readonly #parts: RunsParts;
  readonly #runs = new Map<string, { halted: boolean; ended: Promise<void> }>();

  constructor(parts: RunsParts) {
    this.#parts = parts;
  }

  /** Follows the runs that have gone on without a server, and answers their pipelines. */
  async rejoin(): Promise<Set<string>> {
    const found = (await this.#parts.placement.workers?.rejoin()) ?? new Map<string, Promise<Exit>>();
    for (const [name, exit] of found) this.#follow(name, exit);
    return new Set(found.keys());
  }

  /** Whether a run that was found has other secrets than it would get now, as when one was changed with no server. */
  async isOutdated(kept: Kept): Promise<boolean> {
    const { store } = this.#parts;
    // A secret that this server cannot read is no reason to halt what runs.
    const wanted = await secretsAndVariablesOf(store, kept.definition).catch(() => null);
    return wanted !== null && !isDeepStrictEqual(wanted, await handedSecrets(store, kept.name));
  }

  start(kept: Kept): void {
    const { store, placement } = this.#parts;
    const { name, definition, order } = kept;
    const exit = secretsAndVariablesOf(store, kept.definition).then(
      (secrets): Exit | Promise<Exit> =>
        this.#runs.get(name)?.halted ? { kind: 'stopped' } : placement.run({ definition, order, secrets }),
      exitOf,
    );
    this.#follow(name, exit);
  }

  halt(name: string): void {
    const run = this.#runs.get(name);
    if (run) run.halted = true;
    this.#parts.placement.halt(name);
  }

  /** Drains every pipeline, unless it can go on without this server. */
  async close(): Promise<void> {
    const { placement } = this.#parts;
    if (!placement.workers) {
      for (const name of this.#runs.keys()) this.halt(name);
      await Promise.all([...this.#runs.values()].map(({ ended }) => ended));
    }
    placement.close();
  }

  #follow(name: string, ending: Promise<Exit>): void {
    const { onExit, report } = this.#parts;
    const run = { halted: false, ended: Promise.resolve() };
    run.ended = ending.then(async (exit) => {
      this.#runs.delete(name);
      // Until this is recorded the lifecycle takes the pipeline for running, so a failure to record it is retried.
      for (;;) {
        try {
          return await onExit(name, run.halted ? { kind: 'stopped' } : exit);
        } catch (error) {
          report(`Cannot record that ${name} has ended: ${messageOf(error)}`);
          await sleep(RECORD_AGAIN_MS);
        }
      }
    });
    this.#runs.set(name, run);
  }
}
