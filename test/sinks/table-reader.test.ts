import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import fc from 'fast-check';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { usedBuffer } from '../../src/base/garbage.ts';
import { pgbouncerProgram, realPostgres, startPgBouncer } from '../support/postgres.ts';
import { needs } from '../support/skip.ts';
import { counts } from './conformance-reading.ts';
import { usePostgres } from './postgres-rig.ts';
import { columnsOf, expectFailure, listOf, MAX_UINT256, postgresTable, useRig } from './rig.ts';

const rig = useRig();
const columns = columnsOf({ id: 'text', block: 'int64', note: 'text' });
const filled = (type = 'bigint') => `CREATE TABLE t (id text PRIMARY KEY, block ${type}, note text, theirs text);
  INSERT INTO t VALUES ('a', '9', 'x', 'y'), ('b', '10', NULL, 'y'), ('c', '100', 'z', 'y'), ('d', NULL, 'z', 'y');`;
const A = ['a', 9, 'x'];
const B = ['b', 10, null];

/** `place` gives the sink's definition and secret; `run` executes SQL there. */
function readerConformance(place, run) {
  const reader = (context = {}) => rig.readerFor(place().definition, { columns, ...place(), ...context });

  test.each(['bigint', 'numeric', 'text'])('reads a block number held as %s', async (type) => {
    await run(filled(type));
    const table = await reader();
    const found = [await table.highest(), await table.highest(99), await table.highest(9), await table.highest(8)];
    expect(found).toEqual([100, 10, 9, null]);
    expect(await table.compare([A, B], 9, 99)).toEqual(counts(2));
    expect(readdirSync(table.scratch)).toEqual([]);
  });

  test('a missing or empty table has no highest block', async () => {
    expect(await (await reader()).highest()).toBeNull();
    await run(`${filled()} DELETE FROM t`);
    expect(await (await reader()).highest()).toBeNull();
  });

  test('puts each kind of difference in words', async () => {
    await run(filled());
    const table = await reader();
    expect(await table.compare([A, ['b', 10, '']], 9, 10)).toMatchObject({
      ...{ same: 1, changed: 1 },
      listed: ['in the row with id = "b", note is NULL in the table and "" in the pipeline'],
    });
    expect(await table.compare([A, ['c', 9, 'z'], ['e', 9, 'z']], 9, 9)).toMatchObject({
      ...{ same: 1, moved: 1, missing: 1, extra: 0 },
      listed: [expect.stringContaining('"c", block is "100" in the table'), 'the table lacks the row with id = "e"'],
    });
    expect(await table.compare([], 9, 10)).toMatchObject({
      extra: 2,
      listed: ['only the table has the row with id = "a"', 'only the table has the row with id = "b"'],
    });
  });

  test('a table without an index is compared too, and a key that it has twice is extra once', async () => {
    await run(`${filled().replace('PRIMARY KEY', '')} INSERT INTO t VALUES ('a', 9, 'twin', NULL)`);
    const table = await reader();
    expect(await table.compare([A, ['b', 10, '']], 9, 10)).toMatchObject({ same: 1, changed: 1, extra: 1 });
    expect(await table.view()).toMatchObject({ isIndexed: false, isCreated: false, position: null });
  });

  test('text that moves from one column to the next is a change', async () => {
    await run("CREATE TABLE t (id text PRIMARY KEY, a text, b text); INSERT INTO t VALUES ('k', 'x', '1:y-')");
    const table = await reader({ columns: columnsOf({ id: 'text', a: 'text', b: 'text' }) });
    expect(await table.compare([['k', 'x', '1:y-']])).toEqual(counts(1));
    expect(await table.compare([['k', 'x4:1:y', null]])).toMatchObject({ changed: 1 });
  });

  test('shows long values where they differ', async () => {
    const long = (middle) => `${'0'.repeat(500)}${middle}${'0'.repeat(500)}`;
    await run(`${filled()} UPDATE t SET note = '${long('old')}'`);
    const { listed } = await (await reader()).compare([['a', 9, long('new')]], 9, 9);
    expect(listed[0]).toMatch(/"…0{20}old0{77}…" in the table and "…0{20}new0{77}…"/);
  });

  test('skips a column that the table lacks, unless it is the key or the block', async () => {
    await run(filled());
    const wider = [...columns, ...columnsOf({ gained: 'int32' })];
    expect(await (await reader({ columns: wider })).compare([[...A, 1]], 9, 9)).toEqual(counts(1));
    const keyless = await reader({ columns: wider, key: ['id', 'gained'] });
    await expectFailure(keyless.compare([[...A, 1]]), 'critical', /lacks the key column gained/);
    await expectFailure((await reader()).highest(5, 'gained'), 'critical', /lacks the column gained/);
  });

  test('refuses text that is no block number', async () => {
    await run(`${filled('text')} UPDATE t SET block = 'pending' WHERE id = 'a'`);
    await expectFailure((await reader()).highest(), 'critical', /block of .* not a block number/);
  });

  test('narrows a table of many pages down to its faults, with garbage collected meanwhile', async () => {
    const length = 12_000;
    await run(`${filled()} DELETE FROM t; INSERT INTO t (id, block, note)
      WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < ${length - 1}) SELECT 'k' || i, i, 'x' FROM n`);
    const collecting = setInterval(() => usedBuffer(2 ** 30), 20);
    onTestFinished(() => clearInterval(collecting));
    const table = await reader();
    const rows = Array.from({ length }, (_, at) => [`k${at}`, at, at === 7 ? 'y' : 'x']);
    expect(await table.compare(rows)).toMatchObject({ same: length - 1, changed: 1, extra: 0 });
    expect(await table.compare(rows.slice(0, 1))).toMatchObject({ same: 1, extra: length - 1 });
  });

  test('counts as a model does', async () => {
    await run(filled());
    const table = await reader();
    const side = fc.dictionary(fc.constantFrom(...'abcdef'), fc.constantFrom('x', 'X', null));
    const property = fc.asyncProperty(side, side, async (ours, theirs) => {
      const inserts = Object.entries(theirs).map(
        ([id, note]) => `INSERT INTO t VALUES ('${id}', 1, ${note ? `'${note}'` : 'NULL'}, NULL);`,
      );
      await run(`DELETE FROM t; ${inserts.join('')}`);
      const shared = Object.keys(ours).filter((id) => id in theirs);
      const same = shared.filter((id) => ours[id] === theirs[id]).length;
      expect(await table.compare(Object.entries(ours).map(([id, note]) => [id, 1, note]))).toMatchObject({
        ...{ same, changed: shared.length - same },
        missing: Object.keys(ours).length - shared.length,
        extra: Object.keys(theirs).length - shared.length,
      });
    });
    await fc.assert(property, { seed: 3, numRuns: 15 });
  });
}

