// Times SQL transforms over transfers that the lake holds, into SQLite, and checks every row.
// Usage: npm run build && node bench/sql.mjs [--blocks 5000] [--runs 3]
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { createChain, serve } from './chain.mjs';
import { JOBS } from './jobs.mjs';
import { expectationOf, MAIN, medianOf, OPTIONS, pipelineOf, sumWritten, timeNode } from './rig.mjs';

const { values: options } = parseArgs({ options: OPTIONS });

const inEther = (amount) =>
  String(amount)
    .padStart(19, '0')
    .replace(/\d{18}$/, '.$&');

/** Each has its SQL, and the rows that it must make of one transfer. */
const QUERIES = {
  plain: ['id, amount AS v FROM chain', ({ id, amount }) => [[id, amount]]],
  arithmetic: [
    'id, amount // 1000 * 997 - amount % 7 AS v FROM chain',
    ({ id, amount }) => [[id, (amount / 1000n) * 997n - (amount % 7n)]],
  ],
  decimal: [
    'id, CAST(CAST(amount AS STRING) AS DECIMAL(78, 18)) / 1e18 AS v FROM chain',
    ({ id, amount }) => [[id, inEther(amount)]],
  ],
  unnest: [
    "id || '_' || CAST(n AS STRING) AS id, v FROM chain, UNNEST([sender, recipient]) WITH ORDINALITY u (v, n)",
    ({ id, sides }) => sides.map((side, index) => [`${id}_${index + 1}`, side]),
  ],
  join: ['a.id, b.recipient AS v FROM chain a JOIN chain b ON a.id = b.id', ({ id, sides }) => [[id, sides[1]]]],
};

const blocks = Number(options.blocks);
const chain = createChain(blocks + 100);
const folder = mkdtempSync(join(tmpdir(), 'chainmirror-bench-'));
const node = await serve(chain);
const place = {
  folder,
  env: { ...process.env, CHAINMIRROR_HOME: join(folder, 'home'), CHAINMIRROR_RPC_BENCH: node.url },
};

async function runOnce(name, sql) {
  for (const ending of ['', '-wal', '-shm']) rmSync(join(folder, `out.db${ending}`), { force: true });
  const pipeline = pipelineOf(
    name,
    JOBS.transfers,
    { end_block: blocks - 1 },
    { type: 'sqlite', path: 'out.db', table: 'rows' },
  );
  pipeline.transforms.picked.sql = `SELECT ${sql}`;
  writeFileSync(join(folder, 'bench.yaml'), JSON.stringify(pipeline));
  return timeNode(place, MAIN, 'run', 'bench.yaml');
}

try {
  await runOnce('fill', QUERIES.plain[0]);
  for (const [name, [sql, rowsOf]] of Object.entries(QUERIES)) {
    const rows = (own, block) =>
      JOBS.transfers.rows(own, block).flatMap((row) => rowsOf({ id: row[0], sides: row.slice(5, 7), amount: row[7] }));
    const job = { key: 'id', columns: 'id, v', sqlite: true, rows };
    const { read, sum } = expectationOf(job, createChain(blocks));
    const runs = [];
    for (let run = 0; run < Number(options.runs); run++) {
      runs.push({ ...(await runOnce(`${name}-${run}`, sql)), correct: (await sumWritten(job, place)) === sum });
    }
    const correct = runs.every((run) => run.correct);
    console.log(
      JSON.stringify({ name: `sql-${name}`, rows: read, seconds: Number(medianOf(runs).seconds.toFixed(2)), correct }),
    );
    if (!correct) process.exitCode = 1;
  }
} finally {
  node.close();
  rmSync(folder, { recursive: true });
}
