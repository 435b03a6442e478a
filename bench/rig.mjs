// What the benchmarks share: a place to run the program in, a job's pipeline, and the check of what it wrote.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { DatabaseSync } from '@photostructure/sqlite';
import pg from 'pg';
import { from as copyFrom } from 'pg-copy-streams';
import { JOBS } from './jobs.mjs';
import { serve } from './node.mjs';

export const MAIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
/** Node's arguments for the program, such that `usageIn` can read its output. */
export const MEASURED = ['--import', new URL('usage.mjs', import.meta.url).href, MAIN];
export const usageIn = (stdout) => JSON.parse(stdout.split('\f').slice(1).at(-1) ?? '{}');
export const POSTGRES = { type: 'postgres', secret_name: 'DB', schema: 'public', table: 'rows' };
export const OPTIONS = {
  pg: { type: 'string' },
  blocks: { type: 'string', default: '5000' },
  runs: { type: 'string', default: '3' },
};
const DATABASE = `chainmirror_bench_${process.pid}`;

/** Of the job `transfers`, in the order of its rows. */
export const COLUMNS = JOBS.transfers.columns.split(', ');

export const inChunks = (items, size) =>
  Array.from({ length: Math.ceil(items.length / size) }, (_, index) => items.slice(index * size, (index + 1) * size));

/** Makes the table that a sink would for transfers. */
export const createTransfers = (client, table) =>
  client.query(`CREATE TABLE ${table} (id text COLLATE "C" PRIMARY KEY, block_number bigint, block_timestamp bigint,
    transaction_hash text, address text, sender text, recipient text, amount numeric(78))`);

/** Makes that table, and answers a function that fills it by one COPY of ready text. */
export async function prepareCopy(client, table, rows) {
  const text = inChunks(rows, 150).map((chunk) => Buffer.from(chunk.map((row) => `${row.join('\t')}\n`).join('')));
  await createTransfers(client, table);
  return () => pipeline(text, client.query(copyFrom(`COPY ${table} FROM STDIN`)));
}

export const weigh = (text) => BigInt(`0x${createHash('md5').update(text).digest('hex').slice(0, 15)}`);

export function expectationOf(job, chain, from = 0) {
  const [latest, memory] = [new Map(), new Map()];
  let [read, sum] = [0, 0n];
  for (let block = from; block < chain.length; block++) {
    for (const row of job.rows(chain, block, memory)) {
      const weight = weigh(row.join());
      [read, sum] = [read + 1, sum + weight - (latest.get(row[0]) ?? 0n)];
      if (job.key !== 'id') latest.set(row[0], weight);
    }
  }
  return { read, sum };
}

export async function sumWritten(job, { client, folder }, table = 'rows') {
  const line = `concat_ws(',', ${job.columns})`;
  if (!job.sqlite) {
    const { rows } = await client.query(`SELECT sum(('x' || left(md5(${line}), 15))::bit(60)::bigint) FROM ${table}`);
    return BigInt(rows[0].sum ?? 0);
  }
  const database = new DatabaseSync(join(folder, 'out.db'));
  let sum = 0n;
  for (const { text } of database.prepare(`SELECT ${line} AS text FROM rows`).iterate()) sum += weigh(text);
  database.close();
  return sum;
}

export const medianOf = (runs) => runs.toSorted((a, b) => a.seconds - b.seconds)[Math.floor(runs.length / 2)];

export const pipelineOf = (name, job, range, sink) => ({
  name,
  apiVersion: 3,
  sources: { chain: { type: 'dataset', dataset_name: `bench.${job.dataset}`, ...range } },
  transforms: job.transforms ?? {
    picked: { primary_key: job.key, sql: `SELECT ${job.columns} FROM chain ${job.where ?? ''}` },
  },
  sinks: { rows: { from: 'picked', ...sink } },
});

/** Runs Node to its end, and times it. */
export async function timeNode({ folder, env }, ...words) {
  const started = performance.now();
  const child = spawn(process.execPath, words, { cwd: folder, env });
  const [stdout, stderr, [code]] = await Promise.all([
    child.stdout.toArray(),
    child.stderr.toArray(),
    once(child, 'close'),
  ]);
  if (code !== 0) throw new Error(stderr.join(''));
  return { seconds: (performance.now() - started) / 1000, stdout: stdout.join('') };
}

/** Gives `work` a new folder, home, database and node, and removes them after it. */
export async function inNewPlace(adminUrl, chain, work, ways) {
  const url = Object.assign(new URL(adminUrl), { pathname: DATABASE }).href;
  const [admin, client] = [new pg.Client(adminUrl), new pg.Client(url)];
  await admin.connect();
  await admin.query(`CREATE DATABASE ${DATABASE}`);
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-bench-'));
  const node = await serve(chain, ways);
  const env = {
    ...process.env,
    CHAINMIRROR_HOME: join(folder, 'home'),
    CHAINMIRROR_RPC_BENCH: node.url,
    CHAINMIRROR_SECRET_DB: url,
  };
  const write = (pipeline) => writeFileSync(join(folder, 'bench.yaml'), JSON.stringify(pipeline));
  try {
    await client.connect();
    return await work({ chain, folder, env, node, client, write });
  } finally {
    node.close();
    await client.end();
    await admin.query(`DROP DATABASE ${DATABASE} WITH (FORCE)`);
    await admin.end();
    rmSync(folder, { recursive: true });
  }
}
