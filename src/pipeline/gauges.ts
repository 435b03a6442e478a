/** What a step is waiting for. `node` is a source, a stage, or the sink whose SQL is running or that has no room. */
export interface Wait {
  for: 'fetch' | 'sql' | 'stage' | 'throttle' | 'sink';
  node: string;
}

/** Counts are since `startedAt`, in epoch milliseconds. */
export interface Readings {
  startedAt: number;
  rowsMade: [sink: string, rows: number][];
  reorgs: number;
  /** The innermost wait, or with several chains the latest. Null while there is nothing to do. */
  waiting: Wait | null;
}

/** What a pipeline notes of itself as it goes. Nothing is timed: whoever reads it now and then has a profile. */
export class Gauges {
  readonly startedAt: number;
  reorgs = 0;
  readonly #rowsMade = new Map<string, number>();
  readonly #waits = new Set<Wait>();

  constructor(startedAt: number) {
    this.startedAt = startedAt;
  }

  read(): Readings {
    const { startedAt, reorgs } = this;
    return { startedAt, reorgs, rowsMade: [...this.#rowsMade], waiting: [...this.#waits].at(-1) ?? null };
  }

  made(sink: string, rows: number): void {
    this.#rowsMade.set(sink, (this.#rowsMade.get(sink) ?? 0) + rows);
  }

  during<T>(wait: Wait, work: () => Promise<T>): Promise<T> {
    this.#waits.add(wait);
    return work().finally(() => this.#waits.delete(wait));
  }
}
