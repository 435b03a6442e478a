// Times one backfill in the embedded mode and on clusters of some sizes, and checks every value that each wrote.
// Usage: node bench/cluster.mjs --pg postgres://user@127.0.0.1/postgres --temporal 127.0.0.1:7233 [embedded 1 3]
// With --lake s3://bucket and the AWS variables the clusters' files are in S3, and otherwise in a folder.
// The node is slow and each process takes few ranges at once, so that one machine's cores are not the ceiling.
import { parseArgs } from 'node:util';
import { createChain } from './chain.mjs';
import { JOBS } from './jobs.mjs';
import { expectationOf, inNewPlace, medianOf, OPTIONS, POSTGRES, pipelineOf, sumWritten } from './rig.mjs';
import { withServer, withWorkers } from './served.mjs';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    ...OPTIONS,
    temporal: { type: 'string' },
    lake: { type: 'string' },
    job: { type: 'string', default: 'transfers' },
    blocks: { type: 'string', default: '10000' },
    runs: { type: 'string', default: '1' },
    latency: { type: 'string', default: '250' },
    concurrency: { type: 'string', default: '1' },
    'max-logs': { type: 'string' },
    'max-range': { type: 'string', default: '40' },
  },
});
if (!options.pg || !options.temporal) throw new Error('Give --pg and --temporal.');

/** Each look passes through the catalog, and takes processor time from the workers. */
const POLL_MS = 200;

const [job, chain] = [JOBS[options.job], createChain(Number(options.blocks))];
const expected = expectationOf(job, chain);
const ways = {
  latencyMs: Number(options.latency),
  blocksMax: Number(options['max-range']),
  logsMax: Number(options['max-logs']),
};

/** From the request that creates the pipeline until its sink has acknowledged the head. */
async function backfill(place) {
  const { api, allAre, node } = place;
  const started = performance.now();
  await api('POST', '/pipelines', { definition: pipelineOf('rows', job, {}, POSTGRES), status: 'ACTIVE' });
  await allAre(({ chains }) => chains[0]?.block === chain.length - 1, POLL_MS);
  const seconds = (performance.now() - started) / 1000;
  return { seconds, calls: node.takeCalls(), correct: (await sumWritten(job, place)) === expected.sum };
}

function runOn(workers) {
  const run = (place) => {
    place.env.CHAINMIRROR_CONCURRENCY = options.concurrency;
    if (workers === 'embedded') return withServer(place, backfill);
    return withWorkers(place, { count: Number(workers), temporal: options.temporal, lake: options.lake }, (joined) =>
      withServer(joined, backfill),
    );
  };
  return inNewPlace(options.pg, chain, run, ways);
}

const rates = {};
const shareOf = (rate, other) => other && Number((rate / other).toFixed(2));
for (const workers of positionals.length > 0 ? positionals : ['embedded', '1', '3']) {
  const runs = [];
  while (runs.length < Number(options.runs)) runs.push(await runOn(workers));
  const [{ seconds, calls }, correct] = [medianOf(runs), runs.every((run) => run.correct)];
  const rate = expected.read / seconds;
  const shares = { ofEmbedded: shareOf(rate, rates.embedded), ofOneWorker: shareOf(rate, rates[1]) };
  const measured = { rows: expected.read, seconds: Number(seconds.toFixed(1)), rowsASecond: Math.round(rate) };
  console.log(JSON.stringify({ workers, ...measured, ...shares, calls, correct }));
  rates[workers] = rate;
  if (!correct) process.exitCode = 1;
}
