// Times how long a cluster's pipeline is held up when its worker goes, and checks every value that it wrote.
// Usage: node bench/failover.mjs --pg postgres://user@127.0.0.1/postgres --temporal 127.0.0.1:7233 [drain kill freeze]
// The worker that goes also follows the chain, which is the slowest case.
import { execFileSync } from 'node:child_process';
import { parseArgs } from 'node:util';
import { createChain } from './chain.mjs';
import { JOBS } from './jobs.mjs';
import { expectationOf, inNewPlace, OPTIONS, POSTGRES, pipelineOf, sumWritten } from './rig.mjs';
import { withServer, withWorkers } from './served.mjs';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { pg: OPTIONS.pg, runs: OPTIONS.runs, temporal: { type: 'string' } },
});
if (!options.pg || !options.temporal) throw new Error('Give --pg and --temporal.');

const WORKERS = 3;
const SIGNALS = { drain: 'SIGTERM', kill: 'SIGKILL', freeze: 'SIGSTOP' };
const job = JOBS.transfers;

function familyOf(pid) {
  const rows = String(execFileSync('ps', ['-A', '-o', 'pid=,ppid=']))
    .trim()
    .split('\n');
  return rows.map((row) => row.trim().split(/\s+/).map(Number)).flatMap((ids) => (ids.includes(pid) ? ids[0] : []));
}

async function lose(place, how) {
  const { api, allAre, chain } = place;
  const isAtHead = ({ chains }) => chains[0]?.block === chain.length - 1;
  const names = Array.from({ length: WORKERS }, (_, index) => `p${index}`);
  for (const name of names) {
    const definition = pipelineOf(name, job, {}, { ...POSTGRES, table: name });
    await api('POST', '/pipelines', { definition, status: 'ACTIVE' });
  }
  await allAre(isAtHead);
  const victim = (await api('GET', '/workers')).find(({ duties }) => duties.some(({ kind }) => kind === 'chain'));
  if (victim.used_gib === 0) throw new Error('The pipelines are not spread over the workers.');
  const pid = Number(victim.name.split(':').at(-1));
  const family = familyOf(pid);

  const started = performance.now();
  const secondsUntil = (waiting) => waiting.then(() => (performance.now() - started) / 1000);
  for (const one of how === 'drain' ? [pid] : family) process.kill(one, SIGNALS[how]);
  try {
    const moved = await secondsUntil(allAre(({ worker }) => worker !== null && worker !== victim.name));
    chain.length++;
    return { moved, writing: await secondsUntil(allAre(isAtHead)), correct: await isCorrect(place, names) };
  } finally {
    if (how === 'freeze') for (const one of family) process.kill(one, 'SIGCONT');
  }
}

async function isCorrect(place, tables) {
  const { sum } = expectationOf(job, place.chain);
  for (const table of tables) if ((await sumWritten(job, place, table)) !== sum) return false;
  return true;
}

for (const how of positionals.length > 0 ? positionals : Object.keys(SIGNALS)) {
  if (!SIGNALS[how]) throw new Error(`Name any of: ${Object.keys(SIGNALS).join(', ')}.`);
  const runs = [];
  const inCluster = (place) =>
    withWorkers(place, { count: WORKERS, temporal: options.temporal }, (joined) =>
      withServer(joined, (served) => lose(served, how)),
    );
  while (runs.length < Number(options.runs)) runs.push(await inNewPlace(options.pg, createChain(20), inCluster));
  const slowest = (key) => Number(Math.max(...runs.map((run) => run[key])).toFixed(1));
  const correct = runs.every((run) => run.correct);
  console.log(
    JSON.stringify({ how, movedSecondsMax: slowest('moved'), writingSecondsMax: slowest('writing'), correct }),
  );
  if (!correct) process.exitCode = 1;
}
