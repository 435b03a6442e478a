// Measures a pipeline at the head of a chain, and checks every value that it wrote.
// Usage: npm run bench:live -- --pg postgres://user@127.0.0.1/postgres [--via run,server] [--runs 3] [measure…]
// It reads processor time from /proc, and so needs Linux.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { createChain } from './chain.mjs';
import { JOBS } from './jobs.mjs';
import { createTransfers, expectationOf, inNewPlace, MAIN, OPTIONS, POSTGRES, pipelineOf, sumWritten } from './rig.mjs';
import { until, withServer } from './served.mjs';

const JOB = JOBS.transfers;
/** 250 transactions and 500 logs. */
const MAINNET = { transactions: 250 };
const BLOCKS_TIMED = 200;
const REORG_DEPTH = 200;
const IDLE_SECONDS = 20;

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { ...OPTIONS, via: { type: 'string', default: 'run,server' } },
});
const quantile = (times, share) => Math.round(times.toSorted((a, b) => a - b)[Math.ceil(share * times.length) - 1]);

/** Each starts the place's pipeline, and gives `work` the process and the time of the command. */
const WAYS = {
  async run({ folder, env }, work) {
    const startedAt = performance.now();
    const child = spawn(process.execPath, [MAIN, 'run', 'bench.yaml'], { cwd: folder, env, stdio: 'ignore' });
    const ended = once(child, 'close');
    return work({ pid: child.pid, startedAt }).finally(() => child.kill() && ended);
  },
  server: (place, work) =>
    withServer(place, async ({ pid, command }) => {
      const startedAt = performance.now();
      const [, result] = await Promise.all([
        command('apply', 'bench.yaml', '--status', 'ACTIVE'),
        work({ pid, startedAt }),
      ]);
      return result;
    }),
};

/** Has Postgres tell of each commit's highest block, and answers when each block was first told of. */
async function watchCommits(client) {
  const committedAt = new Map();
  await createTransfers(client, 'rows');
  await client.query(`CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS
      $$ BEGIN PERFORM pg_notify('rows', max(block_number)::text) FROM added; RETURN NULL; END $$;
    CREATE TRIGGER tell AFTER INSERT ON rows REFERENCING NEW TABLE AS added EXECUTE FUNCTION tell(); LISTEN rows`);
  client.on('notification', ({ payload }) => payload && committedAt.set(Number(payload), performance.now()));
  return async (block) => {
    const found = () => [...committedAt].find(([highest]) => highest >= block);
    await until(found);
    return found()[1];
  };
}

function following(via, chain, from, work) {
  async function inPlace(place) {
    const committedAt = await watchCommits(place.client);
    place.write(pipelineOf('live', JOB, { start_at: from }, POSTGRES));
    return WAYS[via](place, async ({ pid, startedAt }) => {
      const firstRowMs = (await committedAt(from)) - startedAt;
      await committedAt(chain.length - 1);
      await until(place.node.hasListener);
      /** Adds blocks, and answers how long after their announcement they were committed. */
      async function mine(blocks) {
        chain.length += blocks;
        chain.headerOf(chain.length);
        const [block, announcedAt] = [chain.length - 1, performance.now()];
        place.node.announce();
        return (await committedAt(block)) - announcedAt;
      }
      const figures = await work({ pid, mine, firstRowMs });
      return { ...figures, correct: (await sumWritten(JOB, place)) === expectationOf(JOB, chain, from).sum };
    });
  }
  return inNewPlace(options.pg, chain, inPlace, { hasSocket: true });
}

/** Blocks come on time, whether or not the last has been committed. */
const latencyAt = (everyMs) => (via) => {
  const chain = createChain(100, MAINNET);
  chain.headerOf(chain.length + BLOCKS_TIMED);
  return following(via, chain, 99, async ({ mine }) => {
    const coming = [];
    for (; coming.length < BLOCKS_TIMED; await sleep(everyMs)) coming.push(mine(1));
    const times = await Promise.all(coming);
    return { medianMs: quantile(times, 0.5), p99Ms: quantile(times, 0.99) };
  });
};

async function medians(measure) {
  const runs = [];
  while (runs.length < Number(options.runs)) runs.push(await measure());
  const { correct, ...figures } = runs[0];
  const medianOf = (name) =>
    quantile(
      runs.map((run) => run[name]),
      0.5,
    );
  const named = Object.keys(figures).map((name) => [name, medianOf(name)]);
  return { ...Object.fromEntries(named), correct: runs.every((run) => run.correct) };
}

/** Of a process and its children, in hundredths of a second. */
function ticksOf(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13).map(Number);
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
  return children.reduce((sum, child) => sum + ticksOf(child), user + system);
}

const MEASURES = {
  'four-blocks-a-second': latencyAt(250),
  'first-row': (via) => medians(() => following(via, createChain(1000), 0, async ({ firstRowMs }) => ({ firstRowMs }))),
  /** The same blocks, first as new ones and then replaced. Neither time includes starting. */
  reorg: (via) =>
    medians(() => {
      const chain = createChain(100, { finality: 2 * REORG_DEPTH });
      return following(via, chain, 0, async ({ mine }) => {
        const backfillMs = await mine(REORG_DEPTH);
        chain.reorg(REORG_DEPTH);
        return { backfillMs, reorgMs: await mine(1) };
      });
    }),
  idle: (via) =>
    following(via, createChain(100), 99, async ({ pid, mine }) => {
      await mine(1);
      await sleep(5000);
      const before = ticksOf(pid);
      await sleep(IDLE_SECONDS * 1000);
      return { percentOfACore: (ticksOf(pid) - before) / IDLE_SECONDS };
    }),
};

const names = positionals.length > 0 ? positionals : Object.keys(MEASURES);
if (!options.pg || names.some((name) => !MEASURES[name])) {
  console.error(`Give --pg and a Postgres URL whose role can create databases. Measures: ${Object.keys(MEASURES)}.`);
  process.exit(1);
}
for (const name of names) {
  for (const via of options.via.split(',')) {
    const result = await MEASURES[name](via);
    console.log(JSON.stringify({ name, via, ...result }));
    if (!result.correct) process.exitCode = 1;
  }
}
