import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdtempSync, rmSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { explained, within } from '../../src/base/errors.ts';
import { writeRowFile } from '../../src/sinks/common/row-file.ts';
import { eventually } from '../support/eventually.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { commandsIn, startWebhook } from '../support/server.ts';
import { findProgram, needs } from '../support/skip.ts';

const MOUNT = 'mount -t tmpfs -o size=24m tmpfs "$0"';
const canMount = spawnSync('unshare', ['-rm', 'sh', '-c', MOUNT, tmpdir()]).status === 0;
const { test } = needs({ 'a mount namespace': canMount, nsenter: findProgram('nsenter') });

/** A workspace whose home is on a small file system, which only the test's own processes have mounted. */
async function onSmallDisk(chain) {
  const disk = mkdtempSync(join(tmpdir(), 'chainmirror-disk-'));
  const holder = spawn('unshare', ['-rm', 'sh', '-c', `${MOUNT} && echo && exec cat`, disk]);
  onTestFinished(() => {
    holder.kill();
    rmSync(disk, { recursive: true });
  });
  await once(holder.stdout, 'data');
  const space = workspace({ CHAINMIRROR_HOME: join(disk, 'home'), CHAINMIRROR_RPC_MODEL: await serveChain(chain) }, [
    'nsenter',
    `--target=${holder.pid}`,
    '--user',
    '--mount',
    '--preserve-credentials',
  ]);
  const seen = `/proc/${holder.pid}/root${disk}`;
  const sinkOf = (from) => ({ type: 'sqlite', from, path: join(space.folder, 'out.db'), table: from });
  const fileOf = (range) =>
    join(
      space.folder,
      space.write({
        name: 'full',
        apiVersion: 3,
        sources: { every: { type: 'dataset', dataset_name: 'model.erc20_transfers', ...range } },
        transforms: { latest: { sql: 'SELECT recipient, amount FROM every', primary_key: 'recipient' } },
        sinks: { every_out: sinkOf('every'), latest_out: sinkOf('latest') },
      }),
    );
  return {
    space,
    fileOf,
    leaveFree(bytes) {
      rmSync(join(seen, 'ballast'), { force: true });
      const { bavail, bsize } = statfsSync(seen);
      try {
        appendFileSync(join(seen, 'ballast'), Buffer.alloc(Math.max(0, bavail * bsize - bytes)));
      } catch (error) {
        // A running server may have taken some of that room meanwhile.
        if (error.code !== 'ENOSPC') throw error;
      }
    },
    expectChain() {
      for (const [table, key] of [
        ['every', 'id'],
        ['latest', 'recipient'],
      ]) {
        const byKey = (rows) => Object.fromEntries(rows.map((row) => [row[key], row.amount]));
        expect(byKey(space.sqlite(`SELECT * FROM ${table}`))).toEqual(byKey(chain.transfers()));
      }
    },
  };
}

test('run stops with a clear message wherever the disk fills up, and goes on once there is room', async () => {
  const chain = new ModelChain(7, 'full disk').mine(600);
  const { space, fileOf, leaveFree, expectChain } = await onSmallDisk(chain);
  const file = fileOf({ end_block: chain.head });
  let stops = 0;
  for (let kilobytes = 0; ; kilobytes = 16 + 1.6 * kilobytes) {
    leaveFree(Math.round(kilobytes) * 1024);
    const { code, stderr } = await space.run('run', file);
    if (code === 0) break;
    expect([code, stderr]).toEqual([1, expect.stringMatching(/The disk is full.*\nFree some space/s)]);
    stops++;
  }
  expect(stops).toBeGreaterThan(5);
  expectChain();
  leaveFree(Number.POSITIVE_INFINITY);
  await commandsIn(space).ok('dataset', 'check', 'model');
});

test("a disk that fills up while a sink's rows are encoded is waited out, and not held against the sink", async () => {
  const engine = { run: () => Promise.reject(new Error('IO Error: Could not write file: No space left on device')) };
  const failure = await writeRowFile({ engine, scratch: tmpdir() }, 'SELECT 1', 'FORMAT csv').catch((error) => error);
  expect(explained(within('Sink out', failure))).toMatchObject({ kind: 'transient', patient: true });
});

test('a server outlasts a full disk, says so, and goes on by itself', async () => {
  const chain = new ModelChain(7, 'full server').mine(50);
  const { space, fileOf, leaveFree, expectChain } = await onSmallDisk(chain);
  const { ok } = commandsIn(space);
  const running = space.start('server', 'start', '--foreground', '--port', '0');
  await eventually(running, () => expect(running.stderr).toContain('listening'));
  const webhook = await startWebhook();
  await ok('alerts', 'add', webhook.url);
  await ok('pipeline', 'apply', fileOf({}), '--wait');
  await eventually(running, expectChain);
  leaveFree(0);
  await eventually(running, async () => {
    chain.mine(5);
    expect(await ok('pipeline', 'info', 'full')).toMatch(/FAILING.*The disk is full/s);
  });
  await eventually(running, () => expect(webhook.posts[0].text).toContain('The disk is full'));
  leaveFree(Number.POSITIVE_INFINITY);
  await eventually(running, expectChain);
  await ok('dataset', 'check', 'model');
});
