import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import pg from 'pg';
import { expect, onTestFinished } from 'vitest';
import { openHome } from '../../src/storage/home.ts';
import { eventually } from './eventually.ts';

/** Commands in a workspace. `printed` gathers all that they write. */
export function commandsIn(space) {
  const printed = [];
  async function expecting(code, words) {
    const result = await space.run(...words.map(String));
    printed.push(result.stdout, result.stderr);
    expect(result.code, `${words.join(' ')}\n${result.stdout}${result.stderr}`).toBe(code);
    expect(result.stderr).not.toMatch(/^\s+at |CHAINMIRROR_DEBUG/m);
    return result;
  }
  const ok = async (...words) => (await expecting(0, words)).stdout;
  return {
    printed,
    ok,
    json: async (...words) => JSON.parse(await ok(...words, '--output', 'json')),
    refused: async (...words) => (await expecting(1, words)).stderr,
    apply: (content, ...flags) => ok('pipeline', 'apply', space.write(content), ...flags),
  };
}

/** The built program's server in a workspace, with which it ends. */
export async function startServer(space, settings = {}) {
  const running = space.start('server', 'start', '--foreground', '--port', '0');
  const url = await eventually(running, () => /listening at (\S+)\.\n/.exec(running.stderr)[1]);
  const tokenFile = openHome(space.env).token;
  const token = readFileSync(tokenFile, 'utf8').trim();
  const request = (path, { as = token, body, ...options } = {}) =>
    fetch(url + path, { ...options, body: JSON.stringify(body), headers: as ? { authorization: `Bearer ${as}` } : {} });
  const get = async (...path) => (await request(join('/api/v1', ...path))).json();
  async function set(values) {
    for (const [name, value] of Object.entries(values))
      expect((await request(`/api/v1/settings/${name}`, { method: 'PUT', body: { value } })).status).toBe(200);
  }
  await set(settings);
  const until = (check) => eventually(running, check);
  const view = (name) => get('pipelines', name, 'status');
  return {
    ...commandsIn(space),
    running,
    url,
    token,
    tokenFile,
    request,
    get,
    set,
    until,
    view,
    reaches: (name, status, execution_status) =>
      until(async () => expect(await view(name)).toMatchObject({ status, execution_status, request: null })),
    /** Waits until every sink has acknowledged a block. */
    acknowledges: (name, block) =>
      until(async () =>
        expect(new Set((await get('pipelines', name, 'state')).map((one) => one.block))).toEqual(new Set([block])),
      ),
  };
}

/** A webhook that keeps the bodies posted to it, for the length of one test. */
export async function startWebhook(path = '/hook') {
  const [posts, requests] = [[], []];
  const server = createServer(async (request, reply) => {
    requests.push({ url: request.url, headers: request.headers });
    posts.push(await json(request));
    reply.end('ok');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}${path}`, posts, requests };
}

/** Makes the next write to a table hang. Answers once one does, with a function that lets it go on. */
export async function hangWrites(server, { chain, database }, table) {
  const locker = new pg.Client(database.url);
  await locker.connect();
  onTestFinished(() => locker.end());
  await locker.query(`BEGIN; LOCK TABLE ${table}`);
  await chain.mine(2);
  await server.until(async () =>
    expect(await database.query('SELECT 1 FROM pg_locks WHERE NOT granted')).not.toEqual([]),
  );
  return () => locker.query('COMMIT');
}
