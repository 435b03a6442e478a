import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { makeCertificate } from '../support/certificate.ts';
import { freePort, pgbouncerProgram, realPostgres, startPgBouncer } from '../support/postgres.ts';
import { findProgram, needs } from '../support/skip.ts';
import { CONTENTS, changes, PLAIN_TABLE, trigger, usePostgres } from './postgres-rig.ts';
import { columnsOf, expectFailure, positionAt } from './rig.ts';

const onPort = (url, port) => url.replace(/:\d+\//, `:${port}/`);

/** A relay to the server that can go silent, or drop the answer to a commit. */
async function relayTo(port) {
  const sockets = new Set();
  const relay = { silent: false, dropCommitAnswer: false, port: 0 };
  const server = createServer((client) => {
    const upstream = connect(port, '127.0.0.1');
    let committing = false;
    for (const socket of [client, upstream]) sockets.add(socket.on('error', () => undefined));
    client.on('close', () => upstream.destroy());
    client.on('data', (bytes) => {
      committing = relay.dropCommitAnswer && bytes.includes('COMMIT\0');
      if (!relay.silent) upstream.write(bytes);
    });
    upstream.on('data', (bytes) => (committing ? client.destroy() : client.write(bytes)));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  relay.port = server.address().port;
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return relay;
}

describe('faults', () => {
  const db = usePostgres();
  const real = needs(realPostgres);
  beforeEach(() => db.sql('DROP SCHEMA IF EXISTS public, chainmirror CASCADE; CREATE SCHEMA public'));

  test('a restart under an idle connection is transient, and loses nothing', async () => {
    const sink = await db.opened();
    await sink.send(changes('i', 'a'));
    await db.server.stop();
    await expectFailure(sink.send(changes('i', 'b')), 'transient', /Postgres at 127.0.0.1/);
    await expectFailure(db.opened(), 'transient', /ECONNREFUSED/);
    await db.server.start();
    expect(await (await db.sink()).open('keep')).toEqual(positionAt(1));
  });

  test('a commit whose answer is lost shows in the position', async () => {
    const relay = await relayTo(db.server.port);
    const sink = await db.opened({ secret: onPort(db.url, relay.port) });
    relay.dropCommitAnswer = true;
    await expectFailure(sink.send(changes('i', 'a')), 'transient', /terminated/);
    expect(await (await db.sink()).open('keep')).toEqual(positionAt(1));
    expect(await db.values(CONTENTS)).toEqual(['a1']);
  });

  test('a silent server meets a deadline, or is cut off by close', async () => {
    const relay = await relayTo(db.server.port);
    const secret = onPort(db.url, relay.port);
    const tuning = { transactionMs: 60_000 };
    const [hurried, patient] = [
      await db.opened({ secret, tuning: { transactionMs: 2000 } }),
      await db.opened({ secret, tuning }),
    ];
    relay.silent = true;
    const unopened = await db.sink({ secret });
    const cutOff = [patient.send([]), unopened.open()].map((call) => expectFailure(call, 'transient', /was closed/));
    await expectFailure(db.opened({ secret, tuning: { connectMs: 50 } }), 'transient', /no answer within 0.05 seconds/);
    await expectFailure(hurried.send(changes('i', 'a')), 'transient', /no answer within 2 seconds/);
    await Promise.all([patient.close(), unopened.close(), ...cutOff]);
  });

  test.each([
    ['deadlock_detected', 'transient'],
    ['serialization_failure', 'transient'],
    ['disk_full', 'transient'],
    ['out_of_memory', 'transient'],
    ['cannot_connect_now', 'transient'],
    ['query_canceled', 'transient'],
    ['undefined_column', 'critical'],
    ['foreign_key_violation', 'critical'],
    ['program_limit_exceeded', 'critical'],
  ])('%s is %s', async (condition, kind) => {
    await db.sql(PLAIN_TABLE + trigger('fault', 'BEFORE INSERT', `RAISE ${condition}`));
    await expectFailure((await db.opened()).send(changes('i', 'a')), kind, condition);
  });

  test('an error early in a long COPY is the one reported', async () => {
    await db.sql("CREATE TABLE t (id text PRIMARY KEY CHECK (id <> '1'), data text)");
    const sink = await db.opened({ columns: columnsOf({ id: 'text', data: 'text' }) });
    const rows = Array.from({ length: 4000 }, (_, id) => ['i', id, 'ab'.repeat(1000)]);
    await expectFailure(sink.send(rows), 'critical', /t_id_check/);
    await sink.send(rows.slice(2, 3));
    await sink.send(rows.slice(2));
    expect(await db.values('SELECT count(*) FROM t')).toEqual(['3998']);
  });

  test('a server without TLS is refused when TLS is required', async () => {
    await expectFailure(db.opened({ secret: `${db.url}?sslmode=require` }), 'critical', /does not support SSL/);
  });

  test('no error holds the password', async () => {
    const secret = `postgres://me:hunter2@127.0.0.1:${await freePort()}/db`;
    const error = await expectFailure(db.opened({ secret }), 'transient', /ECONNREFUSED/);
    expect(inspect(error, { depth: null, showHidden: true })).not.toContain('hunter2');
  });

  real.test('a refused login is critical, and a full server is not', async () => {
    const { name, secret } = await db.role();
    const error = await expectFailure(db.opened({ secret: secret.replace('hunter2', 'hunter3') }), 'critical', /28P01/);
    expect(inspect(error, { depth: null, showHidden: true })).not.toContain('hunter');
    await expectFailure(db.opened({ secret: secret.replace(':hunter2', '') }), 'critical', /password/);
    await expectFailure(db.opened({ secret: `${secret}_absent` }), 'critical', /does not exist.*\nCreate the database/);
    await db.sql(`ALTER ROLE ${name} CONNECTION LIMIT 0`);
    await expectFailure(db.opened({ secret }), 'transient', /too many connections/);
  });

  needs({ ...realPostgres, pgbouncer: pgbouncerProgram }).test(
    "a pooler's refusal of a login is critical",
    async () => {
      const pooler = await startPgBouncer(db.server);
      onTestFinished(pooler.close);
      const secret = pooler.through(db.url);
      await expectFailure(
        db.opened({ secret: secret.replace(':postgres@', ':wrong@') }),
        'critical',
        /authentication failed/,
      );
      await expectFailure(db.opened({ secret: `${secret}_absent` }), 'critical', /does not exist/);
    },
  );

  real.test('a read-only server and a lock timeout are transient', async () => {
    const readOnly = `${db.url}?options=-c%20default_transaction_read_only%3Don`;
    await expectFailure(db.opened({ secret: readOnly }), 'transient', /read-only/);
    const sink = await db.opened({ secret: `${db.url}?options=-c%20lock_timeout%3D50` });
    await (await db.session()).query('BEGIN; LOCK t');
    await expectFailure(sink.send(changes('i', 'a')), 'transient', /lock timeout/);
  });

  real.test('a connection that is ended in the middle of a COPY is transient', async () => {
    await db.sql(PLAIN_TABLE + trigger('stuck', 'BEFORE INSERT', 'PERFORM pg_sleep(60)'));
    const rows = Array.from({ length: 50_000 }, (_, id) => ['i', `${id}`.padEnd(200), 1]);
    const failing = expectFailure((await db.opened()).send(rows), 'transient', /Postgres at/);
    await db.untilSink("wait_event = 'PgSleep' AND CASE wait_event WHEN 'PgSleep' THEN pg_terminate_backend(pid) END");
    await failing;
  });

  real.test("open waits out an earlier connection's transaction, and holds up no other sink", async () => {
    await db.opened();
    const lingering = await db.session();
    await lingering.query("BEGIN; UPDATE chainmirror.positions SET epoch = 1, entry = 9, checkpoint = 'at 9'");
    const opening = (await db.sink()).open('keep');
    await db.untilSink("wait_event_type = 'Lock'");
    await db.opened({ table: 'other' });
    await lingering.query('COMMIT');
    expect(await opening).toEqual(positionAt(9));
  });
});

const openssl = findProgram('openssl');

needs({ ...realPostgres, openssl }).describe('TLS with a self-signed certificate', () => {
  const db = usePostgres(async (folder) => {
    for (const name of ['server', 'stranger']) makeCertificate(folder, name, 'DNS:localhost');
    const files = Object.fromEntries(
      ['server.crt', 'server.key'].map((name) => [name, readFileSync(join(folder, name))]),
    );
    const hba = ['host all postgres', 'hostssl all role_1', 'hostnossl all role_2'].map(
      (line) => `${line} 127.0.0.1/32 trust\n`,
    );
    return {
      files: { ...files, 'pg_hba.conf': hba.join('') },
      settings: { ssl: 'on', ssl_cert_file: '../server.crt', ssl_key_file: '../server.key' },
    };
  });
  beforeEach(() =>
    db.sql(`DROP TABLE IF EXISTS t; DROP FUNCTION IF EXISTS note; CREATE TABLE t (id text PRIMARY KEY, amount numeric, tls bool);
      GRANT ALL ON t TO PUBLIC; ${trigger('note', 'BEFORE INSERT', 'NEW.tls = (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid())')}`),
  );

  async function usesTls(secret) {
    await (await db.opened({ secret })).send(changes('i', 'a'));
    return (await db.values('DELETE FROM t RETURNING tls'))[0];
  }
  const urlFor = (host, settings) =>
    `${db.url.replace('127.0.0.1', host)}?${settings.replace(/\w+\.crt/, (name) => join(db.folder, name))}`;

  test.each([
    ['127.0.0.1', '', true],
    ['127.0.0.1', 'sslmode=disable', false],
    ['127.0.0.1', 'sslmode=allow', false],
    ['127.0.0.1', 'sslmode=require', true],
    ['127.0.0.1', 'sslmode=verify-ca&sslrootcert=server.crt', true],
    ['localhost', 'sslmode=verify-full&sslrootcert=server.crt', true],
  ])('connects to %s with "%s"', async (host, settings, tls) => {
    expect(await usesTls(urlFor(host, settings))).toBe(tls);
  });

  test.each([
    ['localhost', 'sslmode=verify-full'],
    ['localhost', 'sslMode=VERIFY-FULL&ssl=false'],
    ['localhost', 'sslrootcert=system'],
    ['127.0.0.1', 'sslmode=verify-full&sslrootcert=server.crt'],
    ['localhost', 'sslmode=verify-ca&sslrootcert=stranger.crt'],
    ['localhost', 'sslmode=require&sslrootcert=stranger.crt'],
  ])('refuses %s with "%s"', async (host, settings) => {
    await expectFailure(db.opened({ secret: urlFor(host, settings) }), 'critical', /certificate.*\nAdd sslrootcert/);
  });

  test('tries the other transport when pg_hba.conf refuses the first', async () => {
    const [onlyTls, neverTls] = [await db.role(), await db.role()];
    expect(await usesTls(`${onlyTls.secret}?sslmode=allow`)).toBe(true);
    expect(await usesTls(neverTls.secret)).toBe(false);
    await expectFailure(db.opened({ secret: `${neverTls.secret}?sslmode=require` }), 'critical', /pg_hba/);
  });
});
