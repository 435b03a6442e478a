import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { eventually } from './eventually.ts';
import { freePort } from './postgres.ts';
import { findProgram } from './skip.ts';

/** For `needs`. */
export const withTemporal = { temporal: findProgram('temporal') };

/** Temporal's own server, on a file, so that it keeps its workflows when it is stopped and started. */
export async function startTemporal() {
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-temporal-'));
  const [port, httpPort, metricsPort] = await Promise.all([freePort(), freePort(), freePort()]);
  const flags = ['--headless', '--ip', '127.0.0.1', '--port', port, '--http-port', httpPort];
  flags.push('--metrics-port', metricsPort, '--db-filename', 'temporal.db', '--sqlite-pragma', 'synchronous=OFF');
  let running = null;
  const kill = () => running?.child.kill('SIGKILL');
  const server = {
    address: `127.0.0.1:${port}`,
    /** Reads from the default namespace of its HTTP API. */
    async get(path) {
      const reply = await fetch(`http://127.0.0.1:${httpPort}/api/v1/namespaces/default${path}`);
      if (!reply.ok) throw new Error(`Temporal answered ${reply.status}: ${await reply.text()}`);
      return reply.json();
    },
    /** The events of each run of each workflow. */
    async histories() {
      const { executions } = await server.get('/workflows?pageSize=1000');
      const all = [];
      for (const { execution } of executions)
        all.push(
          (await server.get(`/workflows/${execution.workflowId}/history?execution.runId=${execution.runId}`)).history
            .events,
        );
      return all;
    },
    async start() {
      if (running) return;
      const child = spawn(withTemporal.temporal, ['server', 'start-dev', ...flags.map(String)], {
        cwd: folder,
        env: { HOME: folder },
        stdio: 'ignore',
      });
      running = { child, ended: once(child, 'exit'), stderr: '' };
      process.on('exit', kill);
      await eventually(running, () => server.get('/workflows'));
    },
    async stop() {
      process.off('exit', kill);
      kill();
      await running?.ended;
      running = null;
    },
    /** Starts it again with none of its workflows. */
    async wipe() {
      await server.stop();
      for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true });
      await server.start();
    },
    async close() {
      await server.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await server.start();
  return server;
}
