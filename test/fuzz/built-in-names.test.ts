// Names that every JavaScript object answers to, as keys of what is read and as names that users choose.
import { describe, expect, test } from 'vitest';
import { MirrorError } from '../../src/base/errors.ts';
import { kindOf } from '../../src/control/secrets/secrets.ts';
import { parseHttpAuth } from '../../src/definition/http.ts';
import { DefinitionError } from '../../src/definition/problem.ts';
import { fillVariables } from '../../src/definition/variables.ts';
import { quoteText } from '../../src/engine/quote.ts';
import { Connection as ClickHouse } from '../../src/sinks/clickhouse/connection.ts';
import { parseAwsSecret } from '../../src/sinks/common/aws.ts';
import { parseKafkaSecret } from '../../src/sinks/kafka/secret.ts';
import { Connection as MySql } from '../../src/sinks/mysql/connection.ts';
import { parseSecret } from '../../src/sinks/postgres/secret.ts';
import { Cluster, describeFault } from '../../src/sinks/search/cluster.ts';
import { refusal, SAMPLE } from '../definition/helpers.ts';
import { byId, serveHandler, stageRig } from '../stages/rig.ts';
import { BUILT_IN_NAMES, withEachPlace } from '../support/fuzz.ts';
import { query } from '../support/postgres.ts';
import { tableSink, twoSinks, useServers } from '../support/served.ts';
import { log, plan, problemOf, run } from '../transforms/support.ts';

const ODD = { toString: 1, valueOf: 1, constructor: null, length: 1 };
const USABLE = BUILT_IN_NAMES.filter((name) => name !== '__proto__');
const eachAs = (value) => Object.fromEntries(USABLE.map((name) => [name, value]));

const LOGIN = { host: 'db.invalid', port: 1, databaseName: 'd', user: 'u', username: 'u', password: 'p', ssl: true };
const SECRETS = [
  [{ type: 'jdbc', protocol: 'postgresql', ...LOGIN }, (text) => parseSecret('S', text)],
  [{ type: 'jdbc', protocol: 'postgresql' }, kindOf],
  [{ type: 'httpauth', secretKey: 'K', secretValue: 'v' }, (text) => parseHttpAuth('S', text)],
  [{ type: 's3', accessKeyId: 'k', secretAccessKey: 's', region: 'r' }, (text) => parseAwsSecret(text, 's3')],
  [{ type: 'kafka', bootstrapServers: 'k.invalid', securityProtocol: 'SSL' }, (text) => parseKafkaSecret('S', text)],
  [{ type: 'opensearch', ...LOGIN }, (text) => new Cluster('S', text)],
  [{ type: 'jdbc', protocol: 'mysql', ...LOGIN }, (text) => new MySql('S', text)],
  [{ type: 'clickHouse', url: 'http://db.invalid', ...LOGIN }, (text) => new ClickHouse('S', text)],
];

test.each(SECRETS)('an odd object in any field of secret %# is read or refused', (secret, read) => {
  read(JSON.stringify(secret));
  for (const spoiled of withEachPlace(secret, ODD)) {
    try {
      read(JSON.stringify(spoiled));
    } catch (error) {
      expect(error).toBeInstanceOf(MirrorError);
      expect(error.message).not.toContain('primitive');
    }
  }
});

test("a search server's odd complaint is quoted", () => {
  expect(describeFault({ type: { toString: 1 }, reason: 'no', caused_by: null })).toBe('{"toString":1}: no');
});

test('a variable that only the prototype of the environment has is not set', () => {
  expect(() => fillVariables(`\${toString}`, (name) => process.env[name.slice(1)])).toThrow('toString is not set');
});

const eventOf = (abi) => ({
  sources: { t: { dataset: 'base.raw_logs', event: { abi, name: null, addresses: null } } },
});

test('an odd object in any place of an ABI is read or refused', async () => {
  const inputs = [{ name: 'a', type: 'tuple', indexed: false, components: [{ name: 'b', type: 'uint8' }] }];
  const answer = { status: '1', result: [{ type: 'event', name: 'E', anonymous: false, inputs }] };
  for (const abi of withEachPlace(answer, ODD)) {
    const ending = await plan(eventOf(JSON.stringify(abi))).catch((error) => error);
    expect(ending instanceof DefinitionError || 'outputs' in ending, ending.stack).toBe(true);
  }
});

test.each(BUILT_IN_NAMES)('an event, and its parameter, may be named %s', async (name) => {
  const abi = `event Transfer(address indexed a, address indexed b, uint256 ${name})`;
  const [row] = await run(eventOf(abi), [log(1, 0, 7n)]);
  expect(row[name === '__proto__' ? 'param___proto__' : name]).toBe('7');
  const decoded = `_gs_log_decode(${quoteText(`event ${name}()`)}, topics, data).event_signature`;
  const pipeline = { sources: { t: 'base.raw_logs' }, transforms: { x: `SELECT id, ${decoded} AS e FROM t` } };
  expect(await run(pipeline, [log(1, 0)])).toMatchObject([{ e: null }]);
});

