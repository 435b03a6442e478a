import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventually } from '../support/eventually.ts';
import { startServer } from '../support/server.ts';
import { byId, Raw, SUCCESS, serveHandler, stageRig } from './rig.ts';

const SLIM = { slim: { type: 'sql', sql: 'SELECT id, block_number, amount FROM transfers' } };
const through = ({ url }, more = {}) => ({ ...SLIM, called: { type: 'handler', from: 'slim', url, ...more } });
const sentTo = ({ requests }) => requests.flatMap(({ body }) => body);

test('rows are posted in batches, and the answer replaces, retypes and drops them, exact to 256 bits', async () => {
  const secret = '{"type":"httpauth","secretKey":"Authorization","secretValue":"Bearer hunter2"}';
  const rig = await stageRig('contract', { env: { CHAINMIRROR_SECRET_AUTH: secret, REGION: 'north' } });
  const dropped = rig.transfers[3].id;
  const answerTo = ({ id, amount, block_number }) =>
    id === dropped
      ? 'null'
      : `{"ID":"${id}","half":${BigInt(amount) / 2n},"block_number":${block_number},"at":"2024-02-29T23:30:00.25-01:00",
          "price":12345678901234567.125,"tags":["a",null],"extra":1}`;
  // Several requests are seen to be under way, as the first is answered only once another has come.
  const second = {};
  const arrived = new Promise((resolve) => Object.assign(second, { resolve }));
  const handler = await serveHandler(async (rows) => {
    if (handler.requests.length > 1) second.resolve();
    await arrived;
    return new Raw(200, `[${rows.map(answerTo)}]`);
  });
  const schema_override = {
    ...{ amount: null, half: 'decimal(78)', block_number: 'STRING' },
    ...{ at: 'TIMESTAMP', price: 'DECIMAL(30,2)', tags: 'ARRAY<STRING>' },
  };
  const transforms = {
    ...through(handler, { schema_override, batch_size: 2, secret_name: 'AUTH', headers: { 'X-Region': `\${REGION}` } }),
    after: {
      type: 'sql',
      sql: "SELECT id, half * 2 AS even, block_number || '!' AS block, `at`, price, tags FROM called",
    },
  };
  expect(await rig.run(transforms)).toEqual(SUCCESS);

  expect(byId(sentTo(handler))).toEqual(
    byId(rig.transfers.map(({ id, block, amount }) => ({ id, block_number: block.number, amount }))),
  );
  expect(Math.max(...handler.requests.map(({ body }) => body.length))).toBe(2);
  expect(handler.requests[0].headers).toMatchObject({
    authorization: 'Bearer hunter2',
    'x-region': 'north',
    'content-type': 'application/json',
  });
  const expected = rig.transfers
    .filter(({ id }) => id !== dropped)
    .map(({ id, amount, block }) => ({
      ...{ id, even: String((BigInt(amount) / 2n) * 2n), block: `${block.number}!`, tags: '["a",null]' },
      ...{ at: expect.stringMatching(/^2024-03-01.00:30:00.25/), price: '12345678901234567.13' },
    }));
  expect(rig.rows()).toEqual(byId(expected));

  // Neither starting over nor an audit asks again, and an audit does not repair from answers that are lost.
  const asked = handler.requests.length;
  expect(await rig.run(transforms, '--start-over')).toEqual(SUCCESS);
  rig.space.sqlite(`DELETE FROM rows WHERE id = '${expected[0].id}'`);
  expect(await rig.space.run('pipeline', 'audit', 'staged', '--repair')).toEqual(SUCCESS);
  expect(rig.rows()).toEqual(byId(expected));
  rmSync(join(rig.space.home, 'pipelines', 'staged', 'answers'), { recursive: true });
  const blind = await rig.space.run('pipeline', 'audit', 'staged', '--repair');
  expect(blind.stdout + blind.stderr).toContain('Handler called has no stored answer');
  expect(rig.rows()).toEqual(byId(expected));
  expect(handler.requests).toHaveLength(asked);
});

test('in_order sends one request at a time, also through failures; payload_columns are merged into the row', async () => {
  const rig = await stageRig('order');
  const answered = [];
  const handler = await serveHandler(({ metadata, data }) => {
    if (handler.requests.length % 9 === 0) return new Raw([429, 500, 408][(handler.requests.length % 4) % 3], '');
    answered.push({ metadata, data });
    return { data: { digits: data.amount.length } };
  });
  const keys = {
    one_row_per_request: true,
    payload_version: 1,
    payload_columns: ['amount'],
    schema_override: { digits: 'Int64' },
  };
  expect(await rig.space.run('run', rig.file(through(handler, keys), { in_order: true }))).toEqual(SUCCESS);
  expect(handler.mostAtOnce).toBe(1);
  expect(answered).toEqual(rig.transfers.map(({ amount }) => ({ metadata: { op: 'i' }, data: { amount } })));
  expect(rig.rows('id, amount, digits')).toEqual(
    byId(rig.transfers.map(({ id, amount }) => ({ id, amount, digits: amount.length }))),
  );
});

