// Times `pipeline audit` of a table that is right, and then its repair of rows that were changed by hand.
// Usage: npm run build && node bench/audit.mjs --pg postgres://user@127.0.0.1/postgres [--blocks 5000] [--runs 3] [job…]
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { DatabaseSync } from '@photostructure/sqlite';
import { createChain } from './chain.mjs';
import { JOBS } from './jobs.mjs';
import {
  expectationOf,
  inNewPlace,
  MAIN,
  MEASURED,
  medianOf,
  OPTIONS,
  POSTGRES,
  pipelineOf,
  sumWritten,
  timeNode,
  usageIn,
} from './rig.mjs';

const AUDITED = ['transfers', 'transfers-to-sqlite', 'latest-per-holder'];
const EACH_KIND = 10;

const { values: options, positionals } = parseArgs({ allowPositionals: true, options: OPTIONS });
const names = positionals.length > 0 ? positionals : AUDITED;
if (!options.pg || names.some((name) => !AUDITED.includes(name))) {
  console.error(`Give --pg and a Postgres URL whose role can create databases. Jobs: ${AUDITED.join(', ')}.`);
  process.exit(1);
}
const chain = createChain(Number(options.blocks));

async function tamper({ key, sqlite }, { client, folder }) {
  const some = (order) => `SELECT ${key} FROM rows ORDER BY ${key} ${order} LIMIT ${EACH_KIND}`;
  const sql = `DELETE FROM rows WHERE ${key} IN (${some('DESC')});
    UPDATE rows SET block_number = block_number + 1 WHERE ${key} IN (${some('ASC')});
    INSERT INTO rows (${key}) SELECT ${key} || '+' FROM (${some('ASC')}) kept`;
  if (!sqlite) return client.query(sql);
  const database = new DatabaseSync(join(folder, 'out.db'));
  database.exec(sql);
  database.close();
}

async function timeAudit(place, ...flags) {
  const words = ['pipeline', 'audit', 'audited', '--output', 'json', ...flags];
  const { seconds, stdout } = await timeNode(place, ...MEASURED, ...words);
  const { sinks } = JSON.parse(stdout.split('\f')[0]);
  return { seconds: Number(seconds.toFixed(2)), ...usageIn(stdout), report: sinks[0] };
}

for (const name of names) {
  const job = JOBS[name];
  const expected = expectationOf(job, chain);
  await inNewPlace(options.pg, chain, async (place) => {
    const sink = job.sqlite ? { type: 'sqlite', path: 'out.db', table: 'rows' } : POSTGRES;
    place.write(pipelineOf('audited', job, { end_block: chain.length - 1 }, sink));
    await timeNode(place, MAIN, 'run', 'bench.yaml');
    for (const outcome of ['clean', 'repaired']) {
      const runs = [];
      for (let run = 0; run < Number(options.runs); run++) {
        if (outcome === 'repaired') await tamper(job, place);
        const { report, ...figures } = await timeAudit(place, '--repair');
        const foundAll = Object.values(report.found).every((rows) => rows === (outcome === 'clean' ? 0 : EACH_KIND));
        const correct = report.outcome === outcome && foundAll && (await sumWritten(job, place)) === expected.sum;
        runs.push({ rows: report.same, ...figures, correct });
      }
      const correct = runs.every((run) => run.correct);
      console.log(JSON.stringify({ name, outcome, ...medianOf(runs), correct }));
      if (!correct) process.exitCode = 1;
    }
  });
}
