import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { DatabaseSync } from '@photostructure/sqlite';
import { startAnvil } from './anvil.js';
import { describeChange, describeCounts, describeReorg, howToQuery, welcome } from './screen.js';
import { deployToken } from './token.js';

const PIPELINE = fileURLToPath(new URL('pipeline.yaml', import.meta.url));
const BLOCK_MS = 1500;
const BLOCKS_BETWEEN_REORGS = 4;
const REORGS_BETWEEN_HINTS = 4;

function someTransfers({ holders }) {
  const holder = () => holders[randomInt(holders.length)];
  const amount = () => BigInt(randomInt(1, 100_000)) * 10n ** 16n;
  return Array.from({ length: randomInt(1, 3) }, () => ({ from: holder(), to: holder(), amount: amount() }));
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

/** Makes blocks and reorgs until the signal aborts. */
async function driveChain(anvil, database, signal) {
  const token = await deployToken(anvil);
  /** How many transfers each block has, by its number. */
  const sizes = [0, 0];
  async function settle() {
    await sleep(BLOCK_MS, undefined, { signal });
    const rows = countRows(database);
    if (rows !== null)
      console.log(
        describeCounts(
          rows,
          sizes.reduce((sum, size) => sum + size),
        ),
      );
  }

  for (let reorgs = 1; ; reorgs++) {
    for (let block = 0; block < BLOCKS_BETWEEN_REORGS; block++) {
      const transfers = someTransfers(token);
      await token.mine(transfers);
      sizes.push(transfers.length);
      await settle();
    }
    const fork = Array.from({ length: randomInt(2, 4) }, () => someTransfers(token));
    console.log(describeReorg(sizes.length - fork.length, sizes.length - 1));
    await token.reorg(fork);
    sizes.splice(-fork.length, fork.length, ...fork.map(({ length }) => length));
    await settle();
    console.log(reorgs % REORGS_BETWEEN_HINTS === 0 ? `\n${howToQuery(database)}` : '');
  }
}

/** Runs the real program, with a home folder of its own and none of the user's settings. */
function startPipeline(main, folder, url, signal) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('CHAINMIRROR_'));
  const env = { ...Object.fromEntries(inherited), CHAINMIRROR_HOME: join(folder, 'home'), CHAINMIRROR_RPC_DEMO: url };
  const child = spawn(process.execPath, [main, 'run', PIPELINE], {
    cwd: folder,
    env,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  createInterface({ input: child.stdout }).on('line', (line) => console.log(describeChange(JSON.parse(line))));
  createInterface({ input: child.stderr }).on('line', (line) => {
    // Ctrl-C ends the node too, which is not worth a warning.
    if (!signal.aborted && !line.includes(' INFO ')) console.error(line);
  });
  return child;
}

export async function runDemo(main) {
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop.abort());
  process.stdout.on('error', () => stop.abort());
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-demo-'));
  const database = join(folder, 'demo.db');
  let anvil;
  let pipeline;
  let ended;
  try {
    anvil = await startAnvil();
    console.log(welcome(anvil.url, PIPELINE, database));
    pipeline = startPipeline(main, folder, anvil.url, stop.signal);
    ended = once(pipeline, 'close');
    await Promise.race([driveChain(anvil, database, stop.signal), ended]);
    throw new Error('its pipeline has ended.');
  } catch (error) {
    if (!stop.signal.aborted) {
      console.error(`The demo cannot go on: ${error.message}`);
      process.exitCode = 1;
    }
  } finally {
    stop.abort();
    // Its files are about to go, so there is nothing to drain.
    pipeline?.kill('SIGKILL');
    await Promise.all([ended, anvil?.stop()]);
    rmSync(folder, { recursive: true, force: true });
  }
}