test('__proto__ names no column, field or node', async () => {
  for (const column of ['amount AS __proto__', "[named_struct('__proto__', 1)] AS list"])
    expect((await problemOf(`SELECT id, ${column} FROM t`)).message).toContain('__proto__');
  const listed = SAMPLE.replace('sinks:\n  out:', 'sinks:\n  - referenceName: __proto__');
  expect(refusal(listed)).toContain('the name cannot be __proto__');
});

test('columns with such names pass through a script and a handler, which may leave them out or answer oddly', async () => {
  const rig = await stageRig(1, { blocks: 5 });
  const [first, ...others] = byId(rig.transfers);
  const handler = await serveHandler((rows) =>
    rows.map(({ id, valueOf: kept }) => ({ id, valueOf: kept, length: ODD })),
  );
  const script = `function invoke(data) {
    if (data.id === '${first.id}') throw { message: 'odd', name: { toString: 1 }, stack: { toString: 1 } };
    return { id: data.id, valueOf: data.amount };
  }`;
  const { code, stderr } = await rig.run(
    {
      constructor: {
        type: 'script',
        from: 'transfers',
        language: 'js',
        script,
        schema: { id: 'string', ...eachAs('string') },
      },
      toString: { type: 'handler', from: 'constructor', url: handler.url },
    },
    '--start-at',
    'earliest',
  );
  expect(code, stderr).toBe(0);
  const expected = others.map(({ id, amount }) => ({
    ...eachAs(null),
    id,
    valueOf: amount,
    length: JSON.stringify(ODD),
  }));
  expect(
    rig
      .rows()
      .map(Object.entries)
      .map((entries) => entries.sort()),
  ).toEqual(expected.map(Object.entries).map((entries) => entries.sort()));
  expect(JSON.stringify(await rig.aside())).toContain(': odd');
});

describe('a server', () => {
  const setUp = useServers();

  test('runs a pipeline whose chain, secret, nodes and columns have such names', async () => {
    const { server, chain, url, space } = await setUp(1);
    await server.call('createSecret', { name: '__proto__', value: url });
    const chains = ['constructor', '__proto__'];
    for (const name of chains) await server.call('addChain', { name, rpc: [space.env.CHAINMIRROR_RPC_BASE] });
    const columns = USABLE.map((name) => `amount AS "${name}"`).join(', ');
    const sink = (from, table) => ({ ...tableSink(from, table), secret_name: '__proto__', primary_key: 'id' });
    await server.apply({
      name: 'constructor',
      status: 'ACTIVE',
      sources: {
        toString: { dataset_name: 'constructor.erc20_transfers' },
        length: { dataset_name: '__proto__.erc20_transfers' },
      },
      transforms: { constructor: { sql: `SELECT id, ${columns} FROM "toString"` } },
      sinks: { valueOf: sink('constructor', 'wide'), constructor: sink('length', 'plain') },
    });
    const transfers = byId(chain.transfers());
    await server.until(async () => {
      const rows = byId(await query(url, 'SELECT * FROM wide'));
      expect(rows.map(Object.values)).toEqual(transfers.map(({ id, amount }) => [id, ...USABLE.map(() => amount)]));
      expect(await query(url, 'SELECT id FROM plain')).toHaveLength(transfers.length);
    });
    const view = await server.view('constructor');
    expect(view.chains.map(({ chain: name }) => name).sort()).toEqual(chains.toSorted());
  });

  test('refuses an odd object in any place of a definition or a draft as bad input', async () => {
    const { server } = await setUp(2);
    const post = async (path, body) => {
      const headers = { authorization: `Bearer ${server.token}`, 'content-type': 'application/json' };
      const reply = await fetch(`${server.url}/api/v1${path}`, { method: 'POST', headers, body: JSON.stringify(body) });
      return { status: reply.status, text: await reply.text() };
    };
    const definition = {
      ...{ name: 'odd', restart: false, from_snapshot_id: 1 },
      sources: twoSinks('odd').sources,
      sinks: [{ type: 'print', from: 'transfers' }],
    };
    const rename = { kind: 'rename', node: { section: 'sources', name: 'transfers' }, to: 'toString' };
    for (const spoiled of withEachPlace(definition, ODD)) {
      const text = JSON.stringify(spoiled);
      for (const [path, body] of [
        ['/pipelines', { definition: spoiled, dry_run: true }],
        ['/drafts/edit', { text, edits: [rename] }],
        ['/drafts/check', { text }],
      ]) {
        const reply = await post(path, body);
        expect.soft(`${reply.status} ${reply.text}`, `${path} ${text}`).toMatch(/^(200|40\d) (?!.*primitive)/s);
      }
    }
    expect(await post('/pipelines', { definition: { ...definition, ['__proto__']: {} } })).toMatchObject({
      status: 400,
      text: expect.stringContaining('__proto__'),
    });
  });
});
