import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import avro from 'avsc';
import fc from 'fast-check';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { toDefinition } from '../../src/definition/to-definition.ts';
import { parseKafkaSecret } from '../../src/sinks/kafka/secret.ts';
import { tryKafka } from '../../src/sinks/kafka/trial.ts';
import { makeCertificate } from '../support/certificate.ts';
import { startMockCluster, withKcat } from '../support/kafka.ts';
import { startKafkaFront } from '../support/kafka-front.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { startSchemaRegistry } from '../support/schema-registry.ts';
import { findProgram, needs } from '../support/skip.ts';
import { conformance, conformanceOfValues, folded } from './conformance.ts';
import { parseExactly } from './conformance-values.ts';
import { columnsOf, expectFailure, listOf, useRig } from './rig.ts';

const login = { username: 'writer', password: 'right' };

/** Decodes by the registered schema alone, to DuckDB's text for each value. */
function decodeAvro(bytes, schema) {
  const long = avro.types.LongType.__with({
    ...{ fromBuffer: (some) => some.readBigInt64LE(), isValid: (value) => typeof value === 'bigint' },
    ...{ fromJSON: BigInt, toJSON: Number, compare: () => 0 },
    toBuffer: () => Buffer.alloc(8),
  });
  const dateOf = (days) => {
    // The calendar repeats every 400 years, which brings any date within the range of a Date.
    const cycles = Math.floor(days / 146_097);
    const date = new Date((days - cycles * 146_097) * 86_400_000);
    const year = date.getUTCFullYear() + cycles * 400;
    return `${`${year > 0 ? year : 1 - year}`.padStart(4, '0')}${date.toISOString().slice(4, 10)}${year > 0 ? '' : ' (BC)'}`;
  };
  const timeOf = (micros) => {
    const parts = [micros / 3_600_000_000n, (micros / 60_000_000n) % 60n, (micros / 1_000_000n) % 60n];
    return `${parts.map((part) => `${part}`.padStart(2, '0')).join(':')}.${`${micros % 1_000_000n}`.padStart(6, '0')}`;
  };
  function plain(value, part) {
    if (value === null) return null;
    if (Array.isArray(part)) return plain(value, part[1]);
    if (part.fields) return Object.fromEntries(part.fields.map(({ name, type }) => [name, plain(value[name], type)]));
    if (part.items) return value.map((item) => plain(item, part.items));
    if (part.logicalType === 'date') return dateOf(value);
    if (part.logicalType === 'time-micros') return timeOf(value);
    if (part.logicalType === 'timestamp-micros') {
      const day = 86_400_000_000n;
      const micros = ((value % day) + day) % day;
      return `${dateOf(Number((value - micros) / day))} ${timeOf(micros)}`;
    }
    if (part.logicalType !== 'decimal') return value;
    const units = BigInt.asIntN(value.length * 8, BigInt(`0x${value.toString('hex')}`));
    const digits = `${units < 0n ? -units : units}`.padStart(part.scale + 1, '0');
    const point = digits.length - part.scale;
    return `${units < 0n ? '-' : ''}${digits.slice(0, point)}${part.scale > 0 ? '.' : ''}${digits.slice(point)}`;
  }
  const typeHook = (part) => ((part.type ?? part) === 'long' ? long : undefined);
  return plain(avro.Type.forSchema(schema, { typeHook }).fromBuffer(bytes), schema);
}

