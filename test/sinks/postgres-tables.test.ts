import { readdirSync } from 'node:fs';
import { beforeEach, describe, expect, test } from 'vitest';
import { CONTENTS, changes, PLAIN_TABLE, trigger, usePostgres } from './postgres-rig.ts';
import { ALWAYS_COPY, columnsOf, expectFailure, listOf, MAX_UINT256 } from './rig.ts';

const db = usePostgres();
beforeEach(() => db.sql('DROP SCHEMA IF EXISTS public, chainmirror CASCADE; CREATE SCHEMA public'));

const typesOf = (table) =>
  db.values(`SELECT concat_ws(' ', attname, format_type(atttypid, atttypmod), nullif(collname, 'default'))
    FROM pg_attribute LEFT JOIN pg_collation c ON c.oid = attcollation
    WHERE attrelid = '${table}'::regclass AND attnum > 0 ORDER BY attnum`);

test('creates the schema and the table, and keeps its bookkeeping apart', async () => {
  const columns = columnsOf({
    ...{ id: 'text', n: 'int64', name: 'text', amount: 'wide', at: 'timestamp', list: listOf('text'), meta: 'text' },
    price: { kind: 'decimal', precision: 20, scale: 4 },
  });
  await db.opened({
    columns,
    key: ['id', 'n'],
    definition: { schema: 'Chain Data', schemaOverride: { meta: 'jsonb' } },
  });
  expect(await typesOf('"Chain Data".t')).toEqual([
    ...['id text C', 'n bigint', 'name text', 'amount numeric(78,0)', 'at timestamp without time zone'],
    ...['list jsonb', 'meta jsonb', 'price numeric(20,4)'],
  ]);
  expect(
    await db.values(
      "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname !~ '^(pg_|information)' ORDER BY 1",
    ),
  ).toEqual(['Chain Data.t', 'chainmirror.displaced', 'chainmirror.positions']);
});

test.each([
  ['double precision', /amount is double precision/],
  ['no_such_type', /schema_override of amount, no_such_type, is not a type/],
  ['numeric, extra text', /is not a type/],
])('leaves no table behind when the override %s is refused', async (amount, cause) => {
  await expectFailure(db.opened({ definition: { schemaOverride: { amount } } }), 'critical', cause);
  expect(await db.values("SELECT to_regclass('t')")).toEqual([null]);
});

test('keeps apart two tables whose 63-byte names differ in the last', async () => {
  for (const last of 'ab') await (await db.opened({ table: 'é'.repeat(31) + last })).send(changes('i', last));
  expect(await db.values(`SELECT id FROM ${'é'.repeat(31)}b`)).toEqual(['b']);
});

const hostile = ['a,b', '"q"', 'back\\', 'NULL', '', ' ', '{x}', 'l\nf'];

/** The pipeline's type, a value, the column's type, and the text that the column then holds. */
const CONVERSIONS = [
  ['text', '0x00fFab', 'bytea', '\\x00ffab'],
  ['text', '0x', 'bytea', '\\x'],
  ['text', '0xa,0xb', 'text[]', '{0xa,0xb}'],
  ['text', '', 'text[]', '{}'],
  ['text', '0x0a,0x0b', 'bytea[]', '{"\\\\x0a","\\\\x0b"}'],
  ['text', `{"a":"x\\u0000","b":${MAX_UINT256}}`, 'jsonb', `{"a": "x", "b": ${MAX_UINT256}}`],
  ['text', 'not "json\0', 'jsonb', '"not \\"json"'],
  ['text', 'NaN', 'json', '"NaN"'],
  ['text', '[",]"]', 'jsonb', '[",]"]'],
  ['text', '[1,]', 'jsonb', '"[1,]"'],
  ['text', '"\\ud800"', 'jsonb', '"\\"\\\\ud800\\""'],
  ['text', 'abc', 'varchar(3)', 'abc'],
  ['text', 'abc', 'char(3)', 'abc'],
  ['text', MAX_UINT256, 'numeric', MAX_UINT256],
  ['text', 'sell', 'side', 'sell'],
  [
    listOf('text'),
    JSON.stringify([...hostile, null, 'n\0']),
    'text[]',
    '{"a,b","\\"q\\"","back\\\\","NULL",""," ","{x}","l\nf",NULL,n}',
  ],
  [listOf('text'), '[]', 'varchar(5)[]', '{}'],
  [listOf('wide'), `["${MAX_UINT256}"]`, 'numeric(78,0)[]', `{${MAX_UINT256}}`],
  [listOf('int64'), '[9223372036854775807,null]', 'bigint[]', '{9223372036854775807,NULL}'],
  [listOf('binary'), '["0x00ff"]', 'bytea[]', '{"\\\\x00ff"}'],
  [listOf('boolean'), '[true]', 'boolean[]', '{t}'],
  [{ kind: 'list', item: listOf('int32') }, '[[1,2],[]]', 'jsonb[]', '{"[1, 2]",[]}'],
  [listOf('wide'), `["${MAX_UINT256}"]`, 'text', `["${MAX_UINT256}"]`],
  ['wide', MAX_UINT256, 'uint256', MAX_UINT256],
  ['wide', MAX_UINT256, 'jsonb', `"${MAX_UINT256}"`],
  ['wide', '5', 'bigint', '5'],
  ['int64', '7', 'integer', '7'],
  ['int64', '1700000000', 'timestamptz', '2023-11-14 22:13:20+00'],
  ['int64', '1700000000', 'timestamp', '2023-11-14 22:13:20'],
  ['timestamp', '2024-03-01 02:30:00.5', 'timestamptz', '2024-03-01 02:30:00.5+00'],
  ['double', 'inf', 'jsonb', '"Infinity"'],
  ['binary', '\\x00\\xFF', 'text', '0x00ff'],
];

