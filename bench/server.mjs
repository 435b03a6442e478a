// Measures the server's commands and many pipelines at once, and checks every value that it wrote.
// Usage: node bench/server.mjs --pg postgres://user@127.0.0.1/postgres [--blocks 5000] [--runs 3] [measure…]
// `many` needs a Postgres connection for each of --pipelines 50, and follows --live-blocks 20.
import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs, promisify } from 'node:util';
import { createChain } from './chain.mjs';
import { filteredJobs, JOBS } from './jobs.mjs';
import { expectationOf, inNewPlace, medianOf, OPTIONS, POSTGRES, pipelineOf, sumWritten, timeNode } from './rig.mjs';
import { withServer } from './served.mjs';

const BLOCK_MS = 1000;

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    ...OPTIONS,
    pipelines: { type: 'string', default: '50' },
    'live-blocks': { type: 'string', default: '20' },
  },
});
const [blocks, runs] = [Number(options.blocks), Number(options.runs)];
const rounded = (number) => Number(number.toFixed(3));
const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

async function repeat(times, work) {
  const results = [];
  while (results.length < times) results.push(await work());
  return results;
}

const served = (chain, work) => inNewPlace(options.pg, chain, (place) => withServer(place, work));

const isAtHead = (chain) => (view) => view.chains[0]?.block === chain.length - 1;
const holds = async (place, job, expected, table) => (await sumWritten(job, place, table)) === expected.sum;

const list = () =>
  served(createChain(100), async (place) => {
    const definition = pipelineOf('listed', JOBS.transfers, { start_at: 'latest' }, POSTGRES);
    await place.api('POST', '/pipelines', { definition, status: 'ACTIVE' });
    await place.allAre(({ execution_status }) => execution_status === 'RUNNING');
    const pairs = await repeat(5 * runs, async () => [await timeNode(place, '-e', '0'), await place.command('list')]);
    const [nodeMs, listMs] = [0, 1].map((side) => Math.round(1000 * medianOf(pairs.map((pair) => pair[side])).seconds));
    const correct = pairs.every(([, { stdout }]) => stdout.includes('listed'));
    return { nodeMs, listMs, extraMs: listMs - nodeMs, correct };
  });

/** The whole command is timed, Node's start included. */
async function pause() {
  const [chain, job] = [createChain(blocks), JOBS.transfers];
  const results = await repeat(runs, () =>
    served(chain, async (place) => {
      const { api, allAre, command } = place;
      await api('POST', '/pipelines', { definition: pipelineOf('rows', job, {}, POSTGRES), status: 'ACTIVE' });
      await allAre(({ chains }) => chains[0]?.block > blocks / 5);
      const backfilling = await command('pause', 'rows');
      if ((await api('GET', '/pipelines')).some(isAtHead(chain))) throw new Error('Too few --blocks to pause in.');
      await command('start', 'rows');
      await allAre(isAtHead(chain));
      chain.length++;
      await allAre(isAtHead(chain));
      const live = await command('pause', 'rows');
      const isPaused = (await api('GET', '/pipelines/rows/status')).status === 'PAUSED';
      return { backfilling, live, correct: isPaused && (await holds(place, job, expectationOf(job, chain))) };
    }),
  );
  const median = (when) => rounded(medianOf(results.map((result) => result[when])).seconds);
  const correct = results.every((result) => result.correct);
  return { backfillingSeconds: median('backfilling'), liveSeconds: median('live'), correct };
}

/** Resident memory, so pages that the processes share are counted in each. */
async function familyMb(pid) {
  const { stdout } = await promisify(execFile)('ps', ['-A', '-o', 'pid=,ppid=,rss=']);
  const processes = stdout.split('\n').map((line) => line.trim().split(/\s+/).map(Number));
  return Math.round(total(processes.filter((ids) => ids.slice(0, 2).includes(pid)).map((row) => row[2])) / 1024);
}

function follow(jobs) {
  const chain = createChain(100);
  const first = chain.length - 1;
  return served(chain, async (place) => {
    for (const [index, job] of jobs.entries()) {
      const definition = pipelineOf(`p${index}`, job, { start_at: 'latest' }, { ...POSTGRES, table: `p${index}` });
      await place.api('POST', '/pipelines', { definition, status: 'ACTIVE' });
    }
    await place.allAre(isAtHead(chain));
    place.node.takeCalls();
    const started = performance.now();
    const memory = await repeat(Number(options['live-blocks']), async () => {
      chain.length++;
      return (await Promise.all([familyMb(place.pid), sleep(BLOCK_MS)]))[0];
    });
    await place.allAre(isAtHead(chain));
    const [calls, seconds] = [place.node.takeCalls(), rounded((performance.now() - started) / 1000)];
    let [rows, correct] = [0, true];
    for (const [index, job] of jobs.entries()) {
      const expected = expectationOf(job, chain, first);
      rows += expected.read;
      correct &&= await holds(place, job, expected, `p${index}`);
    }
    return { rows, seconds, allCalls: total(Object.values(calls)), calls, peakMb: Math.max(...memory), correct };
  });
}

async function many() {
  const one = await follow([JOBS.logs]);
  const all = await follow(filteredJobs(createChain(1), Number(options.pipelines)));
  return { pipelines: Number(options.pipelines), one, all, correct: one.correct && all.correct };
}

const MEASURES = { list, pause, many };
const names = positionals.length > 0 ? positionals : Object.keys(MEASURES);
if (!options.pg || names.some((name) => !MEASURES[name])) {
  console.error(`Give --pg and a Postgres URL whose role can create databases. Measures: ${Object.keys(MEASURES)}.`);
  process.exit(1);
}
for (const name of names) {
  const result = await MEASURES[name]();
  console.log(JSON.stringify({ name, ...result }));
  if (!result.correct) process.exitCode = 1;
}
