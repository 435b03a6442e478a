import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { withoutCredentials } from '../../src/control/secrets/masking.ts';
import { toDefinition } from '../../src/definition/to-definition.ts';
import { refusal } from '../definition/helpers.ts';
import { eventually } from '../support/eventually.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { conformance, folded } from './conformance.ts';
import { expectFailure, positionAt, useRig } from './rig.ts';

const BODY_BYTES_MAX = 200_000;
const SIGNING_SECRET = `whsec_${Buffer.from('thirty-two bytes that are secret').toString('base64')}`;

/** Every request, with the status that it got. */
let requests = [];
let answer: (request) => number | Promise<number>;
const server = createServer(async (incoming, response) => {
  const body = await text(incoming).catch(() => null);
  if (body === null) return;
  const request = { path: incoming.url, headers: incoming.headers, body, status: 0 };
  requests.push(request);
  request.status = body.length > BODY_BYTES_MAX ? 413 : await answer(request);
  response.writeHead(request.status).end(request.status === 200 ? '' : `no, ${incoming.headers.authorization}`);
});
beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => server.close().closeAllConnections());
beforeEach(() => {
  [requests, answer] = [[], ({ headers }) => (headers.authorization?.includes('hunter2') ? 401 : 200)];
});

const port = () => server.address().port;
const urlOf = (path = 'hook', at = port()) => `http://127.0.0.1:${at}/${path}`;
const accepted = () => requests.filter(({ status }) => status === 200);
/** Long numbers stay exact. */
const parse = (body) =>
  JSON.parse(body.replace(/"value":(-?\d{16,})|"id":(-?\d{16,})/g, (field) => field.replace(/:(.*)/, ':"$1"')));
const rowsAt = (path) => accepted().flatMap((request) => (request.path === `/${path}` ? parse(request.body) : []));
const authOf = (token) =>
  JSON.stringify({ type: 'httpauth', secretKey: 'Authorization', secretValue: `Bearer ${token}` });

describe('webhook', () =>
  conformance({
    keys: (place, at) => ({ type: 'webhook', url: urlOf(place, at), secret_name: 'OUT' }),
    port,
    secret: () => authOf('right'),
    wrongSecret: () => authOf('hunter2'),
    read: (place, { key }) => folded(rowsAt(place), key),
    oversized: BODY_BYTES_MAX,
  }));

const rig = useRig();
const fileWith = (sinks, source = {}, more = {}) => ({
  name: 'hooks',
  sources: { rows: { dataset_name: 'model.erc20_transfers', ...source } },
  sinks,
  ...more,
});
const hook = (keys = {}) => ({ type: 'webhook', from: 'rows', url: urlOf(), ...keys });
const sinkWith = (keys, context = {}, more = {}) =>
  rig.sinkFor(toDefinition(fileWith({ out: hook(keys) }, {}, more), { cwd: '/' }).sinks[0], context);
const inserts = (count) => Array.from({ length: count }, (_, index) => ['i', `k${index}`, index]);
const idsTaken = () => rowsAt('hook').map(({ id }) => id);

test('sends retractions first, then rows in chain order, so many to a request', async () => {
  const sink = await sinkWith({ batch_size: 2, headers: { 'X-Team': 'data' } });
  await sink.send(
    [
      ['i', 'c', 3],
      ['u', 'b', 2],
      ['d', 'z', 9],
    ],
    { blocks: [3, 2, 9], live: false, version: 7 },
  );
  expect(requests.map(({ body }) => body)).toEqual([
    '[{"id":"z","amount":"9","_gs_op":"d"},{"id":"b","amount":"2","_gs_op":"u"}]',
    '[{"id":"c","amount":"3","_gs_op":"i"}]',
  ]);
  expect(requests[0].headers).toMatchObject({
    'x-team': 'data',
    'chainmirror-phase': 'backfill',
    'chainmirror-version': '7',
  });
});

test.each([
  [{ apiVersion: 3 }, ['DELETE', 'INSERT', 'UPDATE_AFTER']],
  [{}, ['d', 'i', 'u']],
])('payload version 1 in the dialect of %j wraps each row, with a key that a retry keeps', async (dialect, ops) => {
  for (const entry of [1, 1, 2]) {
    const sink = await sinkWith({ payload_version: 1, one_row_per_request: true }, {}, dialect);
    await sink.send(
      [
        ['d', 'a', 1],
        ['i', 'b', 2],
        ['u', 'c', 3],
      ],
      { position: positionAt(entry) },
    );
  }
  const payloads = requests.map(({ body }) => JSON.parse(body));
  expect(payloads[1]).toEqual({ metadata: { op: ops[1], key: expect.any(String) }, data: { id: 'b', amount: '2' } });
  expect(payloads.slice(0, 3).map(({ metadata }) => metadata.op)).toEqual(ops);
  for (const ids of [
    payloads.map(({ metadata }) => metadata.key),
    requests.map(({ headers }) => headers['webhook-id']),
  ]) {
    expect(ids.slice(3, 6)).toEqual(ids.slice(0, 3));
    expect(new Set(ids).size).toBe(6);
  }
});