describe.each([
  ['COPY', ALWAYS_COPY],
  ['parameter', {}],
])('an existing table, by %s', (_, tuning) => {
  test("takes values into columns of other types, whatever the server's zone", async () => {
    await db.sql(`CREATE TYPE side AS ENUM ('buy', 'sell'); CREATE DOMAIN uint256 AS numeric(78,0) CHECK (VALUE >= 0);
      CREATE TABLE t (id bytea PRIMARY KEY, ${CONVERSIONS.map(([, , type], index) => `v${index} ${type}`).join(', ')})`);
    const columns = columnsOf({
      id: 'text',
      ...Object.fromEntries(CONVERSIONS.map(([type], index) => [`v${index}`, type])),
    });
    const secret = `${db.url}?options=-c%20TimeZone%3DAsia/Kolkata%20-c%20DateStyle%3DSQL,DMY`;
    const sink = await db.opened({ columns, tuning, secret });
    const rows = [
      ['i', '0x01', ...CONVERSIONS.map(([, value]) => value)],
      ['i', '0x02', ...CONVERSIONS.map(() => null)],
    ];
    const read = () =>
      db.values(
        `SET TimeZone = 'UTC'; SELECT ARRAY[${CONVERSIONS.map((_, index) => `v${index}::text`)}] FROM t ORDER BY id`,
      );
    for (const repeat of [false, true]) {
      await sink.send(rows, { repeat });
      expect(await read()).toEqual([CONVERSIONS.map(([, , , text]) => text), CONVERSIONS.map(() => null)]);
      await sink.send(rows.map(([, ...values]) => ['d', ...values]));
      expect(await read()).toEqual([]);
    }
  });

  test.each([
    ['text', 'abcd', 'varchar(3)', /too long/],
    ['text', 'abcd', 'short', /too long/],
    ['wide', MAX_UINT256, 'bigint', /out of range/],
    ['wide', MAX_UINT256, 'numeric(76)', /numeric field overflow/],
    ['text', 'log_1', 'bytea', /bytea column v takes hex text that starts with 0x, not "log_1"/],
  ])('refuses the %s value %s for %s, and never cuts it', async (kind, value, type, cause) => {
    await db.sql(`CREATE DOMAIN short AS varchar(3); CREATE TABLE t (id text PRIMARY KEY, v ${type})`);
    const sink = await db.opened({ columns: columnsOf({ id: 'text', v: kind }), tuning });
    for (const repeat of [false, true])
      await expectFailure(sink.send([['i', 'a', value]], { repeat }), 'critical', cause);
    await sink.send([['d', 'a', value]]);
    expect(await db.values('SELECT id FROM t')).toEqual([]);
    expect(readdirSync(sink.scratch)).toEqual([]);
  });

  test('can be partitioned, and have identity columns', async () => {
    await db.sql(`CREATE TABLE t (n bigint GENERATED ALWAYS AS IDENTITY, serial serial, id text, amount numeric,
        PRIMARY KEY (id) INCLUDE (amount)) PARTITION BY RANGE (id);
      CREATE TABLE low PARTITION OF t FOR VALUES FROM ('a') TO ('m');
      CREATE TABLE high PARTITION OF t FOR VALUES FROM ('m') TO ('z')`);
    const sink = await db.opened({ tuning });
    await sink.send(changes('i', 'abm'));
    await sink.send(changes('i', 'mn', 2));
    await sink.send(changes('d', 'a'));
    expect(await db.values(CONTENTS)).toEqual(['b1', 'm2', 'n2']);
    expect(await db.values('SELECT n FROM low')).toEqual(['2']);
    await expectFailure(sink.send(changes('i', 'z')), 'critical', /no partition/);
  });

  test('has its triggers fired once for each change, also when a COPY is rolled back', async () => {
    await db.sql(`CREATE TABLE t (id text PRIMARY KEY, amount numeric, filled text NOT NULL); CREATE TABLE audit (line text);
      ${trigger('fill', 'BEFORE INSERT', 'NEW.filled = NEW.id')}
      ${trigger('audit', 'AFTER INSERT OR UPDATE OR DELETE', "INSERT INTO audit VALUES (TG_OP || ' ' || coalesce(NEW.id, OLD.id))")}`);
    const sink = await db.opened({ tuning });
    await sink.send(changes('i', 'a'));
    await sink.send(changes('i', 'ba', 2));
    await sink.send(changes('i', 'ba', 2), { repeat: true });
    await sink.send(changes('d', 'b'));
    expect(await db.values('SELECT line FROM audit ORDER BY 1')).toEqual([
      'DELETE b',
      'INSERT a',
      'INSERT b',
      'UPDATE a',
    ]);
  });

  test('reports the first error, from a trigger or another unique index', async () => {
    await db.sql(`CREATE TABLE t (id text PRIMARY KEY, amount numeric UNIQUE);
      ${trigger('picky', 'BEFORE INSERT', "IF NEW.id = 'x' THEN RAISE 'no x here'; END IF")}`);
    const sink = await db.opened({ tuning });
    await expectFailure(sink.send(changes('i', 'axb')), 'critical', /no x here.*\nA trigger refused/);
    await expectFailure(sink.send(changes('i', 'ab')), 'critical', /t_amount_key.*\n.*another unique index/);
    await sink.send(changes('i', 'a'));
    await sink.send([...changes('i', 'b'), ...changes('d', 'a')]);
    expect(await db.values(CONTENTS)).toEqual(['b1']);
  });

  test('gets a displaced row back exactly, whatever its types', async () => {
    await db.sql(`CREATE TABLE t (id timestamptz PRIMARY KEY, j json, b jsonb, none jsonb, f float8, a text[], n numeric,
        span interval, bytes bytea, c char(4), serial int GENERATED ALWAYS AS IDENTITY, g numeric GENERATED ALWAYS AS (n * 2) STORED);
      INSERT INTO t VALUES (to_timestamp(5), '{"a": 1,  "a":2}', 'null', NULL, 0.1::float8 + 0.2, '[0:1]={a,NULL}', 1.500,
        '-1 mon +2 days', '\\x00ff', 'ab')`);
    const read = () => db.values('SELECT t::text FROM t');
    const before = await read();
    const texts = Object.fromEntries(['j', 'b', 'none', 'a', 'span', 'bytes', 'c'].map((name) => [name, 'text']));
    const columns = columnsOf({ id: 'int64', f: 'double', n: 'wide', ...texts });
    const secret = `${db.url}?options=-c%20extra_float_digits%3D-3`;
    const row = [5, 1, 2, '1', '1', '1', 'x', '1 day', '0x01', 'z'];
    await (await db.opened({ columns, tuning, keyRepeats: true, secret })).send([['i', ...row]]);
    expect(await read()).not.toEqual(before);
    await (await db.opened({ columns, tuning, keyRepeats: true })).send([['d', ...row]]);
    expect(await read()).toEqual(before);
    expect(await db.values('SELECT key FROM chainmirror.displaced')).toEqual([]);
  });
});

