import type { Clock } from '../base/clock.ts';

/** What calls are counted under. */
export type Purpose = 'head' | 'backfill' | 'verification' | 'check' | 'repair' | 'other';

export const PERIODS = ['day', 'month'] as const;
export type Period = (typeof PERIODS)[number];

export interface Tally {
  /** In UTC, as `2027-01-31`. */
  day: string;
  method: string;
  purpose: Purpose;
  calls: number;
}

export const dayOf = (epochMs: number): string => new Date(epochMs).toISOString().slice(0, 10);

/** How every day of a period begins. */
export const prefixOf = (period: Period, day: string): string => (period === 'day' ? day : day.slice(0, 7));

/** Counts one endpoint's calls, and holds them under its ceilings. */
export class Meter {
  /** By method, since this process began. */
  readonly calls = new Map<string, number>();
  readonly ceilings: Record<Period, number>;
  readonly #clock: Clock;
  readonly #unstored = new Map<string, Tally>();
  #spent = { day: 0, month: 0 };
  #day = '';

  constructor(ceilings: Record<Period, number>, clock: Clock) {
    this.ceilings = ceilings;
    this.#clock = clock;
  }

  spent(period: Period): number {
    const today = dayOf(this.#clock.now());
    for (const one of PERIODS) if (prefixOf(one, today) !== prefixOf(one, this.#day)) this.#spent[one] = 0;
    this.#day = today;
    return this.#spent[period];
  }

  /** The period whose ceiling so many more calls would pass, if any. */
  passedBy(calls: number): Period | undefined {
    return PERIODS.findLast((period) => this.spent(period) + calls > this.ceilings[period]);
  }

  count(method: string, purpose: Purpose): void {
    for (const period of PERIODS) this.#spent[period] = this.spent(period) + 1;
    this.calls.set(method, (this.calls.get(method) ?? 0) + 1);
    const key = `${this.#day} ${method} ${purpose}`;
    const tally = this.#unstored.get(key) ?? { day: this.#day, method, purpose, calls: 0 };
    tally.calls++;
    this.#unstored.set(key, tally);
  }

  /** The calls that have not been stored yet. */
  take(): Tally[] {
    const tallies = [...this.#unstored.values()];
    this.#unstored.clear();
    return tallies;
  }

  /** Learns what is stored for a day and its month, to which the calls since `take` are added. */
  learn(day: string, stored: Record<Period, number>): void {
    const since = [...this.#unstored.values()].reduce((sum, { calls }) => sum + calls, 0);
    [this.#day, this.#spent] = [day, { day: stored.day + since, month: stored.month + since }];
  }
}
