import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { tokenChain, withAnvil } from '../support/anvil.ts';
import { chromium, sees, useBrowser } from '../support/browser.ts';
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
  return Object.assign(running, { pid: child.pid, signalAll, signalNpm: (signal) => child.kill(signal) });
}

/** The processes of a job that have yet to end. */
const aliveIn = (group) =>
  execFileSync('ps', ['-A', '-o', 'pgid=,stat='], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => new RegExp(`^\\s*${group} +[^Z ]`).test(line));

needs({ ...withAnvil, chromium }).describe('npm start', () => {
  const open = useBrowser();

  test('ends at the dashboard, with pipelines that follow a reorg, leaves nothing behind, and starts again', async () => {
    const space = workspace();
    space.env.TMPDIR = join(space.folder, 'tmp');
    space.env.NODE_DISABLE_COMPILE_CACHE = '1';
    // Were it run, as it should be only at a terminal, it would leave a file.
    space.env.BROWSER = join(space.folder, space.write(`#!/bin/sh\ntouch ${space.folder}/opened`, 'browser'));
    chmodSync(space.env.BROWSER, 0o755);
    mkdirSync(space.env.TMPDIR);

    const first = npmStart(space);
    const afterAReorg = /^Reorgs: [1-9]\d*, rows in the table: (\d+), transfers on the chain: \1$/m;
    await eventually(first, () => expect(first.stdout).toMatch(afterAReorg));
    const [link] = /^http.*#code=.*/m.exec(first.stdout);
    const page = await open({ url: link }, link, { as: null });
    for (const name of ['blocks', 'totals', 'transfers'])
      await sees(page.getByRole('row', { name: new RegExp(`^${name}`) }), /^(running|live)$/i);
    await page.close();
    const typed = (pattern) => execFileSync('sh', ['-c', pattern.exec(first.stdout)[0]], { encoding: 'utf8' });
    await eventually(first, () => expect(typed(/node ".*\\\n.*/)).toMatch(/'0x[0-9a-f]{40}' +│ \d+/));
    expect(typed(/CHAINMIRROR_HOME=.*/)).toContain('#code=');
    first.signalAll('SIGINT');
    expect([await first.ended, first.stderr]).toEqual([0, '']);

    const second = npmStart(space);
    await eventually(second, () => expect(second.stdout).toContain('#code='));
    second.signalNpm('SIGTERM');
    expect([await second.ended, second.stderr]).toEqual([0, '']);
    await expect.poll(() => [first, second].flatMap(({ pid }) => aliveIn(pid)), { timeout: 30_000 }).toEqual([]);
    expect(readdirSync(space.folder, { recursive: true })).toEqual(['browser', 'tmp']);
  });
});

needs(withAnvil).describe('npm start with a file', () => {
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
