import type { Clock } from '../../base/clock.ts';
import { sumOf } from '../../base/lists.ts';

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

const keyOf = ({ day, method, purpose }: Tally): string => `${day} ${method} ${purpose}`;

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
    this.#turnDay();
    return this.#spent[period];
  }

  /** The period whose ceiling so many more calls would pass, if any. */
  passedBy(calls: number): Period | undefined {
    return PERIODS.findLast(
      (period) => Number.isFinite(this.ceilings[period]) && this.spent(period) + calls > this.ceilings[period],
    );
  }

  count(method: string, purpose: Purpose): void {
    this.#turnDay();
    for (const period of PERIODS) this.#spent[period]++;
    this.calls.set(method, (this.calls.get(method) ?? 0) + 1);
    const tally = { day: this.#day, method, purpose, calls: 1 };
    tally.calls += this.#unstored.get(keyOf(tally))?.calls ?? 0;
    this.#unstored.set(keyOf(tally), tally);
  }

  get unstored(): Tally[] {
    return [...this.#unstored.values()].map((tally) => ({ ...tally }));
  }

  /** Takes calls that `unstored` gave off it. */
  stored(tallies: readonly Tally[]): void {
    for (const tally of tallies) {
      const own = this.#unstored.get(keyOf(tally)) as Tally;
      own.calls -= tally.calls;
      if (own.calls === 0) this.#unstored.delete(keyOf(tally));
    }
  }

  /** Learns what all processes have stored for a day and its month. */
  learn(day: string, stored: Record<Period, number>): void {
    const more = sumOf(this.unstored, ({ calls }) => calls);
    [this.#day, this.#spent] = [day, { day: stored.day + more, month: stored.month + more }];
  }

  #turnDay(): void {
    const today = dayOf(this.#clock.now());
    for (const period of PERIODS) if (prefixOf(period, today) !== prefixOf(period, this.#day)) this.#spent[period] = 0;
    this.#day = today;
  }
}