test.each([
  ['wide', 'real'],
  ['wide', 'numeric(78,-2)'],
  ['wide', 'money'],
  ['wide', 'rough'],
  ['int64', 'double precision'],
  ['int32', 'real'],
  ['text', 'double precision'],
  [listOf('wide'), 'double precision[]'],
  [{ kind: 'decimal', precision: 10, scale: 4 }, 'numeric(10,2)'],
  ['double', 'bigint'],
  ['boolean', 'bytea'],
  ['timestamp', 'date'],
])('refuses at open to write %j into %s', async (type, declared) => {
  await db.sql(`CREATE DOMAIN rough AS float8; CREATE TABLE t (id text PRIMARY KEY, v ${declared})`);
  await expectFailure(
    db.opened({ columns: columnsOf({ id: 'text', v: type }) }),
    'critical',
    `column v is ${declared}, which`,
  );
});

test('names a column that differs only in case, and a key that an upsert cannot use', async () => {
  await db.sql('CREATE TABLE t (id text PRIMARY KEY DEFERRABLE, blockNumber bigint)');
  const opening = db.opened({ columns: columnsOf({ id: 'text', blockNumber: 'int64' }) });
  await expectFailure(opening, 'critical', /no unique index.*spells the column blockNumber as blocknumber/);
});

test('a filled table is not tried with COPY for every batch, and COPY comes back', async () => {
  await db.sql(`${PLAIN_TABLE} INSERT INTO t VALUES ('a', 0); CREATE SEQUENCE copies MINVALUE 0;
    ${trigger('counter', 'BEFORE INSERT', "IF current_query() ~ '^COPY' THEN PERFORM nextval('copies'); END IF")}
    SELECT nextval('copies')`);
  const copies = async () => Number(await db.values('SELECT last_value FROM copies'));
  const sink = await db.opened();
  for (let amount = 1; amount <= 24; amount++) await sink.send(changes('i', 'a', amount));
  expect(await db.values(CONTENTS)).toEqual(['a24']);
  expect(await copies()).toBe(2);
  await sink.send(changes('i', 'b'));
  expect(await copies()).toBe(3);
  await sink.send(changes('i', 'c'), { repeat: true });
  expect(await copies()).toBe(3);
});
