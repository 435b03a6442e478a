import { once } from 'node:events';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createAdaptorServer } from '@hono/node-server';
import { critical, messageOf } from '../base/errors.ts';
import type { Home } from '../base/home.ts';
import { tryLock } from '../catalog/lock.ts';
import { AuditJobs } from '../control/audit/jobs.ts';
import { Chains } from '../control/chains.ts';
import { openStore } from '../control/store.ts';
import { Supervisor } from '../control/supervisor.ts';
import { Upkeep } from '../control/upkeep.ts';
import { privateText } from '../control/vault.ts';
import { openEngine } from '../engine/engine.ts';
import { createApp } from './app.ts';

export interface ServerOptions {
  home: Home;
  host: string;
  /** Null takes the usual port, or a free one if that is taken. */
  port: number | null;
  /** The program's own file, and the arguments that make it a host of pipelines. */
  program: [string, ...string[]];
  stop: AbortController;
  report(message: string): void;
  onReady(url: string): void;
}

const USUAL_PORT = 7437;

async function listen(http: Server, host: string, port: number | null): Promise<string> {
  try {
    await once(http.listen(port ?? USUAL_PORT, host), 'listening');
  } catch (error) {
    if (port === null) return listen(http, host, 0);
    throw critical(`Cannot listen on ${host}, port ${port}: ${messageOf(error)}`, {
      hint: 'Give another --port; 0 picks a free one.',
    });
  }
  const { address, family, port: taken } = http.address() as AddressInfo;
  const reachable = { '0.0.0.0': '127.0.0.1', '::': '::1' }[address] ?? address;
  return `http://${family === 'IPv6' ? `[${reachable}]` : reachable}:${taken}`;
}

/** Keeps a home's pipelines running, until `stop` aborts. */
export async function runServer({ home, host, port, program, stop, report, onReady }: ServerOptions): Promise<void> {
  const unlock = tryLock(home.server.lock);
  if (!unlock)
    throw critical(`A server is running already for ${home.root}.`, { hint: 'See it: chainmirror server status' });
  await rm(home.server.scratch, { recursive: true, force: true });
  await mkdir(home.server.scratch);
  privateText(home.token);
  const [store, engine] = await Promise.all([
    openStore(home, process.env),
    openEngine({ folders: [home.server.scratch, home.lake] }),
  ]);
  const chains = new Chains(store, engine, home.server.scratch, report);
  const supervisor = new Supervisor({ store, chains, program, report });
  const upkeep = new Upkeep({ store, chains, log: (_, message) => report(message) });
  const server = {
    store,
    chains,
    engine,
    supervisor,
    upkeep,
    audits: new AuditJobs(),
    url: '',
    startedAt: Date.now(),
    stop: () => stop.abort(),
  };
  const http = createAdaptorServer({
    fetch: createApp({ store, server }, host, () => !stop.signal.aborted).fetch,
  }) as Server;
  try {
    await supervisor.start();
    server.url = await listen(http, host, port);
    await writeFile(home.server.address, JSON.stringify({ url: server.url, pid: process.pid }));
    onReady(server.url);
    upkeep.start();
    if (!stop.signal.aborted) await once(stop.signal, 'abort');
  } finally {
    await Promise.all([supervisor.close(), upkeep.close()]);
    await chains.close();
    engine.close();
    await store.catalog.destroy();
    await rm(home.server.address, { force: true });
    unlock();
    http.close().closeAllConnections();
  }
}
