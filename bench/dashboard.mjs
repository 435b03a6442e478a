// Times the dashboard's calls and pages with many pipelines, each with a full week of metrics, and checks what they give.
// Usage: node bench/dashboard.mjs [--pipelines 200] [--running 20] [--runs 9] [--browser /usr/bin/chromium]
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { DatabaseSync } from '@photostructure/sqlite';
import { chromium } from 'playwright-core';
import { createChain } from './chain.mjs';
import { filteredJobs } from './jobs.mjs';
import { serve } from './node.mjs';
import { medianOf, pipelineOf } from './rig.mjs';
import { until, withServer } from './served.mjs';

const { values: options } = parseArgs({
  options: {
    pipelines: { type: 'string', default: '200' },
    running: { type: 'string', default: '20' },
    runs: { type: 'string', default: '9' },
    browser: { type: 'string', default: '/usr/bin/chromium' },
  },
});
const names = Array.from({ length: Number(options.pipelines) }, (_, index) => `p${index}`);
const running = names.slice(0, Number(options.running));
const last = names.at(-1);

/** Each tier's step and how long it is kept, in seconds. */
const TIERS = [
  [10, 3600],
  [300, 86_400],
  [3600, 7 * 86_400],
];
const ROWS_A_PIPELINE_MAX = TIERS.reduce((sum, [step, keep]) => sum + (keep + 300) / step + 1, 0);
const RATE = 25;
const BLOCK_MS = 2000;
const FLAGS = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'].map((what) => `--disable-${what}`);

/** Twice what is kept, with no quiet stretch, so that the server has to forget half. */
function fillMetrics(catalog) {
  const now = Date.now() / 1000;
  const insert = catalog.prepare('INSERT OR REPLACE INTO metrics VALUES (?, ?, ?, ?, ?, ?, ?)');
  catalog.exec('BEGIN');
  for (const name of names) {
    for (const [step, keep] of TIERS) {
      for (let at = Math.floor((now - 2 * keep) / step) * step; at + step <= now; at += step)
        insert.run(name, step, at, at + step, RATE * step, (at / step) % 7, Number((at / step) % 50 === 0));
    }
  }
  catalog.exec('COMMIT');
}

async function timed(work) {
  const runs = [];
  while (runs.length < Number(options.runs)) {
    const began = performance.now();
    const correct = await work();
    runs.push({ seconds: (performance.now() - began) / 1000, correct });
  }
  return { ms: Math.round(1000 * medianOf(runs).seconds), correct: runs.every(({ correct }) => correct) };
}

async function timeCalls(api) {
  const get = (path, isRight) => timed(async () => isRight(await api('GET', path)));
  const history = (range, points) =>
    get(
      `/pipelines/${last}/history?range=${range}`,
      ({ rows_per_second: rates }) =>
        rates.length >= points && rates.slice(0, points / 2).every((rate) => rate === RATE),
    );
  return {
    list: await get('/pipelines', ({ length }) => length === names.length),
    sparklines: await get('/sparklines', ({ length }) => length === names.length),
    hour: await history('1h', 360),
    day: await history('24h', 288),
    week: await history('7d', 168),
    graph: await get('/pipelines/p0/graph', ({ edges }) => edges.length === 2),
    chains: await get('/chains', ([{ pipelines }]) => pipelines.length === names.length),
  };
}

/** From asking for the address until the data is on the page. */
async function timePages(api, url) {
  const browser = await chromium.launch({ executablePath: options.browser, args: FLAGS });
  try {
    const page = await browser.newPage();
    await page.goto(`${url}/#code=${(await api('POST', '/session/code', {})).code}`);
    await page.locator('nav').waitFor();
    const shows = (path, selector) =>
      timed(async () => {
        await page.goto(url + path, { waitUntil: 'commit' });
        return Boolean(await page.waitForFunction((wanted) => document.querySelector(wanted), selector));
      });
    return {
      listPage: await shows('/', `a[href="/pipelines/${last}"]`),
      pipelinePage: await shows('/pipelines/p0', 'canvas'),
      chainPage: await shows('/chains/bench', 'details'),
    };
  } finally {
    await browser.close();
  }
}

const chain = createChain(100);
const [node, folder] = [await serve(chain), mkdtempSync(join(tmpdir(), 'chainmirror-bench-'))];
const place = { folder, env: { ...process.env, CHAINMIRROR_HOME: folder, CHAINMIRROR_RPC_BENCH: node.url } };
const mining = setInterval(() => chain.length++, BLOCK_MS);
try {
  await withServer(place, async ({ api }) => {
    for (const [index, job] of filteredJobs(createChain(1), names.length).entries()) {
      const definition = pipelineOf(names[index], job, { start_at: 'latest' }, { type: 'blackhole' });
      await api('POST', '/pipelines', { definition, status: index < running.length ? 'ACTIVE' : 'PAUSED' });
    }
  });
  const catalog = new DatabaseSync(join(folder, 'catalog.db'), { timeout: 60_000 });
  fillMetrics(catalog);
  const result = await withServer(place, async ({ api }) => {
    const most = catalog.prepare('SELECT count(*) AS rows FROM metrics GROUP BY pipeline ORDER BY rows DESC');
    await until(() => most.get().rows <= ROWS_A_PIPELINE_MAX);
    await until(
      async () =>
        (await api('GET', '/pipelines')).filter((one) => one.execution_status === 'RUNNING').length === running.length,
    );
    const { url } = JSON.parse(readFileSync(join(folder, 'server.json')));
    return { ...(await timeCalls(api)), ...(await timePages(api, url)) };
  });
  const { rows } = catalog.prepare('SELECT count(*) AS rows FROM metrics').get();
  catalog.exec('VACUUM');
  const { bytes } = catalog
    .prepare('SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size')
    .get();
  catalog.close();
  const correct = Object.values(result).every((one) => one.correct);
  const ms = Object.fromEntries(Object.entries(result).map(([name, one]) => [name, one.ms]));
  console.log(
    JSON.stringify({
      pipelines: names.length,
      running: running.length,
      ms,
      storedRows: rows,
      catalogMb: Math.round(bytes / 1e6),
      correct,
    }),
  );
  if (!correct) process.exitCode = 1;
} finally {
  clearInterval(mining);
  node.close();
  rmSync(folder, { recursive: true });
}
