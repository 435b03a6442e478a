// Keeps three pipelines under a server through reorgs, node faults and restarts of PostgreSQL, and then judges the run.
// Usage: node bench/soak.mjs [--minutes 30] [--seed 1] [--blocks-a-second 10]
// Prints a line of JSON for each sample, and last the verdict. Needs Linux, and PostgreSQL installed as for the tests.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { isDeepStrictEqual, parseArgs } from 'node:util';
import { ROOT } from '../scripts/checkout.js';
import { withServer } from './served.mjs';
import { compiled } from './servers.mjs';
import { JUDGED, judge, judgeSettled, sample } from './soak/measures.mjs';
import { BEAT_MS, createMischief, startNode } from './soak/mischief.mjs';
import { PIPELINES } from './soak/pipelines.mjs';

const SAMPLE_MS = 10_000;
const FIRST_BLOCKS = 300;

const { values: options } = parseArgs({
  options: {
    minutes: { type: 'string', default: '30' },
    seed: { type: 'string', default: '1' },
    'blocks-a-second': { type: 'string', default: '10' },
  },
});

/** A copy of the program, which a build meanwhile cannot disturb, and the tests' helpers. */
async function prepare(folder) {
  for (const name of ['dist', 'package.json']) cpSync(join(ROOT, name), join(folder, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
  const names = ['model-chain', 'node-faults', 'postgres', 'random'];
  const helpers = join(folder, 'helpers.mjs');
  writeFileSync(helpers, await compiled(names.map((name) => `export * from './${name}.ts';`).join('')));
  return import(pathToFileURL(helpers));
}

async function torment({ pid, env, api }, chain, mischief) {
  const [started, samples] = [performance.now(), []];
  for (let elapsed = 0; elapsed < Number(options.minutes) * 60_000; elapsed = performance.now() - started) {
    mischief.beat();
    if (elapsed >= samples.length * SAMPLE_MS) {
      const behind = (await api('GET', '/pipelines')).map(({ chains }) => chain.head - (chains[0]?.block ?? 0));
      const seconds = Math.round(elapsed / 1000);
      samples.push({ seconds, head: chain.head, behind, ...sample(pid, env.CHAINMIRROR_HOME) });
      console.log(JSON.stringify(samples.at(-1)));
    }
    await sleep(BEAT_MS - ((performance.now() - started) % BEAT_MS));
  }
  await mischief.end();
  return samples;
}

async function audit({ main, env }, name) {
  const words = [main, 'pipeline', 'audit', name, '--output', 'json'];
  const child = spawn(process.execPath, words, { env, stdio: ['ignore', 'pipe', 'inherit'] });
  const [printed, [code]] = await Promise.all([child.stdout.toArray(), once(child, 'close')]);
  return code === 0 ? JSON.parse(printed.join('')).sinks[0].outcome : printed.join('');
}

async function soak(place, { chain, mischief, query }) {
  for (const { definition } of PIPELINES) await place.api('POST', '/pipelines', { definition, status: 'ACTIVE' });
  const samples = await torment(place, chain, mischief);
  // No pipeline can stand at this block on a fork that has gone.
  chain.mine(1);
  await place.allAre(({ chains }) => chains[0]?.block === chain.head);
  const tables = {};
  for (const { definition, read, expected } of PIPELINES) {
    const rows = await query(place.env.CHAINMIRROR_SECRET_DB, read);
    const isChain = isDeepStrictEqual(new Map(rows.map(({ key, value }) => [key, value])), expected(chain.transfers()));
    tables[definition.name] = { rows: rows.length, isChain, audit: await audit(place, definition.name) };
  }
  const measures = Object.fromEntries(JUDGED.map((name) => [name, judge(samples, name)]));
  measures.settledSegments = judgeSettled(samples, chain.head);
  const passed =
    Object.values(tables).every(({ isChain, audit }) => isChain && audit === 'clean') &&
    Object.values(measures).every(({ level }) => level);
  return { ...options, blocks: chain.head, ...mischief.done, tables, measures, passed };
}

const folder = mkdtempSync(join(tmpdir(), 'chainmirror-soak-'));
console.error(`The soak's files are in ${folder}, and stay there if it fails.`);
const { ModelChain, NODE_FAULTS, query, seeded, startPostgres } = await prepare(folder);
const chain = new ModelChain(31_337, options.seed).mine(FIRST_BLOCKS);
const [node, postgres] = await Promise.all([startNode(chain), startPostgres()]);
try {
  const env = {
    ...process.env,
    CHAINMIRROR_HOME: join(folder, 'home'),
    CHAINMIRROR_RPC_BENCH: node.url,
    CHAINMIRROR_SECRET_DB: await postgres.createDatabase(),
  };
  const [random, blocksASecond] = [seeded(`mischief ${options.seed}`), Number(options['blocks-a-second'])];
  const mischief = createMischief({ chain, node, postgres, random, blocksASecond, faults: NODE_FAULTS });
  const place = { folder, env, main: join(folder, 'dist/cli/main.js') };
  const verdict = await withServer(place, (served) => soak(served, { chain, mischief, query }));
  console.log(JSON.stringify(verdict));
  if (verdict.passed) rmSync(folder, { recursive: true });
  else process.exitCode = 1;
} finally {
  node.close();
  await postgres.close();
}
