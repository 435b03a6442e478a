import { randomInt } from 'node:crypto';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { DatabaseSync } from '@photostructure/sqlite';
import { startAnvil } from './anvil.js';
import { programIn } from './program.js';
import { showCounts, welcome } from './screen.js';
import { deployToken } from './token.js';

const PIPELINES = fileURLToPath(new URL('pipelines', import.meta.url));
const BLOCK_MS = 1500;
const EARLIER_BLOCKS = 10;
const BLOCKS_TO_FIRST_REORG = 3;
const BLOCKS_BETWEEN_REORGS = 20;

function someTransfers({ holders }) {
  const holder = () => holders[randomInt(holders.length)];
  const amount = () => BigInt(randomInt(1, 100_000)) * 10n ** 16n;
  return Array.from({ length: randomInt(1, 9) }, () => ({ from: holder(), to: holder(), amount: amount() }));
}

/** Null until the pipeline has made the table. */
function countRows(path) {
  let database;
  try {
    database = new DatabaseSync(path, { readOnly: true, timeout: 1000 });
    return database.prepare('SELECT count(*) AS count FROM transfers').get().count;
  } catch {
    return null;
  } finally {
    database?.close();
  }
}

/** Makes blocks and reorgs, and keeps how many transfers each block has. */
async function busyChain(anvil) {
  const token = await deployToken(anvil);
  const sizes = [];
  return {
    transfers: () => sizes.reduce((sum, size) => sum + size),
    async mine() {
      const transfers = someTransfers(token);
      await token.mine(transfers);
      sizes.push(transfers.length);
    },
    async reorg() {
      const fork = Array.from({ length: randomInt(2, 4) }, () => someTransfers(token));
      await token.reorg(fork);
      sizes.splice(-fork.length, fork.length, ...fork.map(({ length }) => length));
    },
  };
}

async function drive(chain, database, signal) {
  for (let turn = 0, reorgs = 0; ; turn++) {
    const isReorg = turn % BLOCKS_BETWEEN_REORGS === BLOCKS_TO_FIRST_REORG;
    await (isReorg ? chain.reorg() : chain.mine());
    reorgs += Number(isReorg);
    await sleep(BLOCK_MS, undefined, { signal });
    const rows = countRows(database);
    if (rows !== null) showCounts(reorgs, rows, chain.transfers());
  }
}

export async function runDemo(main) {
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop.abort());
  process.stdout.on('error', () => stop.abort());
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-demo-'));
  const database = join(folder, 'demo.db');
  const program = programIn(main, folder, stop.signal);
  let anvil;
  try {
    anvil = await startAnvil();
    console.log(welcome({ url: anvil.url, pipelines: PIPELINES, database, main, home: program.home }));
    const chain = await busyChain(anvil);
    for (let block = 0; block < EARLIER_BLOCKS; block++) await chain.mine();
    const server = await program.startServer();
    await program.run(['chain', 'add', 'demo', '--rpc', anvil.url]);
    await Promise.all(readdirSync(PIPELINES).map((file) => program.run(['pipeline', 'apply', join(PIPELINES, file)])));
    await program.run(['dashboard'], { shown: true });
    console.log();
    await Promise.race([drive(chain, database, stop.signal), server.ended]);
  } catch (error) {
    if (!stop.signal.aborted) {
      console.error(`\nThe demo cannot go on: ${error.message}`);
      process.exitCode = 1;
    }
  } finally {
    stop.abort();
    await Promise.all([program.allEnded(), anvil?.stop()]);
    rmSync(folder, { recursive: true, force: true });
    if (process.stdout.isTTY) console.log();
  }
}
