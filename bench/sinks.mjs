// Times a sink that is fed from the lake, against its own client with the same rows already encoded. Both are checked.
// Usage: npm run bench:sinks -- [--blocks N] [--runs N] [NAME[=ADDRESS]…]
//
// A job is a file of bench/sinks/. It may export its usual `BLOCKS` and `RUNS`, and the code of a `SERVER` for
// when it is given no address. Its `open({ address, folder })` connects, and answers:
//   keys(place)            the sink's keys in a pipeline file, for a fresh name; its secret is named OUT
//   secret                 that secret, if there is one
//   prepare(place)         makes what the sink does not make for itself; optional, and not timed
//   bare(rows)             encodes the rows, each a list of values, and answers a function of a place. That gets ready,
//                          and answers a function that writes the rows there, to be timed
//   others                 more baselines like `bare`, by name; optional
//   read(place)            gives lists of the rows that are there, in any order, each as its COLUMNS with commas between
//   remove(place), close() optional
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { crc32 } from 'node:zlib';
import { createChain } from './chain.mjs';
import { JOBS } from './jobs.mjs';
import { serve } from './node.mjs';
import { MAIN, medianOf, OPTIONS, pipelineOf, timeNode } from './rig.mjs';
import { startServer } from './servers.mjs';

const { values: options, positionals } = parseArgs({
  options: { runs: { type: 'string' }, blocks: { type: 'string' } },
  allowPositionals: true,
});
const runsOf = ({ RUNS = OPTIONS.runs.default }) => Array.from({ length: Number(options.runs ?? RUNS) });
const known = readdirSync(new URL('sinks/', import.meta.url)).map((file) => file.replace('.mjs', ''));
const wanted = [];
for (const word of positionals.length > 0 ? positionals : known) {
  const [, name, address] = /^([^=]*)=?(.*)$/.exec(word);
  if (!known.includes(name)) {
    console.error(`Name a job, as NAME or NAME=ADDRESS: ${known.join(', ')}.`);
    process.exit(1);
  }
  const kind = await import(`./sinks/${name}.mjs`);
  wanted.push({ name, address, kind, blocks: Number(options.blocks ?? kind.BLOCKS ?? OPTIONS.blocks.default) });
}

const mostBlocks = Math.max(...wanted.map(({ blocks }) => blocks));
// Long enough for every block that is read to be final.
const chain = createChain(mostBlocks + 100);
const byBlock = Array.from({ length: mostBlocks }, (_, block) => JOBS.transfers.rows(chain, block));
const node = await serve(chain);
const folder = mkdtempSync(join(tmpdir(), 'chainmirror-bench-'));

let places = 0;
const newPlace = () => `bench${process.pid}x${++places}`;
const sumOf = (lines) => lines.reduce((sum, line) => sum + crc32(line), 0);
const rounded = (number) => Number(number.toFixed(2));

async function runProgram(name, blocks, sink, secret = '') {
  const pipeline = pipelineOf(name, JOBS.transfers, { start_at: 'earliest', end_block: blocks - 1 }, sink);
  writeFileSync(join(folder, 'bench.yaml'), JSON.stringify(pipeline));
  const own = {
    CHAINMIRROR_HOME: join(folder, 'home'),
    CHAINMIRROR_RPC_BENCH: node.url,
    CHAINMIRROR_SECRET_OUT: secret,
  };
  return (await timeNode({ folder, env: { ...process.env, ...own } }, MAIN, 'run', 'bench.yaml')).seconds;
}

const timed = (getReady) => async (place) => {
  const write = await getReady(place);
  const started = performance.now();
  await write();
  return (performance.now() - started) / 1000;
};

async function measure(job, fill) {
  const place = newPlace();
  await job.prepare?.(place);
  const seconds = await fill(place);
  let sum = 0;
  for await (const lines of job.read(place)) sum += sumOf(lines);
  await job.remove?.(place);
  return { seconds, sum };
}

async function compare(job, blocks, runs) {
  const rows = byBlock.slice(0, blocks).flat();
  const expected = sumOf(rows.map(String));
  const entrants = { ours: (place) => runProgram(place, blocks, job.keys(place), job.secret) };
  for (const [name, encode] of Object.entries({ bare: job.bare, ...job.others }))
    entrants[name] = timed(await encode(rows));
  const results = [];
  for (const _ of runs)
    for (const [name, fill] of Object.entries(entrants)) results.push({ name, ...(await measure(job, fill)) });

  const rateOf = (entrant) =>
    Math.round(rows.length / medianOf(results.filter(({ name }) => name === entrant)).seconds);
  const against = (name) => ({ bareRowsPerSecond: rateOf(name), share: rounded(rateOf('ours') / rateOf(name)) });
  return {
    ...{ rows: rows.length, runs: runs.length, rowsPerSecond: rateOf('ours'), ...against('bare') },
    ...Object.fromEntries(Object.keys(job.others ?? {}).map((name) => [name, against(name)])),
    correct: results.every(({ sum }) => sum === expected),
  };
}

async function runJob({ address, kind, blocks }) {
  const server = address || !kind.SERVER ? null : await startServer(kind.SERVER);
  try {
    const job = await kind.open({ address: server?.address ?? address, folder });
    return await compare(job, blocks, runsOf(kind)).finally(job.close);
  } finally {
    await server?.close();
  }
}

try {
  // The first of these fills the lake. The others show what no sink can exceed.
  const discarding = [];
  for (const _ of ['fill', ...runsOf({})])
    discarding.push({ seconds: await runProgram(newPlace(), mostBlocks, { type: 'blackhole' }) });
  const rows = byBlock.flat().length;
  const rowsPerSecond = Math.round(rows / medianOf(discarding.slice(1)).seconds);
  console.log(JSON.stringify({ name: 'blackhole', rows, rowsPerSecond }));
  for (const one of wanted) {
    const figures = await runJob(one).catch(({ message }) => ({ error: message }));
    console.log(JSON.stringify({ name: one.name, ...figures }));
    if (!figures.correct) process.exitCode = 1;
  }
} finally {
  node.close();
  rmSync(folder, { recursive: true });
}
