import { once } from 'node:events';
import { createAdaptorServer } from '@hono/node-server';
import { expect, onTestFinished, test } from 'vitest';
import { callerOf, issue } from '../../src/control/access/sessions.ts';
import { createToken, digestOf } from '../../src/control/access/tokens.ts';
import { openStore } from '../../src/control/store.ts';
import { REQUESTS_MAX } from '../../src/server/allowance.ts';
import { createApp } from '../../src/server/app.ts';
import { openHome } from '../../src/storage/home.ts';
import { workspace } from '../support/program.ts';

test('a token past its allowance waits and hinders nobody, nor does a caller without one; a deep body is refused', async () => {
  const space = workspace();
  const store = await openStore(openHome(space.env), space.env);
  onTestFinished(() => store.catalog.destroy());
  let elapsed = 0;
  const answer = async () => ({ status: 200, type: 'application/json', body: '[]' });
  const app = createApp({ store, host: '127.0.0.1', isReady: () => true, elapsed: () => elapsed, answer });
  const [token, other] = [await createToken(store, 'script', false), await createToken(store, 'other', false)];
  const browser = await issue(store, await callerOf(store, token, Date.now()), 'session', Date.now());
  const ask = (as) => app.request('/api/v1/secrets', { headers: { authorization: `Bearer ${as}`, host: 'localhost' } });
  async function statusesOf(as, times) {
    const statuses = new Set();
    for (let asked = 0; asked < times; asked++) statuses.add((await ask(as)).status);
    return [...statuses];
  }

  expect(await statusesOf(digestOf(token), REQUESTS_MAX.atOnce + 1)).toEqual([401]);
  expect(await statusesOf(token, REQUESTS_MAX.atOnce)).toEqual([200]);
  const refused = await ask(token);
  expect([refused.status, refused.headers.get('retry-after')]).toEqual([429, '1']);
  expect((await refused.json()).error.message).toMatch(/more than 500 requests a second/);
  const headers = { authorization: `Bearer ${other}` };
  const posted = (body) => app.request('/api/v1/pipelines', { method: 'POST', headers, body });
  const nested = (levels) => posted('['.repeat(levels) + ']'.repeat(levels));
  expect([(await nested(64)).status, (await nested(65)).status]).toEqual([200, 400]);
  expect([(await ask(other)).status, (await ask(browser.secret)).status]).toEqual([200, 200]);
  elapsed += 1000;
  expect(await statusesOf(token, REQUESTS_MAX.aSecond)).toEqual([200]);

  const statuses = [];
  const http = createAdaptorServer({
    async fetch(request) {
      const reply = await app.fetch(request);
      statuses.push(reply.status);
      elapsed += 1000;
      return reply;
    },
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => http.close());
  Object.assign(space.env, { CHAINMIRROR_URL: `http://127.0.0.1:${http.address().port}`, CHAINMIRROR_TOKEN: token });
  expect((await space.run('secret', 'list')).code).toBe(0);
  expect(statuses).toEqual([429, 200]);
});
