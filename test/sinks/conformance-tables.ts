import fc from 'fast-check';
import { beforeEach, expect, test } from 'vitest';
import { quoteName } from '../../src/engine/quote.ts';
import { readingConformance } from './conformance-reading.ts';
import { sqlConformance } from './conformance-sql.ts';
import { HOSTILE, sorted } from './conformance-values.ts';
import { changes, columnsOf, expectFailure, listOf, MAX_UINT256, pairs, positionAt } from './rig.ts';

/**
 * What a sink whose rows and position share a transaction must do, beyond `conformance`. `destination` has:
 * `dialect`; `sink(table, context)`; `run(sql)`; `read(table, names)`, every row with each value as text;
 * and `positions`, the name of the bookkeeping table.
 */
export function tableConformance(destination) {
  let tables = 0;
  let table: string;
  beforeEach(() => {
    table = `t${++tables}`;
  });
  const make = (context = {}) => destination.sink(table, context);
  async function opened(context = {}) {
    const sink = await make(context);
    await sink.open();
    return sink;
  }
  const held = async (names = ['id', 'amount']) => sorted(await destination.read(table, names));
  const WIDE = destination.dialect === 'sqlite' ? 'TEXT' : 'NUMERIC(78,0)';
  const createTable = (more = '') =>
    destination.run(`CREATE TABLE ${table} (id TEXT PRIMARY KEY, amount ${WIDE}${more})`);

  test('stores the position with the rows, and without any', async () => {
    const sink = await make();
    expect(await sink.open()).toBeNull();
    expect(await (await make()).open('keep')).toBeNull();
    await sink.send(changes('i', 'a=1'));
    expect(await (await make()).open('keep')).toEqual(positionAt(1));
    const position = { epoch: 2 ** 53, entry: 7, checkpoint: `{"a":"it's \\" \\\\ $1"}` };
    await sink.send([], { position });
    expect(await (await make({ writer: 'second' })).open()).toEqual(position);
    expect(await (await make({ pipeline: 'other' })).open()).toBeNull();
  });

  test('applies an entry once, and the same number again in a new epoch', async () => {
    const sink = await opened();
    await sink.send(changes('i', 'a=1'), { position: positionAt(5) });
    await sink.send(changes('i', 'b=2'), { position: positionAt(5) });
    await sink.send(changes('d', 'a=1'), { position: positionAt(4) });
    expect(await held()).toEqual(pairs('a=1'));
    await sink.send(changes('i', 'c=3'), { position: positionAt(5, 2) });
    expect(await held()).toEqual(pairs('a=1 c=3'));
  });

  test('a batch that fails stores neither rows nor position', async () => {
    await createTable(", CHECK (id <> 'zz')");
    const sink = await opened();
    await sink.send(changes('i', 'a=1'));
    await expectFailure(
      sink.send([...changes('d', 'a=1'), ...changes('i', 'b=2 zz=3')]),
      'critical',
      /check constraint/i,
    );
    await expectFailure(sink.send(changes('i', 'b=2 zz=3')), 'critical', /check constraint/i);
    expect(await held()).toEqual(pairs('a=1'));
    expect(await (await make()).open('keep')).toEqual(positionAt(1));
  });

  test('a writer that was taken over can neither write nor come back', async () => {
    const first = await opened();
    const second = await opened({ writer: 'second' });
    await expectFailure(first.send(changes('i', 'a=1')), 'critical', /taken over/);
    await expectFailure(first.send([]), 'critical', /taken over/);
    await expectFailure((await make()).open('keep'), 'critical', /taken over/);
    await second.send(changes('i', 'b=2'));
    expect(await held()).toEqual(pairs('b=2'));
  });

  test('a writer with an earlier lease cannot take the table back, and one without a lease can', async () => {
    const second = await opened({ writer: '10:second' });
    await expectFailure((await make({ writer: '9:first' })).open('take'), 'critical', /taken over/);
    await second.send(changes('i', 'b=2'));
    expect(await (await make({ writer: 'embedded' })).open('take')).toEqual(positionAt(1));
  });

  test('two pipelines can create and fill one table at once', async () => {
    const fill = async (pipeline) => (await opened({ pipeline })).send([['i', pipeline, 1]]);
    await Promise.all(['a', 'b', 'c'].map(fill));
    expect(await held()).toEqual(pairs('a=1 b=1 c=1'));
  });

  test("a table that has gone takes every pipeline's position and images with it", async () => {
    await createTable();
    await destination.run(`INSERT INTO ${table} VALUES ('a', 0)`);
    const other = await opened({ pipeline: 'other', keyRepeats: true });
    await other.send(changes('i', 'a=1'));
    await destination.run(`DROP TABLE ${table}`);
    await expectFailure(other.send(changes('i', 'b=1')), 'transient', /dropped or replaced/);
    await (await opened()).send(changes('i', 'a=2'));
    await expectFailure(other.send([]), 'transient', /dropped or replaced/);
    const again = await make({ pipeline: 'other', keyRepeats: true });
    expect(await again.open('keep')).toBeNull();
    await again.send(changes('d', 'a=1'));
    expect(await held()).toEqual([]);
  });

  test('a table that the user made anew has no position', async () => {
    await (await opened()).send(changes('i', 'a=1'));
    await destination.run(`DROP TABLE ${table}`);
    await createTable();
    expect(await (await make()).open()).toBeNull();
  });

  test('a copy of the table, put in its place, keeps the position', async () => {
    await (await opened()).send(changes('i', 'a=1'));
    await destination.run(`ALTER TABLE ${table} RENAME TO old_${table}`);
    await createTable();
    await destination.run(`INSERT INTO ${table} SELECT * FROM old_${table}`);
    expect(await (await make()).open()).toEqual(positionAt(1));
  });

  test('refuses bookkeeping of a newer format', async () => {
    await opened();
    await destination.run(`UPDATE ${destination.positions} SET format = 2 WHERE table_name = '${table}'`);
    await expectFailure((await make({ writer: 'second' })).open(), 'critical', /format 2.*\nUpgrade/);
  });

  test('uses an existing table as it is', async () => {
    await destination.run(`CREATE TABLE ${table} (note TEXT NOT NULL DEFAULT 'default', amount ${WIDE}, id TEXT,
      loud TEXT GENERATED ALWAYS AS (upper(id)) STORED, UNIQUE (id))`);
    await destination.run(`INSERT INTO ${table} (id, amount, note) VALUES ('a', 0, 'mine')`);
    await (await opened()).send(changes('i', 'a=1 b=2'));
    expect((await held(['id', 'amount', 'note', 'loud'])).map(String)).toEqual(['a,1,mine,A', 'b,2,default,B']);
  });

  test('names every mismatch at once', async () => {
    await destination.run(`CREATE TABLE ${table} (id TEXT, amount DOUBLE PRECISION, n REAL, owner TEXT NOT NULL,
      loud TEXT GENERATED ALWAYS AS (upper(id)) STORED, PRIMARY KEY (id, owner))`);
    await destination.run(`CREATE UNIQUE INDEX partial_${table} ON ${table} (id) WHERE owner = ''`);
    await destination.run(`CREATE UNIQUE INDEX lower_${table} ON ${table} (id, lower(owner))`);
    const sink = await make({ columns: columnsOf({ id: 'text', amount: 'wide', n: 'int64', loud: 'text' }) });
    const { message, hint } = await expectFailure(sink.open(), 'critical', /no unique index on exactly the key \(id\)/);
    for (const cause of [/amount is double/i, /n is real/i, /owner is NOT NULL/, /loud is generated/]) {
      expect(message).toMatch(cause);
    }
    expect(hint).toContain('set primary_key to (id, owner)');
  });

  test('refuses a view', async () => {
    await destination.run(`CREATE VIEW ${table} AS SELECT 'a' AS id`);
    await expectFailure((await make()).open(), 'critical', /is not a table/);
  });

  const run = (sql) => destination.run(sql.replaceAll('$t', table));
  sqlConformance({ make, opened, held, run, create: createTable });
  readingConformance({ dialect: destination.dialect, make, opened, held, run });

  test('keeps lists and structs as JSON, with wide values exact and NUL removed', async () => {
    const struct = { kind: 'struct', fields: columnsOf({ name: 'text', ratio: 'double' }) };
    const sink = await opened({
      columns: columnsOf({ id: 'int32', wides: listOf('wide'), texts: listOf('text'), struct }),
    });
    const texts = JSON.stringify([...HOSTILE, 'a\0\0b', '\\\0', null]);
    await sink.send([['i', 1, `["${MAX_UINT256}"]`, texts, '{"name":"NaN \\" inf\\u0000","ratio":-Infinity}']]);
    expect((await held(['wides', 'texts', 'struct']))[0].map((json) => JSON.parse(json))).toEqual([
      [MAX_UINT256],
      [...HOSTILE, 'ab', '\\', null],
      { name: 'NaN " inf', ratio: '-Infinity' },
    ]);
  });

  test('a table of only its key takes the line that ends a COPY, and takes it again', async () => {
    const sink = await opened({ columns: columnsOf({ id: 'text' }) });
    for (const _ of [1, 2]) {
      await sink.send(HOSTILE.map((text) => ['i', text]));
      expect(await held(['id'])).toEqual(sorted(HOSTILE.map((text) => [text])));
    }
  });

  test('removes NUL from values, and keeps apart keys that differ only by it', async () => {
    const sink = await opened({ columns: columnsOf({ id: 'text', value: 'text' }) });
    await sink.send(['a', 'a\0', 'a␀0'].map((id, index) => ['i', id, `\0x\0${index}`]));
    expect(await held(['id', 'value'])).toEqual(sorted(pairs('a=x0 a␀0=x1 a␀␀0=x2')));
    await sink.send([['d', 'a\0', null]]);
    expect(await held(['value'])).toEqual([['x0'], ['x2']]);
  });

  test('takes more values than a statement has parameters', async () => {
    const names = ['id', ...Array.from({ length: 120 }, (_, index) => `n${index}`)];
    const sink = await opened({ columns: names.map((name) => ({ name, type: { kind: 'int32' } })), keyRepeats: true });
    const rows = Array.from({ length: 560 }, (_, row) => names.map((_, column) => `${row + column}`));
    await sink.send(rows.map((row) => ['i', ...row]));
    expect(await held(names)).toEqual(sorted(rows));
  });

  test('takes hostile names', async () => {
    table = `${table} "x"; it's \\ $1 ?é`;
    const names = [
      'op',
      'c1',
      'select',
      'Mixed Case',
      `a"b'c\\`,
      '$1',
      'x.y\n--',
      't',
      's',
      'b',
      'key',
      'image',
      'sink',
    ];
    const context = {
      columns: names.map((name) => ({ name, type: { kind: 'text' } })),
      key: names.slice(3, 7).reverse(),
    };
    await (await opened(context)).send([['i', ...names]]);
    const sink = await opened({ ...context, pipeline: `it's \\ "$1"`, keyRepeats: true });
    const changed = names.map((name) => (context.key.includes(name) ? name : 'changed'));
    await sink.send([['i', ...changed]]);
    expect(await held(names)).toEqual([changed]);
    await sink.send([['d', ...changed]]);
    expect(await held(names)).toEqual([names]);
  });

  test('brings back a row that was there before, once, also after a restart', async () => {
    await createTable(", note TEXT DEFAULT 'default'");
    await destination.run(`INSERT INTO ${table} VALUES ('a', '${MAX_UINT256}', 'mine'), ('b', NULL, NULL)`);
    const sink = await opened({ keyRepeats: true });
    await sink.send(changes('i', 'a=1 b=2 c=3'));
    await sink.send(changes('u', 'a=4 c=5'));
    await sink.send(changes('i', 'a=4 c=5'), { repeat: true });
    await destination.run(`UPDATE ${table} SET note = 'edited' WHERE id = 'b'`);
    const restarted = await opened({ keyRepeats: true, writer: 'second' });
    await restarted.send(changes('d', 'a=4 b=2 c=5'));
    expect(await held(['id', 'amount', 'note'])).toEqual([
      ['a', MAX_UINT256, 'mine'],
      ['b', null, 'edited'],
    ]);
    await restarted.send(changes('d', 'a=4'));
    expect(await held(['id'])).toEqual([['b']]);
  });

  test('a newer image replaces an older, and outlasts a change of columns', async () => {
    await createTable();
    await destination.run(`INSERT INTO ${table} VALUES ('a', 1)`);
    const sink = await opened({ keyRepeats: true });
    await sink.send(changes('i', 'a=2'));
    await sink.send(changes('i', 'a=3'));
    const changed = await opened({ keyRepeats: true, columns: columnsOf({ id: 'text', note: 'text' }) });
    await changed.send(changes('u', 'a=new'));
    await changed.send(changes('d', 'a=new'));
    expect(await held(['id', 'amount', 'note'])).toEqual([['a', '2', null]]);
  });

  test('saves no image where keys do not repeat', async () => {
    await createTable();
    await destination.run(`INSERT INTO ${table} VALUES ('a', 1)`);
    const sink = await opened();
    await sink.send(changes('i', 'a=2'));
    await sink.send(changes('d', 'a=2'));
    expect(await held()).toEqual([]);
  });

  test('agrees with a model over random batches', async () => {
    const text = fc.string({ unit: fc.constantFrom(...'a\\."\',\n\r {}é😀'), maxLength: 6 });
    const change = fc.tuple(fc.constantFrom('i', 'u', 'd'), fc.constantFrom(...HOSTILE.slice(0, 7)), fc.option(text));
    const batch = fc.record({ rows: fc.uniqueArray(change, { selector: ([, id]) => id }), repeat: fc.boolean() });
    const property = fc.asyncProperty(fc.array(batch, { minLength: 4 }), fc.boolean(), async (batches, keyRepeats) => {
      table = `t${++tables}`;
      const sink = await opened({ keyRepeats, columns: columnsOf({ id: 'text', value: 'text' }) });
      const [model, images] = [new Map(), new Map()];
      for (const { rows, repeat } of batches) {
        await sink.send(rows, { repeat });
        for (const [op, id, value] of rows) {
          if (op === 'i' && keyRepeats && !repeat && model.has(id)) images.set(id, model.get(id));
          if (op !== 'd') model.set(id, value);
          else if (images.has(id)) model.set(id, images.get(id));
          else model.delete(id);
          if (op === 'd') images.delete(id);
        }
        expect(await held(['id', 'value'])).toEqual(sorted([...model]));
      }
      await sink.close();
    });
    await fc.assert(property, { seed: 45, numRuns: 8 });
  });
}

export const selectAll = (table, expressions) => `SELECT ${expressions.join(', ')} FROM ${quoteName(table)}`;