test.each([302, 400, 401, 403, 404, 429, 500])(
  'status %i loses nothing, and the retry goes on from that request',
  async (status) => {
    const notes = {};
    const send = async () =>
      (await sinkWith({ batch_size: 2 }, { notes })).send(inserts(7), { position: positionAt(1) });
    answer = () => (requests.length === 3 ? status : 200);
    await expectFailure(send(), 'transient', new RegExp(`status ${status}`));
    await send();
    expect(idsTaken()).toEqual(inserts(7).map(([, id]) => id));
    expect(requests[3].headers['webhook-id']).toBe(requests[2].headers['webhook-id']);
  },
);

test('a request has a deadline, and closing cuts it off', async () => {
  answer = () => new Promise(() => {});
  await expectFailure((await sinkWith({ timeout_ms: 20 })).send(inserts(1)), 'transient', /no answer within 20 ms/);
  const sink = await sinkWith({});
  answer = () => new Promise(() => void sink.close());
  await expectFailure(sink.send(inserts(1)), 'transient', /Stopped/);
});

test('skip_on_error leaves out only the rows that are refused, also across a failure, and never a retraction', async () => {
  const notes = {};
  const send = async (rows, entry) =>
    (await sinkWith({ skip_on_error: true }, { notes })).send(rows, { position: positionAt(entry) });
  answer = ({ body }) => (requests.length === 7 ? 503 : /"k[16]"/.test(body) ? 422 : 200);
  await expectFailure(send(inserts(8), 1), 'transient', /503/);
  expect((await send(inserts(8), 1)).map(({ key }) => key)).toEqual(['["k1"]', '["k6"]']);
  expect(idsTaken()).toEqual(['k0', 'k2', 'k3', 'k4', 'k5', 'k7']);
  await expectFailure(send([['d', 'k1', 1]], 2), 'transient', /422/);
});

test('the program asks before it sends history, signs, marks backfill, and sets refused rows aside', async () => {
  const chain = new ModelChain(7, 'hooks').mine(40);
  const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(chain), SIGNING: SIGNING_SECRET });
  // biome-ignore lint/suspicious/noTemplateCurlyInString: a pipeline's variable
  const sinks = { out: hook({ signing_secret: '${SIGNING}', skip_on_error: true }) };
  const asked = await space.run('run', space.write(fileWith(sinks)));
  expect([asked.stderr, requests]).toEqual([
    expect.stringContaining('webhook out would be sent its whole history'),
    [],
  ]);

  const refused = chain.transfers()[3].id;
  answer = ({ body }) => (body.includes(`"${refused}"`) ? 400 : 200);
  const running = space.start('run', space.write(fileWith(sinks, { start_at: 'earliest' })));
  const wanted = () => chain.transfers().flatMap(({ id }) => (id === refused ? [] : id));
  const matchesChain = () =>
    eventually(running, () => expect(folded(rowsAt('hook'), ['id']).map(({ id }) => id)).toEqual(wanted()));
  await matchesChain();
  const history = requests.length;
  chain.mine(10);
  await matchesChain();
  chain.reorg(8);
  await matchesChain();
  await running.stop();

  expect(requests.map(({ headers }) => headers['chainmirror-phase'])).toEqual(
    requests.map((_, index) => (index < history ? 'backfill' : 'live')),
  );
  for (const { body, headers } of requests)
    expect(new Webhook(SIGNING_SECRET).verify(body, headers)).toEqual(JSON.parse(body));
  expect(() => new Webhook(SIGNING_SECRET).verify('[]', requests[0].headers)).toThrow(/signature/);
  const { stdout } = await space.run('pipeline', 'set-aside', 'list', 'hooks', '-o', 'json');
  expect(JSON.parse(stdout)).toMatchObject([{ cause: expect.stringContaining('status 400') }]);
  expect(stdout).toContain(refused);
});

test('a signing secret is masked, and a malformed one is refused without being shown', () => {
  expect(JSON.stringify(withoutCredentials(fileWith({ out: hook({ signing_secret: SIGNING_SECRET }) })))).not.toContain(
    'whsec',
  );
  const message = refusal(stringify(fileWith({ out: hook({ signing_secret: 'hunter2' }) })));
  expect(message).toMatch(/signing_secret: .*base64/);
  expect(message).not.toContain('hunter2');
});