needs(withKcat).describe('Kafka', () => {
  const rig = useRig();
  let [mock, front, registry] = [];
  beforeAll(async () => {
    mock = await startMockCluster();
    front = await startKafkaFront(mock.ports, { login });
    registry = await startSchemaRegistry('reader:also right');
  });
  afterEach(() => {
    Object.assign(front, { fault: () => undefined, mostBytes: 2 ** 20 });
    registry.failsWith = null;
  });
  afterAll(() => Promise.all([front.down(), registry.close(), mock.close()]));

  const secretOf = (more = {}) =>
    JSON.stringify({
      ...{ type: 'kafka', bootstrapServers: `127.0.0.1:${front.ports[0]}`, securityProtocol: 'SASL_PLAINTEXT' },
      ...{ saslMechanism: 'PLAIN', saslJaasUsername: 'writer', saslJaasPassword: 'right' },
      ...{ schemaRegistryUrl: registry.url, schemaRegistryUsername: 'reader', schemaRegistryPassword: 'also right' },
      ...more,
    });
  const keysOf = (topic, more = {}) => ({ type: 'kafka', secret_name: 'OUT', topic, data_format: 'json', ...more });
  const rowIn = (value) => {
    if (value[0] === 0) return decodeAvro(value.subarray(5), JSON.parse(registry.schemas[value.readInt32BE(1)]));
    return parseExactly(value);
  };
  const destination = (format) => ({
    keys: (place) => keysOf(place, { data_format: format }),
    secret: () => secretOf(),
    wrongSecret: () => secretOf({ saslJaasPassword: 'hunter2' }),
    down: () => front.down(),
    up: () => front.up(),
    oversized: 2_400_000,
    async read(place) {
      const changes = (await mock.read(place)).map(({ key, headers, value }) => ({
        _key: key,
        _gs_op: /dbz.op=(.)/.exec(headers)[1],
        ...rowIn(value),
      }));
      return folded(changes, ['_key']);
    },
  });

  describe('as JSON', () => conformance(destination('json')));
  describe('as Avro', () =>
    conformanceOfValues({ ...destination('avro'), refusesNames: /\W/, cannotHold: { date: ['infinity'] } }));

  async function make(topic, keys = {}, context = {}) {
    const file = {
      name: 'pipe',
      sources: { rows: { dataset_name: 'model.logs' } },
      sinks: { out: { ...keysOf(topic, keys), from: 'rows' } },
    };
    return rig.sinkFor(toDefinition(file, { cwd: rig.folder }).sinks[0], { secret: secretOf(), ...context });
  }
  async function opened(...given) {
    const sink = await make(...given);
    await sink.open();
    return sink;
  }
  const texts = columnsOf({ id: 'text', value: 'text' });

  test.each([
    [false, '{"id":"a","amount":"2"}'],
    [true, null],
  ])("with upsert_mode %s, gives a key's changes in order, each with its header", async (upsert, deleted) => {
    const topic = `upsert-${upsert}`;
    const sink = await opened(topic, { upsert_mode: upsert, topic_partitions: 4 });
    let version = 0;
    for (const change of ['i 1', 'u 2', 'd 2']) await sink.send([[change[0], 'a', change[2]]], { version: ++version });
    expect((await mock.read(topic)).map(({ key, headers, value }) => [key, headers, value && `${value}`])).toEqual([
      ['a', 'dbz.op=c,chainmirror.version=1', '{"id":"a","amount":"1"}'],
      ['a', 'dbz.op=u,chainmirror.version=2', '{"id":"a","amount":"2"}'],
      ['a', 'dbz.op=d,chainmirror.version=3', deleted],
    ]);
    expect(front.created.get(topic)).toEqual({
      ...{ name: topic, partitions: 4, replicas: -1 },
      ...{ 'retention.ms': '-1', 'cleanup.policy': upsert ? 'compact' : 'delete' },
    });
  });

  test('asks to be filled from the start only when it has created the topic', async () => {
    expect(await (await make('fresh')).open()).toBeNull();
    expect(await (await make('fresh')).open()).toBe('unkept');
  });

  test('sends everything again to a topic that someone else made anew, and only once', async () => {
    const chain = new ModelChain(7, 'anew').mine(100);
    const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(chain), CHAINMIRROR_SECRET_OUT: secretOf() });
    const file = space.write({
      name: 'pipe',
      sources: { transfers: { dataset_name: 'model.erc20_transfers', start_at: 'earliest', end_block: 10 } },
      sinks: { out: { ...keysOf('anew'), from: 'transfers' } },
    });
    expect(await space.run('run', file)).toMatchObject({ code: 0 });
    const keysIn = async (cluster) => (await cluster.read('anew')).map(({ key }) => key).sort();
    // The mock cannot delete a topic, so a second one has the topic of that name.
    const other = await startMockCluster();
    const otherFront = await startKafkaFront(other.ports, { login });
    onTestFinished(() => Promise.all([otherFront.down(), other.close()]));
    await other.produceKeys('anew', ['~']);
    space.env.CHAINMIRROR_SECRET_OUT = secretOf({ bootstrapServers: `127.0.0.1:${otherFront.ports[0]}` });
    for (const _ of ['fills', 'has nothing to send']) expect(await space.run('run', file)).toMatchObject({ code: 0 });
    expect(await keysIn(other)).toEqual([...(await keysIn(mock)), '~']);
  });

  test("puts each key in the partition that librdkafka's murmur2 chooses", async () => {
    const key = fc.string({ unit: 'grapheme', minLength: 1, maxLength: 30 }).filter((text) => !/[|\n]/.test(text));
    const keys = [...new Set(fc.sample(key, { seed: 1, numRuns: 300 }))];
    await (await opened('ours')).send(keys.map((id) => ['i', id, '1']));
    await mock.produceKeys('theirs', keys);
    const placed = async (topic) => new Map((await mock.read(topic)).map(({ key, partition }) => [key, partition]));
    const ours = await placed('ours');
    expect([ours.size, new Set(ours.values()).size]).toEqual([keys.length, 4]);
    expect(ours).toEqual(await placed('theirs'));
  });

  test.each(['none', 'gzip', 'snappy', 'lz4'])(
    'with compression %s, halves requests to fit a small limit, and repeats nothing',
    async (compression) => {
      const sink = await opened(compression, { compression }, { columns: texts });
      front.mostBytes = 20_000;
      const rows = Array.from({ length: 400 }, (_, at) => [
        'i',
        `${at}`,
        randomBytes(at === 77 ? 30_000 : 300).toString('hex'),
      ]);
      expect(await sink.send(rows)).toEqual([{ key: '["77"]', cause: expect.stringContaining('max.message.bytes') }]);
      const messages = await mock.read(compression);
      expect(messages).toHaveLength(399);
      const place = ({ partition, key }) => partition * 1000 + Number(key);
      expect(messages.toSorted((a, b) => a.partition - b.partition).map(place)).toEqual(
        messages.map(place).sort((a, b) => a - b),
      );
    },
  );

  test('keeps each partition in order over a batch of many requests', async () => {
    const rows = Array.from({ length: 1000 }, (_, at) => ['i', `${at}`, 'x'.repeat(4000)]);
    await (await opened('long', {}, { columns: texts })).send(rows);
    const keys = (await mock.read('long'))
      .sort((a, b) => a.partition - b.partition)
      .map(({ partition, key }) => partition * 1000 + Number(key));
    expect(keys).toHaveLength(1000);
    expect(keys).toEqual(keys.toSorted((a, b) => a - b));
  });

  test('sets aside a row over message_max_bytes, and deletes it by its key alone', async () => {
    const sink = await opened('limit', { message_max_bytes: 200 }, { columns: texts });
    expect(await sink.send([['i', 'a', 'x'.repeat(200)]])).toEqual([
      { key: '["a"]', cause: expect.stringContaining('limit is 200') },
    ]);
    await sink.send([['d', 'a', 'x'.repeat(200)]]);
    expect((await mock.read('limit')).map(({ value }) => `${value}`)).toEqual(['{"id":"a","value":null}']);
  });

  test.each([
    ['produce', 'NOT_ENOUGH_REPLICAS', 'transient', /NOT_ENOUGH_REPLICAS/],
    ['produce', 'BROKER_NOT_AVAILABLE', 'transient', /BROKER_NOT_AVAILABLE/],
    ['createTopics', 'STALE_CONTROLLER_EPOCH', 'transient', /STALE_CONTROLLER/],
    ['produce', 'NOT_LEADER_OR_FOLLOWER', 'transient', /NOT_LEADER/],
    ['produce', 'TOPIC_AUTHORIZATION_FAILED', 'critical', /permission/],
    ['produce', 'UNKNOWN_TOPIC_OR_PARTITION', 'transient', /UNKNOWN_TOPIC/],
    ['produce', 'reset', 'transient', /did not answer/],
    ['createTopics', 'POLICY_VIOLATION', 'critical', /create it yourself/],
    ['handshake', 'UNSUPPORTED_SASL_MECHANISM', 'critical', /mechanism/],
    ['authenticate', 'reset', 'transient', /did not answer/],
  ])('at %s, takes %s as %s', async (api, fault, kind, pattern) => {
    front.fault = (asked) => (asked === api ? fault : undefined);
    await expectFailure(
      opened(`${api}-${fault}`).then((sink) => sink.send([['i', 'a', '1']])),
      kind,
      pattern,
    );
  });

  test('cuts off a write that gets no answer', async () => {
    const sink = await opened('stalled');
    front.fault = (api) => {
      if (api === 'produce') void sink.close();
      return api === 'produce' ? 'stall' : undefined;
    };
    await expectFailure(sink.send([['i', 'a', '1']]), 'transient', /Stopped/);
  });

  test("registers each version's columns, and keeps longs exact inside lists", async () => {
    const columns = columnsOf({ id: 'text', longs: listOf('int64') });
    const sink = await opened('versions', { data_format: null }, { columns });
    await sink.send([['i', 'a']], { columns: columns.slice(0, 1) });
    await sink.send([['u', 'a', '[9223372036854775807,-1,null]']]);
    expect((await mock.read('versions')).map(({ value }) => rowIn(value))).toEqual([
      { id: 'a' },
      { id: 'a', longs: [2n ** 63n - 1n, -1n, null] },
    ]);
    expect(registry.subjects).toContain('versions-value');
  });

  test.each([
    [{ schemaRegistryUrl: null }, null, 'critical', /data_format: json/],
    [{ schemaRegistryPassword: 'wrong' }, null, 'critical', /refused the login/],
    [{}, 409, 'critical', /incompatible/],
    [{}, 503, 'transient', /503/],
  ])('explains a registry with %j and status %s', async (fields, status, kind, pattern) => {
    registry.failsWith = status;
    await expectFailure(opened('unregistered', { data_format: 'avro' }, { secret: secretOf(fields) }), kind, pattern);
  });

  test.each(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'])('tries a secret with %s', async (saslMechanism) => {
    expect(await tryKafka('OUT', secretOf({ saslMechanism }))).toMatch(/lets writer in, and has 3 brokers.*registry/);
    await expectFailure(
      tryKafka('OUT', secretOf({ saslMechanism, saslJaasPassword: 'no' })),
      'critical',
      /login was refused/,
    );
  });

  test('points to securityProtocol when a broker hangs up', async () => {
    await expectFailure(tryKafka('OUT', secretOf({ securityProtocol: 'PLAINTEXT' })), 'transient', /securityProtocol/);
  });

  needs({ openssl: findProgram('openssl') }).test(
    'runs with Avro over TLS, once the certificate is trusted',
    async () => {
      const { key, cert } = makeCertificate(rig.folder, 'kafka');
      const secure = await startKafkaFront(mock.ports, { login, tls: { key, cert } });
      onTestFinished(secure.down);
      const chain = new ModelChain(3, 'kafka').mine(100);
      const query = `saslMechanism=scram-sha-512&schemaRegistryUsername=reader&schemaRegistryPassword=also%20right`;
      const space = workspace({
        CHAINMIRROR_RPC_MODEL: await serveChain(chain),
        CHAINMIRROR_SECRET_OUT: `kafka://writer:right@127.0.0.1:${secure.ports[0]}?${query}`,
      });
      const file = space.write({
        name: 'pipe',
        sources: { transfers: { dataset_name: 'model.erc20_transfers', start_at: 'earliest', end_block: 20 } },
        sinks: {
          out: { ...keysOf('secure', { data_format: 'avro', schema_registry_url: registry.url }), from: 'transfers' },
        },
      });
      expect(await space.run('run', file)).toMatchObject({ code: 1, stderr: expect.stringContaining('TLS failed') });
      space.env.NODE_EXTRA_CA_CERTS = join(rig.folder, 'kafka.crt');
      expect(await space.run('run', file)).toMatchObject({ code: 0, stderr: expect.not.stringMatching(/warning/i) });
      const amounts = (rows) => rows.map(({ id, amount }) => `${id} ${amount}`).sort();
      expect(amounts((await mock.read('secure')).map(({ value }) => rowIn(value)))).toEqual(
        amounts(chain.transfers().filter(({ block }) => block.number <= 20)),
      );
    },
  );
});

