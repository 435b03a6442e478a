// Times the built program from process start to exit, and checks every value that it wrote.
// Usage: npm run bench -- --pg postgres://user@127.0.0.1/postgres [--blocks 5000] [--runs 3] [job…]
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { DatabaseSync } from '@photostructure/sqlite';
import pg from 'pg';
import { from as copyFrom } from 'pg-copy-streams';
import { createChain, serve } from './chain.mjs';
import { JOBS } from './jobs.mjs';

const MAIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const REPORT_USAGE = 'data:text/javascript,process.on("exit",()=>console.log(JSON.stringify(process.resourceUsage())))';
const DATABASE = `chainmirror_bench_${process.pid}`;

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    pg: { type: 'string' },
    blocks: { type: 'string', default: '5000' },
    runs: { type: 'string', default: '3' },
  },
});
const names = positionals.length > 0 ? positionals : ['bare-copy', ...Object.keys(JOBS)];
if (!options.pg || names.some((name) => name !== 'bare-copy' && !JOBS[name])) {
  console.error(
    `Give --pg and a Postgres URL whose role can create databases. Jobs: bare-copy, ${Object.keys(JOBS).join(', ')}.`,
  );
  process.exit(1);
}
const blocks = Number(options.blocks);
const chain = createChain(blocks);

const weigh = (text) => BigInt(`0x${createHash('md5').update(text).digest('hex').slice(0, 15)}`);

function expectationOf(job) {
  const latest = new Map();
  let [read, sum] = [0, 0n];
  for (let block = 0; block < blocks; block++) {
    for (const row of job.rows(chain, block)) {
      const weight = weigh(row.join());
      [read, sum] = [read + 1, sum + weight - (latest.get(row[0]) ?? 0n)];
      if (job.key !== 'id') latest.set(row[0], weight);
    }
  }
  return { read, sum };
}

async function sumWritten(job, client, folder) {
  const line = `concat_ws(',', ${job.columns})`;
  if (!job.sqlite) {
    const { rows } = await client.query(`SELECT sum(('x' || left(md5(${line}), 15))::bit(60)::bigint) FROM rows`);
    return BigInt(rows[0].sum ?? 0);
  }
  const database = new DatabaseSync(join(folder, 'out.db'));
  let sum = 0n;
  for (const { text } of database.prepare(`SELECT ${line} AS text FROM rows`).iterate()) sum += weigh(text);
  database.close();
  return sum;
}

async function runProgram(job, folder, url, sink) {
  const node = await serve(chain);
  const file = {
    name: sink.type,
    apiVersion: 3,
    sources: { chain: { type: 'dataset', dataset_name: `bench.${job.dataset}`, end_block: blocks - 1 } },
    transforms: { picked: { primary_key: job.key, sql: `SELECT ${job.columns} FROM chain` } },
    sinks: { rows: { from: 'picked', ...sink } },
  };
  writeFileSync(join(folder, 'bench.yaml'), JSON.stringify(file));
  const env = {
    ...process.env,
    CHAINMIRROR_HOME: join(folder, 'home'),
    CHAINMIRROR_RPC_BENCH: node.url,
    CHAINMIRROR_SECRET_DB: url,
  };
  const started = performance.now();
  const child = spawn(process.execPath, ['--import', REPORT_USAGE, MAIN, 'run', 'bench.yaml'], { cwd: folder, env });
  const [stdout, stderr, [code]] = await Promise.all([
    child.stdout.toArray(),
    child.stderr.toArray(),
    once(child, 'close'),
  ]);
  const seconds = (performance.now() - started) / 1000;
  node.close();
  if (code !== 0) throw new Error(stderr.join(''));
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(stdout.join(''));
  const cpuSeconds = Number(((userCPUTime + systemCPUTime) / 1e6).toFixed(1));
  return { seconds, cpuSeconds, peakMb: Math.round(maxRSS / 1024), rpcCalls: node.calls };
}

/** The ceiling: one COPY of the transfers, already encoded, into the same kind of table. */
async function runBareCopy(client) {
  const text = Array.from({ length: blocks }, (_, block) =>
    Buffer.from(
      JOBS.transfers
        .rows(chain, block)
        .map((row) => `${row.join('\t')}\n`)
        .join(''),
    ),
  );
  await client.query(`CREATE TABLE rows (id text COLLATE "C" PRIMARY KEY, block_number bigint, block_timestamp bigint,
    transaction_hash text, address text, sender text, recipient text, amount numeric(78))`);
  const started = performance.now();
  await pipeline(text, client.query(copyFrom('COPY rows FROM STDIN')));
  return { seconds: (performance.now() - started) / 1000 };
}

async function measure(admin, name, job, expected) {
  const url = Object.assign(new URL(options.pg), { pathname: DATABASE }).href;
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-bench-'));
  await admin.query(`CREATE DATABASE ${DATABASE}`);
  const client = new pg.Client(url);
  try {
    await client.connect();
    if (job.warm) await runProgram(job, folder, url, { type: 'blackhole' });
    const sink = job.sqlite
      ? { type: 'sqlite', path: 'out.db' }
      : { type: 'postgres', secret_name: 'DB', schema: 'public' };
    const result = await (name === 'bare-copy'
      ? runBareCopy(client)
      : runProgram(job, folder, url, { ...sink, table: 'rows' }));
    return { ...result, correct: (await sumWritten(job, client, folder)) === expected.sum };
  } finally {
    await client.end();
    await admin.query(`DROP DATABASE ${DATABASE} WITH (FORCE)`);
    rmSync(folder, { recursive: true });
  }
}

const admin = new pg.Client(options.pg);
await admin.connect();
for (const name of names) {
  const job = JOBS[name] ?? JOBS.transfers;
  const expected = expectationOf(job);
  const runs = [];
  for (let run = 0; run < Number(options.runs); run++) runs.push(await measure(admin, name, job, expected));
  const { seconds, ...median } = runs.sort((a, b) => a.seconds - b.seconds)[Math.floor(runs.length / 2)];
  const correct = runs.every((run) => run.correct);
  const rate = {
    rows: expected.read,
    seconds: Number(seconds.toFixed(2)),
    rowsPerSecond: Math.round(expected.read / seconds),
  };
  console.log(JSON.stringify({ name, ...rate, ...median, correct }));
  if (!correct) process.exitCode = 1;
}
await admin.end();