test('an answer that does not fit is set aside, and a replay asks for that row alone', async () => {
  const rig = await stageRig('misfit');
  const odd = rig.transfers[5];
  const handler = await serveHandler((rows) =>
    rows.map((row) => (row.id === odd.id ? { ...row, block_number: 1.5 } : row)),
  );
  expect(await rig.run(through(handler))).toEqual(SUCCESS);
  expect(await rig.aside()).toMatchObject([
    { block: odd.block.number, cause: expect.stringMatching(/Handler called.*block_number, 1.5/) },
  ]);
  expect(await rig.space.run('pipeline', 'audit', 'staged')).toEqual(SUCCESS);

  Object.assign(handler, { answer: (rows) => rows, requests: [] });
  await rig.space.run('pipeline', 'set-aside', 'replay', 'staged');
  await rig.run(through(handler));
  expect(sentTo(handler).map(({ id }) => id)).toEqual([odd.id]);
  expect(rig.rows('id')).toHaveLength(rig.transfers.length);
  expect(await rig.aside()).toEqual([]);
});

test('a row whose answer the next SQL fails on is set aside alone', async () => {
  const rig = await stageRig('later');
  const odd = rig.transfers[9];
  const handler = await serveHandler((rows) =>
    rows.map((row) => ({ ...row, score: row.id === odd.id ? 'high' : '7' })),
  );
  const after = { type: 'sql', sql: 'SELECT id FROM called WHERE CAST(score AS INT) > 1' };
  expect(await rig.run({ ...through(handler, { schema_override: { score: 'string' } }), after })).toEqual(SUCCESS);
  expect(await rig.aside()).toMatchObject([{ block: odd.block.number, cause: expect.stringContaining('high') }]);
  expect(rig.rows()).toHaveLength(rig.transfers.length - 1);
});

test('a reply that cannot be used stops the pipeline with its cause, skips nothing, and shows no credential', async () => {
  const rig = await stageRig('refused', { env: { KEY: 'hunter2' } });
  const handler = await serveHandler(null);
  const transforms = through({ url: `${handler.url}?key=\${KEY}` });
  for (const [answer, cause] of [
    [() => new Raw(401, 'bad key hunter2'), 'status 401: bad key ***'],
    [() => new Raw(200, '<html>'), 'not JSON: <html>'],
    [(rows) => rows.slice(1), /was sent \d+ rows, and answered/],
  ]) {
    handler.answer = answer;
    const { code, stderr } = await rig.run(transforms);
    expect([code, stderr]).toEqual([1, expect.stringContaining('Handler called')]);
    expect(stderr).toMatch(cause);
    expect(stderr).not.toContain('hunter2');
  }
  handler.answer = (rows) => rows;
  await rig.run(transforms);
  expect(rig.rows('id')).toHaveLength(rig.transfers.length);
});

test('under the server: history needs a yes, a silent handler shows and holds up no pause, and a backup keeps the answers', async () => {
  const rig = await stageRig('served');
  const handler = await serveHandler(() => new Promise(() => {}));
  const file = (more) => rig.file(through(handler, more), { start_at: undefined, end_block: undefined });
  expect((await rig.space.run('run', file())).stderr).toContain('handler called would be sent its whole history');
  const server = await startServer(rig.space);
  expect(await server.refused('pipeline', 'apply', file())).toContain('--start-at latest');
  expect(handler.requests).toEqual([]);

  await server.ok('pipeline', 'apply', file(), '--start-at', 'earliest');
  await eventually(server.running, () => expect(handler.requests).not.toEqual([]));
  await server.ok('pipeline', 'pause', 'staged');
  await server.ok('pipeline', 'apply', file({ timeout_ms: 100 }), '--status', 'ACTIVE');
  await server.until(async () =>
    expect(JSON.stringify(await server.view('staged'))).toContain('Handler called: no answer within 100 ms'),
  );

  handler.answer = (rows) => rows;
  await server.ok('pipeline', 'apply', file());
  const inspecting = rig.space.start('pipeline', 'inspect', 'staged', '-n', 'called');
  await eventually(inspecting, () => {
    rig.chain.mine();
    expect(inspecting.stdout).toContain('"amount"');
  });
  await inspecting.stop();
  await server.acknowledges('staged', rig.chain.head);
  expect(rig.rows('id')).toHaveLength(rig.chain.transfers().length);
  const asked = handler.requests.length;
  await server.ok('pipeline', 'audit', 'staged');
  await server.ok('backup', join(rig.space.folder, 'kept'));
  await server.running.stop();
  await server.ok('restore', join(rig.space.folder, 'kept'), '--force');
  await server.ok('pipeline', 'audit', 'staged');
  expect(handler.requests).toHaveLength(asked);
});

test('an answer that nests without end sets its row aside', async () => {
  const rig = await stageRig(20, { blocks: 5 });
  const [first, ...others] = byId(rig.transfers);
  const deep = `${'['.repeat(100_000)}${']'.repeat(100_000)}`;
  const answerTo = ({ id }) => `{"id":"${id}","amount":${id === first.id ? deep : 1}}`;
  const handler = await serveHandler((rows) => new Raw(200, `[${rows.map(answerTo)}]`));
  expect(await rig.run(through(handler))).toEqual(SUCCESS);
  expect(rig.rows('id')).toEqual(others.map(({ id }) => ({ id })));
});
