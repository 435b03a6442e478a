import { rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { beforeEach, describe, expect, test } from 'vitest';
import { quoteName } from '../../src/engine/quote.ts';
import { conformance } from './conformance.ts';
import { selectAll, tableConformance } from './conformance-tables.ts';
import { columnsOf, expectFailure, MAX_UINT256, positionAt, useRig } from './rig.ts';

const rig = useRig();
let path: string;
let files = 0;
beforeEach(() => {
  path = join(rig.folder, `${++files}.db`);
});

const sinkOn = (table, context, name = 'out') => rig.sinkFor({ type: 'sqlite', name, path, table }, context);

function using(work) {
  const database = new DatabaseSync(path);
  try {
    return work(database);
  } finally {
    database.close();
  }
}

const run = (sql) => using((database) => database.exec(sql));

const all = (sql) =>
  using((database) => {
    const statement = database.prepare(sql);
    statement.setReadBigInts(true);
    return statement.all().map(Object.values);
  });

const asText = (value) =>
  value instanceof Uint8Array ? `\\x${Buffer.from(value).toString('hex')}` : (value?.toString() ?? null);

describe('SQLite', () =>
  conformance({
    keys: (table) => ({ type: 'sqlite', path, table }),
    dropsNul: true,
    read: (table, { columns }) =>
      all(
        selectAll(
          table,
          columns.map(({ name }) => quoteName(name)),
        ),
      ).map((row) => Object.fromEntries(columns.map(({ name }, index) => [name, row[index]]))),
  }));

describe('SQLite, as a table', () =>
  tableConformance({
    dialect: 'sqlite',
    positions: '_chainmirror_positions',
    sink: sinkOn,
    run,
    read: (table, names) => all(selectAll(table, names.map(quoteName))).map((row) => row.map(asText)),
  }));

test('creates its folders, and writes while someone reads', async () => {
  path = join(rig.folder, 'a', 'b', 'new.db');
  const sink = await sinkOn('t');
  await sink.open();
  const reader = new DatabaseSync(path);
  reader.exec('BEGIN; SELECT * FROM t');
  await sink.send([['i', 'a', MAX_UINT256]]);
  expect(reader.prepare('SELECT * FROM t').all()).toEqual([]);
  reader.close();
  expect(all('SELECT amount, typeof(amount) FROM t')).toEqual([[MAX_UINT256, 'text']]);
});

test("another program's write lock is transient", async () => {
  const sink = await sinkOn('t');
  await sink.open();
  const other = new DatabaseSync(path);
  other.exec('BEGIN IMMEDIATE');
  await expectFailure(sink.send([['i', 'a', 1]]), 'transient', /locked/);
  await expectFailure((await sinkOn('t')).open(), 'transient', /locked/);
  other.close();
  await sink.send([['i', 'a', 1]]);
  expect(all('SELECT id FROM t')).toEqual([['a']]);
});

test('two sinks share a file', async () => {
  const fill = async (table) => {
    const sink = await sinkOn(table, {}, table);
    await sink.open();
    for (let id = 0; id < 20; id++) await sink.send([['i', id, id]]);
  };
  await Promise.all([fill('a'), fill('b')]);
  expect(all('SELECT count(*) FROM a JOIN b USING (id, amount)')).toEqual([[20n]]);
});

test.each([
  ['wide', 'NUMERIC(78,0)'],
  ['wide', 'BIGINT'],
  ['text', 'STRING'],
  ['int64', 'FLOAT'],
  ['double', 'TEXT'],
])('refuses a %s value for a %s column, which would change it', async (kind, declared) => {
  run(`CREATE TABLE t (id TEXT PRIMARY KEY, v ${declared})`);
  const sink = await sinkOn('t', { columns: columnsOf({ id: 'text', v: kind }) });
  await expectFailure(sink.open(), 'critical', `column v is ${declared}, which cannot hold every ${kind}`);
});

test('uses a strict table with a row id and names in another case', async () => {
  run('CREATE TABLE Strict (n INTEGER PRIMARY KEY NOT NULL, ID TEXT UNIQUE, Amount ANY) STRICT');
  const sink = await sinkOn('strict');
  await sink.open();
  await sink.send([['i', 'a', MAX_UINT256]]);
  expect(all('SELECT * FROM Strict')).toEqual([[1n, 'a', MAX_UINT256]]);
  expect(await (await sinkOn('STRICT')).open()).toEqual(positionAt(1));
});

test('brings back each value in its own storage class', async () => {
  const before = [9223372036854775807n, 0.30000000000000004, '1', Buffer.from([0, 255]), null];
  run('CREATE TABLE t (id INTEGER PRIMARY KEY, amount)');
  using((database) => before.map((value, id) => database.prepare('INSERT INTO t VALUES (?, ?)').run(id, value)));
  const stored = all('SELECT *, typeof(amount) FROM t');
  const sink = await sinkOn('t', { keyRepeats: true, columns: columnsOf({ id: 'int64', amount: 'wide' }) });
  await sink.open();
  await sink.send(before.map((_, id) => ['i', id, 7]));
  expect(all('SELECT DISTINCT amount FROM t')).toEqual([['7']]);
  await sink.send(before.map((_, id) => ['d', id, 7]));
  expect(all('SELECT *, typeof(amount) FROM t')).toEqual(stored);
});

test("a table's ON CONFLICT IGNORE drops no row in silence", async () => {
  run('CREATE TABLE t (id TEXT PRIMARY KEY, amount TEXT UNIQUE ON CONFLICT IGNORE)');
  const sink = await sinkOn('t');
  await sink.open();
  await expectFailure(
    sink.send(['a', 'b'].map((id) => ['i', id, 1])),
    'critical',
    /UNIQUE constraint failed: t.amount/,
  );
});

test('notices that its file was deleted', async () => {
  path = join(rig.folder, 'doomed', 'file.db');
  const sink = await sinkOn('t');
  await sink.open();
  rmSync(dirname(path), { recursive: true });
  await expectFailure(sink.send([['i', 'a', 1]]), 'transient', /dropped or replaced/);
});

test('names a path that is no database', async () => {
  writeFileSync(path, 'id,amount\n'.repeat(100));
  await expectFailure((await sinkOn('t')).open(), 'critical', `${path}: file is not a database`);
  path = join(path, 'inside.db');
  await expectFailure((await sinkOn('t')).open(), 'critical', path);
});
