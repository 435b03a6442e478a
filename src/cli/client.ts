import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { clusterToken } from '../base/cluster-settings.ts';
import { critical, MirrorError, messageOf } from '../base/errors.ts';
import { DefinitionError, type Problem } from '../definition/problem.ts';
import type { InputOf, OutputOf } from '../server/operations.ts';
import { type ErrorBody, needsNoServer, type OperationName, requestOf } from '../server/routes.ts';
import { type Home, openHome } from '../storage/home.ts';
import { startInBackground } from './background.ts';
import { confirm, isInteractive } from './terminal/prompts.ts';

export interface Target {
  url: string;
  token: string;
  /** It is the server of this home folder, or of its cluster. */
  isLocal: boolean;
}

/** From the global flags. */
export const given: { token?: string | undefined; apiHost?: string | undefined } = {};

/** A server on another machine or home of the cluster, once it has been looked for. */
let clusterServer: Target | undefined;

export class NoServer extends MirrorError {}

const SILENCE_MS_MAX = 300_000;
const HTTP_NOT_FOUND = 404;
const THROTTLED = { waitMs: 1000, triesMax: 30 };

function read(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch {
    return undefined;
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

export function localTarget(home: Home): Target | undefined {
  const { url, pid } = JSON.parse(read(home.server.address) || '{}') as { url?: string; pid: number };
  // After a crash the address is stale, and the token must not go to whatever has that port now.
  return url && isAlive(pid) ? { url, token: read(home.token) ?? '', isLocal: true } : undefined;
}

/** The server that the flags, the variables or `login` name, or else this home's. */
export function findTarget(home: Home): Target | undefined {
  const login = JSON.parse(read(home.login) ?? 'null') as Omit<Target, 'isLocal'> | null;
  const [url, local] = [given.apiHost || process.env.CHAINMIRROR_URL, localTarget(home)];
  const usual = login ? { ...login, isLocal: false } : (local ?? clusterServer);
  // A stored token goes only to the server that it is for, and a cluster's to the address that is set with it.
  const ofCluster = home.cluster && url === process.env.CHAINMIRROR_URL ? clusterToken(home.cluster) : '';
  const target = url
    ? ([usual, local].find((known) => known?.url === url) ?? { url, token: ofCluster, isLocal: false })
    : usual;
  return target && { ...target, token: given.token || process.env.CHAINMIRROR_TOKEN || target.token };
}

/** Failing those, any server of this home's cluster. */
export async function findServer(home: Home): Promise<Target | undefined> {
  if (home.cluster && !findTarget(home)) {
    const url = await (await import('./cluster-servers.ts')).findClusterServer(home);
    if (url) clusterServer = { url, token: clusterToken(home.cluster), isLocal: true };
  }
  return findTarget(home);
}

function requestFor(target: Target, name: OperationName, input: object): { url: URL; method: string; body: string } {
  if (!/^https?:\/\//.test(target.url) || !URL.canParse(target.url))
    throw critical("The server's address is not a URL.", { hint: 'Write it as http://host:port.' });
  const { method, path, body = '' } = requestOf(name, input);
  return { url: new URL(target.url.replace(/\/$/, '') + path), method, body };
}

export async function callAt<Name extends OperationName>(
  target: Target,
  name: Name,
  input: InputOf<Name>,
  tries = 1,
): Promise<OutputOf<Name>> {
  const { url, method, body } = requestFor(target, name, input);
  // Node's fetch would take longer to load than the whole command takes.
  const { request } = await (url.protocol === 'https:' ? import('node:https') : import('node:http'));
  const headers = { authorization: `Bearer ${target.token}`, 'content-type': 'application/json' };
  const [status, answer] = await new Promise<[number, string]>((resolve, reject) => {
    const sent = request(url, { method, headers, agent: false, timeout: SILENCE_MS_MAX }, (reply) =>
      text(reply).then((all) => resolve([reply.statusCode ?? 0, all]), reject),
    );
    sent
      .on('timeout', () => sent.destroy(new Error('it does not answer')))
      .on('error', reject)
      .end(body);
  }).catch((error: NodeJS.ErrnoException) => {
    const Kind = error.code === 'ECONNREFUSED' ? NoServer : MirrorError;
    throw new Kind('transient', `Cannot reach the server at ${url.origin}: ${messageOf(error)}`, {
      hint: 'See if it runs: chainmirror server status',
    });
  });
  // Nothing of a request that was one too many has been done.
  if (status === 429 && tries < THROTTLED.triesMax)
    return sleep(THROTTLED.waitMs).then(() => callAt(target, name, input, tries + 1));
  if (!/^[[{]/.test(answer))
    throw critical(`${url.origin} answered HTTP ${status}, and is not a Chainmirror server.`, {
      hint: 'Check its address.',
    });
  if (status === 200) return JSON.parse(answer) as OutputOf<Name>;
  const { message, hint, problems } = (JSON.parse(answer) as ErrorBody).error;
  throw problems ? new DefinitionError(problems as Problem[]) : critical(message, { hint, cause: status });
}

async function callHere(home: Home, name: OperationName, input: object): Promise<unknown> {
  const [{ openStore }, { perform }, { OPERATIONS }] = await Promise.all([
    import('../control/store.ts'),
    import('../server/operation.ts'),
    import('../server/operations.ts'),
  ]);
  const store = await openStore(home, process.env);
  try {
    return await perform(OPERATIONS[name] as Parameters<typeof perform>[0], input, { store });
  } finally {
    await store.catalog.destroy();
  }
}

/** Calls the server. With none running, does here what needs none, and at a terminal offers to start it. */
export async function call<Name extends OperationName>(name: Name, input: InputOf<Name>): Promise<OutputOf<Name>> {
  const home = openHome(process.env);
  const target = await findServer(home);
  try {
    if (target) return await callAt(target, name, input);
  } catch (error) {
    if (!(error instanceof NoServer && target?.isLocal)) throw error;
  }
  if (needsNoServer(name)) return callHere(home, name, input) as Promise<OutputOf<Name>>;
  if (home.cluster) {
    throw critical('No server of the cluster is running where this machine can reach it.', {
      hint: 'Start one: chainmirror server start. For other machines to find it, add --host 0.0.0.0, or set CHAINMIRROR_URL on them.',
    });
  }
  if (!isInteractive() || !(await confirm('The server is not running. Start it?'))) {
    throw critical('The server is not running.', { hint: 'Start it: chainmirror server start' });
  }
  await startInBackground(home, []);
  return callAt(localTarget(home) as Target, name, input);
}

/** The server has no such thing. */
export const isMissing = (error: unknown): boolean => error instanceof MirrorError && error.cause === HTTP_NOT_FOUND;
