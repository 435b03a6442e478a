import { expect, onTestFinished, test } from 'vitest';
import { sumOf } from '../../src/base/lists.ts';
import { openState } from '../../src/catalog/catalog.ts';
import { MetricsRecorder, readRecentSeries, readSeries, TIERS } from '../../src/control/watching/metrics-history.ts';
import { NO_PROGRESS } from '../../src/pipeline/progress.ts';
import { openHome } from '../../src/storage/home.ts';
import { clusterVariables } from '../support/catalog.ts';
import { realPostgres, startPostgres } from '../support/postgres.ts';
import { workspace } from '../support/program.ts';
import { needs } from '../support/skip.ts';

const [HOUR, DAY] = [3600, 86_400];
const START = 20_000 * DAY;

const progress = (rows, { lag = 0, reorgs = 0, startedAt = START * 1000 } = {}) => ({
  ...NO_PROGRESS,
  chains: [{ chain: 'base', delivered: 100, target: 100 + lag }],
  rows,
  readings: { reorgs, startedAt },
});

async function rig(variables = {}) {
  const { catalog } = await openState(openHome(workspace(variables).env));
  onTestFinished(() => catalog.destroy());
  let [now, recorder] = [START, new MetricsRecorder(catalog, START * 1000)];
  return {
    catalog,
    /** `reports` gives each pipeline's progress, from the seconds since the start. */
    async run(seconds, reports, every = 10) {
      for (const end = now + seconds; now < end; await recorder.flush(now * 1000)) {
        now += every;
        for (const [name, own] of Object.entries(reports(now - START))) recorder.observe(name, own);
      }
    },
    async restartAfter(seconds) {
      now += seconds;
      recorder = new MetricsRecorder(catalog, now * 1000);
      await recorder.flush((now + 10) * 1000);
    },
    read: (name, seconds) => readSeries(catalog, name, seconds, now * 1000),
    stored: async (name) =>
      (await catalog.selectFrom('metrics').selectAll().where('pipeline', '=', name).execute()).length,
  };
}

test('the store stays bounded for more than a week, and an idle pipeline takes a row a tier', async () => {
  const { run, read, stored } = await rig();
  const reports = (seconds) => ({ busy: progress(3 * seconds, { lag: 7 }), idle: progress(0) });
  const bound = sumOf(TIERS, ({ step, keep }) => (keep + TIERS[1].step) / step + 1);
  for (let day = 0; day < 9; day++) {
    await run(DAY, reports, HOUR / 2);
    expect(await stored('busy')).toBeLessThanOrEqual(bound);
  }
  const week = await read('busy', 7 * DAY);
  expect(week.rows_per_second).toEqual(Array(168).fill(3));
  expect(new Set(week.lag_blocks)).toEqual(new Set([7]));
  const oldest = await stored('busy');
  await run(DAY, reports, HOUR / 2);
  expect(await stored('busy')).toBe(oldest);

  await run(2 * HOUR, (seconds) => ({ ...reports(seconds), quiet: progress(0) }));
  expect(await stored('busy')).toBeLessThanOrEqual(bound);
  expect(await stored('quiet')).toBe(TIERS.length);
  expect((await read('quiet', HOUR)).rows_per_second).toEqual(Array(360).fill(0));
});

async function expectExactCounts({ catalog, run, read, restartAfter }) {
  const rowsIn = ({ rows_per_second, step_seconds }) => sumOf(rows_per_second, (rate) => rate * step_seconds);
  await run(1000, (seconds) => ({ one: progress(9 * seconds, { reorgs: Number(seconds > 500) }) }));
  await run(200, (seconds) => ({ one: progress(9 * (seconds - 1000), { startedAt: (START + 1000) * 1000 }) }));
  expect(rowsIn(await read('one', HOUR))).toBe(10_800);
  expect((await read('one', DAY)).reorgs).toEqual([{ at: START + 300, count: 1 }]);
  expect((await readRecentSeries(catalog, 30, (START + 1200) * 1000)).get('one').rows_per_second).toEqual([9, 9, 9]);

  await restartAfter(3 * HOUR - 1200);
  expect(rowsIn(await read('one', DAY))).toBe(10_800);
  expect((await read('one', 7 * DAY)).rows_per_second.slice(-3)).toEqual([3, null, null]);

  // This run went on under another server, which has counted its rows so far.
  await run(30, () => ({ one: progress(1e6) }));
  expect(rowsIn(await read('one', HOUR))).toBe(0);
}

test('every range counts each row and reorg once, through restarts, and shows a stop as a gap', async () =>
  expectExactCounts(await rig()));

needs(realPostgres).test('and so it does in Postgres', async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.close());
  await expectExactCounts(await rig(clusterVariables(await postgres.createDatabase(), workspace().folder)));
});
