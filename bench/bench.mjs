// Times the built program on each job, and checks every value that it wrote.
// Usage: npm run bench -- --pg postgres://user@127.0.0.1/postgres [--blocks 100,5000] [--via run,server] [--runs 1] [job…]
import { once } from 'node:events';
import { createServer } from 'node:http';
import { parseArgs } from 'node:util';
import { createChain } from './chain.mjs';
import { JOBS } from './jobs.mjs';
import {
  createTransfers,
  expectationOf,
  inNewPlace,
  MEASURED,
  medianOf,
  OPTIONS,
  POSTGRES,
  pipelineOf,
  prepareCopy,
  sumWritten,
  timeNode,
  usageIn,
} from './rig.mjs';
import { withServer } from './served.mjs';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    ...OPTIONS,
    blocks: { type: 'string', default: '100,5000' },
    runs: { type: 'string', default: '1' },
    via: { type: 'string', default: 'run,server' },
  },
});
const names = positionals.length > 0 ? positionals : ['bare-copy', ...Object.keys(JOBS)];
if (!options.pg || names.some((name) => name !== 'bare-copy' && !JOBS[name])) {
  console.error(
    `Give --pg and a Postgres URL whose role can create databases. Jobs: bare-copy, ${Object.keys(JOBS).join(', ')}.`,
  );
  process.exit(1);
}

async function timed(work) {
  const started = performance.now();
  await work();
  return { seconds: (performance.now() - started) / 1000 };
}

/** The ways to do the job that a place's file describes. */
const WAYS = {
  async run(place) {
    const { seconds, stdout } = await timeNode(place, ...MEASURED, 'run', 'bench.yaml');
    return { seconds, ...usageIn(stdout) };
  },
  server: (place) =>
    withServer(place, ({ command, allAre }) =>
      timed(async () => {
        await command('apply', 'bench.yaml', '--status', 'ACTIVE');
        await allAre(({ completed }) => completed);
      }),
    ),
  /** The ceiling: one COPY of the transfers, already encoded, into the same kind of table. */
  async copy({ chain, client }) {
    const rows = Array.from({ length: chain.length }, (_, block) => JOBS.transfers.rows(chain, block)).flat();
    return timed(await prepareCopy(client, 'rows', rows));
  },
};

/** Keys are scattered as real ones are, and the index is built after the rows, which is quicker. */
async function fillTable(client, count) {
  await createTransfers(client, 'rows');
  await client.query(`ALTER TABLE rows DROP CONSTRAINT rows_pkey;
    INSERT INTO rows SELECT 'log_0x' || repeat(md5((n / 150)::text), 2) || '_' || n % 150, -1 FROM generate_series(1, ${count}) n;
    ALTER TABLE rows ADD PRIMARY KEY (id); CHECKPOINT`);
}

async function measure(job, via, place) {
  const { chain, client, node } = place;
  const write = (sink) => place.write(pipelineOf(sink.type, job, { start_at: 0, end_block: chain.length - 1 }, sink));
  const handler = createServer(job.handler);
  await once(handler.listen(0, '127.0.0.1'), 'listening');
  Object.assign(place.env, job.env, { HANDLER_URL: `http://127.0.0.1:${handler.address().port}` });
  job.prepare?.(place);
  if (job.heldABlock) await fillTable(client, job.heldABlock * chain.length);
  if (job.warm) {
    write({ type: 'blackhole' });
    await WAYS.run(place);
    node.takeCalls();
  }
  write(job.sqlite ? { type: 'sqlite', path: `${place.folder}/out.db`, table: 'rows' } : POSTGRES);
  const result = await WAYS[via](place).finally(() => handler.close().closeAllConnections());
  const ours = job.heldABlock ? 'rows WHERE block_number >= 0' : 'rows';
  return { ...result, rpcCalls: node.takeCalls(), sum: await sumWritten(job, place, ours) };
}

for (const name of names) {
  const job = JOBS[name] ?? JOBS.transfers;
  for (const blocks of options.blocks.split(',').map((usual) => Math.ceil(usual * (job.share ?? 1)))) {
    const chain = createChain(blocks, job.chain);
    const { read: rows, sum: expected } = expectationOf(job, chain);
    for (const via of name === 'bare-copy' ? ['copy'] : options.via.split(',')) {
      const runs = [];
      while (runs.length < Number(options.runs))
        runs.push(await inNewPlace(options.pg, chain, (place) => measure(job, via, place), job.node));
      const { seconds, sum, ...median } = medianOf(runs);
      const correct = runs.every((run) => run.sum === expected);
      const rate = { seconds: Number(seconds.toFixed(2)), rowsPerSecond: Math.round(rows / seconds) };
      console.log(JSON.stringify({ name, via, blocks, rows, ...rate, ...median, correct }));
      if (!correct) process.exitCode = 1;
    }
  }
}
