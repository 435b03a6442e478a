// Times `dataset check` over a million logs, from process start to exit, and checks what it reports.
// Usage: npm run bench:check -- [--runs 3]
import { appendFileSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { createChain } from './chain.mjs';
import { JOBS } from './jobs.mjs';
import { serve } from './node.mjs';
import { expectationOf, MAIN, medianOf, OPTIONS, pipelineOf, timeNode } from './rig.mjs';

const { values: options } = parseArgs({ options: OPTIONS });

async function check(place, ...flags) {
  const { seconds, stdout } = await timeNode(place, MAIN, 'dataset', 'check', 'bench', '--output', 'json', ...flags);
  return { seconds: Number(seconds.toFixed(2)), ...JSON.parse(stdout) };
}

async function measure(name, blocks, place) {
  const pipeline = pipelineOf('check', JOBS[name], { end_block: blocks - 1 }, { type: 'blackhole' });
  writeFileSync(join(place.folder, 'bench.yaml'), JSON.stringify(pipeline));
  await timeNode(place, MAIN, 'run', 'bench.yaml');
  // Only the first check reads filtered ranges from the node again.
  const runs = [];
  for (let run = 0; run <= Number(options.runs); run++) runs.push(await check(place));
  const lake = join(place.env.CHAINMIRROR_HOME, 'lake');
  const file = readdirSync(lake, { recursive: true }).find((path) => /logs.*parquet$/.test(path));
  appendFileSync(join(lake, file), 'damage');
  const { faults_repaired } = await check(place, '--repair');

  const logs = expectationOf(JOBS[name], createChain(blocks)).read;
  const correct = faults_repaired === 1 && runs.every(({ status, rows }) => status === 'clean' && rows >= logs);
  const [first, ...later] = runs;
  const firstCheck = { seconds: first.seconds, segmentsReadAgain: first.segments_read_again };
  console.log(JSON.stringify({ name: `check-${name}`, logs, seconds: medianOf(later).seconds, firstCheck, correct }));
  if (!correct) process.exitCode = 1;
}

for (const [name, blocks] of Object.entries({ logs: 3400, transfers: 6700 })) {
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-bench-'));
  const node = await serve(createChain(blocks + 100));
  const env = { ...process.env, CHAINMIRROR_HOME: join(folder, 'home'), CHAINMIRROR_RPC_BENCH: node.url };
  try {
    await measure(name, blocks, { folder, env });
  } finally {
    node.close();
    rmSync(folder, { recursive: true });
  }
}
