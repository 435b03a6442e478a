import { once } from 'node:events';
import { rm, writeFile } from 'node:fs/promises';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { hostname } from 'node:os';
import { createAdaptorServer } from '@hono/node-server';
import { critical, messageOf } from '../base/errors.ts';
import { emptyFolder } from '../base/files.ts';
import { tryLock } from '../catalog/file-lock.ts';
import type { HostProgram } from '../control/hosts/host.ts';
import { openStore } from '../control/store.ts';
import { privateText } from '../control/vault.ts';
import { openEngine } from '../engine/engine.ts';
import type { Home } from '../storage/home.ts';
import { answer, type Call } from './answer.ts';
import { createApp } from './app.ts';
import type { Self } from './operation.ts';
import { SERVER_OPERATIONS } from './operations/server.ts';
import { beginTerm } from './term.ts';

export interface ServerOptions {
  home: Home;
  host: string;
  /** Null takes the usual port, or a free one if that is taken. */
  port: number | null;
  program: HostProgram;
  stop: AbortController;
  report(message: string): void;
  onReady(url: string): void;
}

const USUAL_PORT = 7437;
/** Each with the address at which this machine then reaches the server. */
const EVERY_ADDRESS: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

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
  const reachable = EVERY_ADDRESS[address] ?? address;
  return `http://${family === 'IPv6' ? `[${reachable}]` : reachable}:${taken}`;
}

/** Keeps a home's pipelines running, until `stop` aborts. */
export async function runServer({ home, host, port, program, stop, report, onReady }: ServerOptions): Promise<void> {
  const unlock = tryLock(home.server.lock);
  if (!unlock)
    throw critical(`A server is running already for ${home.root}.`, { hint: 'See it: chainmirror server status' });
  await emptyFolder(home.server.scratch);
  privateText(home.token);
  const [store, engine] = await Promise.all([
    openStore(home, process.env),
    openEngine({ folders: [home.server.scratch, home.lake], files: home.files }),
  ]);
  const parts = { store, engine, program, report };
  const among = home.cluster && (await (await import('./in-cluster.ts')).standInCluster(parts));
  const lead = among ?? (await beginTerm({ ...parts, member: null }));
  const self: Self = { url: '', startedAt: Date.now(), stop: () => stop.abort(), cluster: among?.cluster ?? null };
  const app = createApp({
    store,
    host,
    isReady: () => !stop.signal.aborted,
    elapsed: () => performance.now(),
    answer: (call: Call) => (call.name in SERVER_OPERATIONS ? answer(call, { store, self }) : lead.answer(call)),
  });
  const http = createAdaptorServer({ fetch: app.fetch }) as Server;
  try {
    self.url = await listen(http, host, port);
    await writeFile(home.server.address, JSON.stringify({ url: self.url, pid: process.pid }));
    among?.announce(host in EVERY_ADDRESS ? `http://${hostname()}:${(http.address() as AddressInfo).port}` : self.url);
    onReady(self.url);
    if (!stop.signal.aborted) await once(stop.signal, 'abort');
  } finally {
    await lead.close();
    engine.close();
    await store.catalog.destroy();
    await rm(home.server.address, { force: true });
    unlock();
    http.close().closeAllConnections();
  }
}