test('reads the same Kafka secret from JSON as it is saved, and from a URL', () => {
  const json = {
    ...{ type: 'Kafka', bootstrapServers: 'SASL_SSL://a.invalid:9093, [::1]', securityProtocol: 'sasl_ssl' },
    ...{ saslJaasUsername: 'me', saslJaasPassword: 'p@ss', schemaRegistryUrl: '' },
  };
  const expected = {
    brokers: [
      { host: 'a.invalid', port: 9093 },
      { host: '::1', port: 9092 },
    ],
    ...{
      tls: true,
      sasl: { mechanism: 'PLAIN', username: 'me', password: 'p@ss' },
      registry: { url: null, login: null },
    },
  };
  expect(parseKafkaSecret('OUT', `\ufeff${JSON.stringify(json)}\r\n`)).toEqual(expected);
  expect(parseKafkaSecret('OUT', 'kafka://me:p%40ss@a.invalid:9093,[::1]')).toEqual(expected);
});

test.each([
  ['{"saslJaasPassword":hunter2}', /neither valid JSON/],
  ['kafka://me:hunter2/x@a.invalid', /percent-encoded/],
  ['kafka://me:hunter2@a.invalid:99999', /HOST:PORT/],
  ['kafka://me:hunter2@a.invalid?saslMechanism=GSSAPI', /SCRAM-SHA-256/],
  ['kafka://a.invalid?securityProtocol=SASL_SSL', /saslJaasUsername/],
  ['kafka://a.invalid?schemaRegistryUrl=https://me:hunter2@b.invalid', /schemaRegistryUsername/],
  ['kafka://a.invalid?schemaRegistryKeystore=hunter2', /not supported/],
])('refuses the Kafka secret %s without quoting it', async (secret, pattern) => {
  expect((await expectFailure(tryKafka('OUT', secret), 'critical', pattern)).message).not.toContain('hunter2');
});
