import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Connection, identifier } from '../../src/sinks/clickhouse/connection.ts';
import { tryClickHouse } from '../../src/sinks/clickhouse/trial.ts';
import { RowRefused } from '../../src/sinks/sink.ts';
import { startClickHouse, withChdb } from '../support/clickhouse.ts';
import { eventually } from '../support/eventually.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { needs } from '../support/skip.ts';
import { conformance } from './conformance.ts';
import { counts } from './conformance-reading.ts';
import { remoteConformance, useTables } from './conformance-remote.ts';
import { sorted } from './conformance-values.ts';
import { changes, columnsOf, expectFailure, pairs, positionAt, useRig } from './rig.ts';

const GOLDSKY = `(id String, amount UInt256, note String, insert_time DateTime('Asia/Tokyo') DEFAULT now(),
  is_deleted UInt8 DEFAULT 0) ENGINE = ReplacingMergeTree(insert_time, is_deleted) ORDER BY id
  SETTINGS non_replicated_deduplication_window = 100`;

test('an error in the middle of an answer is not read as a row', async () => {
  // Once its status is sent, an older server writes an error in the format of the rows, unless it is told not to.
  const server = createServer(({ url }, response) => {
    const error = 'Code: 241. DB::Exception: Memory limit exceeded. (MEMORY_LIMIT_EXCEEDED)';
    response.end(`["a"]\n${url.includes('http_write_exception_in_output_format=0') ? error : `["${error}"]`}\n`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const connection = new Connection('OUT', `http://127.0.0.1:${server.address().port}`);
  onTestFinished(() => connection.close().then(() => void server.close()));
  await expectFailure(connection.all('SELECT id FROM rows'), 'transient', /Code: 241/);
});

needs(withChdb).describe('ClickHouse', () => {
  let server: Awaited<ReturnType<typeof startClickHouse>>;
  beforeAll(async () => {
    server = await startClickHouse();
  });
  afterAll(() => server.stop());

  function read(table, columns, final = 'FINAL') {
    const shown = ({ name, type: { kind } }, at) => {
      const text = { binary: 'hex', list: 'toJSONString', struct: 'toJSONString' }[kind] ?? 'toString';
      return `${text}(${identifier(name)}) AS _${at}`;
    };
    return server
      .run(`SELECT ${columns.map(shown).join(', ')} FROM ${table} ${final}`)
      .then((rows) => rows.map((row) => Object.fromEntries(columns.map(({ name }, at) => [name, row[`_${at}`]]))));
  }

  const destination = (more, final) => ({
    keys: (table) => ({ type: 'clickhouse', secret_name: 'OUT', table, ...more }),
    port: () => server.port,
    secret: (port) => server.url(port),
    wrongSecret: (port) => server.url(port, 'hunter2'),
    read: (table, { columns }) => read(table, columns, final),
    dropsNul: true,
    cannotHold: {
      wide: [`${-(2n ** 255n)}`],
      date: ['0001-01-01', '9999-12-31', 'infinity', '0044-03-15 (BC)'],
      timestamp: ['294246-12-31 23:59:59.999999', '0044-03-15 (BC) 01:00:00'],
    },
  });
  describe('appending', () => conformance(destination({}, 'FINAL')));
  describe('deleting', () => conformance(destination({ append_only_mode: false }, '')));

  describe('tables', () => {
    const rig = useRig();
    const tables = useTables(rig, 'clickhouse', () => server);
    const { make, opened, run } = tables;
    const held = async (names = ['id', 'amount'], final = 'FINAL') =>
      sorted(
        (
          await read(
            tables.name(),
            names.map((name) => ({ name, type: {} })),
            final,
          )
        ).map(Object.values),
      );
    const create = () => run(`CREATE TABLE $t ${GOLDSKY}`);

    remoteConformance({
      ...{ ...tables, held, create },
      ranking: { version_column_name: 'amount' },
    });

    test("reorgs within one second come out right in a filled table of Goldsky's, which drops repeated inserts", async () => {
      await create();
      await run("INSERT INTO $t (id, amount, insert_time) VALUES ('a', 9, now() + 20), ('old', 9, now())");
      for (const writer of ['first', 'second']) {
        const sink = await opened({ writer });
        for (const [op, fork] of [
          ['i', 'a=1 b=2'],
          ['d', 'a=1 b=2'],
          ['i', 'b=3'],
          ['d', 'b=3'],
          ['i', 'a=1 b=2'],
        ])
          await sink.send(changes(op, fork));
        expect(await held()).toEqual(pairs('a=1 b=2 old=9'));
      }
      await run('OPTIMIZE TABLE $t FINAL');
      expect(await held()).toEqual(pairs('a=1 b=2 old=9'));
    });

    test("the program adopts a filled table of Goldsky's, and follows a reorg in it", async () => {
      const chain = new ModelChain(5, 'adopted').mine(30);
      await create();
      const rows = () => sorted(chain.transfers().map(({ id, amount }) => [id, amount]));
      await run('ALTER TABLE $t ADD COLUMN block_number Int64');
      const tuples = chain.transfers().map((row) => `('${row.id}', '${row.amount}', ${row.block.number})`);
      await run(`INSERT INTO $t (id, amount, block_number) VALUES ${tuples}`);
      const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(chain), CHAINMIRROR_SECRET_OUT: server.url() });
      const file = space.write({
        name: 'pipe',
        sources: { transfers: { dataset_name: 'model.erc20_transfers', start_at: 'earliest' } },
        transforms: { rows: { sql: 'SELECT id, amount, block_number FROM transfers' } },
        sinks: { out: { ...tables.fileKeys(), from: 'rows', primary_key: 'id' } },
      });
      chain.mine(5);
      const running = space.start('run', file, '--adopt');
      await eventually(running, async () => expect(await held()).toEqual(rows()));
      chain.reorg(8);
      await eventually(running, async () => expect(await held()).toEqual(rows()));
      await running.stop();
    });

    test('a batch whose answer was lost is stored once, and its rows are not taken for earlier ones', async () => {
      await create();
      await run('SYSTEM STOP MERGES $t');
      const sink = await opened({ keyRepeats: true });
      const { run: original } = Connection.prototype;
      const spy = vi.spyOn(Connection.prototype, 'run').mockImplementation(async function (query, options) {
        await original.call(this, query, options);
        if (options?.file) throw new Error('lost');
      });
      await expect(sink.send(changes('i', 'a=1')).finally(() => spy.mockRestore())).rejects.toThrow('lost');
      await sink.send(changes('i', 'a=1'), { position: positionAt(1) });
      expect(await held(['id'], '')).toEqual([['a']]);
      await sink.send(changes('d', 'a=1'));
      expect(await held()).toEqual([]);
    });

    test('a NULL is the zero of a column that takes none, also to the audit', async () => {
      await create();
      const sink = await opened({ columns: columnsOf({ id: 'text', amount: 'wide', note: 'text' }) });
      await sink.send([['i', 'a', null, null]]);
      expect(await held(['id', 'amount', 'note'])).toEqual([['a', '0', '']]);
      expect(await (await sink.reader()).compare([['a', null, null]])).toEqual(counts(1));
    });

    test('schema_override picks types, and a value that one would wrap or cut is refused', async () => {
      const schema_override = {
        ...{ id: 'FixedString(4)', n: 'UInt8 CODEC(Delta, ZSTD)', at: "DateTime('Asia/Tokyo')", delta: 'Int256' },
        ...{ topics: 'Array(String)', kind: "Enum8('in' = 1, 'out' = 2)", price: 'Decimal(4, 2)' },
      };
      const columns = columnsOf({
        id: 'text',
        n: 'int64',
        at: 'int64',
        delta: 'wide',
        topics: 'text',
        kind: 'text',
        price: 'text',
      });
      const sink = await opened({ columns }, { schema_override, compression: 'gzip' });
      const row = ['abc', 255, 1700000000, -1, '0x1,0x2', 'out', '12.50'];
      await sink.send([['i', ...row]]);
      expect(await held(Object.keys(schema_override))).toEqual([
        ['abc', '255', '2023-11-15 07:13:20', '-1', "['0x1','0x2']", 'out', '12.5'],
      ]);
      for (const [at, value] of [
        [0, 'abcde'],
        [1, 256],
        [1, -1],
        [2, 2 ** 32],
        [3, `${2n ** 255n}`],
        [5, 'x'],
        [6, '1.234'],
        [6, '100'],
      ]) {
        await expect(sink.send([['i', ...row.with(at, value)]])).rejects.toBeInstanceOf(RowRefused);
      }
      expect(await (await sink.reader()).compare([row])).toEqual(counts(1));
      await sink.send([
        ['d', ...row.with(0, 'abcde')],
        ['d', ...row.with(1, 256)],
      ]);
      expect(await held(['id'])).toEqual([]);
      for (const type of ['String, x String', 'String) ENGINE = Log --', "String DEFAULT 'a"])
        await expect(make({}, { schema_override: { id: type } })).rejects.toThrow(/not the name of a ClickHouse type/);
    });

    test('a version that is a column of the pipeline may fall in a reorg', async () => {
      await run(`CREATE TABLE $t (id String, amount UInt64, is_deleted UInt8)
        ENGINE = ReplacingMergeTree(amount, is_deleted) ORDER BY id`);
      const sink = await opened({}, { version_column_name: 'amount' });
      await sink.send(changes('i', 'a=9 b=9'));
      await sink.send([...changes('u', 'a=5'), ...changes('d', 'b=9')]);
      await sink.send(changes('i', 'b=1'));
      expect(await held()).toEqual(pairs('a=5 b=1'));
    });

    test.each([
      ['ENGINE = MergeTree ORDER BY id', /append_only_mode: false/],
      ['ENGINE = ReplacingMergeTree(v, d) ORDER BY (amount, id)', /primary_key to id, amount/],
      ['ENGINE = ReplacingMergeTree(v, d) ORDER BY lower(id)', /another sorting key/],
      ['ENGINE = Log', /is not a table of/],
    ])('refuses a table with %s', async (engine, pattern) => {
      await run(`CREATE TABLE $t (id String, amount UInt256, v DateTime, d UInt8) ${engine}`);
      await expectFailure((await make()).open(), 'critical', pattern);
    });

    test('a plain MergeTree gets each key once, and an audit finds one that is there twice', async () => {
      await run('CREATE TABLE $t (id String, amount UInt256) ENGINE = MergeTree ORDER BY amount');
      await run("INSERT INTO $t VALUES ('a', 1)");
      const sink = await opened({}, { append_only_mode: false });
      await sink.send(changes('i', 'a=2 b=3'));
      expect(await held(undefined, '')).toEqual(pairs('a=2 b=3'));
      await run("INSERT INTO $t VALUES ('a', 2)");
      expect(await (await sink.reader()).compare(pairs('a=2 b=3'))).toMatchObject({ same: 2, extra: 1 });
    });

    test('waits out too many parts', async () => {
      await run(`CREATE TABLE $t ${GOLDSKY}, parts_to_throw_insert = 1`);
      await run('SYSTEM STOP MERGES $t');
      const sink = await opened();
      await sink.send(changes('i', 'a=1'));
      expect((await expectFailure(sink.send(changes('i', 'b=1')), 'transient', /merges/)).patient).toBe(true);
    });

    test('a trial tells host, TLS, password and database apart', async () => {
      const json = (more) =>
        JSON.stringify({
          ...{ type: 'clickHouse', url: `clickhouse://127.0.0.1:${server.port}` },
          ...{ username: 'mirror', password: 'p@ss/word', databaseName: 'chain', ...more },
        });
      expect(await tryClickHouse('OUT', json())).toMatch(/lets mirror into chain/);
      await expectFailure(tryClickHouse('OUT', json({ password: 'x' })), 'critical', /password/);
      await expectFailure(tryClickHouse('OUT', json({ databaseName: 'none' })), 'critical', /Create the database/);
      const url = `clickhouse://127.0.0.1:${server.port}?ssl=true`;
      await expectFailure(tryClickHouse('OUT', json({ url })), 'critical', /TLS/);
      const { message } = await expectFailure(tryClickHouse('OUT', server.url(1, '12/hunter2')), 'critical', /%2F/);
      expect(message).not.toContain('hunter2');
    });
  });
});
