// Times a sink that is fed from the lake, against its own client with the same rows already encoded. Both are checked.
// Usage: npm run bench:sinks -- [--blocks 5000] [--runs 3] NAME[=ADDRESS]…
//
// A job is a file of bench/sinks/. Its `open({ address, folder })` connects, and answers:
//   keys(place)            the sink's keys in a pipeline file, for a fresh name; its secret is named OUT
//   secret                 that secret, if there is one
//   prepare(place)         makes what the sink does not make for itself; optional, and not timed
//   bare(place, rows)      encodes the rows, each a list of values, and answers a function that writes them, to be timed
//   read(place)            gives, in any order, each row that is there as a list of values in the order of COLUMNS
//   remove(place), close() optional
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { createChain, serve } from './chain.mjs';
import { JOBS } from './jobs.mjs';
import { expectationOf, MAIN, medianOf, OPTIONS, pipelineOf, timeNode, weigh } from './rig.mjs';

const { values: options, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
const known = readdirSync(new URL('sinks/', import.meta.url)).map((file) => file.replace('.mjs', ''));
const wanted = positionals.map((word) => /^([^=]*)=?(.*)$/.exec(word).slice(1));
if (wanted.length === 0 || wanted.some(([name]) => !known.includes(name))) {
  console.error(`Name a job, as NAME or NAME=ADDRESS: ${known.join(', ')}.`);
  process.exit(1);
}

const blocks = Number(options.blocks);
const { transfers } = JOBS;
const expected = expectationOf(transfers, createChain(blocks));
// Long enough for every block that is read to be final.
const chain = createChain(blocks + 100);
const rows = Array.from({ length: blocks }, (_, block) => transfers.rows(chain, block)).flat();
const node = await serve(chain);
const folder = mkdtempSync(join(tmpdir(), 'chainmirror-bench-'));

async function runProgram(name, sink, secret = '') {
  const pipeline = pipelineOf(name, transfers, { start_at: 'earliest', end_block: blocks - 1 }, sink);
  writeFileSync(join(folder, 'bench.yaml'), JSON.stringify(pipeline));
  const own = {
    CHAINMIRROR_HOME: join(folder, 'home'),
    CHAINMIRROR_RPC_BENCH: node.url,
    CHAINMIRROR_SECRET_OUT: secret,
  };
  return (await timeNode({ folder, env: { ...process.env, ...own } }, MAIN, 'run', 'bench.yaml')).seconds;
}

let places = 0;

async function measure(job, fill) {
  const place = `bench${process.pid}x${++places}`;
  await job.prepare?.(place);
  const seconds = await fill(place);
  let sum = 0n;
  for await (const row of await job.read(place)) sum += weigh(row.join());
  await job.remove?.(place);
  return { seconds, correct: sum === expected.sum };
}

async function runBare(job, place) {
  const write = await job.bare(place, rows);
  const started = performance.now();
  await write();
  return (performance.now() - started) / 1000;
}

try {
  await runProgram('fill-the-lake', { type: 'blackhole' });
  for (const [name, address] of wanted) {
    const job = await (await import(`./sinks/${name}.mjs`)).open({ address, folder });
    const [ours, bare] = [[], []];
    for (let run = 0; run < Number(options.runs); run++) {
      bare.push(await measure(job, (place) => runBare(job, place)));
      ours.push(await measure(job, (place) => runProgram(place, job.keys(place), job.secret)));
    }
    await job.close?.();
    const [rowsPerSecond, bareRowsPerSecond] = [ours, bare].map((runs) =>
      Math.round(rows.length / medianOf(runs).seconds),
    );
    const [share, correct] = [rowsPerSecond / bareRowsPerSecond, [...ours, ...bare].every((run) => run.correct)];
    const figures = { rowsPerSecond, bareRowsPerSecond, share: Number(share.toFixed(2)) };
    console.log(JSON.stringify({ name, rows: rows.length, ...figures, correct }));
    if (!correct) process.exitCode = 1;
  }
} finally {
  node.close();
  rmSync(folder, { recursive: true });
}
