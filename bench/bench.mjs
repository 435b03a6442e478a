// Times the built program from process start to exit, and checks every value that it wrote.
// Usage: npm run bench -- --pg postgres://user@127.0.0.1/postgres [--blocks 5000] [--runs 3] [job…]
import { parseArgs } from 'node:util';
import { createChain } from './chain.mjs';
import { JOBS } from './jobs.mjs';
import {
  expectationOf,
  inNewPlace,
  MAIN,
  medianOf,
  OPTIONS,
  POSTGRES,
  pipelineOf,
  prepareCopy,
  sumWritten,
  timeNode,
} from './rig.mjs';

const REPORT_USAGE = 'data:text/javascript,process.on("exit",()=>console.log(JSON.stringify(process.resourceUsage())))';

const { values: options, positionals } = parseArgs({ allowPositionals: true, options: OPTIONS });
const names = positionals.length > 0 ? positionals : ['bare-copy', ...Object.keys(JOBS)];
if (!options.pg || names.some((name) => name !== 'bare-copy' && !JOBS[name])) {
  console.error(
    `Give --pg and a Postgres URL whose role can create databases. Jobs: bare-copy, ${Object.keys(JOBS).join(', ')}.`,
  );
  process.exit(1);
}
const blocks = Number(options.blocks);
const chain = createChain(blocks);

async function runProgram(job, place, sink) {
  place.write(pipelineOf(sink.type, job, { end_block: blocks - 1 }, sink));
  Object.assign(place.env, job.env);
  const { seconds, stdout } = await timeNode(place, '--import', REPORT_USAGE, MAIN, 'run', 'bench.yaml');
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(stdout);
  const cpuSeconds = Number(((userCPUTime + systemCPUTime) / 1e6).toFixed(1));
  return { seconds, cpuSeconds, peakMb: Math.round(maxRSS / 1024), rpcCalls: place.node.takeCalls() };
}

/** The ceiling: one COPY of the transfers, already encoded, into the same kind of table. */
async function runBareCopy(client) {
  const rows = Array.from({ length: blocks }, (_, block) => JOBS.transfers.rows(chain, block)).flat();
  const copy = await prepareCopy(client, 'rows', rows);
  const started = performance.now();
  await copy();
  return { seconds: (performance.now() - started) / 1000 };
}

const measure = (name, job, expected) =>
  inNewPlace(options.pg, chain, async (place) => {
    if (job.warm) await runProgram(job, place, { type: 'blackhole' });
    const sink = job.sqlite ? { type: 'sqlite', path: 'out.db', table: 'rows' } : POSTGRES;
    const result = await (name === 'bare-copy' ? runBareCopy(place.client) : runProgram(job, place, sink));
    return { ...result, correct: (await sumWritten(job, place)) === expected.sum };
  });

for (const name of names) {
  const job = JOBS[name] ?? JOBS.transfers;
  const expected = expectationOf(job, chain);
  const runs = [];
  for (let run = 0; run < Number(options.runs); run++) runs.push(await measure(name, job, expected));
  const { seconds, ...median } = medianOf(runs);
  const correct = runs.every((run) => run.correct);
  const rate = {
    rows: expected.read,
    seconds: Number(seconds.toFixed(2)),
    rowsPerSecond: Math.round(expected.read / seconds),
  };
  console.log(JSON.stringify({ name, ...rate, ...median, correct }));
  if (!correct) process.exitCode = 1;
}
