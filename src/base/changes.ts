import { EventEmitter, once } from 'node:events';
import { stopped } from './errors.ts';

/** Lets loops sleep until shared state has changed. */
export class Changes {
  readonly #events = new EventEmitter().setMaxListeners(0);

  notify(): void {
    this.#events.emit('change');
  }

  /** Resolves at the next change, or when the signal aborts. */
  async next(signal: AbortSignal): Promise<void> {
    await once(this.#events, 'change', { signal }).catch(() => undefined);
  }

  /** True once the condition holds; false if the signal aborts first. */
  async until(condition: () => boolean, signal: AbortSignal): Promise<boolean> {
    while (!signal.aborted && !condition()) await this.next(signal);
    return !signal.aborted;
  }
}

/** Runs work under a signal that aborts with its parent, and also when the work ends. */
export async function scoped<T>(parent: AbortSignal, work: (scope: AbortController) => Promise<T>): Promise<T> {
  // AbortSignal.any would do, but it leaks on a long-lived parent.
  const scope = new AbortController();
  const abort = (): void => scope.abort();
  if (parent.aborted) abort();
  parent.addEventListener('abort', abort);
  try {
    return await work(scope);
  } finally {
    parent.removeEventListener('abort', abort);
    abort();
  }
}

/** Like `Promise.all`, but nothing is still running when it fails. */
export async function allFinished<T>(tasks: readonly Promise<T>[]): Promise<T[]> {
  try {
    return await Promise.all(tasks);
  } finally {
    await Promise.allSettled(tasks);
  }
}

/** Stops waiting for work, which itself goes on, when the signal aborts. */
export function abandonable<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abandon = (): void => reject(stopped());
    if (signal.aborted) abandon();
    signal.addEventListener('abort', abandon);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abandon));
  });
}
