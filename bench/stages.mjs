// Times a backfill of transfers through a handler, a script and dynamic tables of two sizes, and checks what each wrote.
// Usage: npm run bench:stages -- [--blocks 5000] [--runs 3] [NAME…]
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { createChain, serve } from './chain.mjs';
import { JOBS } from './jobs.mjs';
import { expectationOf, MAIN, medianOf, OPTIONS, pipelineOf, sumWritten, timeNode } from './rig.mjs';

const { values: options, positionals: wanted } = parseArgs({ options: OPTIONS, allowPositionals: true });
const BLOCKS = Number(options.blocks);
const HANDLER_MS = 20;
const { transfers } = JOBS;

const handler = createServer(async (request, response) => {
  const [rows] = await Promise.all([json(request), sleep(HANDLER_MS)]);
  response.end(JSON.stringify(rows.map((row) => ({ ...row, amount: String(BigInt(row.amount) / 2n) }))));
});
await once(handler.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${handler.address().port}`;

const halving = (stage) => ({
  stages: { staged: { from: 'picked', ...stage } },
  rows: () => (chain, block) => transfers.rows(chain, block).map((row) => row.with(7, row[7] / 2n)),
});

/** Keeps the transfers whose sender has been a recipient, of those recipients that begin with a prefix. */
const afterReceiving = (prefix) => ({
  stages: {
    seen: {
      ...{ type: 'dynamic_table', backend_type: 'InMemory', backend_entity_name: 'seen' },
      sql: `SELECT recipient FROM picked WHERE recipient LIKE '${prefix}%'`,
    },
    staged: { sql: "SELECT * FROM picked WHERE dynamic_table_check('seen', sender)" },
  },
  rows: (members) => (chain, block) => {
    const rows = transfers.rows(chain, block);
    for (const row of rows) if (row[6].startsWith(prefix)) members.add(row[6]);
    return rows.filter((row) => members.has(row[5]));
  },
});

const WORKLOADS = {
  none: { stages: { staged: { sql: 'SELECT * FROM picked' } }, rows: () => transfers.rows },
  handler: halving({ type: 'handler', url }),
  'handler-payload-columns': halving({ type: 'handler', url, payload_columns: ['amount'] }),
  script: halving({
    ...{ type: 'script', language: 'javascript' },
    script: 'const invoke = (data) => ({ ...data, amount: BigInt(data.amount) / 2n });',
  }),
  'small-table': afterReceiving('0x0'),
  'large-table': afterReceiving('0x'),
};

async function runOnce({ stages }, node) {
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-bench-'));
  const env = { ...process.env, CHAINMIRROR_HOME: join(folder, 'home'), CHAINMIRROR_RPC_BENCH: node.url };
  const range = { start_at: 'earliest', end_block: BLOCKS - 1 };
  const pipeline = pipelineOf('stages', transfers, range, { type: 'sqlite', from: 'staged', path: 'out.db' });
  Object.assign(pipeline.transforms, stages);
  try {
    writeFileSync(join(folder, 'bench.yaml'), JSON.stringify(pipeline));
    const { seconds } = await timeNode({ folder, env }, MAIN, 'run', 'bench.yaml');
    return { seconds, sum: await sumWritten({ ...transfers, sqlite: true }, { folder }) };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const node = await serve(createChain(BLOCKS + 100));
const { read } = expectationOf(transfers, createChain(BLOCKS));
for (const name of wanted.length > 0 ? wanted : Object.keys(WORKLOADS)) {
  const [workload, members, runs] = [WORKLOADS[name], new Set(), []];
  const { sum } = expectationOf({ ...transfers, rows: workload.rows(members) }, createChain(BLOCKS));
  for (let run = 0; run < Number(options.runs); run++) runs.push(await runOnce(workload, node));
  const [{ seconds }, correct] = [medianOf(runs), runs.every((run) => run.sum === sum)];
  const figures = { seconds: Number(seconds.toFixed(2)), rowsPerSecond: Math.round(read / seconds) };
  console.log(JSON.stringify({ name, rows: read, members: members.size, ...figures, correct }));
  if (!correct) process.exitCode = 1;
}
node.close();
handler.close().closeAllConnections();
