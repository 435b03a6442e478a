import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { identifier } from '../../src/sinks/mysql/connection.ts';
import { tryMySql } from '../../src/sinks/mysql/trial.ts';
import { RowRefused } from '../../src/sinks/sink.ts';
import { PACKET_BYTES, startMariaDb, startMySql, withMariaDb, withMySql } from '../support/mysql.ts';
import { workspace } from '../support/program.ts';
import { findProgram, needs } from '../support/skip.ts';
import { conformance, conformanceOfValues } from './conformance.ts';
import { remoteConformance, useTables } from './conformance-remote.ts';
import { sorted } from './conformance-values.ts';
import { changes, columnsOf, expectFailure, listOf, MAX_UINT256, pairs, positionAt, useRig } from './rig.ts';

const openssl = findProgram('openssl');
needs({ ...withMariaDb, openssl }).describe('MariaDB', () => suite(startMariaDb, conformance, 'utf8mb4_nopad_bin'));
needs({ ...withMySql, openssl }).describe('MySQL', () => suite(startMySql, conformanceOfValues, 'utf8mb4_0900_bin'));

function suite(start, conforms, exactCollation) {
  const rig = useRig();
  const [certificate, key] = [join(rig.folder, 'server.crt'), join(rig.folder, 'server.key')];
  let server: Awaited<ReturnType<typeof startMariaDb>>;
  beforeAll(async () => {
    const request = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-subj', '/CN=elsewhere'];
    execFileSync('openssl', [...request, '-keyout', key, '-out', certificate], { stdio: 'ignore' });
    server = await start([`--ssl-cert=${certificate}`, `--ssl-key=${key}`]);
  });
  afterAll(() => server.stop());

  describe('as a sink', () =>
    conforms({
      keys: (table) => ({ type: 'mysql', secret_name: 'OUT', schema: 'chain', table }),
      port: () => server.port,
      secret: (port) => server.url(port),
      wrongSecret: (port) => server.url(port, 'hunter2'),
      read: (table) => server.run(`SELECT * FROM ${table}`),
      dropsNul: true,
      oversized: PACKET_BYTES,
      cannotHold: {
        float: ['nan', '-inf'],
        double: ['nan', 'inf'],
        date: ['infinity', '0044-03-15 (BC)'],
        timestamp: ['294246-12-31 23:59:59.999999', '0044-03-15 (BC) 01:00:00'],
      },
    }));

  describe('tables', () => {
    const tables = useTables(rig, 'mysql_sink', () => server);
    const { make, opened, run } = tables;
    const held = async (names = ['id', 'amount']) =>
      sorted(
        (await run(`SELECT ${names.map((name) => `CAST(${identifier(name)} AS CHAR)`)} FROM $t`)).map(Object.values),
      );
    const ID = 'id VARCHAR(5) COLLATE utf8mb4_bin PRIMARY KEY';
    const create = (rest = 'amount TEXT, note TEXT') => run(`CREATE TABLE $t (${ID}, ${rest})`);

    remoteConformance({
      ...{ ...tables, held, create },
      ranking: { conditional_upsert_column: 'amount' },
    });

    test("a cluster's new owner ends the open transaction of the last", async () => {
      const owner = (token) => ({ writer: `${token}:owner`, lease: { token, confirm: async () => undefined } });
      await create();
      await run("INSERT INTO $t (id, amount) VALUES ('a', 5)");
      const old = await opened(owner(1));
      await run('BEGIN; SELECT * FROM $t FOR UPDATE');
      const stuck = expectFailure(old.send(changes('i', 'a=1')), 'transient', /connection|killed/i);
      const writing = "SELECT 1 FROM information_schema.processlist WHERE user = 'mirror' AND info LIKE 'INSERT%'";
      await vi.waitUntil(async () => (await server.run(writing)).length, { timeout: 30_000 });
      const successor = await opened(owner(2)).finally(() => run('ROLLBACK'));
      await stuck;
      await successor.send(changes('i', 'b=2'));
      expect(await held()).toEqual(pairs('a=5 b=2'));
    });

    test('with on_conflict: nothing, a row that was there stays, also through a retraction', async () => {
      await create();
      await run("INSERT INTO $t (id, amount) VALUES ('a', 5)");
      const sink = await opened({}, { on_conflict: 'nothing' });
      await sink.send(changes('i', 'a=9 b=9'));
      expect(await held()).toEqual(pairs('a=5 b=9'));
      await sink.send(changes('d', 'a=9 b=9'));
      expect(await held()).toEqual(pairs('a=5'));
    });

    test('with update_where, a tie goes to the row that was there, and a NULL loses', async () => {
      await create();
      await run("INSERT INTO $t (id, amount, note) VALUES ('a', 5, 'old'), ('b', NULL, 'old'), ('c', 5, 'old')");
      const columns = columnsOf({ id: 'text', amount: 'wide', note: 'text' });
      const sink = await opened({ columns }, { update_where: { amount: '>' } });
      await sink.send([
        ['i', 'a', 5, 'new'],
        ['i', 'b', 0, 'new'],
        ['i', 'c', null, 'new'],
      ]);
      expect(await held(['id', 'note'])).toEqual(pairs('a=old b=new c=old'));
    });

    test('saves overwritten rows that are together longer than a packet', async () => {
      await create('amount TEXT, note LONGTEXT');
      await run(
        `INSERT INTO $t VALUES ${[...'123456789'].map((id) => `(${id}, 1, REPEAT('x', ${PACKET_BYTES / 8}))`)}`,
      );
      const sink = await opened({ keyRepeats: true });
      for (const op of 'id') await sink.send([...'123456789'].map((id) => [op, id, 2]));
      expect((await held(['amount'])).flat()).toEqual(Array(9).fill('1'));
    });

    test('a value that its column would change is refused, with neither rows nor position stored', async () => {
      await create('amount DECIMAL(65,0) CHECK (amount <> 13), note VARCHAR(3) CHARACTER SET latin1');
      const sink = await opened({ columns: columnsOf({ id: 'text', amount: 'wide', note: 'text' }) });
      await sink.send([['i', 'a', '9'.repeat(65), 'é']]);
      const unfit = [
        ['longer', 1, ''],
        ['a ', 1, ''],
        ['b', MAX_UINT256, ''],
        ['b', 1, 'abc '],
        ['b', 1, '漢'],
        ['b', 13, ''],
      ];
      for (const row of unfit)
        await expect(
          sink.send([
            ['d', 'a', 1, ''],
            ['i', ...row],
          ]),
          `${row}`,
        ).rejects.toBeInstanceOf(RowRefused);
      expect(await (await make()).open('keep')).toEqual(positionAt(1));
      await sink.send([['d', 'a ', MAX_UINT256, '']]);
      expect(await held()).toEqual([['a', '9'.repeat(65)]]);
    });

    test('keeps each digit of the doubles in a list', async () => {
      const doubles = '[5.6457283623481565e-8,9.065119186355539e-9]';
      await (await opened({ columns: columnsOf({ id: 'text', all: listOf('double') }) })).send([['i', 'a', doubles]]);
      expect(await held(['all'])).toEqual([[doubles]]);
    });

    test('deletes long numbers by their exact value', async () => {
      await run('CREATE TABLE $t (id DECIMAL(65,0) PRIMARY KEY)');
      const sink = await opened({ columns: columnsOf({ id: 'wide' }) });
      const [a, b, c] = [0n, 1n, 2n].map((more) => `${10n ** 60n + more}`);
      await sink.send([a, b, c].map((id) => ['i', id]));
      await sink.send([a, c].map((id) => ['d', id]));
      expect(await held(['id'])).toEqual([[b]]);
    });

    test.each([
      ['(id VARCHAR(9) PRIMARY KEY, amount TEXT)', RegExp(`MODIFY .id. varchar\\(9\\) COLLATE ${exactCollation}`)],
      ['(id TEXT COLLATE utf8mb4_bin, amount TEXT, PRIMARY KEY (id(9)))', /no unique index on exactly the key/],
      [`(${ID}, amount VARCHAR(80) UNIQUE)`, /would overwrite one with another key/],
      [`(${ID}, amount TEXT) ENGINE = MyISAM`, /no transactions/],
      [`(${ID}, amount DOUBLE, owner TEXT NOT NULL)`, /amount is double.*owner is NOT NULL/],
    ])('refuses the table %s', async (layout, pattern) => {
      await run(`CREATE TABLE $t ${layout}`);
      await expectFailure((await make()).open(), 'critical', pattern);
    });

    test('a trial tells TLS, password and permission apart', async () => {
      await run("CREATE USER reader@'127.0.0.1' IDENTIFIED BY 'x'; GRANT SELECT ON chain.* TO reader@'127.0.0.1'");
      const json = (more) =>
        JSON.stringify({
          ...{ type: 'jdbc', protocol: 'mysql', host: '127.0.0.1', port: server.port },
          ...{ user: 'mirror', password: 'p@ss/word', databaseName: 'chain', ...more },
        });
      const { stdout } = await workspace({ CHAINMIRROR_SECRET_OUT: json() }).start('secret', 'test', 'OUT').ended;
      expect(stdout).toMatch(/lets mirror write, over TLS/);
      // As after a restart, MySQL then has no password in its cache.
      await run('FLUSH PRIVILEGES');
      expect(await tryMySql('OUT', json({ ssl: false }))).toMatch(/lets mirror write\./);
      expect(await tryMySql('OUT', `jdbc:${server.url()}?ssl-ca=${certificate}`)).toMatch(/over TLS/);
      for (const query of ['sslMode=VERIFY_CA', `ssl-mode=verify_identity&ssl-ca=${certificate}`])
        await expectFailure(tryMySql('OUT', `${server.url()}?${query}`), 'critical', /TLS failed/);
      await expectFailure(tryMySql('OUT', json({ password: 'x' })), 'critical', /password/);
      await expectFailure(tryMySql('OUT', json({ user: 'reader', password: 'x' })), 'critical', /permission/);
    });
  });
}