test.each(['print', 'blackhole'])('%s has no table', async (type) => {
  expect(await rig.readerFor({ type }, { columns })).toBeNull();
});

describe('SQLite', () => {
  let definition: { type: string; path: string; table: string };
  beforeEach(() => {
    definition = { type: 'sqlite', path: join(rig.folder, `${randomUUID()}.db`), table: 't' };
  });
  function run(sql) {
    const database = new DatabaseSync(definition.path);
    database.exec(sql);
    database.close();
  }

  readerConformance(() => ({ definition }), run);

  test('creates no file, and changes no byte of one', async () => {
    const table = await rig.readerFor(definition, { columns });
    await table.highest();
    expect(existsSync(definition.path)).toBe(false);
    run(filled());
    const before = readFileSync(definition.path);
    expect(await table.compare([A], 9, 9)).toEqual(counts(1));
    expect(readFileSync(definition.path).equals(before)).toBe(true);
  });

  test('names a file that is no database', async () => {
    writeFileSync(definition.path, 'id,block\n'.repeat(100));
    await expectFailure((await rig.readerFor(definition, { columns })).highest(), 'critical', /not a database/);
  });
});

needs(realPostgres).describe('Postgres', () => {
  const db = usePostgres();
  const definition = postgresTable('t');
  beforeEach(() => db.fresh());

  readerConformance(() => ({ definition, secret: db.url }), db.sql);

  test("compares in the table's own types", async () => {
    await db.sql(`CREATE TABLE t (id bytea PRIMARY KEY, block numeric, topics text[], doc jsonb, loose json,
        amount numeric(80,2), seconds timestamptz, coarse timestamp(0), padded char(5), short varchar(2));
      INSERT INTO t VALUES ('\\xab', 7.0, '{0x1,0x2}', '{"a":1,"b":2}', '[1,  2]', ${MAX_UINT256},
        '1970-01-01 01:01:00+01', '2024-01-01 00:00:01', 'ab', 'ab')`);
    const types = { id: 'text', block: 'int64', topics: 'text', doc: 'text', loose: listOf('int32'), amount: 'wide' };
    const all = columnsOf({ ...types, seconds: 'int64', coarse: 'timestamp', padded: 'text', short: 'text' });
    const table = await rig.readerFor(definition, { columns: all, secret: db.url });
    const row = ['0xAB', 7, '0x1,0x2', '{"b":2,"a":1}', '[1,2]', MAX_UINT256, 60, '2024-01-01 00:00:00.9', 'ab', 'ab'];
    expect(await table.compare([row])).toEqual(counts(1, { narrowed: true }));
    const others = [8, '0x2,0x1', '{"a":1}', '[2,1]', 1, 61, '2024-01-01 00:00:00.1', 'abc', 'abc'];
    for (const [at, other] of others.entries()) {
      const { listed } = await table.compare([row.with(at + 1, other)]);
      expect(listed[0]).toContain(`, ${all[at + 1].name} is `);
    }
  });

  test('the usual types agree by their digests alone', async () => {
    await db.sql(`CREATE TABLE t (id bytea PRIMARY KEY, price numeric(9,3), at timestamptz, day timestamp, ok boolean);
      INSERT INTO t VALUES ('\\xab', 10.5, '1970-01-01 01:01:00+01', '2024-01-01 00:00:00.25', true)`);
    const price = { kind: 'decimal', precision: 9, scale: 2 };
    const all = columnsOf({ id: 'text', price, at: 'int64', day: 'timestamp', ok: 'boolean' });
    const table = await rig.readerFor(definition, { columns: all, secret: db.url });
    expect(await table.compare([['0xAB', '10.50', 60, '2024-01-01 00:00:00.25', true]])).toEqual(counts(1));
  });

  test('a key that the table spells in its own way still finds its row', async () => {
    await db.sql("CREATE TABLE t (id inet PRIMARY KEY, block bigint, note text); INSERT INTO t VALUES ('::1', 9, 'x')");
    const table = await rig.readerFor(definition, { columns, secret: db.url });
    expect(await table.compare([['0:0::0001', 9, 'x']])).toEqual(counts(1, { narrowed: true }));
  });

  async function readAsGuest(route) {
    const database = new URL(db.url).pathname.slice(1);
    await db.sql(`${filled()} REVOKE TEMP ON DATABASE ${database} FROM PUBLIC`);
    const relations = () => db.values('SELECT count(*) FROM pg_class');
    const before = await relations();
    const table = await rig.readerFor(definition, { columns, secret: await route() });
    expect([await table.highest(), await table.compare([A, B], 9, 10)]).toEqual([100, counts(2)]);
    expect(await relations()).toEqual(before);
  }

  test('needs only SELECT, and says so', async () => {
    await readAsGuest(async () => (await db.role('GRANT SELECT ON t TO ROLE')).secret);
    const table = await rig.readerFor(definition, { columns, secret: (await db.role()).secret });
    await expectFailure(table.highest(), 'critical', /GRANT SELECT ON "public"."t"/);
  });

  needs({ pgbouncer: pgbouncerProgram }).test('works through PgBouncer', async () => {
    const pooler = await startPgBouncer(db.server);
    onTestFinished(pooler.close);
    await readAsGuest(() => pooler.through(db.url));
  });
});
