// A process for work on a user's text, which is all that such work can hang or exhaust.

import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { die } from '../../base/exit.ts';
import { connect } from './channel.ts';

export class Sandbox<Calls extends object> {
  readonly #child: ChildProcess;
  readonly #calls: Calls;
  readonly #ready: Promise<unknown>;
  readonly #ended: Promise<unknown>;
  #isOpen = true;

  /** `file` is an entry point of the bundle, all of whose parts lie in one folder. It may call `offered`. */
  constructor(file: string, offered: object = {}) {
    this.#child = fork(new URL(file, import.meta.url), {
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    this.#calls = connect<Calls, object>(this.#child, offered, []) as Calls;
    this.#ready = once(this.#child, 'message');
    this.#ended = once(this.#child, 'exit')
      .catch(() => undefined)
      .then(() => this.close());
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  /** Kills the process if the work takes longer than `timeMs`, which does not count the process's own start. */
  async run<T>(timeMs: number, work: (calls: Calls) => Promise<T>, failure: (isLate: boolean) => Error): Promise<T> {
    let isLate = false;
    const death = this.#ended.then(() => Promise.reject(failure(isLate)));
    await Promise.race([this.#ready, death]);
    const overdue = setTimeout(() => {
      isLate = true;
      this.close();
    }, timeMs).unref();
    return Promise.race([work(this.#calls), death]).finally(() => clearTimeout(overdue));
  }

  close(): void {
    this.#isOpen = false;
    this.#child.kill('SIGKILL');
  }
}

/** The side of the process itself: answers `calls`, and gives those that it is offered. */
export function serveInSandbox<Calls extends object, Offered extends object = object>(calls: Calls): Offered {
  const offered = connect<Offered, Calls>(process, calls, []) as Offered;
  process.on('disconnect', die);
  process.send?.('ready');
  return offered;
}
