import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { SQS } from '@aws-sdk/client-sqs';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { kindOf } from '../../src/control/secrets/secrets.ts';
import { toDefinition } from '../../src/definition/to-definition.ts';
import { tryDynamodb } from '../../src/sinks/dynamodb/trial.ts';
import { trySqs } from '../../src/sinks/sqs/trial.ts';
import { clientSettings } from '../../src/storage/stores/aws.ts';
import { awsError, startAwsFront } from '../support/aws-front.ts';
import { eventually } from '../support/eventually.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { startMoto, withMoto } from '../support/moto.ts';
import { workspace } from '../support/program.ts';
import { needs } from '../support/skip.ts';
import { conformance, folded } from './conformance.ts';
import { parseExactly } from './conformance-values.ts';
import { columnsOf, expectFailure, listOf, MAX_UINT256, useRig } from './rig.ts';

const at = (port) => `http://127.0.0.1:${port}`;
const numbered = (count) => Array.from({ length: count }, (_, number) => ['i', `${number}`, `${number}`]);
const texts = columnsOf({ id: 'text', value: 'text' });

test.each([
  ['AKIAEXAMPLE:/se+cret', 'sqs'],
  ['AKIAEXAMPLE:secret:token==', 'sqs'],
  ['{"type":"dynamodb","accessKey":"key"}', 'dynamodb'],
  ['{"type":"jdbc","protocol":"postgresql"}', 'jdbc'],
])('tells a pair of keys from JSON without spaces: %s', (value, type) => {
  expect(kindOf(value).type).toBe(type);
});

