import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { tokenChain, withAnvil } from '../support/anvil.ts';
import { eventually } from '../support/eventually.ts';
import { workspace } from '../support/program.ts';
import { needs } from '../support/skip.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Types `npm start` in the workspace's folder, as a job of its own, the way a shell would. */
function npmStart({ folder, env }, ...words) {
  const child = spawn('npm', ['start', '--silent', '--prefix', ROOT, '--', ...words], {
    cwd: folder,
    env,
    detached: true,
  });
  const running = { stdout: '', stderr: '', ended: once(child, 'close').then(([code]) => code) };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      running[name] += text;
    });
  }
  /** Answers whether any process of the job was there to get it. */
  function signalAll(signal) {
    try {
      return process.kill(-child.pid, signal);
    } catch {
      return false;
    }
  }
  onTestFinished(() => void signalAll('SIGKILL'));
  return Object.assign(running, { signalAll, signalNpm: (signal) => child.kill(signal) });
}

needs(withAnvil).describe('npm start', () => {
  test('shows rows arriving and being retracted, leaves nothing behind, and starts again', async () => {
    const space = workspace();
    space.env.TMPDIR = join(space.folder, 'tmp');
    space.env.NODE_DISABLE_COMPILE_CACHE = '1';
    mkdirSync(space.env.TMPDIR);

    const first = npmStart(space);
    const afterAReorg = /^\+ block.*^Reorg.*^- block[^\n]* retracted$.*table: (\d+), transfers on the chain: \1$/ms;
    await eventually(first, () => expect(first.stdout).toMatch(afterAReorg));
    const [command] = /node ".*\\\n.*/.exec(first.stdout);
    expect(execFileSync('sh', ['-c', command], { encoding: 'utf8' })).toMatch(/'0x[0-9a-f]{40}' +│ \d+/);
    first.signalAll('SIGINT');
    expect([await first.ended, first.stderr, first.signalAll(0)]).toEqual([0, '', false]);

    const second = npmStart(space);
    await eventually(second, () => expect(second.stdout).toContain('+ block'));
    second.signalNpm('SIGTERM');
    expect([await second.ended, second.stderr, second.signalAll(0)]).toEqual([0, '', false]);
    expect(readdirSync(space.folder, { recursive: true })).toEqual(['tmp']);
  });

  test('runs a file from where it was typed, and passes on signals and the exit code', async () => {
    const chain = await tokenChain();
    await chain.mine(5);
    const space = workspace({ CHAINMIRROR_RPC_BASE: chain.url });
    const pipeline = {
      name: 'mine',
      apiVersion: 3,
      sources: { logs: { type: 'dataset', dataset_name: 'base.logs', version: '1.0.0' } },
      sinks: { file: { type: 'sqlite', from: 'logs', path: 'out.db', table: 'logs' } },
    };
    const running = npmStart(space, space.write(pipeline, 'my pipeline.yaml'));
    const { length } = await chain.logs();
    await eventually(running, () => expect(space.sqlite('SELECT id FROM logs')).toHaveLength(length));
    running.signalNpm('SIGTERM');
    expect(await running.ended).toBe(0);
    expect(running.stderr).toContain('Stopped:');

    const failing = npmStart(space, 'absent.yaml');
    expect(await failing.ended).toBe(1);
    expect(failing.stderr).toContain('absent.yaml');
  });
});
