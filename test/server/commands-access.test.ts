import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { API_ROOT, onlyReads, ROUTES } from '../../src/server/routes.ts';
import { workspace } from '../support/program.ts';
import { commandsIn, startServer } from '../support/server.ts';

const modeOf = (path) => statSync(path).mode & 0o777;

test('every call needs a token, and a read-only one changes and reveals nothing', async () => {
  const server = await startServer(workspace());
  const statusOf = async (path, as, method) => (await server.request(path, { as, method })).status;
  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect(modeOf(server.tokenFile)).toBe(0o600);
  const reader = (await server.ok('token', 'create', 'reader', '--read-only')).trim();
  const { paths } = await server.get('openapi.json');
  for (const [name, [method, route]] of Object.entries(ROUTES)) {
    const path = API_ROOT + route.replace(/:\w+/g, 'any');
    expect(paths[API_ROOT + route.replace(/:(\w+)/g, '{$1}')][method.toLowerCase()].operationId).toBe(name);
    expect([await statusOf(path, null, method), await statusOf(path, 'wrong', method)], name).toEqual([401, 401]);
    const reads = onlyReads(name);
    expect(reads ? [200, 400, 404] : [403], name).toContain(await statusOf(path, reader, method));
  }
  expect([await statusOf('/healthz', null), await statusOf('/readyz', null)]).toEqual([200, 200]);
  expect([await statusOf('/metrics', null), await statusOf('/metrics', reader)]).toEqual([401, 200]);
  expect(['revealSecret', 'testSecret', 'createToken', 'applyPipeline', 'stopServer'].filter(onlyReads)).toEqual([]);
  await server.ok('token', 'revoke', 'reader');
  expect(await server.refused('pipeline', 'list', '--token', reader)).toContain('does not know this token');
});

test("login has commands reach another home's server, until logout", async () => {
  const server = await startServer(workspace());
  const elsewhere = workspace();
  const { ok, refused } = commandsIn(elsewhere);
  const token = (await server.ok('token', 'create', 'laptop')).trim();
  expect(await refused('login', server.url, '--token', 'wrong')).toContain('does not know this token');
  await ok('login', server.url, '--token', token);
  expect(modeOf(join(elsewhere.home, 'login.json'))).toBe(0o600);
  await ok('secret', 'create', 'OLD_STYLE', '--type', 'jdbc', '--value', '{"protocol":"postgres"}');
  expect(await server.get('secrets')).toMatchObject([{ name: 'OLD_STYLE', type: 'jdbc', variant: 'postgres' }]);
  await ok('logout');
  expect(await refused('pipeline', 'list')).toContain('chainmirror server start');
});

test('a mistyped flag does not echo a credential', async () => {
  const { refused } = commandsIn(workspace());
  for (const words of [
    ['secret', 'create', 'A', '--valeu=postgres://me:hush@host/db'],
    ['secret', 'create', 'A', '--valeu={"password":"hush"}'],
    ['secret', 'create', 'A', '--value', '{"password":"hush"'],
    ['chain', 'add', 'https://host/v2/hush', '--rpc', 'base'],
    ['settings', 'set', 'smtp://me:hush@host', 'smtp_url'],
  ])
    expect(await refused(...words)).not.toContain('hush');
});
