// Backfills transfers from an endpoint that allows 10 blocks a query, counts the calls, and checks the rows.
// Usage: npm run build && node bench/narrow.mjs [--blocks 5000]
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { createChain, serve } from './chain.mjs';
import { JOBS } from './jobs.mjs';
import { expectationOf, MAIN, OPTIONS, pipelineOf, sumWritten, timeNode } from './rig.mjs';

const blocks = Number(parseArgs({ options: OPTIONS }).values.blocks);
const job = JOBS['transfers-to-sqlite'];
const folder = mkdtempSync(join(tmpdir(), 'chainmirror-bench-'));
const node = await serve(createChain(blocks + 100));
const variables = { CHAINMIRROR_HOME: join(folder, 'home'), CHAINMIRROR_RPC_BENCH: `${node.url}#max-blocks=10` };
const place = { folder, env: { ...process.env, ...variables } };
try {
  const sink = { type: 'sqlite', path: 'out.db', table: 'rows' };
  writeFileSync(join(folder, 'bench.yaml'), JSON.stringify(pipelineOf('narrow', job, { end_block: blocks - 1 }, sink)));
  const { seconds } = await timeNode(place, MAIN, 'run', 'bench.yaml');
  const chains = JSON.parse((await timeNode(place, MAIN, 'chain', 'list', '--output', 'json')).stdout);
  const [{ calls }] = chains.find(({ name }) => name === 'bench').endpoints;
  const { read, sum } = expectationOf(job, createChain(blocks));
  const correct = sum === (await sumWritten(job, place));
  const callsPer10Blocks = Number(((10 * calls.month) / blocks).toFixed(2));
  const figures = { rows: read, seconds: Number(seconds.toFixed(2)), callsPer10Blocks, calls: calls.by_method };
  console.log(JSON.stringify({ name: 'narrow', ...figures, correct }));
  if (!correct) process.exitCode = 1;
} finally {
  node.close();
  rmSync(folder, { recursive: true });
}
