// A server for a benchmark, and ways to wait for its pipelines.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAIN, timeNode } from './rig.mjs';

const PATIENCE_MS = 600_000;

export async function until(check, everyMs = 25) {
  for (const deadline = Date.now() + PATIENCE_MS; !(await check()); await sleep(everyMs))
    if (Date.now() > deadline) throw new Error(`Never came true: ${check}`);
}

function apiOf(home) {
  const { url } = JSON.parse(readFileSync(join(home, 'server.json')));
  const headers = { authorization: `Bearer ${readFileSync(join(home, 'token'), 'utf8').trim()}` };
  return async (method, path, body) => {
    const reply = await fetch(`${url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    if (!reply.ok) throw new Error(await reply.text());
    return reply.json();
  };
}

/** Gives `work` the place with a server that has had a moment to come to rest. */
export async function withServer(place, work) {
  const child = spawn(process.execPath, [place.main ?? MAIN, 'server', 'start', '--foreground', '--port', '0'], {
    env: place.env,
  });
  const ended = once(child, 'close');
  try {
    let said = '';
    child.stderr.on('data', (text) => (said += text));
    await until(() => {
      if (child.exitCode !== null) throw new Error(said);
      return said.includes('listening');
    });
    const api = apiOf(place.env.CHAINMIRROR_HOME);
    const allAre = (isSo, everyMs) =>
      until(async () => {
        const views = await api('GET', '/pipelines');
        const ruined = views.find(({ status, errors }) => status !== 'ACTIVE' && errors.length > 0);
        if (ruined) throw new Error(ruined.errors[0].message);
        return views.every(isSo);
      }, everyMs);
    await sleep(1000);
    const command = (...words) => timeNode(place, MAIN, 'pipeline', ...words);
    return await work({ ...place, pid: child.pid, api, allAre, command });
  } finally {
    child.kill();
    await ended;
  }
}

/** Gives `work` the place with so many workers, each with a home of its own. */
export async function withWorkers(place, { count, temporal, lake }, work) {
  const env = {
    ...place.env,
    CHAINMIRROR_CATALOG: place.env.CHAINMIRROR_SECRET_DB,
    CHAINMIRROR_LAKE: lake ? `${lake}/${randomUUID()}` : join(place.folder, 'shared'),
    CHAINMIRROR_TEMPORAL: temporal,
    CHAINMIRROR_KEY: randomUUID(),
  };
  const workers = Array.from({ length: count }, (_, index) => {
    const home = join(place.folder, `worker-${index}`);
    const child = spawn(process.execPath, [MAIN, 'worker'], { env: { ...env, CHAINMIRROR_HOME: home } });
    const worker = { child, ended: once(child, 'close'), said: '' };
    child.stderr.on('data', (text) => (worker.said += text));
    return worker;
  });
  try {
    await until(() => {
      for (const { child, said } of workers) if (child.exitCode !== null) throw new Error(said);
      return workers.every(({ said }) => said.includes('has joined'));
    });
    return await work({ ...place, env, workers });
  } finally {
    for (const { child } of workers) child.kill();
    await Promise.all(workers.map(({ ended }) => ended));
  }
}
