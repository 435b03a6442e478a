import { sql } from 'kysely';
import { chunked, groupBy } from '../../base/lists.ts';
import type { Catalog, Tables } from '../../catalog/schema.ts';
import type { Progress } from '../../pipeline/progress.ts';

type Stretch = Tables['metrics'];
type Totals = Record<'startedAt' | 'rows' | 'reorgs', number>;
type Counts = Pick<Stretch, 'rows' | 'lag' | 'reorgs'>;

/** In seconds, finest first. Each tier is made from the one before it, and forgets what is older than `keep`. */
export const TIERS = [
  { step: 10, keep: 3600 },
  { step: 300, keep: 86_400 },
  { step: 3600, keep: 7 * 86_400 },
] as const;

const FINEST = TIERS[0].step;
const ROWS_A_STATEMENT = 500;

const floorTo = (seconds: number, step: number): number => Math.floor(seconds / step) * step;
const isQuiet = ({ rows, reorgs }: Counts): boolean => rows === 0 && reorgs === 0;

/** One pipeline's stretches as buckets of a step, by their start, from `from` until before `to`. */
function fold(stretches: readonly Stretch[], step: number, from: number, to: number): Map<number, Counts> {
  const buckets = new Map<number, Counts>();
  for (const { at, until, rows, lag, reorgs } of stretches) {
    for (let start = Math.max(from, floorTo(at, step)); start < Math.min(to, until); start += step) {
      const sum = buckets.get(start) ?? { rows: 0, lag: 0, reorgs: 0 };
      buckets.set(start, { rows: sum.rows + rows, lag: Math.max(sum.lag, lag), reorgs: sum.reorgs + reorgs });
    }
  }
  return buckets;
}

const stretchesAfter = (catalog: Catalog, step: number, after: number) =>
  catalog.selectFrom('metrics').selectAll().where('step', '=', step).where('until', '>', after);

/** Up to when a tier has been made. */
async function reachOf(catalog: Catalog, step: number): Promise<number> {
  const last = await stretchesAfter(catalog, step, 0).orderBy('until', 'desc').limit(1).executeTakeFirst();
  return last?.until ?? 0;
}

/** Stores each pipeline's bucket at one time. A quiet one only lengthens a quiet one before it. */
async function append(catalog: Catalog, step: number, at: number, buckets: [string, Counts][]): Promise<void> {
  const ending = await stretchesAfter(catalog, step, at - 1)
    .where('at', '<', at)
    .execute();
  const quiet = new Map(ending.filter(isQuiet).map((one) => [one.pipeline, one]));
  const stretches = buckets.map(([pipeline, counts]) => {
    const before = quiet.get(pipeline);
    const start = isQuiet(counts) && before?.lag === counts.lag ? before.at : at;
    return { pipeline, step, at: start, until: at + step, ...counts };
  });
  for (const some of chunked(stretches, ROWS_A_STATEMENT)) {
    await catalog
      .insertInto('metrics')
      .values(some)
      .onConflict((key) =>
        key.columns(['pipeline', 'step', 'at']).doUpdateSet({
          until: sql`excluded."until"`,
          rows: sql`metrics."rows" + excluded."rows"`,
          reorgs: sql`metrics.reorgs + excluded.reorgs`,
        }),
      )
      .execute();
  }
}

/** Makes each tier's finished buckets, and only then forgets what is old, so that a long stop loses nothing. */
async function rollUp(catalog: Catalog, now: number): Promise<void> {
  for (const [index, { step }] of TIERS.slice(1).entries()) {
    const [from, to] = [await reachOf(catalog, step), floorTo(now, step)];
    const finer = await stretchesAfter(catalog, TIERS[index]?.step as number, from)
      .where('at', '<', to)
      .execute();
    const buckets = [...groupBy(finer, ({ pipeline }) => pipeline)].flatMap(([pipeline, own]) =>
      [...fold(own, step, from, to)].map(([at, counts]) => ({ at, bucket: [pipeline, counts] as [string, Counts] })),
    );
    for (const [at, same] of [...groupBy(buckets, (one) => one.at)].sort(([a], [b]) => a - b))
      await append(
        catalog,
        step,
        at,
        same.map(({ bucket }) => bucket),
      );
  }
  for (const { step, keep } of TIERS)
    await catalog
      .deleteFrom('metrics')
      .where('step', '=', step)
      .where('until', '<=', now - keep)
      .execute();
}

/** Turns the reports of running pipelines into stored metrics. */
export class MetricsRecorder {
  readonly #catalog: Catalog;
  readonly #startedAt: number;
  readonly #last = new Map<string, Totals>();
  #open = new Map<string, Counts>();
  #openedAt: number;
  #rolledAt = 0;