needs(withMoto).describe('on moto', () => {
  const rig = useRig();
  let [moto, front, sqs, dynamo] = [];
  beforeAll(async () => {
    moto = await startMoto();
    front = await startAwsFront(moto.port);
    const settings = () => clientSettings({ accessKeyId: 'key', secretAccessKey: 'secret', endpoint: at(moto.port) });
    [sqs, dynamo] = [new SQS(settings()), new DynamoDB(settings())];
  });
  afterEach(() => {
    front.meddle = () => undefined;
  });
  afterAll(() => Promise.all([front.close(), moto.close()]));

  const secretOf = (type, more = {}) =>
    JSON.stringify({ type, accessKey: 'key', secretAccessKey: 'secret', region: 'us-east-1', ...more });
  const wrong = { accessKey: 'unknown', secretAccessKey: 'hunter2' };
  const served = (type) => ({
    port: () => front.port,
    secret: () => secretOf(type),
    wrongSecret: () => secretOf(type, wrong),
  });

  function definitionOf(keys) {
    const file = {
      name: 'pipe',
      sources: { rows: { dataset_name: 'model.logs' } },
      sinks: { out: { ...keys, from: 'rows' } },
    };
    return toDefinition(file, { cwd: rig.folder }).sinks[0];
  }
  async function opened(keys, context = {}) {
    const definition = definitionOf(keys);
    const sink = await rig.sinkFor(definition, { secret: secretOf(definition.type), ...context });
    return { ...sink, stored: await sink.open() };
  }

  test.each([
    ['sqs', trySqs],
    ['dynamodb', tryDynamodb],
  ])('tries a secret of type %s', async (type, trial) => {
    const endpoint = at(front.port);
    expect(await trial('OUT', secretOf(type, { endpoint }))).toMatch(/in us-east-1 accepts the credentials.$/);
    await expectFailure(trial('OUT', secretOf(type, { endpoint, ...wrong })), 'critical', /credentials were refused/);
    await expectFailure(
      trial('OUT', secretOf(type, { endpoint: endpoint.replace('http', 'https') })),
      'critical',
      /TLS/,
    );
    await expectFailure(trial('OUT', secretOf(type, { region: '' })), 'critical', /secret OUT: .*region/);
    front.meddle = () => awsError('AccessDeniedException');
    expect(await trial('OUT', secretOf(type, { endpoint }))).toMatch(/no permission to list/);
  });

  describe('SQS', () => {
    const urlOf = (queue, port = front.port) => `${at(port)}/123456789012/${queue}`;
    const keys = (queue, port?) => ({ type: 'sqs', secret_name: 'OUT', queue_url: urlOf(queue, port) });
    const create = (QueueName, more = {}) =>
      sqs.createQueue({ QueueName, Attributes: { VisibilityTimeout: '3600', ...more } });
    const received = new Map();

    /** Every message that the queue has ever given, by version. */
    async function messagesIn(queue) {
      const all = received.get(queue) ?? received.set(queue, []).get(queue);
      const QueueUrl = urlOf(queue, moto.port);
      for (;;) {
        const { Messages = [] } = await sqs.receiveMessage({
          QueueUrl,
          MaxNumberOfMessages: 10,
          MessageAttributeNames: ['All'],
        });
        if (Messages.length === 0) return all.toSorted((a, b) => a.version - b.version);
        for (const { Body, MessageAttributes } of Messages)
          all.push({ ...parseExactly(Body), version: Number(MessageAttributes.version.StringValue) });
        await sqs.deleteMessageBatch({
          QueueUrl,
          Entries: Messages.map(({ ReceiptHandle }, id) => ({ Id: `${id}`, ReceiptHandle })),
        });
      }
    }
    const idsIn = async (queue) => (await messagesIn(queue)).map(({ body }) => Number(body.id)).sort((a, b) => a - b);

    conformance({
      ...served('sqs'),
      keys,
      prepare: (place) => create(place),
      read: async (place, { key }) =>
        folded(
          (await messagesIn(place)).map(({ op, body }) => ({ ...body, _gs_op: op })),
          key,
        ),
      oversized: 2 ** 20,
    });

    test("takes Turbo's keys, and a secret that is a pair of keys", async () => {
      await create('turbo');
      const turbo = {
        type: 'sqs_sink',
        secret_name: 'OUT',
        url: urlOf('turbo', 1),
        region: 'us-east-1',
        endpoint_url: at(front.port),
      };
      const bodies = [];
      front.meddle = (_, { Entries = [] }) => void bodies.push(...Entries.map(({ MessageBody }) => MessageBody));
      const sink = await opened(turbo, { secret: 'key:secret:token', columns: texts });
      for (const op of 'iud') await sink.send([[op, 'a', '\uffff']]);
      expect(bodies).toEqual([...'cud'].map((op) => `{"op":"${op}","body":{"id":"a","value":"\\uffff"}}`));
      expect(await messagesIn('turbo')).toHaveLength(3);
    });

    test('sends again only the messages of a request that failed', async () => {
      await create('partly');
      const failed = new Set();
      front.meddle = async (action, input, pass) => {
        if (action !== 'SendMessageBatch') return;
        const [{ Id, MessageBody }, ...Entries] = input.Entries;
        if (failed.has(MessageBody)) return;
        failed.add(MessageBody);
        const [status, output] = await pass({ ...input, Entries });
        return [status, { ...output, Failed: [{ Id, SenderFault: false, Code: 'InternalError' }] }];
      };
      await (await opened(keys('partly'))).send(numbered(25));
      expect([failed.size, await idsIn('partly')]).toEqual([3, [...Array(25).keys()]]);
    });

    test('stops at a failed message that is neither too large nor worth sending again', async () => {
      await create('failing');
      const sink = await opened(keys('failing'));
      front.meddle = () => [200, { Failed: [{ Id: '0', Code: 'KMS.DisabledException', SenderFault: true }] }];
      await expectFailure(sink.send(numbered(1)), 'critical', /KMS.DisabledException/);
    });

    test("sets aside a row over the queue's own limit, or stops at it with fail_on_error", async () => {
      await create('small', { MaximumMessageSize: '1024' });
      const rows = [...numbered(2), ['i', '2', 'x'.repeat(2000)]];
      expect(await (await opened(keys('small'), { columns: texts })).send(rows)).toEqual([
        { key: '["2"]', cause: expect.stringContaining('too large') },
      ]);
      expect(await idsIn('small')).toEqual([0, 1]);
      const strict = await opened({ ...keys('small'), fail_on_error: true }, { columns: texts });
      await expectFailure(strict.send(rows), 'critical', /\["2"\].*fail_on_error/s);
    });

    test('gives a FIFO queue a batch that is sent twice only once', async () => {
      await create('ordered.fifo', { FifoQueue: 'true' });
      const sink = await opened(keys('ordered.fifo'));
      for (const entry of [1, 1, 2]) await sink.send(numbered(2), { position: { epoch: 1, entry } });
      expect(await idsIn('ordered.fifo')).toEqual([0, 0, 1, 1]);
    });

    test('names a missing queue, and needs no permission but to send', async () => {
      await expectFailure(opened(keys('absent')), 'critical', /no queue absent/);
      front.meddle = () => awsError('AccessDeniedException');
      await expectFailure((await opened(keys('absent'))).send(numbered(1)), 'critical', /send.*permission/);
    });
  });

  describe('DynamoDB', () => {
    const keys = (table, port = front.port) => ({ type: 'dynamodb', secret_name: 'OUT', table, endpoint: at(port) });
    const itemsIn = async (TableName) => (await dynamo.scan({ TableName })).Items;
    const rowOf = (item) => Object.fromEntries(Object.entries(item).map(([name, value]) => [name, plain(value)]));
    const plain = ({ S, N, B, BOOL, L, M }) => S ?? N ?? B ?? BOOL ?? L?.map(plain) ?? (M ? rowOf(M) : null);
    const create = (TableName, name, type) =>
      dynamo.createTable({
        ...{ TableName, BillingMode: 'PAY_PER_REQUEST', KeySchema: [{ AttributeName: name, KeyType: 'HASH' }] },
        AttributeDefinitions: [{ AttributeName: name, AttributeType: type }],
      });

    conformance({
      ...served('dynamodb'),
      keys,
      read: async (place) => (await itemsIn(place)).map(rowOf),
      oversized: 410_000,
      refusesEmptyKey: true,
    });

    test('keeps a wide value as a string, and leaves a NULL out', async () => {
      const columns = columnsOf({ id: 'int64', amount: 'wide', small: 'wide', none: 'text' });
      await (await opened(keys('types'), { columns })).send([['i', 7, MAX_UINT256, 1, null]]);
      expect(await itemsIn('types')).toEqual([{ id: { N: '7' }, amount: { S: MAX_UINT256 }, small: { S: '1' } }]);
    });

    test('writes the unprocessed items of a request, and a throttled request, again', async () => {
      const sink = await opened({ ...keys('partly'), requests_max_inflight: 1 });
      const sizes = [];
      front.meddle = async (action, input, pass) => {
        if (action !== 'BatchWriteItem') return;
        const { partly } = input.RequestItems;
        if (sizes.push(partly.length) === 1) return awsError('ProvisionedThroughputExceededException');
        await pass({ RequestItems: { partly: partly.slice(0, 20) } });
        return [200, { UnprocessedItems: partly.length > 20 ? { partly: partly.slice(20) } : {} }];
      };
      await sink.send(numbered(30));
      expect([sizes, (await itemsIn('partly')).length]).toEqual([[25, 25, 5, 5], 30]);
    });

    test('uses a table that holds the key exactly, and refuses another', async () => {
      await Promise.all([create('strings', 'id', 'S'), create('numbers', 'id', 'N'), create('other', 'hash', 'S')]);
      const sink = await opened(keys('strings'), { columns: columnsOf({ id: 'int64' }) });
      await sink.send([['i', 7]]);
      expect([sink.stored, await itemsIn('strings')]).toEqual(['unkept', [{ id: { S: '7' } }]]);
      await expectFailure(opened(keys('numbers'), { columns: columnsOf({ id: 'wide' }) }), 'critical', /type N/);
      await expectFailure(opened(keys('other')), 'critical', /\(hash\).*primary_key/s);
    });

    test.each([[['id']], [['bytes', 'price', 'flag']]])(
      'compares every type, and repairs what was seen, by the key %j',
      async (key) => {
        const price = { kind: 'decimal', precision: 20, scale: 4 };
        const struct = { kind: 'struct', fields: columnsOf({ z: 'double', a: price }) };
        const columns = columnsOf({
          id: 'text',
          bytes: 'binary',
          price,
          flag: 'boolean',
          ratio: 'double',
          longs: listOf('int64'),
          struct,
          amount: 'wide',
        });
        const rows = ['1e-18', 'nan', '1e+300', '-0.0'].map((ratio, number) => [
          ...[`é${number}`, `\\x00${number}`, '-1.5000', true, ratio, '[9223372036854775807,null]'],
          ...['{"z":1e21,"a":"100.0000"}', number === 0 ? null : number],
        ]);
        const table = `audit${key.length}`;
        const sink = await opened(keys(table), { columns, key });
        const reader = await sink.reader();
        const send = (op, row, amount) => sink.send([[op, ...row.with(-1, amount)]]);
        await sink.send(rows.map((row) => ['i', ...row]));
        expect(await reader.compare(rows)).toMatchObject({ same: 4, narrowed: false });
        await send('d', rows[0], 0);
        for (const row of rows.slice(1, 3)) await send('u', row, 99);
        const ours = rows.slice(0, 3);
        expect(await reader.compare(ours)).toMatchObject({ same: 0, missing: 1, changed: 2, extra: 1 });
        await reader.repair(ours, { between: () => send('u', rows[2], 100) });
        expect(await reader.compare(ours)).toMatchObject({
          same: 2,
          changed: 1,
          extra: 0,
          listed: [expect.stringContaining('100')],
        });
      },
    );

    test('fills a table that someone else made anew, but keeps totals out of one that has items', async () => {
      const chain = new ModelChain(3, 'anew').mine(30);
      const space = workspace({
        CHAINMIRROR_RPC_MODEL: await serveChain(chain),
        CHAINMIRROR_SECRET_OUT: secretOf('dynamodb'),
      });
      const file = space.write({
        name: 'pipe',
        sources: { transfers: { dataset_name: 'model.erc20_transfers', start_at: 'earliest' } },
        transforms: { totals: { sql: 'SELECT recipient AS id, count(*) AS n FROM transfers GROUP BY 1' } },
        sinks: { out: { ...keys('anew'), from: 'totals' } },
      });
      const makeAnew = () => dynamo.deleteTable({ TableName: 'anew' }).then(() => create('anew', 'id', 'S'));
      const counted = async () => (await itemsIn('anew')).reduce((sum, { n }) => sum + Number(n.N), 0);
      const countsAll = (running) =>
        eventually(running, async () => expect(await counted()).toBe(chain.transfers().length));
      await create('anew', 'id', 'S');
      await dynamo.putItem({ TableName: 'anew', Item: { id: { S: 'mine' } } });
      expect((await space.run('run', file)).stderr).toMatch(/never overwrites totals/);
      expect(await itemsIn('anew')).toHaveLength(1);

      await makeAnew();
      const first = space.start('run', file);
      await countsAll(first);
      await makeAnew();
      chain.mine(10);
      await countsAll(first);
      await first.stop();

      // Its own items are no reason to refuse.
      chain.mine(10);
      const second = space.start('run', file);
      await countsAll(second);
      await second.stop();
      await makeAnew();
      await countsAll(space.start('run', file));
    });

    test('is audited and repaired by the program, which also fills a table that was dropped', async () => {
      const chain = new ModelChain(3, 'dynamodb').mine(100);
      const space = workspace({
        CHAINMIRROR_RPC_MODEL: await serveChain(chain),
        CHAINMIRROR_SECRET_OUT: secretOf('dynamodb'),
      });
      const file = space.write({
        name: 'pipe',
        sources: { transfers: { dataset_name: 'model.erc20_transfers', start_at: 'earliest', end_block: 10 } },
        sinks: { out: { ...keys('audited'), from: 'transfers' } },
      });
      const held = async () => (await itemsIn('audited')).sort((a, b) => (a.id.S < b.id.S ? -1 : 1));
      const audit = async (...words) =>
        JSON.parse((await space.run('pipeline', 'audit', 'pipe', '--output', 'json', ...words)).stdout);
      expect(await space.run('run', file)).toMatchObject({ code: 0 });
      const items = await held();
      await dynamo.deleteItem({ TableName: 'audited', Key: { id: items[0].id } });
      await dynamo.putItem({ TableName: 'audited', Item: { ...items[1], amount: { N: '5' } } });
      expect((await audit('--repair')).sinks).toMatchObject([
        { outcome: 'repaired', found: { missing: 1, changed: 1 } },
      ]);
      expect(await held()).toEqual(items);

      await dynamo.deleteTable({ TableName: 'audited' });
      expect(await space.run('run', file)).toMatchObject({ code: 0 });
      expect(await held()).toEqual(items);
    });
  });
});
