import { readFileSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { callerOf, issue, LIFE_MS, OPEN_MAX } from '../../src/control/access/sessions.ts';
import { createToken } from '../../src/control/access/tokens.ts';
import { openStore } from '../../src/control/store.ts';
import { privateText } from '../../src/control/vault.ts';
import { otherHost } from '../../src/server/guards.ts';
import { openHome } from '../../src/storage/home.ts';
import { workspace } from '../support/program.ts';
import { startServer } from '../support/server.ts';

const codeIn = (printed) => /#code=(\S+)/.exec(printed)[1];

/** Unlike `fetch`, sends whatever headers a browser or a proxy would. */
const send = (server, method, path, headers) =>
  new Promise((resolve, reject) => {
    request(server.url + path, { method, headers }, async (reply) =>
      resolve({ status: reply.statusCode, headers: reply.headers, body: await text(reply) }),
    )
      .on('error', reject)
      .end();
  });

test('a link signs in once, and a session ends with its token or on request', async () => {
  const space = workspace();
  const server = await startServer(space);
  const ask = (method, path, as) => server.request(`/api/v1/${path}`, { method, as });
  const signIn = async (as) => (await ask('POST', 'session', as)).json();

  const printed = await server.ok('dashboard');
  expect(printed).toContain(`${server.url}/#code=`);
  expect(printed).not.toContain(server.token);
  const code = codeIn(printed);
  expect((await ask('GET', 'pipelines', code)).status).toBe(401);
  const tries = await Promise.all([1, 2, 3].map(() => signIn(code)));
  const [{ session }, ...others] = tries.filter((one) => one.session);
  expect(others).toEqual([]);
  expect((await ask('GET', 'pipelines', session)).status).toBe(200);
  expect((await signIn(session)).error.message).toContain('cannot sign in another');
  await ask('DELETE', 'session', session);
  expect((await ask('GET', 'pipelines', session)).status).toBe(401);

  const reader = (await server.ok('token', 'create', 'reader', '--read-only')).trim();
  const reading = await signIn(codeIn(await server.ok('dashboard', '--token', reader)));
  expect(reading).toMatchObject({ name: 'reader', read_only: true });
  expect((await ask('POST', 'tokens', reading.session)).status).toBe(403);
  await server.ok('token', 'revoke', 'reader');
  await server.ok('token', 'create', 'reader');
  expect((await ask('GET', 'pipelines', reading.session)).status).toBe(401);

  expect(await server.refused('dashboard', 'nothing')).toContain('pipeline list');
  const kept = server.running.stderr + readFileSync(join(space.home, 'catalog.db-wal'), 'latin1');
  for (const secret of [code, session, reader, server.token]) expect(kept).not.toContain(secret);
});

test('other sites, other ports and other names are refused, and a proxy is not', async () => {
  const server = await startServer(workspace());
  const { session } = await (await server.request('/api/v1/session', { method: 'POST' })).json();
  const statusOf = async (headers, as = session) =>
    (await send(server, 'GET', '/api/v1/pipelines', { authorization: `Bearer ${as}`, ...headers })).status;

  expect(await statusOf({ origin: server.url })).toBe(200);
  for (const headers of [
    { origin: 'https://other.invalid' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { 'sec-fetch-site': 'same-site' },
    { host: 'rebound.invalid', origin: 'http://rebound.invalid' },
    { host: '127.0.0.1.rebound.invalid' },
  ])
    expect(await statusOf(headers), JSON.stringify(headers)).toBe(403);
  expect(await send(server, 'GET', '/', { host: 'mirror.invalid' })).toMatchObject({
    status: 403,
    body: expect.stringContaining('settings set public_url'),
  });
  expect(await statusOf({ host: 'mirror.invalid' }, server.token)).toBe(200);
  expect(await statusOf({ origin: 'https://mirror.invalid', 'sec-fetch-site': 'same-origin' })).toBe(200);

  await server.set({ public_url: 'http://Mirror.invalid/' });
  expect(await statusOf({ origin: 'http://mirror.invalid', host: 'mirror.invalid' })).toBe(200);
  expect(await statusOf({ origin: 'http://mirror.invalid' })).toBe(200);
  expect(await otherHost(null, '0.0.0.0', { url: 'http://any-name.invalid:7437/' })).toBeNull();

  const page = await send(server, 'GET', '/pipelines/any.name/logs', {});
  const policy = page.headers['content-security-policy'];
  expect(policy).toMatch(/default-src 'none'.*script-src 'self';.*frame-ancestors 'none'/);
  expect(page.body).toContain(/'nonce-([^']+)'/.exec(policy)[1]);
  expect(page.headers).not.toHaveProperty('set-cookie');
  expect((await send(server, 'GET', '/assets/..%2F..%2Fcli%2Fmain.js', {})).status).toBe(404);
});

test('sessions expire, are bounded, and hold on every server of a catalog', async () => {
  const [home, otherHome] = [workspace(), workspace()].map((space) => openHome(space.env));
  const store = await openStore(home, {});
  onTestFinished(() => store.catalog.destroy());
  const owner = await callerOf(store, privateText(home.token), 0);
  for (const kind of ['code', 'session']) {
    const { secret } = await issue(store, owner, kind, 0);
    expect(await callerOf(store, secret, LIFE_MS[kind] - 1)).toMatchObject({ by: kind });
    expect(await callerOf(store, secret, LIFE_MS[kind])).toBeNull();
  }

  const { secret } = await issue(store, owner, 'session', 0);
  const named = await callerOf(store, await createToken(store, 'busy', true), 0);
  for (let at = 0; at < OPEN_MAX + 5; at++) await issue(store, named, 'session', at);
  const kept = await store.catalog.selectFrom('sessions').selectAll().where('home', 'is', null).execute();
  expect(kept).toHaveLength(OPEN_MAX);
  expect(await callerOf({ ...store, home: otherHome }, secret, 0)).toMatchObject({ readOnly: false });
  rmSync(home.token);
  expect(await callerOf(store, secret, 0)).toBeNull();
});