  constructor(catalog: Catalog, nowMs: number) {
    this.#catalog = catalog;
    this.#startedAt = nowMs;
    this.#openedAt = floorTo(nowMs / 1000, FINEST);
  }

  observe(name: string, { chains, rows, readings }: Progress): void {
    const lags = chains.flatMap(({ delivered, target }) => (target === null ? [] : target - delivered));
    if (lags.length === 0 || !readings) return;
    const [last, totals] = [this.#last.get(name), { startedAt: readings.startedAt, rows, reorgs: readings.reorgs }];
    this.#last.set(name, totals);
    const grown = (count: 'rows' | 'reorgs'): number => {
      if (last?.startedAt === totals.startedAt) return Math.max(0, totals[count] - last[count]);
      // A run that another server began has been counted by that one.
      return totals.startedAt < this.#startedAt && !last ? 0 : totals[count];
    };
    const sum = this.#open.get(name) ?? { rows: 0, lag: Number.POSITIVE_INFINITY, reorgs: 0 };
    this.#open.set(name, {
      rows: sum.rows + grown('rows'),
      // The least, since even a pipeline that keeps up is behind for a moment after each block.
      lag: Math.min(sum.lag, Math.max(0, ...lags)),
      reorgs: sum.reorgs + grown('reorgs'),
    });
  }

  forget(name: string): void {
    for (const map of [this.#last, this.#open]) map.delete(name);
  }

  /** Stores the open bucket, once its time is over. Calls must not overlap. */
  async flush(nowMs: number): Promise<void> {
    const [at, buckets, now] = [this.#openedAt, [...this.#open], floorTo(nowMs / 1000, FINEST)];
    if (now === at) return;
    [this.#openedAt, this.#open] = [now, new Map()];
    if (buckets.length > 0) await append(this.#catalog, FINEST, at, buckets);
    if (floorTo(now, TIERS[1].step) === this.#rolledAt) return;
    await this.#catalog.transaction().execute((db) => rollUp(db, now));
    this.#rolledAt = floorTo(now, TIERS[1].step);
  }
}

export interface Series {
  step_seconds: number;
  at: number[];
  rows_per_second: (number | null)[];
  lag_blocks: (number | null)[];
  reorgs: { at: number; count: number }[];
}

function toSeries(stretches: readonly Stretch[], step: number, from: number, now: number): Series {
  const buckets = fold(stretches, step, from, now);
  const at = Array.from({ length: Math.ceil((now - from) / step) }, (_, index) => from + index * step);
  return {
    step_seconds: step,
    at,
    rows_per_second: at.map((start) => {
      const rows = buckets.get(start)?.rows;
      return rows === undefined ? null : Number((rows / Math.min(step, now - start)).toPrecision(4));
    }),
    lag_blocks: at.map((start) => buckets.get(start)?.lag ?? null),
    reorgs: at.flatMap((start) => {
      const count = buckets.get(start)?.reorgs;
      return count ? { at: start, count } : [];
    }),
  };
}

/** A pipeline's last seconds, from the finest tier that keeps them. Finer ones give what it has yet to take in. */
export async function readSeries(catalog: Catalog, pipeline: string, seconds: number, nowMs: number): Promise<Series> {
  const tiers = TIERS.slice(0, TIERS.findIndex(({ keep }) => keep >= seconds) + 1).reverse();
  const [now, step] = [floorTo(nowMs / 1000, FINEST), tiers[0]?.step as number];
  const from = Math.ceil((now - seconds) / step) * step;
  const stretches: Stretch[] = [];
  for (const tier of tiers) {
    const reach = Math.max(from, ...stretches.map(({ until }) => until));
    // With a condition on the time, SQLite would go by age, through the rows of every pipeline.
    const own = catalog
      .selectFrom('metrics')
      .selectAll()
      .where((is) => is.and({ pipeline, step: tier.step }));
    stretches.push(...(await own.execute()).filter(({ until }) => until > reach));
  }
  return toSeries(stretches, step, from, now);
}

/** The last seconds of each pipeline that has run in them, finely. */
export async function readRecentSeries(catalog: Catalog, seconds: number, nowMs: number): Promise<Map<string, Series>> {
  const now = floorTo(nowMs / 1000, FINEST);
  const byPipeline = groupBy(await stretchesAfter(catalog, FINEST, now - seconds).execute(), (one) => one.pipeline);
  return new Map([...byPipeline].map(([name, own]) => [name, toSeries(own, FINEST, now - seconds, now)]));
}
